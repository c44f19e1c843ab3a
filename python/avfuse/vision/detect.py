"""Finding a face to start the tracker, and the mouth within a face."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.vision.flk import Grid, Pose

_SEARCH_HEIGHTS = (96, 240)  # pixels on the short side: large faces first, as they are cheap to find
_USUAL_MOUTH = 0.32j


@cache
def _cascade() -> cv2.CascadeClassifier:
    cv2.setNumThreads(0)  # jobs are the unit of parallelism
    return cv2.CascadeClassifier(str(Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"))


def detect_face(image: Array) -> Pose | None:
    """The largest frontal face (Viola-Jones), down to a twelfth of the picture's short side."""
    for height in _SEARCH_HEIGHTS:
        shrink = min(1.0, height / min(image.shape))
        small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        least = 26 if height == _SEARCH_HEIGHTS[0] else 20
        boxes = _cascade().detectMultiScale(small, 1.12, 3, minSize=(least, least))
        if len(boxes):
            x, y, width, _ = max(map(tuple, boxes), key=lambda box: (box[2], box))
            return Pose(complex(x + width / 2, y + width / 2) / shrink - (0.5 + 0.5j), complex(width / shrink))
    return None


def find_mouth(face: Array, grid: Grid) -> complex:
    """The mouth's centre in face coordinates: a wide, dark line near where mouths usually are."""
    image, u = face.astype(np.float32), grid.points()
    lips = cv2.GaussianBlur(image, (0, 0), sigmaX=0.07 / grid.pitch, sigmaY=0.02 / grid.pitch)
    skin = cv2.GaussianBlur(image, (0, 0), sigmaX=0.14 / grid.pitch, sigmaY=0.06 / grid.pitch)
    offset = u - _USUAL_MOUTH
    evidence = np.maximum(skin - lips, 1e-3) * np.exp(-0.5 * ((offset.real / 0.05) ** 2 + (offset.imag / 0.05) ** 2))
    weights = evidence**3
    rough = complex((weights * u).sum() / weights.sum())
    # Across, the darkest point may lie anywhere along the lips, so the middle of their whole line is taken.
    lines = np.abs(np.gradient(cv2.GaussianBlur(image, (0, 0), 0.8), axis=0))
    profile = (lines * np.exp(-0.5 * ((u.imag - rough.imag) / 0.04) ** 2)).sum(axis=0)
    across = rough.real
    for _ in range(5):
        near = np.abs(u[0].real - across) < 0.2
        along = np.sqrt(np.maximum(profile - profile[near].min(), 0)) * near + 1e-6
        across = float(along @ u[0].real / along.sum())
    return complex(across, rough.imag)
