"""GMM log-likelihoods of all pdfs at once: one float32 matrix product per block of frames, then a fused log-sum-exp."""

from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_int64, c_void_p
from itertools import pairwise
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.machine_code import address_of
from avfuse.models.mdl import Gmm

_FRAMES = 320  # per block
_GAUSSIANS = 512  # per block: with _FRAMES, its scores stay in the processor's second-level cache


def _compile() -> object:
    from avfuse.models.log_sum_exp import log_sum_exp

    return log_sum_exp


_SIGNATURE = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_int64, c_int64)
_log_sum_exp = _SIGNATURE(address_of(Path(__file__).with_name("log_sum_exp.py"), _compile))


class GmmKernel:
    def __init__(self, gmms: Sequence[Gmm]) -> None:
        self.pdfs, self.dimension = len(gmms), gmms[0].inv_vars.shape[1]
        linear, quadratic, constants = (
            np.concatenate([getattr(gmm, name) for gmm in gmms]) for name in ("means_invvars", "inv_vars", "gconsts")
        )
        # States adapted from one background share its few variances, so each x²·inv_vars is computed once.
        background, self._shared = gmms[0].inv_vars, None
        if len(background) < self.dimension and all(np.array_equal(gmm.inv_vars, background) for gmm in gmms):
            self._shared, quadratic = background, np.tile(np.eye(len(background), dtype=np.float32), (len(gmms), 1))
        weights = np.column_stack([linear, -0.5 * quadratic, np.maximum(constants, -1e30)]).astype(np.float32)
        if not (np.isfinite(weights).all() and np.isfinite(background).all()):
            raise AvfuseError("the model holds NaN or infinite parameters")
        bounds = np.cumsum([0, *(len(gmm.weights) for gmm in gmms)], dtype=np.int64)
        cuts = [*np.unique(bounds[:-1] // _GAUSSIANS, return_index=True)[1], self.pdfs]
        self._blocks = [
            (slice(a, b), weights[bounds[a] : bounds[b]], bounds[a : b + 1] - bounds[a]) for a, b in pairwise(cuts)
        ]
        self._widest = max(len(block) for _, block, _ in self._blocks)

    def __call__(self, features: Array) -> Array:
        """(frames, dimension) to (frames, pdfs)."""
        if len(features) and features.shape[1] != self.dimension:
            raise AvfuseError(f"the features have dimension {features.shape[1]}, but the model takes {self.dimension}")
        likes = np.empty((len(features), self.pdfs), np.float32)
        for start in range(0, len(features), _FRAMES):
            x = features[start : start + _FRAMES].T
            count = x.shape[1]
            padded = -(-count // 16) * 16
            squares = x * x if self._shared is None else self._shared @ (x * x)
            inputs = np.zeros((self.dimension + len(squares) + 1, padded), np.float32)
            inputs[: self.dimension, :count], inputs[self.dimension : -1, :count], inputs[-1] = x, squares, 1
            scores, sums = np.empty((2, self._widest + 1, padded), np.float32)
            for pdfs, weights, bounds in self._blocks:
                np.matmul(weights, inputs, out=scores[: len(weights)])
                _log_sum_exp(scores.ctypes.data, bounds.ctypes.data, sums.ctypes.data, len(bounds) - 1, padded)
                likes[start : start + count, pdfs] = sums[: len(bounds) - 1, :count].T
        return likes
