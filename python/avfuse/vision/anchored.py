"""Following one face: Fourier Lucas-Kanade from picture to picture, held to the mouth by landmarks now and then.

Landmarks jitter, and would shake the crop. So they move it only once it is clearly off, and then gently.
"""

import cmath
import math

from avfuse.arrays import Array
from avfuse.io.media import Frame
from avfuse.vision.flk import Aligner, Grid, Pose, Sampler, gabor_power
from avfuse.vision.networks import Mesh, fit_mesh, settled_mesh
from avfuse.vision.tracker import (
    FACE,
    FINE,
    MOUTH_HEIGHT,
    MOUTH_SPAN,
    MOUTH_WIDTH,
    UPPER_FACE,
    Mouth,
    Template,
    cut_mouth,
)

_CROP = Grid(0j, MOUTH_SPAN / MOUTH_WIDTH, MOUTH_WIDTH, MOUTH_HEIGHT)
_REGISTERED = 0.8  # the match from which the common template places a crop more exactly than landmarks do
_STALE, _BROKEN = 0.8, 0.3  # the match below which the face's own template is renewed; and the drop that is a cut
_JOLT = 0.04
_DRIFT, _MOVE, _INTERVAL = 0.03, 0.04, 2.0  # landmarks are due after this loss of match, face widths, or seconds
_SLACK, _SHAPE_SLACK = 0.03, 0.08  # how far the crop may be off, in face widths; and in log size or radians
_SETTLING = 0.025  # seconds in which most of a correction is made


def _excess(error: complex, slack: float) -> complex:
    """Nothing within the slack, and else what leaves a third of it."""
    return error * (1 - slack / 3 / abs(error)) if abs(error) > slack else 0j


def _carried(pose: Pose, before: Pose, after: Pose) -> Pose:
    """`pose`, moved as the face has."""
    change = after.scale / before.scale
    return Pose(after.centre + (pose.centre - before.centre) * change, pose.scale * change)


class Anchored:
    """One face within one shot. `face` is where it is.

    It is `renewed` when its looks have changed much, and `jolted` when they have changed at a stroke.
    """

    def __init__(self, frame: Frame, mesh: Mesh, common: Template | None) -> None:
        self._crop = Pose(mesh.mouth, mesh.face.scale)
        self._shift = self._reshape = 0j  # the corrections still to be made
        if common:
            pose, match = common.register(frame.image, mesh.face)
            mouth = pose.at(common.mouth_grid.middle)
            if match > _REGISTERED and abs(mouth - mesh.mouth) < 2 * _SLACK * abs(pose.scale):
                self._crop = Pose(mouth, pose.scale)
        self._renew(frame.image, mesh)
        self._note(frame.time, mesh)
        self._time, self.jolted = frame.time, False

    def _renew(self, image: Array, mesh: Mesh) -> None:
        self.face, self._match, self.renewed = mesh.face, 1.0, True
        self._own = Aligner(Sampler(image, self.face, FACE)(self.face), FACE, UPPER_FACE, gabor_power(FACE.width, FINE))

    def _note(self, time: float, mesh: Mesh) -> None:
        self._anchor = time, self.face, self._match, mesh.box

    def _is_due(self, time: float) -> bool:
        then, pose, match, _ = self._anchor
        moved = (abs(self.face.centre - pose.centre) + abs(self.face.scale - pose.scale)) / abs(pose.scale)
        return self._match < max(match - _DRIFT, _STALE) or moved > _MOVE or time - then > _INTERVAL

    def _correct(self, frame: Frame) -> bool:
        _, pose, _, box = self._anchor
        mesh = (settled_mesh if self._match < _STALE else fit_mesh)(frame.image, _carried(box, pose, self.face))
        if not mesh:
            return False
        unit = abs(mesh.face.scale)
        self._shift = _excess((mesh.mouth - self._crop.centre) / unit, _SLACK) * unit
        self._reshape = _excess(cmath.log(mesh.face.scale / self._crop.scale), _SHAPE_SLACK)
        if self._match < _STALE:
            self._renew(frame.image, mesh)
        self._note(frame.time, mesh)
        return True

    def follow(self, frame: Frame) -> bool:
        """False if the face is gone, or may have become another."""
        pose, patch = self._own.align(Sampler(frame.image, self.face, FACE), self.face)
        match, self.renewed = self._own.match(patch), False
        self.jolted = match < self._match - _JOLT
        if match < self._match - _BROKEN:
            return False
        self._crop, self.face, self._match = _carried(self._crop, self.face, pose), pose, match
        if self._is_due(frame.time) and not self._correct(frame):
            return False
        share, self._time = 1 - math.exp((self._time - frame.time) / _SETTLING), frame.time
        crop = self._crop
        self._crop = Pose(crop.centre + share * self._shift, crop.scale * cmath.exp(share * self._reshape))
        self._shift, self._reshape = self._shift * (1 - share), self._reshape * (1 - share)
        return True

    def mouth(self, frame: Frame) -> Mouth:
        """Unseen where the picture's edge has cut it off."""
        height, width = frame.image.shape
        inside = 0 <= self._crop.centre.real < width and 0 <= self._crop.centre.imag < height
        return cut_mouth(frame, self._crop, _CROP, self._match * inside)
