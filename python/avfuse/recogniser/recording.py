"""A sliding window over a recording of any length, so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, analyse, normalised
from avfuse.models.views import Observation
from avfuse.vision.features import Lips, describe_mouths
from avfuse.vision.tracker import Mouth


class Recording:
    """`features`, with their times, replace the mouths where the model's visual features come from elsewhere."""

    def __init__(
        self, front: FrontEnd, sound: Iterator[Array], mouths: Iterator[Mouth], features: Lips | None = None
    ) -> None:
        self._front, self._sound, self._mouths, self._features = front, sound, mouths, features
        self._samples, self._first_sample = np.zeros(0, np.float32), 0
        self._held: list[Mouth] = []
        self._filmed = float(features.times[-1]) if features else 0.0
        self.boxes: list[tuple[float, complex, float]] = []  # time, centre and width of every mouth seen so far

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
        while self._filmed <= seconds and (mouth := next(self._mouths, None)):
            period = mouth.time - self._held[-1].time if self._held else 0.04
            self._held.append(mouth)
            self._filmed = mouth.time + min(period, 0.1)
            self.boxes.append((mouth.time, mouth.centre, mouth.width))
        return min(seconds, max(have / rate, self._filmed))

    def forget_before(self, seconds: float) -> None:
        count = min(round(seconds * self._front.rate) - self._first_sample, len(self._samples))
        self._samples, self._first_sample = self._samples[count:], self._first_sample + count
        self._held = [mouth for mouth in self._held if mouth.time >= seconds]

    def _lips(self, start: float, end: float) -> Lips:
        if not self._features:
            return describe_mouths([mouth for mouth in self._held if start <= mouth.time < end], start)
        whole = self._features
        first = min(int(np.searchsorted(whole.times, start)), len(whole.times) - 1)
        part = slice(first, max(int(np.searchsorted(whole.times, end)), first + 1))
        return Lips(
            whole.times[part] - start, whole.confidence[part], whole.features[part] - whole.features[part].mean(axis=0)
        )

    def observe(self, spans: list[tuple[float, float]]) -> list[Observation]:
        """Each (start, end) as an utterance of its own."""
        rate, pieces = self._front.rate, []
        for start, end in spans:
            first, count = max(round(start * rate) - self._first_sample, 0), round((end - start) * rate)
            samples = self._samples[first : first + count]
            pieces.append(np.pad(samples, (0, count - len(samples))))
        sounds = [normalised(self._front, sound) for sound in analyse(self._front, pieces)]
        return [
            Observation(str(number), self._front.times(len(sound.features)), sound, self._lips(*span))
            for number, (span, sound) in enumerate(zip(spans, sounds, strict=True))
        ]
