"""A folder of results, in which avfuse replaces only the files that it wrote and that nobody has edited since."""

import zlib
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import as_key, read_lines, write_text

_RECORD = ".avfuse-written"


def _entry(path: Path, content: bytes) -> str:
    return f"{as_key(path.name)} {zlib.crc32(content)}"


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self._record = folder / _RECORD
        self._written = {line for _, line in read_lines(self._record)} if self._record.exists() else set()

    def write(self, path: Path, text: str) -> None:
        present = path.read_bytes() if path.is_file() else b""
        if present not in (b"", text.encode()) and _entry(path, present) not in self._written:
            raise AvfuseError(
                f"{path}: avfuse did not write this file, or it was edited; move it, or choose another --output-dir"
            )
        write_text(path, text)
        if (entry := _entry(path, text.encode())) not in self._written:
            with self._record.open("a", encoding="utf-8") as record:
                record.write(entry + "\n")
