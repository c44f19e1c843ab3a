"""Commands on videos and data directories."""

import argparse
import sys
from pathlib import Path

from avfuse.cli.command import Commands, add_command
from avfuse.errors import AvfuseError
from avfuse.settings import MOUTHS


def _sheet(options: argparse.Namespace) -> Path | None:
    """Where the contact sheet goes, once the other outputs are written."""
    from avfuse.vision.sheet import free_sheet_name

    if options.sheet:
        return Path(options.sheet)
    if not options.centres and not options.features:
        return free_sheet_name(Path(f"{options.videos[0].stem}.png"))
    if options.centres and options.centres.is_file() and not options.centres.is_symlink():
        return free_sheet_name(options.centres.with_suffix(".png"))
    return None


def track(options: argparse.Namespace) -> None:
    """Track the mouth in videos: its centres, a contact sheet of the crops, and DCT features."""
    from avfuse.io.outputs import check_outputs
    from avfuse.io.tables import write_matrices
    from avfuse.vision.cast import SPEAKING, parse_face
    from avfuse.vision.clips import Tracking
    from avfuse.vision.regions import MouthFinder, boxes_beside

    boxes = [boxes_beside(video) for video in options.videos if options.mouths == "boxes"]
    check_outputs([options.centres, options.sheet, options.features], [*options.videos, *boxes, options.model])
    if options.centres and len(options.videos) > 1:
        raise AvfuseError("--centres takes one video")
    finder = MouthFinder(options.mouths or "track")
    if options.model:
        from avfuse.recogniser.folder import damage_reported, load_model

        with damage_reported(options.model):
            own = load_model(options.model).finder
        finder = MouthFinder(options.mouths or own.mode, own.template)
    face = parse_face(options.face)
    tracking = Tracking(finder, options.videos, None if face == SPEAKING else face)
    if options.features:
        write_matrices(options.features, tracking.features())
    else:
        tracking.run()
    if options.centres:
        tracking.write_centres(options.centres)
    if sheet := _sheet(options):
        tracking.write_sheet(sheet)
        print(f"Contact sheet: {sheet}", file=sys.stderr)


def validate(options: argparse.Namespace) -> int:
    """List everything that is wrong with a data directory."""
    from avfuse.data.validate import check, repair

    utterances, problems = check(options.data)
    print("".join(f"{problem}\n" for problem in problems), end="", file=sys.stderr)
    if options.fix:
        print(repair(options.data, utterances))
    elif problems:
        print(f"{len(problems)} problems; --fix drops the faulty utterances and keeps a backup", file=sys.stderr)
        return 1
    else:
        print(f"{options.data}: {len(utterances)} utterances, no problems")
    return 0


def add_noise(options: argparse.Namespace) -> None:
    """Write a work folder's data directory with the very noise that the recipe adds, for other toolkits to score."""
    from avfuse.audio.noise import Condition, find_noises
    from avfuse.data.sound import write_noisy
    from avfuse.kaldi.datadir import read_set

    noises = find_noises(options.noise_dir)
    if options.noise not in noises:
        raise AvfuseError(f"there is no noise {options.noise}; there is {', '.join(noises)}")
    for_tuning, for_testing = noises[options.noise]
    name = options.set or read_set(options.data)
    if name is None and for_tuning != for_testing:
        raise AvfuseError(f"{options.data} does not record which set it is, and each hears its own noise: give --set")
    noise = for_testing if name == "test" else for_tuning
    write_noisy(options.output, options.data, Condition((noise,), (options.snr, options.snr), options.seed))


def noisy_wav(options: argparse.Namespace) -> None:
    """Print one utterance of a noisy data directory as a WAV file. That directory's wav.scp calls this."""
    from avfuse.data.conditions import CLEAN, condition_of
    from avfuse.data.sound import samples_of
    from avfuse.io.media import wav_bytes
    from avfuse.kaldi.datadir import read_data
    from avfuse.models.streams import front_end_of

    utterances = {each.key: each for each in read_data(options.data.parent / CLEAN, transcribed=False)}
    if options.utterance not in utterances:
        raise AvfuseError(f"{options.data} has no utterance {options.utterance}")
    rate = front_end_of(options.data).rate
    sys.stdout.buffer.write(
        wav_bytes(samples_of(utterances[options.utterance], rate, condition_of(options.data)), rate)
    )


def register(commands: Commands) -> None:
    parser = add_command(commands, "track", track)
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    parser.add_argument("--centres", type=Path, metavar="OUT.tsv", help="frame, x, y (source pixels), confidence")
    parser.add_argument("--sheet", type=Path, metavar="OUT.png", help="default: beside --centres")
    parser.add_argument("--features", metavar="WSPEC", help="100 DCT coefficients per picture, by file stem")
    parser.add_argument("--model", type=Path, metavar="MODEL", help="cut the crops as this model does")
    parser.add_argument("--mouths", choices=MOUTHS, help="default: the model's way, or track")
    parser.add_argument(
        "--face", default="speaking", metavar="left|right|N", help="default: the one whose mouth moves most"
    )

    parser = add_command(commands, "validate", validate)
    parser.add_argument("data", type=Path, metavar="DATA-DIR")
    parser.add_argument(
        "--fix", action="store_true", help="rewrite the tables, sorted and without the faulty utterances"
    )

    parser = add_command(commands, "noisy-wav", noisy_wav)
    parser.add_argument("data", type=Path, metavar="DATA-DIR", help="such as WORK/data/plp/test/white_0")
    parser.add_argument("utterance", metavar="UTTERANCE")

    parser = add_command(commands, "add-noise", add_noise)
    parser.add_argument("data", type=Path, metavar="DATA-DIR", help="WORK/data/tune or WORK/data/test")
    parser.add_argument("output", type=Path, metavar="OUT-DIR")
    parser.add_argument("--noise-dir", type=Path, metavar="DIR")
    parser.add_argument("--noise", default="white", metavar="KIND")
    parser.add_argument(
        "--set", choices=("train", "tune", "test"), help="test hears KIND_2, the others KIND_1 (default: DATA-DIR/set)"
    )
    parser.add_argument("--snr", type=float, required=True, metavar="DB")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
