"""The check that a command makes before it writes, so that a slip or a glob destroys nothing."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.files import SOUND_SUFFIXES, VIDEO_SUFFIXES
from avfuse.io.tables import archives_behind, table_files

Named = Path | str | None  # a str is a Kaldi rspecifier or wspecifier
MARK = "Drawn by avfuse"  # the comment in the videos and pictures that avfuse draws
# Told by content whatever their names. FFmpeg's other formats would also claim text files and archives.
_CONTAINERS = "mov,matroska,avi,asf,flv,mxf,ogg,wav,w64,aiff,caf,flac,nistsphere"


def _files_read(inputs: Iterable[Named]) -> Iterator[Path]:
    for each in inputs:
        if isinstance(each, str):
            yield from table_files(each)
            yield from archives_behind(each)
        elif each is not None and each.is_dir():
            yield from each.rglob("*")
        elif each is not None:
            yield each
            if each.suffix == ".scp":
                yield from archives_behind(f"scp:{each}")


def _identity(path: Path) -> tuple[int, int] | str:
    """The same for all the names of one file, be they symbolic or hard links."""
    if not os.path.exists(path):
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_users_recording(path: Path) -> bool:
    import av

    try:
        with av.open(str(path.absolute()), options={"format_whitelist": _CONTAINERS}) as file:
            return MARK not in file.metadata.values()
    except av.FFmpegError:
        return path.suffix.lower() in VIDEO_SUFFIXES + SOUND_SUFFIXES


def check_outputs(outputs: Iterable[Named], inputs: Iterable[Named]) -> None:
    """Refuse an output that is an input, another output, or a recording that avfuse did not draw.

    An input folder stands for the files in it, and an input scp also for the archives that it points to.
    """
    paths: list[Path] = []
    for each in outputs:
        if each is not None:
            paths += table_files(each) if isinstance(each, str) else [each]
    written: dict[object, Path] = {}
    for path in paths:
        if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/null
            continue
        if _identity(path) in written:
            raise AvfuseError(f"{path}: two outputs would be written to this one file; give each its own name")
        written[_identity(path)] = path
    replaced = [path for path in written.values() if os.path.exists(path)]
    if not replaced:
        return
    for source in _files_read(inputs):
        if output := written.get(_identity(source)):
            raise AvfuseError(f"{output}: writing it would replace the input {source}; name another output")
    for path in replaced:
        if path.stat().st_size and _is_users_recording(path):
            raise AvfuseError(f"{path}: writing it would replace a recording; name another output")
