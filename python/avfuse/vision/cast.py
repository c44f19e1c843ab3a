"""What is known of each face once a whole recording has been seen, and which of them a user means."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.vision.scenes import Scene
from avfuse.vision.tracker import Mouth, unseen

SPEAKING = "speaking"
_GLIMPSE = 0.3  # seconds: a face that is seen for less is not counted, unless there is no other
_PROMINENT = 0.15  # of the most prominent face's pictures times its area, to count for left and right


@dataclass
class _Sums:
    pictures: int = 0
    seconds: float = 0.0
    place: complex = 0j
    area: float = 0.0
    runs: list[list[float]] = field(default_factory=list)  # the first and last time of each stretch in sight
    company: set[int] = field(default_factory=set)  # the faces that were seen beside it


def parse_face(choice: str | int) -> str | int:
    text = str(choice).strip().lower()
    if text in (SPEAKING, "left", "right"):
        return text
    if not (text.isdecimal() and int(text)):
        raise AvfuseError(f"a face is speaking, left, right or a number from 1, not '{choice}'")
    return int(text)


class Cast:
    """Faces are known here by the tracker's numbers, and to users by their `id`."""

    def __init__(self, scenes: Iterable[Scene] = ()) -> None:
        self._sums: dict[int, _Sums] = {}
        self.mistaken: dict[int, int] = {}  # numbers that a face had for a while, with its own
        self._time = -0.04
        for scene in scenes:
            self.add(scene)

    def add(self, scene: Scene) -> None:
        for number, mouth in scene.mouths.items():
            sums = self._sums.setdefault(number, _Sums())
            if not sums.runs or sums.runs[-1][1] < self._time:
                sums.runs.append([scene.time, scene.time])
            sums.runs[-1][1] = scene.time
            sums.pictures += 1
            sums.seconds += scene.time - self._time
            sums.place += mouth.centre
            sums.area += mouth.width**2
        for number, other in permutations(scene.mouths, 2):
            self._sums[number].company.add(other)
        self.mistaken |= scene.mistaken
        self._time = scene.time

    def faces(self) -> dict[int, complex]:
        """Each mouth's mean place, from left to right. A face's id is its place in this order, from 1."""
        numbers = [number for number in self._sums if number not in self.mistaken]
        counted = [number for number in numbers if self._sums[number].seconds >= _GLIMPSE] or numbers
        places = {number: self._sums[number].place / self._sums[number].pictures for number in counted}
        return dict(sorted(places.items(), key=lambda item: item[1].real))

    def chosen(self, choice: str | int, video: Path) -> int:
        """The face that `left`, `right` or an id means. Small and passing faces are neither left nor right."""
        faces = self.faces()
        if not faces:
            raise AvfuseError(f"{video}: found no face")
        if isinstance(choice, int):
            if choice > len(faces):
                raise AvfuseError(f"{video}: there is no face {choice}: it shows {len(faces)}")
            return list(faces)[choice - 1]
        largest = max(self._sums[number].area for number in faces)
        prominent = [number for number in faces if self._sums[number].area >= _PROMINENT * largest]
        return prominent[0 if choice == "left" else -1]

    def shows(self, number: int, start: float, end: float) -> bool:
        """Whether the face is seen at some time between the two."""
        runs = self._sums[number].runs if number in self._sums else []
        following = bisect_left(runs, start, key=lambda run: run[1])
        return following < len(runs) and runs[following][0] <= end

    def are_together(self, number: int, other: int) -> bool:
        return other in self._sums[number].company


def mouths_of(scenes: Sequence[Scene], *numbers: int) -> list[Mouth]:
    """In each scene, the mouth of the first of these faces that it shows."""
    return [next((each.mouths[n] for n in numbers if n in each.mouths), None) or unseen(each.time) for each in scenes]


def _liveliness(mouths: Sequence[Mouth]) -> float:
    """How long, how large and how much a mouth moves."""
    crops: Array = np.array([cv2.pyrDown(mouth.crop) for mouth in mouths], np.float32)
    changes = np.abs(np.diff(crops, axis=0, prepend=crops[:1])).mean(axis=(1, 2))
    return sum(mouth.width for mouth in mouths) * float(np.median(changes) / (crops.mean() + 10) + 1e-4)


def by_liveliness(scenes: Sequence[Scene]) -> list[int]:
    """The faces, first the one that is likeliest to be speaking if the sound is not asked."""
    own: dict[int, list[Mouth]] = {}
    for number, mouth in (item for scene in scenes for item in scene.mouths.items()):
        own.setdefault(number, []).append(mouth)
    return sorted(own, key=lambda number: -_liveliness(own[number])) if len(own) > 1 else list(own)


def main_mouths(scenes: Sequence[Scene]) -> list[Mouth]:
    """Without the sound: the liveliest face and, in shots without it, the liveliest that is never beside it."""
    cast, followed = Cast(scenes), list[int]()
    for number in by_liveliness(scenes):
        if not any(cast.are_together(number, other) for other in followed):
            followed.append(number)
    return mouths_of(scenes, *followed)
