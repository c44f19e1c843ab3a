"""The array type, and the small numerical functions that several packages share."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def moving_average(values: Array, radius: int) -> Array:
    """The mean over `radius` rows either side of each row, with shorter windows at the ends."""
    sums = np.concatenate([np.zeros_like(values[:1], float), np.cumsum(values, axis=0, dtype=float)])
    rows = np.arange(len(values))
    low, high = np.maximum(rows - radius, 0), np.minimum(rows + radius + 1, len(values))
    return np.asarray(((sums[high] - sums[low]).T / (high - low)).T, np.float32)


def resample(rows: Array, times: Array, wanted: Array, nearest: bool = False) -> Array:
    """`rows`, which stand at `times`, read at the `wanted` times (any shape). The ends are held."""
    position = np.interp(wanted, times, np.arange(len(times)))
    if nearest:
        return rows.take(np.rint(position).astype(int), axis=0)
    low = position.astype(int)
    slopes = np.diff(rows, axis=0, append=rows[-1:]).take(low, axis=0)
    slopes *= (position - low).astype(np.float32).reshape(position.shape + (1,) * (rows.ndim - 1))
    slopes += rows.take(low, axis=0)
    return np.asarray(slopes)


def pooled(rows: Array, size: int) -> Array:
    """The mean of each whole block of `size` rows."""
    count = len(rows) // size
    return np.asarray(rows[: count * size].reshape(count, size, *rows.shape[1:]).mean(axis=1))


def posteriors(likes: Array, temperature: float) -> Array:
    """From each row's log-likelihoods, scaled by `temperature`."""
    odds = likes - likes.max(axis=1, keepdims=True)
    odds *= np.float32(temperature)
    np.exp(np.maximum(odds, -25, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return np.asarray(odds)


def log_posteriors(logits: Array) -> Array:
    """SciPy's `log_softmax`, whose import would take longer than a short clip does."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return np.asarray(shifted)


def generator(*names: object) -> np.random.Generator:
    """A random generator that depends on `names` alone, and so not on how work is split into jobs."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:8]))
