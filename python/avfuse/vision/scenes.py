"""Every face of a recording, each under one number through cuts and returns."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.io.media import Frame
from avfuse.vision.anchored import Anchored
from avfuse.vision.flk import Pose
from avfuse.vision.identity import People
from avfuse.vision.networks import overlap, searches, settled_mesh
from avfuse.vision.tracker import Mouth, Template

_MOST_FACES = 6  # at once: the largest
_THUMBNAIL = (32, 24)
_CHANGE = 24  # grey levels by which a pixel of the thumbnail counts as changed
_ENTRANCE, _CUT = 0.05, 0.3  # the shares of it that change when someone comes in, and at a cut
_SOONEST, _LATEST = 0.4, 4.0  # seconds between searches for new faces


@dataclass(frozen=True)
class Scene:
    time: float
    mouths: dict[int, Mouth]  # those that are seen, by the face's number
    mistaken: dict[int, int] = field(default_factory=dict)  # numbers that now prove to be those of earlier faces


def _changed(one: Array, other: Array) -> float:
    return np.count_nonzero(cv2.absdiff(one, other) > _CHANGE) / one.size


class _Watch:
    """Decides when to search for faces, since that is dear."""

    def __init__(self) -> None:
        self._previous = self._searched = np.zeros(_THUMBNAIL[::-1], np.uint8)
        self._search_time = self._loss_time = self._cut_time = -math.inf

    def is_due(self, frame: Frame, lost: bool) -> bool:
        thumbnail = cv2.resize(frame.image, _THUMBNAIL, interpolation=cv2.INTER_NEAREST)
        if _changed(thumbnail, self._previous) > _CUT or self._cut_time == -math.inf:
            self._cut_time = frame.time
        if lost or self._cut_time == frame.time:
            self._loss_time = frame.time
            due = True
        else:
            waited = frame.time - self._search_time
            due = waited > _LATEST or (waited > _SOONEST and _changed(thumbnail, self._searched) > _ENTRANCE)
        self._previous = thumbnail
        return due

    def has_cut(self, frame: Frame) -> bool:
        """Whether there was one just now."""
        return frame.time - self._cut_time < _SOONEST

    def is_retry_due(self, frame: Frame) -> bool:
        """For a face that is missed: less often, the longer that lasts."""
        return frame.time - self._search_time >= min((frame.time - self._loss_time) / 4, _SOONEST)

    def searched(self, frame: Frame) -> None:
        self._searched, self._search_time = self._previous, frame.time


class FaceTracker:
    """For one recording. With a common template, crops from different clips agree in place, size and tilt."""

    def __init__(self, common: Template | None = None) -> None:
        self._common, self._people, self._watch = common, People(), _Watch()
        self._tracks: dict[int, Anchored] = {}
        self._missed_until, self._expected = 0.0, 0  # until when a search expects so many faces

    def _is_tracked(self, pose: Pose) -> bool:
        return any(overlap(pose, track.face) for track in self._tracks.values())

    def _search(self, frame: Frame) -> None:
        for boxes in searches(frame.image):
            for box in sorted(boxes, key=lambda box: -abs(box.scale)):
                if len(self._tracks) == _MOST_FACES or self._is_tracked(box):
                    continue
                if (mesh := settled_mesh(frame.image, box)) and not self._is_tracked(mesh.face):
                    number = self._people.name(frame.image, mesh.face, frame.time, self._watch.has_cut(frame))
                    self._tracks[number] = Anchored(frame, mesh, self._common)
            if self._tracks:
                return

    def _follow(self, frame: Frame) -> dict[int, int]:
        """Move each track on. Returns the numbers that have given way to older ones."""
        before, self._tracks, mistaken = self._tracks, {}, {}
        for number, track in before.items():
            if not track.follow(frame) or self._is_tracked(track.face):
                continue
            if track.jolted and self._people.is_replaced(number, frame.image, track.face):
                continue
            known = self._people.see(number, frame.image, track.face, frame.time, track.renewed)
            self._tracks[known] = track
            if known != number:
                mistaken[number] = known
        return mistaken

    def _scene(self, frame: Frame) -> Scene:
        count = len(self._tracks)
        mistaken = self._follow(frame)
        if lost := len(self._tracks) < count:
            self._missed_until, self._expected = frame.time + _LATEST, count
        missing = not self._tracks or (frame.time < self._missed_until and len(self._tracks) < self._expected)
        if self._watch.is_due(frame, lost) or (missing and self._watch.is_retry_due(frame)):
            self._watch.searched(frame)
            if frame.image.std() > 2:
                self._search(frame)
        mouths = {number: track.mouth(frame) for number, track in self._tracks.items()}
        return Scene(frame.time, {number: mouth for number, mouth in mouths.items() if mouth.confidence}, mistaken)

    def scenes(self, frames: Iterable[Frame]) -> Iterator[Scene]:
        return map(self._scene, frames)
