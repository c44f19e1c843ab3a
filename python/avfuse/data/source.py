"""A data directory's features, with its lips, read by key and shard by shard."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.audio.frontend import FrontEnd, Sound, normalised
from avfuse.data.shards import unstacked
from avfuse.errors import AvfuseError
from avfuse.io.tables import read_ark, read_locations
from avfuse.io.text import read_table, read_text
from avfuse.kaldi.alignments import job_files
from avfuse.kaldi.datadir import split
from avfuse.models.streams import front_end_of
from avfuse.models.views import Observation
from avfuse.vision.features import Lips

_MOST_GROUPS = 256


@lru_cache(maxsize=64)
def _parsed(path: Path, _changed: int) -> dict[str, str]:
    return read_table(path)


def table_at(path: Path) -> dict[str, str]:
    """A text table, read once per process."""
    return _parsed(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _dealt(path: Path, _changed: int) -> tuple[list[Sequence[str]], dict[str, int]]:
    """An scp file's keys in their shards, and each key's shard."""
    parts = split(sorted(table_at(path)))
    return parts, {key: shard for shard, part in enumerate(parts, 1) for key in part}


@lru_cache(maxsize=16)
def _words(path: Path, _changed: int) -> dict[str, list[str]]:
    return {key: line.split() for key, line in sorted(table_at(path).items())}


@lru_cache(maxsize=16)
def _transforms(folder: Path, _changed: int) -> dict[str, Array]:
    """By speaker or by utterance, as Kaldi allows both."""
    return {name: matrix for path in job_files(folder, "trans.JOB") for name, matrix in read_ark(path)}


def _look_up(path: Path, keys: Sequence[str]) -> list[Array]:
    table = table_at(path)
    if missing := [key for key in keys if key not in table]:
        raise AvfuseError(f"{path} has no entry {missing[0]}; make these features again")
    return read_locations(table[key] for key in keys)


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
    data: Path  # has `text` and `utt2spk`
    sound: Path | None = None  # has `feats.scp`
    lips: Path | None = None
    condition: str = "clean"
    fmllr: Path | None = None  # has `trans.N`
    left_out: tuple[str, ...] = ()  # keys to pass over, for cross-validation
    least_frames: int = 0  # a shorter utterance is slowed down to this, so that it fits a whole-word HMM
    hidden: bool = False  # whether the mouth is out of sight throughout
    lattices: Path | None = None  # a decode of it, to rescore instead of searching
    offsets: Mapping[str, float] = field(default_factory=dict, hash=False)  # how late the sound is; NaN hides the lips
    normalise: str = "mean"  # what to do with `cmvn.scp`, where the features are from Kaldi's scripts

    @property
    def _deal(self) -> tuple[list[Sequence[str]], dict[str, int]]:
        folder = self.sound or self.lips
        assert folder
        return _dealt(folder / "feats.scp", (folder / "feats.scp").stat().st_mtime_ns)

    @property
    def shard_of(self) -> Mapping[str, int]:
        """Keys that are left out are among these."""
        return self._deal[1]

    @property
    def size(self) -> int:
        return len(self.shard_of) - len(self.left_out)

    @property
    def shards(self) -> range:
        return range(1, len(self._deal[0]) + 1)

    @property
    def groups(self) -> list[range]:
        """The shards, three or more to a group, for tasks that each return one set of statistics."""
        shards = self.shards
        count = max(min(2, len(shards)), min(_MOST_GROUPS, len(shards) // 6 * 2))
        return [shards[len(shards) * n // count : len(shards) * (n + 1) // count] for n in range(count)]

    @property
    def talkers(self) -> dict[str, str]:
        return table_at(self.data / "utt2spk")

    @property
    def text(self) -> dict[str, list[str]]:
        """The words exactly as they stand."""
        return _words(self.data / "text", (self.data / "text").stat().st_mtime_ns)

    @cached_property
    def is_ours(self) -> bool:
        """Whether avfuse made the audio features. They are then stored normalised, with their levels."""
        return bool(self.sound and (self.sound / "frontend.json").exists())

    @cached_property
    def front(self) -> FrontEnd:
        """Of features from Kaldi's scripts, only the framing and the normalisation are known."""
        assert self.sound
        if self.is_ours:
            return front_end_of(self.sound)
        stated = self.sound / "frame_shift"
        shift = float(read_text(stated)) if stated.exists() else 0.01
        return FrontEnd("given", {}, shift=shift, normalise=self.normalise)

    def keys(self, shard: int) -> list[str]:
        left_out = set(self.left_out)
        return [key for key in self._deal[0][shard - 1] if key not in left_out]

    def read(self, shard: int, crops: bool = False) -> list[Observation]:
        return self.observe(self.keys(shard), crops)

    def observe(self, keys: Sequence[str], crops: bool = False, motion: bool = False) -> list[Observation]:
        """`motion` reads the crops only where their motion features are not stored."""
        crops = crops or (motion and not (self.lips and (self.lips / "motion.scp").exists()))
        return [_stretched(each, self.least_frames) for each in self._observations(keys, crops, crops or motion)]

    def memory(self, key: str) -> Array:
        """What a pretrained model reads an utterance's words from."""
        assert self.sound
        return _look_up(self.sound / "memory.scp", [key])[0]

    def _observations(self, keys: Sequence[str], crops: bool, motion: bool) -> Iterator[Observation]:
        """Without sound, the HMM frames are the pictures."""
        seen = dict(self._lips(self.lips, keys, crops, motion)) if self.lips else {}
        if not self.sound:
            yield from (Observation(key, seen[key].times, None, seen[key], self.condition) for key in keys)
            return
        transforms = _transforms(self.fmllr, (self.fmllr / "trans.1").stat().st_mtime_ns) if self.fmllr else {}
        talkers = self.talkers if self.fmllr else {}
        for key, sound in zip(keys, self._sounds(self.sound, keys), strict=True):
            transform = transforms.get(talkers.get(key, key), transforms.get(key))
            yield Observation(
                key, self.front.times(len(sound.features)), sound, seen.get(key), self.condition, transform
            )

    def _sounds(self, folder: Path, keys: Sequence[str]) -> list[Sound]:
        features = [each.astype(np.float32, copy=False) for each in _look_up(folder / "feats.scp", keys)]
        if self.is_ours:
            levels = _look_up(folder / "levels.scp", keys)
            return [Sound(own, level[:, 0]) for own, level in zip(features, levels, strict=True)]
        return [self._from_kaldi(folder, *pair) for pair in zip(keys, features, strict=True)]

    def _from_kaldi(self, folder: Path, key: str, features: Array) -> Sound:
        # The first coefficient is the energy or stands for it, so it gives the levels' shape if not their unit.
        energy = features[:, 0] - features[:, 0].min()
        sound = Sound(features, 20 + 40 * energy / max(energy.max(), 1e-6))
        if self.normalise == "none":
            return sound
        sums, squares = _look_up(folder / "cmvn.scp", [self.talkers[key]])[0]
        return normalised(self.front, sound, np.array([np.full(len(sums) - 1, sums[-1]), sums[:-1], squares[:-1]]))

    def _lips(self, folder: Path, keys: Sequence[str], crops: bool, motion: bool) -> Iterator[tuple[str, Lips]]:
        def optional(name: str, wanted: bool) -> Sequence[Array | None]:
            return _look_up(folder / name, keys) if wanted and (folder / name).exists() else [None] * len(keys)

        tables = _look_up(folder / "feats.scp", keys), _look_up(folder / "track.scp", keys)
        rows = zip(keys, *tables, optional("mouths.scp", crops), optional("motion.scp", motion), strict=True)
        for key, features, track, strip, stored in rows:
            pictures = None if strip is None else unstacked(strip, len(track))
            if math.isnan(offset := self.offsets.get(key, 0.0)):
                yield key, Lips(track[:, 0], np.zeros_like(track[:, 1]), features, pictures, stored)
            else:
                yield key, Lips(track[:, 0] + offset, track[:, 1], features, pictures, stored)
