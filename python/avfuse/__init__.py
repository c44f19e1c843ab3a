"""Speech recognition from a talker's voice and lips together, on Kaldi.

>>> transcript = avfuse.load("work/model").transcribe("clip.mp4")
"""

from typing import TYPE_CHECKING

from avfuse.errors import AvfuseError

if TYPE_CHECKING:
    from os import PathLike

    from avfuse.recogniser.recogniser import Recogniser

__version__ = "0.2.0"
__all__ = ["AvfuseError", "load"]


def load(path: str | PathLike[str]) -> Recogniser:
    """Open a `model/` folder that the recipe wrote."""
    from pathlib import Path

    from avfuse.recogniser.recogniser import Recogniser

    return Recogniser(Path(path))
