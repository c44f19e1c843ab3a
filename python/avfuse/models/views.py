"""An utterance as the streams receive it, and each stream's view of it: deltas or a splice, then a transform."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.audio.frontend import Sound
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.vision.features import Lips
from avfuse.vision.motion import motion_of

AUDIO, VIDEO = "audio", "video"
_FRAME_REACH = 0.11  # seconds for which a picture counts as showing the mouth


@dataclass(frozen=True)
class Observation:
    key: str
    times: Array  # (frames,) the centre of each HMM frame, in seconds
    sound: Sound | None = None
    lips: Lips | None = None
    condition: str = "clean"
    fmllr: Array | None = None  # the speaker's transform, for a speaker-adapted (SAT) model
    needed: Array | None = None  # the only pdfs whose scores will be read, where its words are known

    @property
    def shift(self) -> float:
        """The seconds between HMM frames."""
        return float(self.times[1] - self.times[0]) if len(self.times) > 1 else 0.01

    @cached_property
    def levels(self) -> Array:
        """The sound's level at each HMM frame."""
        assert self.sound
        return self.sound.levels[:: max(1, round(len(self.sound.levels) / len(self.times)))][: len(self.times)]

    @cached_property
    def heard(self) -> Array:
        return self.levels >= 0 if self.sound else np.zeros(len(self.times), bool)

    @cached_property
    def seen(self) -> Array:
        """The tracker's confidence at each HMM frame; 0 where there is no picture of the mouth."""
        if not self.lips:
            return np.zeros(len(self.times), np.float32)
        nearest = resample(np.column_stack([self.lips.times, self.lips.confidence]), self.lips.times, self.times, True)
        return np.asarray(nearest[:, 1] * (np.abs(nearest[:, 0] - self.times) < _FRAME_REACH), np.float32)


def splice(rows: Array, left: int, right: int) -> Array:
    """Each row beside its neighbours, as Kaldi's `splice-feats`: (frames, left + 1 + right, dimension)."""
    return rows.take(np.arange(len(rows))[:, None] + np.arange(-left, right + 1), axis=0, mode="clip")


def add_deltas(rows: Array, order: int, window: int = 2, htk: bool = False) -> Array:
    """Regression coefficients. Kaldi widens the window for each order; HTK repeats it, which differs at the ends."""
    slope = np.arange(-window, window + 1, dtype=np.float32)
    slope /= slope @ slope
    parts, taps = [rows], np.ones(1, np.float32)
    for _ in range(order):
        taps = slope if htk else np.convolve(taps, slope)
        parts.append(taps @ splice(parts[-1] if htk else rows, len(taps) // 2, len(taps) // 2))
    return np.hstack(parts)


@dataclass(frozen=True)
class View:
    modality: str = AUDIO
    deltas: int = 0
    delta_window: int = 2
    htk_deltas: bool = False
    left: int = 0  # frames spliced on either side
    right: int = 0
    step: float = 0.04  # video: seconds between spliced frames, whatever the clip's frame rate
    nearest: bool = False  # video: take the nearest picture to each HMM frame, instead of interpolating
    offset: float = 0.0  # video: seconds added to each HMM frame's time before the pictures are read
    motion: bool = False  # video: the features that carry over between faces, in place of the stored ones
    columns: int | None = None  # how many of the static features to use
    transform: Array | None = None  # as for Kaldi's `transform-feats`: linear, or affine with one more column

    def __call__(self, observation: Observation) -> Array:
        """(frames, dimension)."""
        stream = observation.sound if self.modality == AUDIO else observation.lips
        assert stream
        static = motion_of(stream) if self.motion and isinstance(stream, Lips) else stream.features
        rows = static[:, : self.columns]
        if self.deltas:
            rows = add_deltas(rows, self.deltas, self.delta_window, self.htk_deltas)
        if isinstance(stream, Lips):  # spliced by time, so that the frame rate does not matter
            around = stream.times[:, None] + self.step * np.arange(-self.left, self.right + 1)
            rows = resample(rows, stream.times, around, self.nearest)
        elif self.left or self.right:
            rows = splice(rows, self.left, self.right)
        rows = rows.reshape(len(rows), -1)
        if self.transform is not None:
            rows = project(rows, self.transform)
        if isinstance(stream, Lips):
            return resample(rows, stream.times, observation.times + self.offset, self.nearest)
        return rows if observation.fmllr is None else project(rows, observation.fmllr)

    def usable(self, observation: Observation) -> bool:
        """Whether the utterance has enough of this modality to train on."""
        return bool(observation.heard.any() if self.modality == AUDIO else (observation.seen > 0).mean() > 0.8)


DELTAS = View(deltas=2)


def project(rows: Array, transform: Array) -> Array:
    width = rows.shape[1]
    if transform.shape[1] not in (width, width + 1):
        raise AvfuseError(f"the features have dimension {width}, but their transform takes {transform.shape[1]}")
    return np.asarray(rows @ transform[:, :width].T + transform[:, width:].sum(axis=1))


def composed(second: Array, first: Array | None) -> Array:
    """One transform that does `first` and then the affine or square transform `second`. `first` must be affine."""
    if first is None:
        return second
    result = second[:, : len(first)] @ first
    result[:, -1] += second[:, len(first) :].sum(axis=1)
    return np.asarray(result)


def features(views: Sequence[View], observation: Observation) -> Array:
    return np.hstack([view(observation) for view in views])


def store_views(folder: Path, views: Sequence[View]) -> list[dict[str, Any]]:
    """The views for a JSON file. Their transforms go into `folder` as Kaldi matrices."""
    for view in views:
        if view.transform is not None:
            write_matrix(folder / f"{view.modality}.mat", view.transform)
    return [asdict(view) | {"transform": None if view.transform is None else f"{view.modality}.mat"} for view in views]


def restore_views(folder: Path, stored: Sequence[dict[str, Any]]) -> tuple[View, ...]:
    matrices = [fields["transform"] and read_matrix(folder / fields["transform"]) for fields in stored]
    return tuple(replace(View(**fields), transform=matrix) for fields, matrix in zip(stored, matrices, strict=True))
