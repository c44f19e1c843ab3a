"""Whole-word classification by dynamic time warping against the training examples.

With two examples of a word per talker, the examples themselves hold detail that an HMM averages away.
"""

from collections.abc import Sequence

import numba
import numpy as np

from avfuse.arrays import Array

_NEIGHBOURS = 50
_KERNEL_WIDTH, _RIDGE = 1.5, 0.1


@numba.njit(cache=True, fastmath=True)
def _warp(costs: Array, lengths: Array) -> Array:
    """Symmetric DTW of one query against padded templates: costs is (query frames, template frames, templates)."""
    rows, columns, count = costs.shape
    before = np.full((columns + 1, count), np.float32(1e30))
    now = before.copy()
    before[0] = 0
    for row in range(rows):
        now[0] = 1e30
        for column in range(columns):
            cost, diagonal, above, left, out = (
                costs[row, column],
                before[column],
                before[column + 1],
                now[column],
                now[column + 1],
            )
            for n in range(count):
                out[n] = min(diagonal[n] + cost[n], min(above[n], left[n])) + cost[n]
        before, now = now, before
    return np.array([before[lengths[n], n] / (rows + lengths[n]) for n in range(count)])


def _softened(rows: Array) -> Array:
    """Each frame towards unit length, so that shape counts for more than size, but still frames stay small."""
    power = np.square(rows).sum(axis=1, keepdims=True)
    return np.asarray(rows / np.sqrt(power + 0.3 * power.mean() + 1e-9), np.float32)


class Templates:
    def __init__(self, examples: Sequence[Array], labels: Array, classes: int) -> None:
        self._lengths = np.array([len(each) for each in examples])
        padded = np.zeros((self._lengths.max(), len(examples), examples[0].shape[1]), np.float32)
        for number, each in enumerate(examples):
            padded[: len(each), number] = _softened(each)
        frames = padded.reshape(-1, padded.shape[2])
        self._frames = np.column_stack([-2 * frames, np.square(frames).sum(axis=1), np.ones(len(frames), np.float32)]).T
        self._members = np.eye(classes, dtype=bool)[labels]
        distances = np.array([self._distances(each) for each in examples])
        self._reach = np.array([self._typical(np.delete(row, n)) for n, row in enumerate(distances)])
        scaled = distances / np.sqrt(np.outer(self._reach, self._reach))
        self._width = _KERNEL_WIDTH / np.median(scaled)
        kernel = np.exp(-self._width * scaled) + _RIDGE * np.eye(len(scaled))
        self._weights = np.linalg.solve(kernel, self._members - 1 / classes)

    def _distances(self, rows: Array) -> Array:
        query = _softened(rows)
        costs = np.column_stack([query, np.ones(len(query), np.float32), np.square(query).sum(axis=1)]) @ self._frames
        return np.asarray(_warp(costs.reshape(len(query), -1, len(self._lengths)), self._lengths))

    @staticmethod
    def _typical(distances: Array) -> float:
        return float(np.sort(distances)[:_NEIGHBOURS].mean()) + 1e-6

    def __call__(self, rows: Array) -> Array:
        """(2, classes): minus the distance to each class's nearest example, and a kernel ridge regression's scores.

        Distances are relative to each example's usual distance, as some examples lie near everything.
        """
        distances = self._distances(rows)
        scaled = distances / np.sqrt(self._typical(distances) * self._reach)
        nearest = np.where(self._members, scaled[:, None], scaled.max()).min(axis=0)
        return np.array([-nearest, np.exp(-self._width * scaled) @ self._weights], np.float32)
