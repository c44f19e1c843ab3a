"""A perceptron with one hidden layer, trained to tell HMM states apart on a GMM stream's own features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from avfuse.arrays import Array
from avfuse.models.descent import Adam, softmax_slope, with_one

_BATCH, _EPOCHS, _LEAST_STEPS = 256, 6, 400
_RATE, _DECAY, _SMOOTHING = 3e-3, 0.1, 0.02
_DROPOUT, _NOISE = 0.2, 0.7  # the noise is in within-class standard deviations, the unit that LDA leaves


@dataclass(frozen=True)
class Perceptron:
    hidden: Array  # (dimension + 1, units)
    output: Array  # (units + 1, classes)

    def __call__(self, rows: Array) -> Array:
        """Log posteriors (frames, classes)."""
        return np.asarray(log_softmax(with_one(np.maximum(with_one(rows) @ self.hidden, 0)) @ self.output, axis=-1))


def averaged(members: Sequence[Perceptron]) -> Perceptron:
    """One wider perceptron, whose logits are the mean of the members'."""
    output = np.vstack([*(each.output[:-1] for each in members), sum(each.output[-1] for each in members)])
    return Perceptron(np.hstack([each.hidden for each in members]), output / len(members))


def fit_perceptron(rows: Array, truth: Array, classes: int, units: int, random: np.random.Generator) -> Perceptron:
    """Adam on the cross-entropy, with the noise, dropout and label smoothing that a small corpus needs."""
    hidden, output = (
        random.normal(0, 0.4 / math.sqrt(size), (size + 1, width)).astype(np.float32)
        for size, width in ((rows.shape[1], units), (units, classes))
    )
    optimiser, steps = Adam((hidden, output)), max(_EPOCHS * len(rows) // _BATCH, _LEAST_STEPS)
    for step in range(1, steps + 1):
        chosen = random.integers(len(rows), size=_BATCH)
        inputs = with_one(rows[chosen] + _NOISE * random.standard_normal((_BATCH, rows.shape[1]), np.float32))
        sums = inputs @ hidden
        passed = ((sums > 0) & (random.random(sums.shape, np.float32) >= _DROPOUT)) / np.float32(1 - _DROPOUT)
        active = with_one(sums * passed)
        slope = softmax_slope(active @ output, truth[chosen]) - _SMOOTHING / classes
        slope[np.arange(_BATCH), truth[chosen]] += _SMOOTHING
        rate = _RATE * min(10 * step / steps, 0.51 + 0.5 * math.cos(math.pi * step / steps))
        optimiser.step((inputs.T @ (slope @ output[:-1].T * passed), active.T @ slope), rate)
        hidden *= 1 - rate * _DECAY
        output *= 1 - rate * _DECAY
    return Perceptron(hidden, output)
