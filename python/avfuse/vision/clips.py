"""Tracking a list of videos for `avfuse track`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.tables import Keyed
from avfuse.io.text import as_key, write_tsv
from avfuse.vision.cast import Cast, main_mouths, mouths_of
from avfuse.vision.features import describe_mouths
from avfuse.vision.regions import MouthFinder
from avfuse.vision.sheet import MOST_TILES, write_sheet
from avfuse.vision.tracker import Mouth


class Tracking:
    def __init__(self, finder: MouthFinder, videos: Sequence[Path], face: str | int | None = None) -> None:
        """Without a choice of `face`, the liveliest is followed."""
        self._finder, self._videos, self._face = finder, videos, face
        self._tiles: list[tuple[str, Array]] = []
        self._last: list[Mouth] = []

    def _track(self, video: Path) -> list[Mouth]:
        scenes = list(self._finder.scenes(video))
        if self._face and scenes:
            self._finder.check_choice()
            mouths = mouths_of(scenes, Cast(scenes).chosen(self._face, video))
        else:
            mouths = main_mouths(scenes)
        self._last = mouths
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
        """Of the last video. A frame without a face has no place, and a confidence of 0."""
        rows = []
        for number, mouth in enumerate(self._last):
            place = (f"{mouth.centre.real:.1f}", f"{mouth.centre.imag:.1f}") if mouth.confidence else ("", "")
            rows.append((number, *place, f"{mouth.confidence:.2f}"))
        write_tsv(path, ("frame", "x", "y", "confidence"), rows)

    def write_sheet(self, path: Path) -> None:
        write_sheet(path, self._tiles)
