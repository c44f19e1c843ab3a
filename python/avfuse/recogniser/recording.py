"""A sliding window over a recording of any length, so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, analyse, normalised
from avfuse.audio.pauses import clear_pause
from avfuse.fusion.sync import MOST_OFFSET
from avfuse.models.views import Observation
from avfuse.vision.cast import Cast, by_liveliness, mouths_of
from avfuse.vision.features import Lips, describe_mouths
from avfuse.vision.scenes import Scene

_MOST_FACES = 8  # that may be the speaker's, in one window


class Recording:
    """`features`, with their times, replace the mouths where the model's visual features come from elsewhere."""

    def __init__(
        self, front: FrontEnd, sound: Iterator[Array], scenes: Iterator[Scene], features: Lips | None = None
    ) -> None:
        self._front, self._sound, self._scenes, self._features = front, sound, scenes, features
        self._samples, self._first_sample = np.zeros(0, np.float32), 0
        self._held: list[Scene] = []
        self._filmed = float(features.times[-1]) if features else 0.0
        self.cast = Cast()
        self.boxes: list[tuple[float, dict[int, tuple[complex, float]]]] = []  # each picture's centres and widths

    @property
    def has_sound(self) -> bool:
        """Whether any samples have been read, be they all zero."""
        return bool(self._first_sample or len(self._samples))

    def read_until(self, seconds: float) -> float:
        """Read that far, and return how far the recording goes, up to that."""
        rate, blocks = self._front.rate, [self._samples]
        have = self._first_sample + len(self._samples)
        while have <= seconds * rate and (block := next(self._sound, None)) is not None:
            blocks.append(block)
            have += len(block)
        self._samples = np.concatenate(blocks)
        while self._filmed <= seconds + MOST_OFFSET and (scene := next(self._scenes, None)):
            period = scene.time - self._held[-1].time if self._held else 0.04
            self._held.append(scene)
            self._filmed = scene.time + min(period, 0.1)
            self.cast.add(scene)
            self.boxes.append((scene.time, {face: (own.centre, own.width) for face, own in scene.mouths.items()}))
        return min(seconds, max(have / rate, self._filmed))

    def forget_before(self, seconds: float) -> None:
        count = min(round(seconds * self._front.rate) - self._first_sample, len(self._samples))
        self._samples, self._first_sample = self._samples[count:], self._first_sample + count
        self._held = [scene for scene in self._held if scene.time >= seconds - MOST_OFFSET]

    def _scenes_in(self, start: float, end: float) -> list[Scene]:
        return [scene for scene in self._held if start <= scene.time < end]

    def faces_in(self, start: float, end: float) -> list[int]:
        """The liveliest first. Features from elsewhere are those of face 1."""
        return [1] if self._features else by_liveliness(self._scenes_in(start, end))[:_MOST_FACES]

    def has_company(self, start: float, end: float) -> bool:
        """Whether any picture shows several faces."""
        return any(len(scene.mouths) > 1 for scene in self._scenes_in(start, end))

    def lips(self, face: int, start: float, end: float) -> Lips:
        if not self._features:
            return describe_mouths(mouths_of(self._scenes_in(start, end), face), start)
        whole = self._features
        first = min(int(np.searchsorted(whole.times, start)), len(whole.times) - 1)
        part = slice(first, max(int(np.searchsorted(whole.times, end)), first + 1))
        return Lips(
            whole.times[part] - start, whole.confidence[part], whole.features[part] - whole.features[part].mean(axis=0)
        )

    def _samples_in(self, start: float, end: float) -> Array:
        rate = self._front.rate
        first, count = max(round(start * rate) - self._first_sample, 0), round((end - start) * rate)
        samples = self._samples[first : first + count]
        return np.pad(samples, (0, count - len(samples)))

    def pause_in(self, start: float, end: float, earliest: float, latest: float) -> float | None:
        """A time between `earliest` and `latest` seconds after the start, if the level alone shows a pause there."""
        pause = clear_pause(self._samples_in(start, end), self._front.rate, earliest, latest)
        return pause and round(start + pause, 2)

    def observe(self, spans: list[tuple[float, float]]) -> list[Observation]:
        """The sound of each (start, end), as an utterance of its own."""
        pieces = [self._samples_in(*span) for span in spans]
        sounds = [normalised(self._front, sound) for sound in analyse(self._front, pieces)]
        return [Observation(str(n), self._front.times(len(sound.features)), sound) for n, sound in enumerate(sounds)]
