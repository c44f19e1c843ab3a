"""Tracking a list of videos for `avfuse track`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.errors import AvfuseError
from avfuse.io.tables import Keyed
from avfuse.io.text import as_key, write_tsv
from avfuse.vision.features import describe_mouths
from avfuse.vision.regions import MouthFinder
from avfuse.vision.sheet import MOST_TILES, write_sheet
from avfuse.vision.tracker import Mouth


class Tracking:
    def __init__(self, finder: MouthFinder, videos: Sequence[Path]) -> None:
        self._finder, self._videos = finder, videos
        self._tiles: list[tuple[str, Array]] = []
        self._last: list[Mouth] = []

    def _track(self, video: Path) -> list[Mouth]:
        self._last = mouths = list(self._finder.mouths(video))
        if not any(mouth.confidence for mouth in mouths):
            raise AvfuseError(f"{video}: found no {'face' if mouths else 'pictures'}")
        stride = -(-len(mouths) * len(self._videos) // MOST_TILES)
        name = f"{video.stem} " if len(self._videos) > 1 else ""
        self._tiles += [
            (f"{name}{n}", mouths[n].crop) for n in range(min(stride, len(mouths)) // 2, len(mouths), stride)
        ]
        return mouths

    def run(self) -> None:
        for video in self._videos:
            self._track(video)

    def features(self) -> Iterator[Keyed]:
        if len({video.stem for video in self._videos}) < len(self._videos):
            raise AvfuseError("two videos have the same name, so their features would have the same key")
        return ((as_key(video.stem), describe_mouths(self._track(video)).features) for video in self._videos)

    def write_centres(self, path: Path) -> None:
        """Of the last video. Frames without a face take their place from the frames around them."""
        seen = np.array([number for number, mouth in enumerate(self._last) if mouth.confidence])
        centres = resample(np.array([self._last[number].centre for number in seen]), seen, np.arange(len(self._last)))
        write_tsv(
            path, ("frame", "x", "y"), ((number, f"{c.real:.1f}", f"{c.imag:.1f}") for number, c in enumerate(centres))
        )

    def write_sheet(self, path: Path) -> None:
        write_sheet(path, self._tiles)
