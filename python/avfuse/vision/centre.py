"""Centring clips that were cropped by hand, whose mouths lie a few pixels apart."""

from collections.abc import Sequence

import cv2
import numpy as np

from avfuse.arrays import Array

_REACH, _FINER = 10, 4  # pixels searched either way, and steps per pixel


def shifted(pictures: Array, offset: Array) -> Array:
    warp = np.column_stack([np.eye(2), -offset])
    size = pictures.shape[:0:-1]
    return np.array([cv2.warpAffine(picture, warp, size, borderMode=cv2.BORDER_REPLICATE) for picture in pictures])


def outline(pictures: Array) -> Array:
    """The clip's mean picture, band-passed against lighting and skin."""
    mean = pictures.mean(axis=0, dtype=np.float32)
    return np.asarray(cv2.GaussianBlur(mean, (0, 0), 1.5) - cv2.GaussianBlur(mean, (0, 0), 8))


def offset_from(template: Array, own: Array) -> Array:
    """The (x, y) by which one outline lies off the other."""
    padded, inner = np.pad(own, 4, "edge"), _REACH - 4
    match = cv2.matchTemplate(padded, template[inner:-inner, inner:-inner], cv2.TM_CCOEFF_NORMED)
    peak = cv2.minMaxLoc(cv2.resize(match, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_CUBIC))[3]
    return np.asarray((np.array(peak) + 0.5) / _FINER - 0.5 - _REACH)


def common_outline(outlines: Sequence[Array]) -> Array:
    template = np.mean(outlines, axis=0)
    for _ in range(2):
        template = np.mean([shifted(own[None], offset_from(template, own))[0] for own in outlines], axis=0)
    return np.asarray(template)
