"""A set of utterances under one condition, as the feature steps stored it, shard by shard."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import Sound
from avfuse.io.tables import ark_writer, read_ark
from avfuse.models.streams import front_end_of
from avfuse.models.views import Observation
from avfuse.vision.features import Lips
from avfuse.vision.tracker import MOUTH_HEIGHT, MOUTH_WIDTH


def write_shard(folder: Path, shard: int, entries: Iterable[tuple[str, dict[str, Array]]]) -> None:
    """Write each utterance's matrices to the archives `NAME.SHARD.ark`."""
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
    return {"feats": sound.features, "levels": sound.levels[:, None]}


def read_sounds(folder: Path, shard: int) -> Iterator[tuple[str, Sound]]:
    tables = (read_ark(folder / f"{name}.{shard}.ark") for name in ("feats", "levels"))
    return ((key, Sound(features, levels[:, 0])) for (key, features), (_, levels) in zip(*tables, strict=True))


def lips_entry(lips: Lips, crops: bool = True) -> dict[str, Array]:
    entry = {"feats": lips.features, "track": np.column_stack([lips.times, lips.confidence])}
    return entry | {"mouths": lips.crops.reshape(len(lips.crops), -1)} if crops and lips.crops is not None else entry


def read_lips(folder: Path, shard: int, crops: bool = False) -> Iterator[tuple[str, Lips]]:
    path = folder / f"mouths.{shard}.ark"
    images = read_ark(path) if crops and path.exists() else None
    tables = (read_ark(folder / f"{name}.{shard}.ark") for name in ("feats", "track"))
    for (key, features), (_, track) in zip(*tables, strict=True):
        pictures = next(images)[1].astype("u1").reshape(-1, MOUTH_HEIGHT, MOUTH_WIDTH) if images else None
        yield key, Lips(track[:, 0], track[:, 1], features, pictures)


@dataclass(frozen=True)
class Source:
    data: Path
    sound: Path | None = None
    lips: Path | None = None
    condition: str = "clean"
    fmllr: Path | None = None

    @property
    def shards(self) -> range:
        folder = self.sound or self.lips
        assert folder
        return shards_of(folder)

    def read(self, shard: int, crops: bool = False) -> list[Observation]:
        """Without sound, the HMM frames are the pictures."""
        lips = dict(read_lips(self.lips, shard, crops)) if self.lips else {}
        if not self.sound:
            return [Observation(key, each.times, None, each, self.condition) for key, each in lips.items()]
        front = front_end_of(self.sound)
        transforms = dict(read_ark(self.fmllr / f"trans.{shard}.ark")) if self.fmllr else {}
        return [
            Observation(
                key, front.times(len(sound.features)), sound, lips.get(key), self.condition, transforms.get(key)
            )
            for key, sound in read_sounds(self.sound, shard)
        ]
