"""A system: streams over one HMM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avfuse.models.streams import details_of, is_visual, modalities
from avfuse.models.views import VIDEO

Side = tuple[tuple[Path, float], ...]  # streams, each with its share


@dataclass(frozen=True)
class System:
    hmm: Path  # the folder with the tree and the transition model
    lang: Path
    audio: Side = ()
    video: Side = ()
    gate: Path | None = None  # blind weights
    guard: bool = False  # whether fixed weights, too, are taken from lips that disagree with the sound

    @property
    def is_visual(self) -> bool:
        """Whether it never hears the sound."""
        return all(is_visual(stream) for stream, _ in self.audio + self.video)

    @property
    def sees(self) -> bool:
        """Whether it needs the lips."""
        return any(VIDEO in modalities(stream) for stream, _ in self.audio + self.video)

    @property
    def audio_only(self) -> System:
        return replace(self, video=(), gate=None)

    @property
    def video_only(self) -> System:
        return replace(self, audio=(), gate=None)

    def with_streams(self, streams: str) -> System:
        """`both`, `audio` or `video`; or `gmm`, the pure fused HMM: each modality's first stream and no other."""
        if streams == "gmm":
            return replace(self, audio=alone(self.audio[0][0]), video=alone(self.video[0][0]), gate=None)
        return {"both": self, "audio": self.audio_only, "video": self.video_only}[streams]

    def at_fixed_weight(self, audio_weight: float) -> System:
        """Without blind weights, and without a side that has no weight."""
        plain = replace(self, gate=None, guard=False)
        if audio_weight in (0, 1) and self.audio and self.video:
            return plain.audio_only if audio_weight else plain.video_only
        return plain

    @property
    def description(self) -> str:
        """Such as `audio: gmm 1.00; video: gmm 0.20, perceptron 0.80; blind weights`."""
        parts = []
        for side in filter(None, (self.audio, self.video)):
            members = ", ".join(f"{details_of(stream)['kind']} {share:.2f}" for stream, share in side)
            parts.append(f"{' and '.join(sorted(modalities(side[0][0])))}: {members}")
        if self.audio and self.video:
            parts.append("blind weights" if self.gate else "a weight per condition")
        return "; ".join(parts)


def alone(stream: Path) -> Side:
    return ((stream, 1.0),)


def equal_shares(streams: Sequence[Path]) -> Side:
    return tuple((stream, 1 / len(streams)) for stream in streams)
