"""Text files: the one place where users' tables, lists and lexicons are read."""

import json
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from avfuse.errors import AvfuseError


def read_text(path: Path) -> str:
    """A UTF-8 file's text, whatever its line ends, with or without a byte-order mark."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AvfuseError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise AvfuseError(f"{path}: holds NUL bytes, so it is binary or UTF-16; save the file as UTF-8")
    return text.replace("\ufeff", "")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if stripped := line.strip():
            yield number, stripped


def read_entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line number, key and (possibly empty) value of each line of a Kaldi text table."""
    for number, line in read_lines(path):
        key, *value = line.split(maxsplit=1)
        yield number, key, value[0] if value else ""


def read_table(path: Path, problems: list[str] | None = None) -> dict[str, str]:
    """A Kaldi text table. A repeated key is an error, or goes to `problems` where that is given."""
    table: dict[str, str] = {}
    for number, key, value in read_entries(path):
        if key in table:
            message = f"{path}:{number}: duplicate key {key}"
            if problems is None:
                raise AvfuseError(message)
            problems.append(message)
        table.setdefault(key, value)
    return table


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise AvfuseError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from None


def words_of(transcript: str) -> tuple[str, ...]:
    """Words in the one form that transcripts, lexicons and grammars are compared in: composed, lower case."""
    return tuple(unicodedata.normalize("NFC", transcript).lower().split())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name whose file becomes `path` only if the block finishes."""
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """A Kaldi text table, in the C locale's order."""
    write_lines(path, (f"{key} {table[key]}".rstrip() for key in sorted(table)))


def write_tsv(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    write_lines(path, ("\t".join(map(str, row)) for row in [columns, *rows]))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def as_key(name: str) -> str:
    """A file's name as a Kaldi key. White space is percent-encoded, so different names stay different."""
    composed = unicodedata.normalize("NFC", name)
    return "".join(f"%{ord(c):02X}" if c == "%" or c.isspace() or not c.isprintable() else c for c in composed)
