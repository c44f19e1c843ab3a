"""Mouth features that carry over from face to face: how the mouth moves, more than how it looks."""

from functools import cache

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.errors import AvfuseError
from avfuse.vision.features import Lips, dct, zigzag

_COEFFICIENTS = 28  # of each DCT, before those that a mirror would change are dropped
_EVEN = np.array([column % 2 == 0 for _, column in zigzag(_COEFFICIENTS)])
_DIMENSION = _COEFFICIENTS + 2 * int(_EVEN.sum())
_REACH = 0.04  # seconds on either side over which change is measured, whatever the frame rate
_RIDGE = 0.02  # of the mean squared gradient: it holds the flow at zero on plain skin
_COMPRESSION = 0.6  # the power of its own size that each frame is divided by
_FLOOR = 0.01  # far below any movement, and far above rounding errors


@cache
def _gaussian(size: int, sigma: float, stride: int) -> Array:
    """(size / stride, size): a blur along one axis."""
    centres = np.arange(0, size, stride)[:, None] + (stride - 1) / 2
    weights = np.exp(-0.5 * ((np.arange(size) - centres) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers are slow to multiply
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _blurred(images: Array, sigma: float, stride: int = 1) -> Array:
    _, height, width = images.shape
    return np.asarray(_gaussian(height, sigma, stride) @ (images @ _gaussian(width, sigma, stride).T))


def optical_flow(before: Array, after: Array) -> tuple[Array, Array]:
    """Pixels moved to the right and down, at every other pixel (Lucas and Kanade 1981). All are (frames, y, x)."""
    down, across = np.gradient((before + after) / 2, axis=(1, 2))
    change = after - before
    products = (across * across, down * down, across * down, across * change, down * change)
    xx, yy, xy, xt, yt = (_blurred(each, 1.25, 2) for each in products)
    ridge = _RIDGE * (xx + yy).mean() + 1e-4
    xx, yy = xx + ridge, yy + ridge
    determinant = xx * yy - xy * xy
    return (xy * yt - yy * xt) / determinant, (xy * xt - xx * yt) / determinant


def _normalised(rows: Array, seen: Array) -> Array:
    """Zero mean and unit power over the clip. Large frames are scaled down, so that a jolt does not drown the rest."""
    rows = (rows - rows[seen].mean(axis=0)) * seen[:, None]
    sizes = np.sqrt(np.square(rows).mean(axis=1, keepdims=True))
    rows /= (sizes + 0.3 * np.median(sizes[seen]) + _FLOOR) ** _COMPRESSION
    return np.asarray(rows / (np.sqrt(np.square(rows[seen]).mean()) + _FLOOR), np.float32)


def motion_of(lips: Lips) -> Array:
    """(frames, 60): the mouth's shape, its optical flow, and where it changes. Frames without a mouth are zero.

    Each is a coarse DCT's left-right symmetric part, since a face's lopsidedness and lighting are its own. Each is
    normalised over the clip, which needs neither a transcript nor the talker's other clips.
    """
    if lips.motion is not None:
        return lips.motion
    if lips.crops is None:
        raise AvfuseError("this visual model reads pictures of the mouth, and these visual features come without them")
    times, seen = lips.times, lips.confidence > 0
    if not seen.any():
        return np.zeros((len(times), _DIMENSION), np.float32)
    small = _blurred(lips.crops[seen].astype(np.float32), 1.0, 2)
    before, now, after = (resample(small, times[seen], times + lag) for lag in (-_REACH, 0, _REACH))
    across, down = optical_flow(before - _blurred(before, 3.0), after - _blurred(after, 3.0))
    shape = dct(now - now.mean(axis=0), _COEFFICIENTS)[:, _EVEN]
    # A mirror turns sideways flow round, so there it is the odd coefficients that are symmetric.
    flow = np.hstack([dct(across, _COEFFICIENTS)[:, ~_EVEN], dct(down, _COEFFICIENTS)[:, _EVEN]])
    change = dct(np.sqrt(np.abs(after - before)), _COEFFICIENTS)[:, _EVEN]
    return np.hstack([_normalised(part, seen) for part in (shape, flow, change)])
