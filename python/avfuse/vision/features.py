"""Static mouth features: mean-image removal, then the 2-D DCT in zig-zag order (Kalantari et al., 3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from avfuse.arrays import Array
from avfuse.vision.tracker import Mouth, unseen

COEFFICIENTS = 100
_FROZEN_SECONDS = 0.15


@dataclass(frozen=True)
class Lips:
    times: Array  # (frames,) seconds
    confidence: Array  # (frames,) 0 where no live mouth was seen
    features: Array  # (frames, dimension)
    crops: Array | None = None  # (frames, height, width) bytes
    motion: Array | None = None  # what `motion_of` made of the crops, where it is stored in their place


def zigzag(count: int) -> list[tuple[int, int]]:
    """The (row, column) of the first `count` coefficients, in JPEG's order."""
    cells = [(row, column) for row in range(count) for column in range(count - row)]
    return sorted(cells, key=lambda cell: (sum(cell), cell[0] if sum(cell) % 2 else cell[1]))[:count]


def _cosines(size: int) -> Array:
    """The orthonormal DCT-II, a basis vector to a row. SciPy would take longer to load than a clip takes to track."""
    rows = np.cos(np.outer(np.arange(size), np.arange(size) + 0.5) * np.pi / size)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@cache
def _dct_basis(height: int, width: int, count: int) -> Array:
    """The wanted basis images as columns: one matrix product is faster than a whole transform of each picture."""
    down, across = _cosines(height), _cosines(width)
    images = [np.outer(down[row], across[column]).ravel() for row, column in zigzag(count)]
    return np.array(images, np.float32).T


def dct(images: Array, count: int = COEFFICIENTS) -> Array:
    """(frames, height, width) to (frames, count), orthonormal."""
    return np.asarray(images.reshape(len(images), -1) @ _dct_basis(images.shape[1], images.shape[2], count))


def moving_part(crops: Array, seen: Array) -> Array:
    """The crops less their mean image, in units of the clip's contrast. Frames not `seen` are zero."""
    images = crops.astype(np.float32)
    if not seen.any():
        return np.zeros_like(images)
    mean = images[seen].mean(axis=0)
    images -= mean
    images *= (seen / max(float(mean.std()), 2.0)).astype(np.float32)[:, None, None]
    return images


def _frozen(times: Array, crops: Array) -> Array:
    """Frames that repeat one picture for longer than a change of frame rate would."""
    flat = crops.reshape(len(crops), -1).astype(np.int16)
    repeats = np.r_[False, np.abs(np.diff(flat, axis=0)).mean(axis=1) < 0.05]
    run = np.cumsum(~repeats) - 1
    starts = np.flatnonzero(~repeats)
    lasting = times[np.r_[starts[1:], len(times)] - 1] - times[starts] > _FROZEN_SECONDS
    return np.asarray(lasting[run])


def describe_crops(times: Array, confidence: Array, crops: Array) -> Lips:
    live = confidence * ~_frozen(times, crops)
    return Lips(times, live.astype(np.float32), dct(moving_part(crops, live > 0)), crops)


def describe_mouths(mouths: Sequence[Mouth], start: float = 0.0) -> Lips:
    """Lips timed from `start`. With no frames at all, one frame in which nothing was seen."""
    mouths = mouths or [unseen(start)]
    times, confidence = np.array([(mouth.time - start, mouth.confidence) for mouth in mouths]).T
    return describe_crops(times, confidence, np.array([mouth.crop for mouth in mouths]))
