"""One file on its way through a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.media import sound_blocks
from avfuse.io.tables import finite_matrix
from avfuse.recogniser.loaded import Loaded
from avfuse.recogniser.reader import Reader, Scored, Streams
from avfuse.recogniser.recording import Recording
from avfuse.recogniser.splitting import Span
from avfuse.recogniser.transcript import Segment, Transcript, Unrecognised
from avfuse.vision.features import Lips

_SIGNALS = {"both": ("sound", "face"), "audio": ("sound",), "video": ("face",)}


def _open(loaded: Loaded, path: Path, streams: Streams, features: Array | None) -> Recording:
    if streams not in _SIGNALS:
        raise AvfuseError(f"streams must be both, audio or video, not {streams}")
    front, rate = loaded.front, loaded.model.use.visual_rate
    sound = iter(()) if streams == "video" else sound_blocks(path, front.rate)
    if streams == "audio":
        return Recording(front, sound, iter(()))
    if features is None:
        if rate:
            raise AvfuseError(
                f"{path}: this model was trained on visual features from elsewhere: give them, or use the audio alone"
            )
        return Recording(front, sound, loaded.model.finder.mouths(path))
    if not rate:
        raise AvfuseError(f"{path}: this model computes its own visual features")
    features = finite_matrix(features, f"{path}: the visual features")
    return Recording(front, sound, iter(()), Lips(np.arange(len(features)) / rate, np.ones(len(features)), features))


class Job:
    def __init__(self, loaded: Loaded, path: Path, streams: Streams, features: Array | None) -> None:
        self.loaded, self.path, self.streams = loaded, path, streams
        self.recording = _open(loaded, path, streams, features)
        self._shares: dict[float, float] = {}  # the audio's share of the weight, ten times a second
        self._found: set[str] = set()

    def score(self, reader: Reader, spans: Sequence[Span]) -> list[Scored]:
        """Each span as an utterance of its own."""
        if not spans:
            return []
        observations = self.loaded.adapted(self.recording.observe(list(spans)), self.streams)
        scored = reader.score(observations, [start for start, _ in spans])
        for observation, each in zip(observations, scored, strict=True):
            self.note(each.start + observation.times, each.present, each.weights)
        return scored

    def note(self, times: Array, present: Array, weights: Array) -> None:
        """For the transcript: at these times, whether the audio and the video had a signal, and their weights."""
        self._found |= {name for side, name in enumerate(_SIGNALS["both"]) if present[:, side].any()}
        ticks, frames = np.unique(np.round(times, 1), return_index=True)
        shares = weights[frames, 0] / np.maximum(weights[frames].sum(axis=1), 1e-9)
        self._shares |= zip(ticks.tolist(), shares.astype(float).round(3).tolist(), strict=True)

    def missing(self) -> tuple[str, ...]:
        return tuple(name for name in _SIGNALS[self.streams] if name not in self._found)

    def check_signals(self) -> None:
        if self.missing() == _SIGNALS[self.streams]:
            raise AvfuseError(f"{self.path}: found no {' and no '.join(self.missing())}")

    def finish(
        self, duration: float, segments: Sequence[Segment], unrecognised: Sequence[Unrecognised] = ()
    ) -> Transcript:
        """A sound track of digital silence has no words. A file with nothing to hear or see is an error."""
        if not self.recording.has_sound:
            self.check_signals()
        return Transcript(
            self.path.stem,
            round(duration, 3),
            tuple(segments),
            self.missing(),
            tuple(sorted(self._shares.items())),
            tuple(self.recording.boxes),
            tuple(unrecognised),
        )
