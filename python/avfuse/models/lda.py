"""Linear discriminant analysis from running statistics, so that no frames are kept."""

from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array


@dataclass
class Scatter:
    counts: Array  # (classes,)
    sums: Array  # (classes, dimension)
    outer: Array  # (dimension, dimension)

    @classmethod
    def of(cls, rows: Array, labels: Array, classes: int) -> Scatter:
        order = np.argsort(labels, kind="stable")
        present, starts = np.unique(labels[order], return_index=True)
        sums = np.zeros((classes, rows.shape[1]))
        sums[present] = [part.sum(axis=0, dtype=float) for part in np.split(rows[order], starts[1:])]
        return cls(np.bincount(labels, minlength=classes), sums, (rows.T @ rows).astype(float))

    def __add__(self, other: Scatter) -> Scatter:
        return Scatter(self.counts + other.counts, self.sums + other.sums, self.outer + other.outer)

    def moments(self) -> tuple[Array, Array, Array]:
        """The mean, and the covariances within and between the classes."""
        total = self.counts.sum()
        mean = self.sums.sum(axis=0) / total
        explained = (self.sums.T / np.maximum(self.counts, 1)) @ self.sums / total
        return mean, self.outer / total - explained, explained - np.outer(mean, mean)


def separation(scatter: Scatter) -> float:
    """How well the features tell the classes apart: Fisher's criterion, with a little shrinkage."""
    _, within, between = scatter.moments()
    ridge = 0.1 * np.trace(within) / len(within) + 1e-12
    return float(np.trace(np.linalg.solve(within + ridge * np.eye(len(within)), between)))


def _affine(directions: Array, mean: Array) -> Array:
    directions = (
        directions * np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)])[:, None]
    )
    return np.column_stack([directions, -directions @ mean]).astype(np.float32)


def estimate_lda(scatter: Scatter, dimension: int, shrinkage: float = 0.0) -> Array:
    """An affine transform to zero mean and unit within-class covariance, with the best directions first.

    `shrinkage` adds that share of the mean within-class variance to every direction, which steadies
    the estimate where there are many features and few frames.
    """
    mean, within, between = scatter.moments()
    ridge = max(shrinkage, 1e-6) * np.trace(within) / len(within) + 1e-12
    whitener = np.linalg.inv(np.linalg.cholesky(within + ridge * np.eye(len(within))))
    directions = np.linalg.eigh(whitener @ between @ whitener.T)[1][:, ::-1][:, :dimension].T @ whitener
    spread = np.sqrt(np.maximum(((directions @ within) * directions).sum(axis=1), 1e-3))
    return _affine(directions / spread[:, None], mean)


def estimate_pca(rows: Array, dimension: int) -> Array:
    """An affine transform onto the principal components of `rows`: with mouth images, the eigenlips."""
    mean = rows.mean(axis=0)
    centred = rows - mean
    basis: Array = np.random.default_rng(0).standard_normal((rows.shape[1], 2 * dimension + 10), np.float32)
    for _ in range(8):  # subspace iteration: far cheaper than the whole covariance of an image
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return _affine(np.linalg.svd(centred @ basis, full_matrices=False)[2][:dimension] @ basis.T, mean)
