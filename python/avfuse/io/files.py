"""Listing a user's folder without the litter that operating systems leave in it."""

import os
from collections.abc import Collection
from pathlib import Path

from avfuse.errors import AvfuseError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg")
SOUND_SUFFIXES = (".wav", ".flac", ".opus", ".ogg", ".sph", ".mp3", ".m4a")


def is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Every file below `folder` with one of the suffixes, in any letter case, sorted."""
    if not folder.is_dir():
        raise AvfuseError(f"{folder} is not a folder")
    found = []
    for parent, folders, names in os.walk(folder.absolute(), followlinks=True):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [Path(parent, name) for name in names if not is_litter(name) and Path(name).suffix.lower() in suffixes]
    return sorted(found)


def locate(folder: Path, name: str) -> Path:
    """A file named in a table: relative to the table's folder, or else, as in Kaldi, to the current one."""
    beside = folder / os.path.expanduser(name)
    return (beside if os.path.exists(beside) or not os.path.exists(name) else Path(name)).absolute()
