"""Mouth crops, face templates, and the tracker of Kalantari et al.: Viola-Jones, then Fourier Lucas-Kanade alone."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avfuse.arrays import Array
from avfuse.io.media import Frame
from avfuse.vision.detect import detect_face, find_mouth
from avfuse.vision.flk import Aligner, Grid, Pose, Sampler, gabor_power

FACE = Grid(0.06j, 1 / 48, 48, 48)
MOUTH_WIDTH, MOUTH_HEIGHT = 48, 40
MOUTH_SPAN = 0.5  # the crop's width, in face widths
COARSE, FINE = (12.0, 24.0), (4.0, 8.0, 16.0)  # Gabor wavelengths, in template pixels
_LOST_BELOW = 0.55
_LONGEST_RETRY = 0.6  # seconds

_taper = np.minimum(1, np.sin(np.linspace(0, np.pi, FACE.width)) * 1.6) ** 2
WHOLE_FACE = np.outer(_taper, _taper).astype(np.float32)
UPPER_FACE = WHOLE_FACE * np.clip((0.27 - FACE.points().imag) / 0.1, 0, 1).astype(np.float32)  # speech moves the rest


@dataclass(frozen=True, slots=True)
class Mouth:
    """One frame's mouth. A confidence of 0 means that no face was seen, and that the rest is void."""

    time: float
    confidence: float
    centre: complex  # source pixels
    width: float  # of the crop, in source pixels
    crop: Array  # (MOUTH_HEIGHT, MOUTH_WIDTH) bytes


def unseen(time: float) -> Mouth:
    return Mouth(time, 0.0, 0j, 0.0, np.zeros((MOUTH_HEIGHT, MOUTH_WIDTH), np.uint8))


def cut_mouth(frame: Frame, pose: Pose, grid: Grid, confidence: float) -> Mouth:
    centre = pose.at(grid.middle)
    source = complex(centre.real / frame.stretch[0], centre.imag / frame.stretch[1])
    width = abs(pose.scale) * grid.pitch * grid.width
    return Mouth(frame.time, confidence, source, width, Sampler(frame.image, pose, grid)(pose))


class Template:
    """A face that other faces are registered to, and where its mouth is."""

    def __init__(self, face: Array, window: Array = WHOLE_FACE) -> None:
        self.face = face
        self._coarse = Aligner(face, FACE, window, gabor_power(FACE.width, COARSE))
        self.fine = Aligner(face, FACE, window, gabor_power(FACE.width, FINE))

    @cached_property
    def mouth_grid(self) -> Grid:
        return Grid(find_mouth(self.face, FACE), MOUTH_SPAN / MOUTH_WIDTH, MOUTH_WIDTH, MOUTH_HEIGHT)

    def register(self, image: Array, start: Pose) -> tuple[Pose, float]:
        """Coarse-to-fine alignment from a rough pose, and its match; 0 if it wandered off."""
        sample = Sampler(image, start, FACE)
        pose, patch = self.fine.align(sample, self._coarse.align(sample, start, 20)[0], 20)
        near = abs(pose.centre - start.centre) < 0.25 * abs(start.scale) and abs(pose.scale / start.scale - 1) < 0.3
        return (pose, self.fine.match(patch)) if near else (start, 0.0)


def learn_template(images: Sequence[Array], detect: Callable[[Array], Pose | None] = detect_face) -> Array | None:
    """The mean face of `images`, sharpened by registering them to it; None if they show no face."""
    found = [(image, pose) for image in images if (pose := detect(image))]
    mean: Array | None = None
    for _ in range(4 if found else 0):
        if mean is not None:
            template = Template(mean)
            found = [(image, template.register(image, pose)[0]) for image, pose in found]
        mean = np.array([Sampler(image, pose, FACE)(pose) for image, pose in found], np.float32).mean(axis=0)
    return mean


class Tracker:
    """Tracks one face. With a common template, crops from different clips agree in place, size and tilt."""

    def __init__(self, common: Template | None = None) -> None:
        self._common = common

    def _start(self, image: Array) -> tuple[Pose, Template, Grid] | None:
        pose = detect_face(image)
        if pose is None:
            return None
        match = 0.0
        if self._common:
            registered, match = self._common.register(image, pose)
            pose = registered if match > 0.35 else pose
        own = Template(Sampler(image, pose, FACE)(pose), UPPER_FACE)
        return pose, own, (self._common if self._common and match > 0.35 else own).mouth_grid

    def track(self, frames: Iterable[Frame]) -> Iterator[Mouth]:
        state, retry_at, lost_since = None, -math.inf, math.inf
        for frame in frames:
            match = 0.0
            if state:
                last, own, grid = state
                pose, patch = own.fine.align(Sampler(frame.image, last, FACE), last)
                match = own.fine.match(patch)
                if match < _LOST_BELOW:
                    pose, match = own.register(frame.image, last)
                if match >= _LOST_BELOW:
                    state = pose, own, grid
            if match < _LOST_BELOW and frame.time >= retry_at and frame.image.std() > 2:
                lost_since = min(lost_since, frame.time)
                if restarted := self._start(frame.image):
                    state, match = restarted, 1.0
                else:  # detection is dear, so it is tried less often the longer no face shows
                    retry_at = frame.time + min((frame.time - lost_since) / 4, _LONGEST_RETRY)
            if state and match >= _LOST_BELOW:
                lost_since = math.inf
                yield cut_mouth(frame, state[0], state[2], match)
            else:
                yield unseen(frame.time)
