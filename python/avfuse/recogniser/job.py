"""One file on its way through a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.fusion.evidence import Evidence
from avfuse.fusion.fuser import Fuser
from avfuse.io.media import sound_blocks
from avfuse.io.tables import finite_matrix
from avfuse.models.views import Observation
from avfuse.recogniser.faces import with_faces
from avfuse.recogniser.follower import Follower
from avfuse.recogniser.loaded import Loaded
from avfuse.recogniser.reader import Reader, Scored, Streams
from avfuse.recogniser.recording import Recording
from avfuse.recogniser.splitting import Span
from avfuse.recogniser.transcript import Segment, Transcript, Unrecognised
from avfuse.vision.cast import SPEAKING, Cast, parse_face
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
        return Recording(front, sound, loaded.model.finder.scenes(path))
    if not rate:
        raise AvfuseError(f"{path}: this model computes its own visual features")
    features = finite_matrix(features, f"{path}: the visual features")
    return Recording(front, sound, iter(()), Lips(np.arange(len(features)) / rate, np.ones(len(features)), features))


def _wanted(loaded: Loaded, path: Path, streams: Streams, face: str | int) -> int | None:
    """The tracker's number for the user's choice. Only the whole recording tells who is on the left."""
    choice, finder = parse_face(face), loaded.model.finder
    if choice == SPEAKING:
        return None
    if streams == "audio" or loaded.model.use.visual_rate:
        raise AvfuseError("a face can be chosen only where the pictures are read")
    finder.check_choice()
    return Cast(finder.scenes(path)).chosen(choice, path)


class Job:
    def __init__(
        self, loaded: Loaded, path: Path, streams: Streams, features: Array | None, face: str | int = SPEAKING
    ) -> None:
        self.loaded, self.path, self.streams = loaded, path, streams
        self.recording = _open(loaded, path, streams, features)
        self.follower = Follower(self.recording, _wanted(loaded, path, streams, face), loaded.model.use.sync)
        self._shares: dict[float, float] = {}  # the audio's share of the weight, ten times a second
        self._found: set[str] = set()

    def survey(self, fuser: Fuser, span: Span) -> tuple[Observation, Evidence]:
        """A stretch that is new, as one utterance. This decides whose lips are read there."""
        (heard,) = self.loaded.adapted(self.recording.observe([span]), self.streams)
        (audio,) = fuser.side(0, [heard])
        lips, video = self.follower.survey(fuser, span, heard, audio)
        observation = replace(heard, lips=lips)
        if video is None:
            (video,) = fuser.side(1, [observation])
        evidence = fuser.weigh(observation, audio, video)
        self._found |= {name for side, name in enumerate(_SIGNALS["both"]) if evidence.present[:, side].any()}
        return observation, evidence

    def observe(self, fuser: Fuser, spans: Sequence[Span]) -> list[tuple[Observation, Evidence]]:
        """Each part of a surveyed stretch, as an utterance of its own."""
        if not spans:
            return []
        heard = self.loaded.adapted(self.recording.observe(list(spans)), self.streams)
        observations = [replace(each, lips=self.follower.lips(span)) for each, span in zip(heard, spans, strict=True)]
        return list(zip(observations, fuser.evidence(observations), strict=True))

    def _scored(self, reader: Reader, span: Span, observation: Observation, evidence: Evidence) -> Scored:
        scored = reader.score(observation, evidence, span[0])
        self.note(scored.start + observation.times, scored.weights)
        return scored

    def score_new(self, reader: Reader, span: Span) -> Scored:
        return self._scored(reader, span, *self.survey(reader.fuser, span))

    def score_parts(self, reader: Reader, spans: Sequence[Span]) -> list[Scored]:
        pairs = zip(spans, self.observe(reader.fuser, spans), strict=True)
        return [self._scored(reader, span, *seen) for span, seen in pairs]

    def note(self, times: Array, weights: Array) -> None:
        """For the transcript: the audio's and the video's weights at these times."""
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
        plain = Transcript(
            self.path.stem,
            round(duration, 3),
            tuple(segments),
            self.missing(),
            tuple(sorted(self._shares.items())),
            unrecognised=tuple(unrecognised),
        )
        return with_faces(plain, self.recording, self.follower)
