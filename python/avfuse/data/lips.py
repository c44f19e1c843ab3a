"""Visual features of a data directory: tracked from its videos, read from the user's archive, or altered copies."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.data.extract import check_lengths
from avfuse.data.shards import join_indexes, lips_entry, write_shard
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.media import probe, read_frames
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.io.tables import finite_matrix, index_table, read_location
from avfuse.io.text import read_json, write_json, write_lines
from avfuse.jobs.progress import counted
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import Utterance, split
from avfuse.kaldi.programs import log
from avfuse.vision.cast import main_mouths
from avfuse.vision.degrade import jitter, recode, ruin
from avfuse.vision.detect import detect_face
from avfuse.vision.features import Lips, describe_crops, describe_mouths
from avfuse.vision.networks import largest_face
from avfuse.vision.regions import MouthFinder
from avfuse.vision.sheet import evenly_chosen, write_sheet
from avfuse.vision.tracker import Mouth, learn_template

_TEMPLATE_CLIPS = 60


def make_template(folder: Path, utterances: Sequence[Utterance], mouths: str) -> None:
    """`face.mat`: the mean face of the training clips, to which every clip is registered."""
    filmed = [utterance for utterance in utterances if utterance.video]

    def pictures() -> Iterator[Array]:
        for utterance in filmed[:: 1 + len(filmed) // _TEMPLATE_CLIPS]:
            assert utterance.video
            with suppress(AvfuseError), closing(read_frames(utterance.video, utterance.start, utterance.end)) as frames:
                for frame in frames:
                    if frame.time >= 0.2 and frame.image.std() > 2:
                        yield frame.image.copy()
                        break

    face = learn_template(list(pictures()), largest_face if mouths == "track" else detect_face)
    if face is None:
        raise AvfuseError(
            "no face was found in the training videos; for clips that show only the mouth, use --mouths cropped"
        )
    write_matrix(folder / "face.mat", face)


def _mouths(utterance: Utterance, finder: MouthFinder) -> list[Mouth]:
    """None, where the pictures cannot be read: the utterance then has its sound alone."""
    if not utterance.video:
        return []
    scenes = finder.scenes(utterance.video, utterance.start, utterance.end)  # a bad file of boxes is an error
    try:
        return main_mouths(list(scenes))
    except AvfuseError as error:
        log.info("%s", error)
        return []


def _track(
    folder: Path, shard: int, utterances: Sequence[Utterance], finder: MouthFinder, shown: Collection[str], motion: bool
) -> tuple[list[str], list[tuple[str, Array]]]:
    """The keys in which a face is mostly missing, and a crop for each key that is to be `shown`."""
    missing, tiles = [], []

    def entries() -> Iterator[tuple[str, dict[str, Array]]]:
        for each in counted(utterances):
            lips = describe_mouths(_mouths(each, finder))
            assert lips.crops is not None
            if (lips.confidence > 0).mean() < 0.5:
                missing.append(each.key)
            if each.key in shown:
                tiles.append((each.key, lips.crops[len(lips.crops) // 2].copy()))
            yield each.key, lips_entry(lips, motion=motion)

    write_shard(folder, shard, entries())
    return missing, tiles


def track_lips(folder: Path, utterances: Sequence[Utterance], finder: MouthFinder, motion: bool = False) -> None:
    """`feats.scp` (DCT), `mouths.scp`, `track.scp` (time, confidence), `sheet.png`, and `missing.txt`: no face.

    With `motion`, those features go into `motion.scp`, so that training need not compute them at every pass.
    """
    shown = {each.key for each in evenly_chosen(utterances)}
    shards = enumerate(split(utterances), 1)
    tasks = [partial(_track, folder, shard, part, finder, shown, motion) for shard, part in shards]
    results = run_tasks(folder, "track", tasks, len(utterances))
    write_lines(folder / "missing.txt", (key for missing, _ in results for key in missing))
    write_sheet(folder / "sheet.png", [tile for _, tiles in results for tile in tiles])
    join_indexes(folder)


def save_origin(folder: Path, mouths: str, visual_rate: float) -> None:
    """How the lips were found, for a model to do the same. `visual_rate` is 0 unless they came from elsewhere."""
    write_json(folder / "lips.json", {"mouths": mouths, "visual_rate": visual_rate})


def origin_of(folder: Path) -> tuple[MouthFinder, float]:
    origin, face = read_json(folder / "lips.json"), folder / "face.mat"
    return MouthFinder(origin["mouths"], read_matrix(face) if face.exists() else None), origin["visual_rate"]


def frame_period(source: Source) -> float:
    """The usual seconds between pictures."""
    steps = [np.diff(each.lips.times) for each in source.read(1) if each.lips]
    return round(float(np.median(np.concatenate([[0.04], *steps]))), 5)


def _alter(folder: Path, lips: Source, shard: int, faults: Sequence[str], seed: int, motion: bool) -> None:
    def entries() -> Iterator[tuple[str, dict[str, Array]]]:
        for key, each in ((own.key, own.lips) for own in lips.read(shard, crops=True)):
            assert each and each.crops is not None
            random = generator(seed, key)
            crops = ruin(each.crops, random, faults) if faults else recode(jitter(each.crops, random), random)
            altered = describe_crops(each.times, each.confidence, crops)
            yield key, lips_entry(altered, bool(faults), motion)

    write_shard(folder, shard, entries())


def alter_lips(folder: Path, lips: Path, faults: Sequence[str], seed: int, motion: bool = False) -> None:
    """A copy with each clip's registration jittered or, given `faults`, with its pictures ruined by one of them.

    A jittered copy keeps no pictures, so it must be told to store their `motion` features.
    """
    source = Source(lips, None, lips)
    tasks = [partial(_alter, folder, source, shard, faults, seed, motion) for shard in source.shards]
    run_tasks(folder, "alter", tasks, source.size)
    join_indexes(folder)


def import_lips(folder: Path, utterances: Sequence[Utterance], table: Path, rate: float) -> None:
    """Visual features computed elsewhere, at `rate` frames a second, in place of the DCT."""
    locations = index_table(table)
    if not any(utterance.key in locations for utterance in utterances):
        raise AvfuseError(
            f"the visual features hold none of this set's utterances, whose keys look like {utterances[0].key}"
        )
    width = read_location(next(iter(locations.values()))).shape[1]

    def entry(utterance: Utterance) -> dict[str, Array]:
        rows = read_location(locations[utterance.key]) if utterance.key in locations else np.zeros((0, width))
        if not len(rows):
            return lips_entry(Lips(np.zeros(1), np.zeros(1), np.zeros((1, width))))
        rows = finite_matrix(rows, f"{table}: entry {utterance.key}")
        if rows.shape[1] != width:
            raise AvfuseError(
                f"the visual features of {utterance.key} have dimension {rows.shape[1]}, and others {width}"
            )
        assert utterance.sound
        check_lengths(
            Utterance(utterance.key, "", (), table),
            (utterance.end or probe(utterance.sound).seconds) - utterance.start,
            len(rows) / rate,
        )
        return lips_entry(Lips(np.arange(len(rows)) / rate, np.ones(len(rows)), rows - rows.mean(axis=0)))

    for shard, part in enumerate(split(utterances), 1):
        write_shard(folder, shard, ((utterance.key, entry(utterance)) for utterance in part))
    write_lines(folder / "missing.txt", (utterance.key for utterance in utterances if utterance.key not in locations))
    join_indexes(folder)
