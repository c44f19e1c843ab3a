"""Gradient descent, for the small networks that train without PyTorch."""

from collections.abc import Sequence

import numpy as np

from avfuse.arrays import Array


class Adam:
    """Updates `parameters` in place (Kingma and Ba 2015)."""

    def __init__(self, parameters: Sequence[Array]) -> None:
        self._parameters, self._steps = parameters, 0
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in parameters]

    def step(self, gradients: Sequence[Array], rate: float) -> None:
        self._steps += 1
        for weights, gradient, (mean, square) in zip(self._parameters, gradients, self._moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weights -= rate * mean / (1 - 0.9**self._steps) / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8)


def with_one(rows: Array) -> Array:
    """The rows with a last column of ones, so that a layer's bias is its matrix's last row."""
    return np.column_stack([rows, np.ones(len(rows), np.float32)])


def softmax_slope(logits: Array, truth: Array) -> Array:
    """The gradient of each row's cross-entropy with respect to its logits."""
    slope = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50))
    slope /= slope.sum(axis=1, keepdims=True)
    slope[np.arange(len(truth)), truth] -= 1
    return np.asarray(slope)
