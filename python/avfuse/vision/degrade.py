"""Altered copies of mouth crops: mild ones to train lip models on, and ruined ones to learn stream weights on."""

from collections.abc import Sequence

import cv2
import numpy as np

from avfuse.arrays import Array

FAULTS = ("blur", "freeze", "cover", "grain")
OBSTACLE = "obstacle"  # unlike those, it always lasts the whole clip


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


def disguise(crops: Array, random: np.random.Generator) -> Array:
    """The clip as a face that the lip reader does not know: bent, moved, perhaps mirrored, and lit anew."""
    height, width = crops.shape[1:]
    strength = random.uniform(0.3, 1)

    def field(deviation: float) -> Array:
        knots = (random.normal(0, 1, (3, 4)) + random.normal(0, 0.7)) * deviation * strength
        return cv2.resize(knots.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)

    rows, columns = np.indices((height, width), np.float32)
    if random.random() < 0.5:
        columns = width - 1 - columns
    rows, columns = rows + field(0.11 * width), columns + field(0.11 * width)
    bent = np.array([cv2.remap(crop, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for crop in crops])
    lit = (bent / np.float32(255)) ** np.exp(field(0.3))
    # Moving parts are measured against the face's contrast, and that differs widely between faces.
    moved = lit + (lit - lit.mean(axis=0)) * random.uniform(-0.2, 1.5)
    return np.asarray(np.rint(255 * moved).clip(0, 255), np.uint8)


def _obstruct(crops: Array, random: np.random.Generator) -> Array:
    """A hand or a microphone before the mouth. It does not move with the face, so its edge looks like movement."""
    count, height, width = crops.shape
    drift = random.normal(0, random.uniform(0.02, 0.3), (2, count, 1, 1)).cumsum(axis=1)
    row, column = np.indices((height, width))[:, None] - drift - random.normal(0, 2, (2, 1, 1, 1))
    row, column = row.astype(np.float32), column.astype(np.float32)
    across = np.hypot(
        (row / height - 0.5) / random.uniform(0.3, 0.7), (column / width - 0.5) / random.uniform(0.4, 0.8)
    )
    opacity = ((1 - across) * height / 3).clip(0, 1)
    pattern = sum(np.sin(a * row + b * column + 9 * c) for a, b, c in random.normal(0, 0.2, (4, 3)).tolist())
    return np.asarray(crops + opacity * (random.uniform(20, 235) + random.uniform(-15, 15) * pattern - crops))


def ruin(crops: Array, random: np.random.Generator, faults: Sequence[str]) -> Array:
    """The clip with one of the faults, over all of it or over a stretch."""
    fault = faults[int(random.integers(len(faults)))]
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
    elif fault == OBSTACLE:
        result = _obstruct(result, random)
    else:
        part += random.normal(0, random.uniform(10, 60), part.shape)
    return np.asarray(np.rint(result).clip(0, 255), np.uint8)
