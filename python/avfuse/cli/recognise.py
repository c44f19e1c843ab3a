"""`avfuse transcribe` and `avfuse align`."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avfuse import load
from avfuse.cli.command import Commands, add_command, add_threads
from avfuse.errors import AvfuseError, describe, some

if TYPE_CHECKING:
    from avfuse.recogniser.transcript import Transcript

Recognise = Callable[[Any, Path, Any], "Transcript"]  # from a recogniser, a file and its visual features
_FORMATS = ("text", "json", "ctm", "phone-ctm", "srt", "vtt", "rttm", "textgrid")


def _result_path(options: argparse.Namespace, file: Path) -> Path:
    from avfuse.recogniser.formats import FORMATS

    return Path(options.output_dir, file.stem + FORMATS[options.format][0])


def _check(options: argparse.Namespace) -> None:
    """Refuse what would overwrite one result with another, or an input with a result."""
    from avfuse.io.outputs import check_outputs

    files: Sequence[Path] = options.files
    if len(files) > 1 and options.format in ("srt", "vtt", "textgrid") and not options.output_dir:
        raise AvfuseError(f"--format {options.format} with several files needs --output-dir")
    if options.render and len(files) > 1:
        raise AvfuseError("--render takes one input file")
    repeated = [stem for stem, count in Counter(file.stem for file in files).items() if count > 1]
    if repeated and (options.output_dir or options.lattices or options.visual_features):
        raise AvfuseError(
            f"several files are called {some(repeated)}, so their results would collide; run them separately"
        )
    results = [_result_path(options, file) for file in files if options.output_dir]
    references = [file.with_suffix(".txt") for file in files if file.name]
    if {path.resolve() for path in results} & {path.resolve() for path in references}:
        raise AvfuseError(
            "--output-dir is the clips' own folder, where CLIP.txt is the reference transcript; choose another"
        )
    check_outputs(
        [*results, options.render, options.lattices], [*files, *references, options.model, options.visual_features]
    )


def _remarks(transcript: Transcript, streams: str) -> Iterator[str]:
    if len(transcript.missing) == (2 if streams == "both" else 1):
        yield "its sound track is silent"
    else:
        yield from (f"found no {name}, so the other stream was used alone" for name in transcript.missing)
    for each in transcript.unrecognised:
        outcome = "the words given for it are a guess" if each.kept else "no words are given for it"
        yield (
            f"could not recognise {each.start:.1f} s to {each.end:.1f} s, which may be speech outside the model's "
            f"grammar or vocabulary, or too unclear; {outcome}"
        )


def _each(options: argparse.Namespace, recognise: Recognise) -> tuple[list[Transcript], int]:
    """A file that fails is reported, and the others go on."""
    from avfuse.io.tables import index_table, read_location
    from avfuse.io.text import as_key
    from avfuse.recogniser.formats import FORMATS
    from avfuse.recogniser.many import each_file
    from avfuse.recogniser.results import ResultFolder

    _check(options)
    recogniser, write = load(options.model), FORMATS[options.format][1]
    if options.lattices and recogniser.model.word_weights and options.streams != "video":
        raise AvfuseError("--lattices: this model uses a pretrained model's own vocabulary, and makes no lattices")
    if recogniser.model.use.synthetic:
        print("avfuse: this model was trained on the synthetic demo, and does not recognise people", file=sys.stderr)
    features = index_table(options.visual_features) if options.visual_features else {}
    folder = ResultFolder(options.output_dir) if options.output_dir else None

    def read(file: Path) -> Transcript:
        place = features.get(as_key(file.stem))
        return recognise(recogniser, file, read_location(place) if place else None)

    kept, failures = [], 0
    for file, transcript in zip(options.files, each_file(read, options.files, options.threads), strict=True):
        try:
            if isinstance(transcript, AvfuseError):
                raise transcript
            if folder:
                folder.write(_result_path(options, file), write(transcript))
        except (AvfuseError, OSError) as error:
            print(f"avfuse: {describe(error)}", file=sys.stderr)
            failures += 1
            continue
        for remark in _remarks(transcript, options.streams):
            print(f"avfuse: {file}: {remark}", file=sys.stderr)
        if not folder:
            print(write(transcript), end="", flush=True)
        if options.render:
            from avfuse.recogniser.render import render

            render(file, transcript, options.render)
        if options.lattices:
            kept.append(transcript)
    return kept, failures


def transcribe(options: argparse.Namespace) -> int:
    """Recognise videos with a trained model: prints "<file stem> <words>" for each."""
    from avfuse.recogniser.many import FEWEST_FORKED
    from avfuse.vision.cast import parse_face

    face = parse_face(options.face)
    threads = options.threads if len(options.files) < FEWEST_FORKED else 1
    transcripts, failures = _each(
        options, lambda model, file, features: model.transcribe(file, options.streams, features, face, threads)
    )
    if options.lattices:
        from avfuse.decoding.search import write_lattices
        from avfuse.recogniser.formats import keyed_lattices

        write_lattices(options.lattices, keyed_lattices(transcripts))
    return int(failures > 0)


def align(options: argparse.Namespace) -> int:
    """Time the words and phones of videos whose transcripts are known (CLIP.txt beside each, or --text)."""
    from avfuse.io.text import read_text

    def timed(model: Any, file: Path, features: Any) -> Any:
        return model.align(
            file,
            read_text(file.with_suffix(".txt")) if options.text is None else options.text,
            options.streams,
            features,
        )

    return int(_each(options, timed)[1] > 0)


def _shared(parser: argparse.ArgumentParser, default: str) -> argparse.ArgumentParser:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model/ folder")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--streams", choices=("both", "audio", "video"), default="both")
    parser.add_argument("--format", choices=_FORMATS, type=str.lower, default=default, help=f"default: {default}")
    parser.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write one file per input there, instead of printing"
    )
    parser.add_argument("--render", type=Path, metavar="OUT.mp4", help="draw the faces, words and weight on a copy")
    parser.add_argument(
        "--visual-features", type=Path, metavar="ARK", help="by file stem, for a model trained on such features"
    )
    add_threads(parser)
    return parser


def register(commands: Commands) -> None:
    parser = _shared(add_command(commands, "transcribe", transcribe), "text")
    parser.add_argument(
        "--face",
        default="speaking",
        metavar="speaking|left|right|N",
        help="follow whoever speaks (the default), or transcribe one person only",
    )
    parser.add_argument(
        "--lattices", metavar="WSPEC", help="write the word lattices; their words are in MODEL/lang/words.txt"
    )
    parser = _shared(add_command(commands, "align", align), "ctm")
    parser.add_argument("--text", help="the transcript")
    parser.set_defaults(lattices=None)
