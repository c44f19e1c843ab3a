"""Telling whether a face that appears is one that was there before, by its looks and its place."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from avfuse.arrays import Array
from avfuse.vision.flk import Grid, Pose, Sampler
from avfuse.vision.likeness import detail_of
from avfuse.vision.networks import overlap

_HEAD = Grid(-0.05j, 1 / 36, 40, 48)  # with the hair
_SAME, _SAME_IN_PLACE, _SAME_AFTER_BLINK = 0.75, 0.7, 0.55  # correlations
_BLINK = 1.0  # seconds out of sight, as behind a hand
_MOST_LOOKS, _MOST_PEOPLE = 24, 200  # that are remembered


@dataclass
class _Person:
    pose: Pose
    time: float
    looks: list[Array] = field(default_factory=list)


def _look(image: Array, pose: Pose) -> Array:
    return detail_of(Sampler(image, pose, _HEAD)(pose).astype(np.float32))


class People:
    """Those of one recording, numbered from 1 as they appear."""

    def __init__(self) -> None:
        self._people: dict[int, _Person] = {}
        self._count = 0

    def name(self, image: Array, pose: Pose, time: float, present: Collection[int]) -> int:
        """The number of a face that has just appeared, beside those that are `present`."""
        look, margins = _look(image, pose), {}
        for number, person in self._people.items():
            if number not in present:
                least = _SAME
                if overlap(pose, person.pose):
                    least = _SAME_AFTER_BLINK if time - person.time < _BLINK else _SAME_IN_PLACE
                margins[number] = max(float(look @ other) for other in person.looks) - least
        if margins and max(margins.values()) > 0:
            return max(margins, key=margins.__getitem__)
        if len(self._people) == _MOST_PEOPLE:
            del self._people[min(self._people, key=lambda number: self._people[number].time)]
        self._count += 1
        self._people[self._count] = _Person(pose, time)
        return self._count

    def see(self, number: int, pose: Pose, time: float, image: Array | None) -> None:
        """Note where a face is and, given the `image`, how it looks now."""
        person = self._people[number]
        person.pose, person.time = pose, time
        if image is not None:
            person.looks = [*person.looks[1 - _MOST_LOOKS :], _look(image, pose)]
