"""GMM log-likelihoods of all pdfs at once: one float32 matrix product per block of frames, then a fused log-sum-exp."""

from collections.abc import Sequence
from itertools import pairwise

import numba
import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.models.mdl import Gmm

_FRAMES = 320  # per block
_GAUSSIANS = 512  # per block: with _FRAMES, its scores stay in the processor's second-level cache


@numba.njit("void(f4[:, ::1], i8[::1], f4[:, ::1])", cache=True, fastmath=True, nogil=True, error_model="numpy")
def _log_sum_exp(scores: Array, bounds: Array, out: Array) -> None:
    """out[p] = log sum exp of the rows bounds[p] to bounds[p + 1] of scores. Every inner loop vectorises."""
    frames, f4 = scores.shape[1], np.float32
    best, total = np.empty(frames, np.float32), np.empty(frames, np.float32)
    bits = total.view(np.int32)
    for pdf in range(len(bounds) - 1):
        first, last = bounds[pdf], bounds[pdf + 1]
        for t in range(frames):
            best[t] = scores[first, t]
            total[t] = 0
        for gaussian in range(first + 1, last):
            for t in range(frames):
                best[t] = max(best[t], scores[gaussian, t])
        for gaussian in range(first, last):
            for t in range(frames):
                # exp(x) as a short series for exp(x / 16), to the 16th power; within 2e-5 of the sum
                x = max(scores[gaussian, t] - best[t], f4(-16)) * f4(1 / 16)
                y = f4(1) + x * (f4(1) + x * (f4(1 / 2) + x * (f4(1 / 6) + x * (f4(1 / 24) + x * f4(1 / 130)))))
                y *= y
                y *= y
                y *= y
                total[t] += y * y
        for t in range(frames):
            # log(m 2^e) = e log 2 + 2 artanh((m - 1) / (m + 1)), with m in [1, 2)
            exponent = np.int32((bits[t] >> 23) - 127)
            m = f4(np.int32(bits[t] & 0x7FFFFF)) * f4(2.0**-23)
            z = m / (m + f4(2))
            q = z * z
            series = f4(2) + q * (f4(2 / 3) + q * (f4(2 / 5) + q * (f4(2 / 7) + q * f4(2 / 9))))
            out[pdf, t] = best[t] + f4(exponent) * f4(0.6931471805599453) + z * series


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
            scores, sums = np.empty((2, self._widest, padded), np.float32)
            for pdfs, weights, bounds in self._blocks:
                _log_sum_exp(np.matmul(weights, inputs, out=scores[: len(weights)]), bounds, sums)
                likes[start : start + count, pdfs] = sums[: len(bounds) - 1, :count].T
        return likes
