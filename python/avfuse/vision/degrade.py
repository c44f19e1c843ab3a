"""Altered copies of mouth crops: mild ones to train lip models on, and ruined ones to learn stream weights on."""

import cv2
import numpy as np

from avfuse.arrays import Array

FAULTS = ("blur", "freeze", "cover", "grain")


def jitter(crops: Array, random: np.random.Generator, strength: float = 1.0) -> Array:
    """The clip as a slightly different registration would have cut it."""
    height, width = crops.shape[1:]
    turn, grow = random.normal(0, 2 * strength), 1 + random.normal(0, 0.03 * strength)
    warp: Array = cv2.getRotationMatrix2D((width / 2, height / 2), turn, grow)
    warp[:, 2] += random.normal(0, 0.015 * width * strength, 2)
    return np.array([cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE) for crop in crops])


def recode(crops: Array, random: np.random.Generator) -> Array:
    """The clip with the slight softness and flicker that another camera or codec would give it."""
    sigma, grain = random.uniform(0.1, 0.9), random.standard_normal(crops.shape, np.float32) * random.uniform(0, 2)
    softened = [cv2.GaussianBlur(picture, (0, 0), sigma) for picture in (crops + grain).astype(np.float32)]
    return np.asarray(np.rint(softened).clip(0, 255), np.uint8)


def ruin(crops: Array, random: np.random.Generator, fault: str | None = None) -> Array:
    """The clip with one of FAULTS, over all of it or over a stretch."""
    fault = fault or FAULTS[random.integers(len(FAULTS))]
    count, height, width = crops.shape
    first = 0 if random.random() < 0.6 else int(random.uniform(0, 0.6) * count)
    last = count if first == 0 or random.random() < 0.5 else first + max(1, int(random.uniform(0.15, 0.4) * count))
    result = crops.astype(np.float32)
    part = result[first:last]
    if fault == "blur":
        sigma = width * random.uniform(0.03, 0.15)
        part[:] = [cv2.GaussianBlur(crop, (0, 0), sigma) for crop in part]
    elif fault == "freeze":
        part[:] = part[0] + random.normal(0, random.uniform(0.2, 1.5), part.shape)
    elif fault == "cover":
        top, side = int(height * random.uniform(0, 0.35)), int(width * random.uniform(0, 0.2))
        part[:, top:, side : width - side] = random.uniform(0, 255)
    else:
        part += random.normal(0, random.uniform(10, 60), part.shape)
    return np.asarray(np.rint(result).clip(0, 255), np.uint8)
