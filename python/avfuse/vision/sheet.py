"""A contact sheet of mouth crops, to check by eye."""

import os
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from avfuse.arrays import Array
from avfuse.io.outputs import MARK
from avfuse.io.text import replacing

MOST_TILES = 150
_COLUMNS, _ZOOM, _CAPTION = 10, 2, 14


def evenly_chosen[T](items: Sequence[T]) -> Sequence[T]:
    """As many as a sheet holds."""
    return items[:: -(-len(items) // MOST_TILES)]


def write_sheet(path: Path, tiles: Sequence[tuple[str, Array]]) -> None:
    """A PNG of captioned crops, at most MOST_TILES of them, evenly chosen."""
    chosen = evenly_chosen(tiles)
    height, width = (_ZOOM * size for size in chosen[0][1].shape)
    sheet = np.zeros((-(-len(chosen) // _COLUMNS) * (height + _CAPTION), _COLUMNS * width), np.uint8)
    for number, (caption, crop) in enumerate(chosen):
        top, left = number // _COLUMNS * (height + _CAPTION), number % _COLUMNS * width
        sheet[top : top + height, left : left + width] = cv2.resize(crop, (width, height))
        cv2.putText(sheet, caption[-14:], (left + 2, top + height + 10), cv2.FONT_HERSHEY_PLAIN, 0.7, (255,))
    notes = PngInfo()
    notes.add_text("Comment", MARK)
    with replacing(path) as partial:
        Image.fromarray(sheet).save(partial, "PNG", pnginfo=notes, compress_level=1)


def _is_sheet(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.info.get("Comment") == MARK
    except OSError, ValueError, Image.DecompressionBombError:
        return False


def free_sheet_name(wanted: Path) -> Path:
    """`wanted`, or `STEM-2.png` and so on: the first name that is free, or holds only an older sheet."""
    path, number = wanted, 1
    while os.path.lexists(path) and not _is_sheet(path):
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")
    return path
