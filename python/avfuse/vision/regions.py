"""The ways to get a clip's mouths: either tracker, the user's own boxes, or video that is already cropped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from avfuse.arrays import Array, resample
from avfuse.errors import AvfuseError, some
from avfuse.io.media import Frame, read_frames
from avfuse.io.text import read_lines
from avfuse.vision.flk import Grid, Pose
from avfuse.vision.scenes import FaceTracker, Scene
from avfuse.vision.tracker import FACE, MOUTH_HEIGHT, MOUTH_WIDTH, Mouth, Template, Tracker, cut_mouth

_COLUMNS = ("frame", "left", "top", "width", "height")
_BOX_GRID = Grid(0j, 1 / MOUTH_WIDTH, MOUTH_WIDTH, MOUTH_HEIGHT)


def boxes_beside(video: Path) -> Path:
    return video.with_suffix(".boxes")


def read_boxes(path: Path) -> Array:
    """Rows of _COLUMNS, sorted by frame. A header line may give them in another order, among others."""
    names, rows = list(_COLUMNS), []
    for count, (number, line) in enumerate(read_lines(path)):
        fields = re.findall(r'[^\s,;"]+', line.lower())
        if count == 0 and fields and fields[0][0].isalpha():
            names = fields
            if missing := [name for name in _COLUMNS if name not in names]:
                raise AvfuseError(f"{path}:{number}: the header lacks the columns {some(missing)}")
        elif fields:
            try:
                rows.append([float(dict(zip(names, fields, strict=True))[name]) for name in _COLUMNS])
                if not np.isfinite(rows[-1]).all() or min(rows[-1][3:]) <= 0:
                    raise ValueError
            except ValueError:
                raise AvfuseError(
                    f"{path}:{number}: expected {some(names)}, with a positive size, not '{line}'"
                ) from None
    if not rows:
        raise AvfuseError(f"{path} holds no boxes")
    return np.array(sorted(rows))


def _whole(frame: Frame) -> Mouth:
    height, width = frame.image.shape
    crop = cv2.resize(frame.image, (MOUTH_WIDTH, MOUTH_HEIGHT), interpolation=cv2.INTER_AREA)
    return Mouth(frame.time, float(crop.std() > 1), complex(width - 1, height - 1) / 2, width, crop)


def _boxed(video: Path, boxes: Array, start: float, end: float | None) -> Iterator[Mouth]:
    for number, frame in enumerate(read_frames(video, end=end)):
        if frame.time >= start:
            left, top, width, height = resample(boxes[:, 1:], boxes[:, 0], np.array([number]))[0]
            centre = complex((left + width / 2) * frame.stretch[0], (top + height / 2) * frame.stretch[1])
            shifted = Frame(frame.time - start, frame.image, frame.stretch)
            yield cut_mouth(shifted, Pose(centre, complex(width * frame.stretch[0])), _BOX_GRID, 1.0)


@lru_cache(maxsize=1)
def _template(face: bytes) -> Template:
    return Template(np.frombuffer(face, np.float32).reshape(FACE.height, FACE.width))


@dataclass(frozen=True)
class MouthFinder:
    mode: str = "track"  # track, flk, boxes or cropped
    template: Array | None = None

    def scenes(self, video: Path, start: float = 0.0, end: float | None = None) -> Iterator[Scene]:
        """Only `track` finds more than one face."""
        common = None if self.template is None else _template(self.template.astype(np.float32).tobytes())
        frames = read_frames(video, start, end)
        if self.mode == "track":
            return FaceTracker(common).scenes(frames)
        if self.mode == "boxes":
            mouths = _boxed(video, read_boxes(boxes_beside(video)), start, end)
        else:
            mouths = map(_whole, frames) if self.mode == "cropped" else Tracker(common).track(frames)
        return (Scene(mouth.time, {1: mouth} if mouth.confidence else {}) for mouth in mouths)

    def check_choice(self) -> None:
        """For a user's choice of a face."""
        if self.mode != "track":
            raise AvfuseError(
                f"a face cannot be chosen where mouths are found by --mouths {self.mode}, which follows only one; "
                "train a model with --mouths track"
            )
