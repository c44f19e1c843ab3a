"""A set of utterances under one condition, as the feature steps stored it, shard by shard."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.audio.frontend import Sound
from avfuse.io.tables import ark_writer, read_ark
from avfuse.models.streams import front_end_of
from avfuse.models.views import Observation
from avfuse.vision.features import Lips

_MOST_GROUPS = 32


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
    if crops and lips.crops is not None:
        entry["mouths"] = lips.crops.reshape(-1, lips.crops.shape[2])  # the pictures one below the other
    return entry


def read_lips(folder: Path, shard: int, crops: bool = False) -> Iterator[tuple[str, Lips]]:
    path = folder / f"mouths.{shard}.ark"
    images = read_ark(path) if crops and path.exists() else None
    tables = (read_ark(folder / f"{name}.{shard}.ark") for name in ("feats", "track"))
    for (key, features), (_, track) in zip(*tables, strict=True):
        strip = next(images)[1] if images else None
        pictures = None if strip is None else strip.astype("u1").reshape(len(track), -1, strip.shape[1])
        yield key, Lips(track[:, 0], track[:, 1], features, pictures)


def _stretched(observation: Observation, frames: int) -> Observation:
    times, sound = observation.times, observation.sound
    if len(times) >= frames:
        return observation
    wanted = np.linspace(times[0], times[-1], frames)
    slowed = sound and Sound(
        resample(sound.features, times, wanted), resample(sound.levels, times, wanted, nearest=True)
    )
    return replace(observation, times=wanted, sound=slowed)


@dataclass(frozen=True)
class Source:
    data: Path
    sound: Path | None = None
    lips: Path | None = None
    condition: str = "clean"
    fmllr: Path | None = None
    left_out: tuple[str, ...] = ()  # keys to pass over, for cross-validation
    least_frames: int = 0  # a shorter utterance is slowed down to this, so that it fits a whole-word HMM
    hidden: bool = False  # whether the mouth is out of sight throughout

    @property
    def shards(self) -> range:
        folder = self.sound or self.lips
        assert folder
        return shards_of(folder)

    @property
    def groups(self) -> list[range]:
        """The shards, three or more to a group, for tasks that each return one set of statistics."""
        shards = self.shards
        count = max(min(2, len(shards)), min(_MOST_GROUPS, len(shards) // 6 * 2))
        return [shards[len(shards) * n // count : len(shards) * (n + 1) // count] for n in range(count)]

    def keys(self, shard: int) -> list[str]:
        left_out = set(self.left_out)
        table = self.sound / f"levels.{shard}.ark" if self.sound else (self.lips or Path()) / f"track.{shard}.ark"
        return [key for key, _ in read_ark(table) if key not in left_out]

    def read(self, shard: int, crops: bool = False) -> list[Observation]:
        left_out = set(self.left_out)
        return [_stretched(each, self.least_frames) for each in self._read(shard, crops) if each.key not in left_out]

    def _read(self, shard: int, crops: bool) -> list[Observation]:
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
