"""Whether a mouth is one of a few known ones. A lip reader that learnt from few faces can read only those."""

from collections.abc import Sequence

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.vision.features import Lips

_FINE, _COARSE = 1, 4  # pixels: finer detail is noise, and coarser is the lighting
_KNOWN = 0.8  # correlation: one talker's clips reach 0.9 in any light, and other people's at most 0.75
_ALIKE = 0.97


def detail_of(picture: Array) -> Array:
    """The picture band-passed, as a vector of unit length."""
    logs = np.log(picture + 10)
    detail = (cv2.GaussianBlur(logs, (0, 0), _FINE) - cv2.GaussianBlur(logs, (0, 0), _COARSE)).ravel()
    detail -= detail.mean()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6))


def look_of(lips: Lips | None) -> Array | None:
    """The mean picture's detail; None where no mouth was seen."""
    if not lips or lips.crops is None or not lips.confidence.any():
        return None
    return detail_of(lips.crops[lips.confidence > 0].mean(axis=0, dtype=np.float32))


def distinct(looks: Sequence[Array]) -> Array:
    """The looks as rows, less those that nearly repeat an earlier one."""
    kept: list[Array] = []
    for look in looks:
        if all(look @ other < _ALIKE for other in kept):
            kept.append(look)
    return np.array(kept, np.float32)


def is_stranger(lips: Lips | None, known: Array) -> bool:
    look = look_of(lips)
    return look is not None and len(look) == known.shape[1] and bool((known @ look).max() < _KNOWN)
