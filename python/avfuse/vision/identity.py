"""Telling whether a face that appears is one that was there before, by its looks and its place."""

from dataclasses import dataclass, field

import numpy as np

from avfuse.arrays import Array
from avfuse.vision.flk import Grid, Pose, Sampler
from avfuse.vision.likeness import detail_of
from avfuse.vision.networks import overlap

_HEAD = Grid(-0.05j, 1 / 36, 40, 48)  # with the hair
_SAME = 0.8  # correlation: 99 in 100 pairs of people in one studio stay below it
_BLINK = 1.0  # seconds out of sight, as behind a hand
# Seconds. A cut to someone else in the same place leaves no gap, and comes out of a calm picture.
_NO_GAP, _TURMOIL = 0.07, 0.3
_DOUBT = 3.0  # seconds for which a new face may still turn out to be a known one
_LOOK_EVERY = 0.6  # seconds
_MOST_LOOKS, _MOST_PEOPLE = 40, 200  # that are remembered


@dataclass
class _Person:
    pose: Pose
    first: float
    last: float
    looks: list[Array] = field(default_factory=list)
    looked: float = 0.0  # when the last of those was taken
    changed: float = 0.0  # when the face last changed quickly

    def likeness(self, look: Array) -> float:
        return float((np.array(self.looks) @ look).max())


def _look(image: Array, pose: Pose) -> Array:
    return detail_of(Sampler(image, pose, _HEAD)(pose).astype(np.float32))


class People:
    """Those of one recording, numbered from 1 as they appear."""

    def __init__(self) -> None:
        self._people: dict[int, _Person] = {}
        self._count = 0

    def _known(self, look: Array, pose: Pose, since: float, cut: bool) -> int | None:
        """Of those who were last seen before that time, the one who looks most so, if enough."""
        margins = {}
        company = any(person.first < since <= person.last for person in self._people.values())
        for number, person in self._people.items():
            if person.last < since:
                gap = since - person.last
                swapped = gap < _NO_GAP and person.last - person.changed > _TURMOIL
                same_shot = company or not (cut or swapped)  # a jump cut leaves the others in sight
                stayed = overlap(pose, person.pose) and gap < _BLINK and same_shot
                margins[number] = person.likeness(look) - (-1 if stayed else _SAME)
        return max(margins, key=margins.__getitem__) if margins and max(margins.values()) > 0 else None

    def name(self, image: Array, pose: Pose, time: float, cut: bool) -> int:
        """The number of a face that has just appeared. `cut`: the whole picture has lately changed."""
        look = _look(image, pose)
        if number := self._known(look, pose, time, cut):
            self._people[number].last = self._people[number].changed = time
            return number
        if len(self._people) == _MOST_PEOPLE:
            del self._people[min(self._people, key=lambda number: self._people[number].last)]
        self._count += 1
        self._people[self._count] = _Person(pose, time, time, [look], time, time)
        return self._count

    def is_replaced(self, number: int, image: Array, pose: Pose) -> bool:
        """Whether a cut has put someone else in this face's place."""
        person = self._people[number]
        return person.last - person.changed > _TURMOIL and person.likeness(_look(image, pose)) < _SAME

    def see(self, number: int, image: Array, pose: Pose, time: float, changed: bool) -> int:
        """Note where a face is, and whether it has just `changed`. Returns its number, which may be an older one."""
        person = self._people[number]
        if (
            number > 1
            and time - person.first < _DOUBT
            and (older := self._known(_look(image, pose), pose, person.first, True))
        ):
            del self._people[number]
            number, person = older, self._people[older]
        person.pose, person.last = pose, time
        person.changed = time if changed else person.changed
        if time - person.looked > _LOOK_EVERY or (changed and time - person.looked > _LOOK_EVERY / 4):
            person.looked = time
            person.looks = [*person.looks[1 - _MOST_LOOKS :], _look(image, pose)]
        return number
