"""A perceptron with one hidden layer, trained to tell HMM states apart on a GMM stream's own features."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avfuse.arrays import Array, log_posteriors
from avfuse.models.descent import Adam, softmax_slope, with_one

Part = tuple[Array, Array]  # rows, and their classes
_BATCH, _EPOCHS, _LEAST_EPOCHS, _LEAST_STEPS = 256, 6, 2, 400
_RATE, _DECAY, _SMOOTHING = 3e-3, 0.1, 0.02
_DROPOUT, _NOISE = 0.2, 0.7  # the noise is in within-class standard deviations, the unit that LDA leaves


@dataclass(frozen=True)
class Perceptron:
    hidden: Array  # (dimension + 1, units)
    output: Array  # (units + 1, classes)

    def __call__(self, rows: Array) -> Array:
        """Log posteriors (frames, classes)."""
        return log_posteriors(with_one(np.maximum(with_one(rows) @ self.hidden, 0)) @ self.output)


def averaged(members: Sequence[Perceptron]) -> Perceptron:
    """One wider perceptron, whose logits are the mean of the members'."""
    output = np.vstack([*(each.output[:-1] for each in members), sum(each.output[-1] for each in members)])
    return Perceptron(np.hstack([each.hidden for each in members]), output / len(members))


def _batches(parts: Iterable[Part], count: int, random: np.random.Generator) -> Iterator[tuple[Array, Array, float]]:
    """Rows, their classes, and how far training has come. The more parts there are, the less often each is seen."""
    epochs = max(_EPOCHS // count, _LEAST_EPOCHS)
    for number, (rows, truth) in enumerate(parts):
        steps = max(epochs * len(rows) // _BATCH, _LEAST_STEPS)
        for step in range(1, steps + 1):
            chosen = random.integers(len(rows), size=_BATCH)
            yield rows[chosen], truth[chosen], (number + step / steps) / count


def fit_perceptron(
    parts: Iterable[Part], count: int, shape: tuple[int, int, int], random: np.random.Generator
) -> Perceptron:
    """Adam on the cross-entropy, with the noise, dropout and label smoothing that a small corpus needs.

    Of the `count` parts, one is in memory at a time. `shape` is the number of inputs, units and classes.
    """
    hidden, output = (
        random.normal(0, 0.4 / math.sqrt(size), (size + 1, width)).astype(np.float32) for size, width in pairwise(shape)
    )
    optimiser = Adam((hidden, output))
    for rows, truth, progress in _batches(parts, count, random):
        inputs = with_one(rows + _NOISE * random.standard_normal(rows.shape, np.float32))
        sums = inputs @ hidden
        passed = ((sums > 0) & (random.random(sums.shape, np.float32) >= _DROPOUT)) / np.float32(1 - _DROPOUT)
        active = with_one(sums * passed)
        slope = softmax_slope(active @ output, truth) - _SMOOTHING / shape[2]
        slope[np.arange(_BATCH), truth] += _SMOOTHING
        rate = _RATE * min(10 * progress, 0.51 + 0.5 * math.cos(math.pi * progress))
        optimiser.step((inputs.T @ (slope @ output[:-1].T * passed), active.T @ slope), rate)
        hidden *= 1 - rate * _DECAY
        output *= 1 - rate * _DECAY
    return Perceptron(hidden, output)
