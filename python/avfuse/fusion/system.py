"""A system: streams over one HMM."""

from dataclasses import dataclass, replace
from pathlib import Path

Side = tuple[tuple[Path, float], ...]  # streams, each with its share


@dataclass(frozen=True)
class System:
    hmm: Path  # the folder with the tree and the transition model
    lang: Path
    audio: Side = ()
    video: Side = ()
    gate: Path | None = None  # blind weights

    @property
    def audio_only(self) -> "System":
        return replace(self, video=(), gate=None)

    @property
    def video_only(self) -> "System":
        return replace(self, audio=(), gate=None)


def alone(stream: Path) -> Side:
    return ((stream, 1.0),)
