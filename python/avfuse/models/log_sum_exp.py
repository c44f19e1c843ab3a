"""The inner loop of `GmmKernel`, for `machine_code` to compile. Importing this takes seconds."""

from typing import Any

import numba
import numpy as np
from numba.np.numpy_support import carray


@numba.cfunc("void(voidptr, voidptr, voidptr, i8, i8)", fastmath=True, error_model="numpy")
def log_sum_exp(scores_at: Any, bounds_at: Any, out_at: Any, pdfs: int, frames: int) -> None:
    """out[p] = log sum exp of the rows bounds[p] to bounds[p + 1] of scores. Every inner loop vectorises.

    `out` has one more row, to work in.
    """
    bounds, f4 = carray(bounds_at, pdfs + 1, np.int64), np.float32
    scores = carray(scores_at, (bounds[pdfs], frames), np.float32)
    out = carray(out_at, (pdfs + 1, frames), np.float32)
    total = out[pdfs]
    for pdf in range(pdfs):
        first, last, best = bounds[pdf], bounds[pdf + 1], out[pdf]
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
            bits = f4(total[t]).view(np.int32)
            exponent = np.int32((bits >> 23) - 127)
            m = f4(np.int32(bits & 0x7FFFFF)) * f4(2.0**-23)
            z = m / (m + f4(2))
            q = z * z
            series = f4(2) + q * (f4(2 / 3) + q * (f4(2 / 5) + q * (f4(2 / 7) + q * f4(2 / 9))))
            best[t] += f4(exponent) * f4(0.6931471805599453) + z * series
