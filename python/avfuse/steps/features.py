"""Audio and visual features, and their noisy or altered copies."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from avfuse import inputs
from avfuse.audio.frontend import FrontEnd
from avfuse.data.conditions import CLEAN, noise_levels, save_condition
from avfuse.data.conditions import noisy_copies as training_noise
from avfuse.data.lips import alter_lips, import_lips, make_template, save_origin, track_lips
from avfuse.data.sound import make_clean_sound, noisy_sources
from avfuse.data.source import Source
from avfuse.data.subset import copy_subset
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix
from avfuse.io.text import write_lines, write_table
from avfuse.jobs.cache import reads
from avfuse.jobs.staging import output
from avfuse.models.streams import front_end_of
from avfuse.training.lip_plan import suits_motion, wants_motion
from avfuse.vision.regions import MouthFinder, boxes_beside
from avfuse.vision.weights import network_folder


def make_plp(data_dir: Path, out_dir: Path, *, pool: Path | None) -> None:
    """Make a data directory with PLP features, at one level and less each utterance's mean."""
    utterances, out = inputs.utterances(data_dir, transcribed=False), output(out_dir)
    if pool and (data_dir / "video.scp").exists():
        copy_subset(out, pool / "data/plp/all" / CLEAN, [each.key for each in utterances])
    else:
        inputs.media(utterances, video=False)
        make_clean_sound(out, utterances, FrontEnd())
    write_lines(out / "origin", [str(data_dir)])


def make_features(model_dir: Path, data_dir: Path, out_dir: Path) -> None:
    """Make a data directory with the features that an imported model takes."""
    utterances, out = inputs.utterances(data_dir, transcribed=False), output(out_dir)
    inputs.media(utterances, video=False)
    make_clean_sound(out, utterances, front_end_of(inputs.model(model_dir)))
    write_lines(out / "origin", [str(data_dir)])


def augment(
    conditions_dir: Path, *, role: str, noise_dir: Path | None, snrs: tuple[float, ...], noisy_copies: int, seed: int
) -> None:
    """Add noisy data directories beside <conditions-dir>/clean.

    To train, they are copies with varied noise. To tune or test, there is one for each noise and SNR.
    """
    clean_dir, out, noises = conditions_dir / CLEAN, output(conditions_dir), inputs.noises(noise_dir)
    (clean,), utterances = inputs.sources(clean_dir), inputs.utterances(clean_dir, transcribed=False)
    if not clean.is_ours:
        raise AvfuseError(f"the features in {clean_dir} must come from steps/make_plp.sh or steps/make_features.sh")
    inputs.media(utterances, video=False)
    conditions = (
        training_noise(noises, noisy_copies, seed) if role == "train" else noise_levels(noises, role, snrs, seed)
    )
    noisy_sources(out, clean, utterances, conditions)
    for rank, (name, condition) in enumerate(conditions.items(), 1):
        save_condition(out / name, condition, rank)
        write_lines(out / name / "origin", [str(clean_dir)])
        call = [sys.executable, "-m", "avfuse", "noisy-wav", str(conditions_dir / name)]
        write_table(out / name / "wav.scp", {each.key: shlex.join([*call, each.key]) + " |" for each in utterances})


def make_lips(
    data_dir: Path,
    lips_dir: Path | None = None,
    *,
    face: Path | None,
    mouths: str,
    lip_features: str,
    visual_features: Path | None,
    visual_rate: float,
    pool: Path | None,
) -> None:
    """Track the mouths in the videos of <data-dir>/video.scp, and compute their features.

    They go into <data-dir>/lips, which links to <lips-dir> if that is given; sheet.png there shows the crops.
    Without --face, <data-dir>/face.mat is learnt. Give that file for every other set.
    """
    utterances, beside = inputs.utterances(data_dir, transcribed=False), output(data_dir)
    out = output(lips_dir) if lips_dir else beside / "lips"
    out.mkdir(exist_ok=True)
    if lips_dir:
        (beside / "lips").symlink_to(os.path.relpath(lips_dir.resolve(), data_dir.resolve()))
    if pool:
        copy_subset(out, pool / "data/video/all", [each.key for each in utterances])
        return
    save_origin(out, mouths, visual_rate if visual_features else 0.0)
    if visual_features:
        inputs.table(visual_features)
        import_lips(out, utterances, visual_features, visual_rate)
        return
    if not any(each.video for each in utterances):
        raise AvfuseError(f"{data_dir} has no video.scp; give one, with lines of 'recording file'")
    inputs.media(utterances, sound=False)
    if mouths == "boxes":
        reads(*(boxes_beside(each.video) for each in utterances if each.video))
    if mouths == "track":
        network_folder()  # before the jobs start, whose machines may have no network
    tracked = mouths in ("track", "flk")
    if tracked and face and face != data_dir / "face.mat":
        shutil.copyfile(face, out / "face.mat")
    elif tracked:
        make_template(out, utterances, mouths)
        shutil.copyfile(out / "face.mat", beside / "face.mat")
    finder = MouthFinder(mouths, read_matrix(out / "face.mat") if tracked else None)
    track_lips(out, utterances, finder, suits_motion(lip_features, (each.speaker for each in utterances)))


def augment_lips(data_dir: Path, copies_dir: Path, *, visual_copies: int, lip_features: str, seed: int) -> None:
    """Make copies of a data directory's lips, as another registration and camera would give them."""
    data_dir = inputs.condition_folders(data_dir)[0]
    out, lips = output(copies_dir), inputs.lips_of(data_dir)
    reads(data_dir / "utt2spk")
    if (lips / "mouths.scp").exists():  # features from elsewhere have no pictures to alter
        motion = wants_motion(lip_features, Source(data_dir, None, lips))
        for number in range(1, visual_copies + 1):
            alter_lips(out / f"copy{number}", lips, (), 1000 * seed + number, motion)
