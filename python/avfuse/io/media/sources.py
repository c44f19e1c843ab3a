"""What a line of `wav.scp` may name: a file, a place in an archive, or a command."""

import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.files import locate
from avfuse.io.objects import read_bytes
from avfuse.io.pipes import output_of

_STREAMED_SIZE = 0x7FFF0000  # RIFF sizes from here up mean "unknown", as programs write to pipes


@dataclass(frozen=True)
class Command:
    """A shell pipeline, from a user's `wav.scp`, that prints a sound file."""

    text: str

    def __str__(self) -> str:
        return f"{self.text} |"

    def files(self) -> list[Path]:
        """The files that the command names, so that a change to one is noticed."""
        words = (word.strip("'\"") for word in re.findall(r"""'[^']*'|"[^"]*"|[^\s|<>]+""", self.text))
        names = (re.sub(r"^(ark|scp)[a-z,]*:|:\d+$", "", word) for word in words)
        return [Path(name) for name in names if os.path.isfile(name)]


@dataclass(frozen=True)
class ArchiveEntry:
    """A WAV file inside an archive, as Kaldi's wav-copy writes them."""

    archive: Path
    offset: int

    def __str__(self) -> str:
        return f"{self.archive}:{self.offset}"

    def read(self) -> bytes:
        with self.archive.open("rb") as file:
            file.seek(self.offset)
            head = file.read(8)
            if head[:4] not in (b"RIFF", b"RIFX"):
                raise AvfuseError(f"{self}: no WAV file starts at that offset")
            size = _riff_size(head)
            try:
                return head + (read_bytes(file, size) if size else file.read())
            except AvfuseError as error:
                raise AvfuseError(f"{self}: {error}") from None


MediaSource = Path | Command | ArchiveEntry


def _riff_size(head: bytes) -> int:
    """The bytes that follow a WAV or AVI file's first eight, by their account; 0 where they do not say."""
    size = int.from_bytes(head[4:8], "big" if head[:4] == b"RIFX" else "little")
    return size if head[:4] in (b"RIFF", b"RIFX") and size < _STREAMED_SIZE else 0


def parse_source(folder: Path, entry: str) -> MediaSource:
    """An entry of the `wav.scp` in `folder`."""
    if entry.endswith("|"):
        return Command(entry[:-1].strip())
    place = re.fullmatch(r"(.+):([0-9]{1,18})", entry)
    if place and not os.path.isfile(locate(folder, entry)):
        return ArchiveEntry(locate(folder, place[1]), int(place[2]))
    return locate(folder, entry)


def ffmpeg_input(source: MediaSource) -> tuple[str | io.BytesIO, bytes]:
    """What to give FFmpeg, and its first four bytes."""
    if not isinstance(source, Path):
        data = output_of(source.text) if isinstance(source, Command) else source.read()
        return io.BytesIO(data), data[:4]
    with source.open("rb") as file:
        head = file.read(8)
    if not head:
        raise AvfuseError(f"{source}: not a readable sound or video file: it is empty")
    if source.stat().st_size < _riff_size(head):
        raise AvfuseError(f"{source}: truncated: the file is shorter than its header says")
    return str(source.absolute()), head[:4]
