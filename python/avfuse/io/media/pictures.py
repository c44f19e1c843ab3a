"""A file's pictures as a player shows them: upright, with square pixels, and all of one size."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from avfuse.arrays import Array
from avfuse.io.media.container import Media, open_media

_PLANAR_8_BIT = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"})
_AHEAD = 3.5  # pictures by which counting may run ahead of the timestamps, which AVI files give out of order


@dataclass(frozen=True)
class Frame:
    time: float  # seconds
    image: Array  # (height, width) grey bytes, upright, with square pixels
    stretch: tuple[float, float] = (1.0, 1.0)  # image pixels per source pixel, in x and y


def _grey(frame: av.VideoFrame) -> Array:
    if frame.format.name not in _PLANAR_8_BIT:
        frame = frame.reformat(format="yuv420p")
    luma: Any = frame.planes[0]
    return np.frombuffer(luma, np.uint8).reshape(-1, luma.line_size)[: frame.height, : frame.width]


class _Screen:
    """Set by the first picture: its size, its pixels' shape, and its display matrix's turn and flips."""

    def __init__(self, track: Any, first: Any) -> None:
        self._track, self._size = track, (first.width, first.height)
        self._aspect = float(track.sample_aspect_ratio or 1)
        matrix = first.side_data.get("DISPLAYMATRIX")
        # The point (x, y) is shown at (ax + cy, bx + dy): ISO 14496-12, 6.2.2.
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self._transposed else (d < 0, a < 0)  # of the rows, and of the columns

    def _fitted(self, image: Array) -> tuple[Array, tuple[float, float]]:
        """A picture of another size, as large as fits without changing its shape."""
        import cv2

        aspect = float(self._track.cctx.sample_aspect_ratio or self._aspect)
        width, height = round(self._size[0] * self._aspect), self._size[1]
        zoom = min(width / (image.shape[1] * aspect), height / len(image))
        size = max(round(image.shape[1] * aspect * zoom), 1), max(round(len(image) * zoom), 1)
        screen = np.zeros((height, width, *image.shape[2:]), np.uint8)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        screen[: size[1], : size[0]] = cv2.resize(image, size, interpolation=method)
        return screen, (aspect * zoom, zoom)

    def show(self, time: float, image: Array) -> Frame:
        import cv2

        stretch = self._aspect, 1.0
        if (image.shape[1], len(image)) != self._size:
            image, stretch = self._fitted(image)
        elif self._aspect != 1:
            image = cv2.resize(image, None, fx=self._aspect, fy=1)
        if self._transposed:
            image, stretch = cv2.transpose(image), (stretch[1], stretch[0])
        for axis, flipped in enumerate(self._flips):
            if flipped:
                image = cv2.flip(image, axis)
        return Frame(time, image, stretch)


def _timed(media: Media, start: float, period: float) -> Iterator[tuple[float, av.VideoFrame]]:
    """Rising times. A picture without a later timestamp follows the one before, unless its time is long past."""
    time = furthest = -period
    for frame in media.frames(media.video, start):
        if frame.time is None:
            time = furthest = time + period
        else:
            stamp = frame.time - media.origin
            furthest = max(furthest, stamp)
            if stamp <= time and time + period > furthest + _AHEAD * period:
                continue
            time = stamp if stamp > time else time + period
        yield time, frame


def read_frames(path: Path, start: float = 0.0, end: float | None = None, colour: bool = False) -> Generator[Frame]:
    """The pictures from `start` to `end` seconds, timed from `start`; none where the file has no video."""
    with open_media(path) as media:
        if media.video is None:
            return
        period, screen = 1 / float(media.video.guessed_rate or 25), None
        for time, frame in _timed(media, start, period):
            if end is not None and time >= end:
                return
            if time >= start - period / 2:
                screen = screen or _Screen(media.video, frame)
                yield screen.show(time - start, frame.to_ndarray(format="rgb24") if colour else _grey(frame))
