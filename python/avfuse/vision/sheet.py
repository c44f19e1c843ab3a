"""A contact sheet of mouth crops, to check by eye."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.io.text import replacing

MOST_TILES = 150
_COLUMNS, _ZOOM, _CAPTION = 10, 2, 14


def write_sheet(path: Path, tiles: Sequence[tuple[str, Array]]) -> None:
    """A PNG of captioned crops, at most MOST_TILES of them, evenly chosen."""
    chosen = tiles[:: -(-len(tiles) // MOST_TILES)]
    height, width = (_ZOOM * size for size in chosen[0][1].shape)
    sheet = np.zeros((-(-len(chosen) // _COLUMNS) * (height + _CAPTION), _COLUMNS * width), np.uint8)
    for number, (caption, crop) in enumerate(chosen):
        top, left = number // _COLUMNS * (height + _CAPTION), number % _COLUMNS * width
        sheet[top : top + height, left : left + width] = cv2.resize(crop, (width, height))
        cv2.putText(sheet, caption[-14:], (left + 2, top + height + 10), cv2.FONT_HERSHEY_PLAIN, 0.7, (255,))
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
