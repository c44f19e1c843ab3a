"""Feature folders as avfuse writes them: one archive per shard and kind, and one scp file per kind."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import Sound
from avfuse.io.tables import ark_writer, read_ark
from avfuse.vision.features import Lips
from avfuse.vision.motion import motion_of


def write_shard(folder: Path, shard: int, entries: Iterable[tuple[str, dict[str, Array]]]) -> None:
    """Write each utterance's matrices to the archives `NAME.SHARD.ark`."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        writers = {}
        for key, matrices in entries:
            for name, matrix in matrices.items():
                if name not in writers:
                    writers[name] = stack.enter_context(ark_writer(folder / f"{name}.{shard}.ark"))
                writers[name](key, matrix)


def join_indexes(folder: Path) -> None:
    """Replace each archive's `NAME.SHARD.scp` by one `NAME.scp`."""
    for path in sorted(folder.glob("*.*.scp"), key=lambda path: int(path.suffixes[0][1:])):
        with (folder / f"{path.name.partition('.')[0]}.scp").open("ab") as joined:
            joined.write(path.read_bytes())
        path.unlink()


def shards_of(folder: Path) -> range:
    return range(1, 1 + len(list(folder.glob("feats.*.ark"))))


def sound_entry(sound: Sound) -> dict[str, Array]:
    entry = {"feats": sound.features, "levels": sound.levels[:, None]}
    return entry if sound.memory is None else entry | {"memory": sound.memory}


def read_sounds(folder: Path, shard: int) -> Iterator[tuple[str, Sound]]:
    tables = (read_ark(folder / f"{name}.{shard}.ark") for name in ("feats", "levels"))
    return ((key, Sound(features, levels[:, 0])) for (key, features), (_, levels) in zip(*tables, strict=True))


def lips_entry(lips: Lips, crops: bool = True, motion: bool = False) -> dict[str, Array]:
    entry = {"feats": lips.features, "track": np.column_stack([lips.times, lips.confidence])}
    if crops and lips.crops is not None:
        entry["mouths"] = lips.crops.reshape(-1, lips.crops.shape[2])  # the pictures one below the other
    if motion:
        entry["motion"] = motion_of(lips)
    return entry


def read_lips(folder: Path, shard: int, crops: bool = False) -> Iterator[tuple[str, Lips]]:
    path = folder / f"mouths.{shard}.ark"
    images = read_ark(path) if crops and path.exists() else None
    tables = (read_ark(folder / f"{name}.{shard}.ark") for name in ("feats", "track"))
    for (key, features), (_, track) in zip(*tables, strict=True):
        strip = next(images)[1] if images else None
        pictures = None if strip is None else unstacked(strip, len(track))
        yield key, Lips(track[:, 0], track[:, 1], features, pictures)


def unstacked(strip: Array, count: int) -> Array:
    """The pictures of an entry in `mouths.scp`."""
    return strip.astype("u1").reshape(count, -1, strip.shape[1])
