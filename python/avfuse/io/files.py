"""Listing a user's folder without the litter that operating systems leave in it."""

import os
from collections.abc import Collection
from pathlib import Path

from avfuse.errors import AvfuseError

VIDEO_SUFFIXES = (
    ".3g2", ".3gp", ".3gpp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".h264", ".h265", ".hevc", ".ismv",
    ".ivf", ".m1v", ".m2p", ".m2t", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4",
    ".mpe", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogm", ".ogv", ".qt", ".rm", ".rmvb", ".tod", ".ts", ".vob",
    ".webm", ".wmv", ".wtv", ".y4m",
)  # fmt: skip
SOUND_SUFFIXES = (
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au", ".awb", ".bwf", ".caf", ".dts", ".eac3", ".flac",
    ".gsm", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mpa", ".nist", ".oga", ".ogg", ".opus", ".ra", ".rf64", ".shn",
    ".snd", ".sph", ".spx", ".tta", ".voc", ".w64", ".wav", ".wave", ".weba", ".wma", ".wv",
)  # fmt: skip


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
