"""Kaldi tables (ark and scp) by rspecifier and wspecifier, pipes included."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import IO

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io import objects
from avfuse.io.files import locate
from avfuse.io.pipes import pipe
from avfuse.io.text import read_table, replacing

Keyed = tuple[str, Array]
_LOCATION = re.compile(r"(.*?)(?::(\d+))?(?:\[(\d+:\d+|:)(?:,(\d+:\d+|:))?\])?", re.DOTALL)
_RANGE_SLACK = 3  # Kaldi lets a row range end this far past the matrix, for rounded segment times


@contextmanager
def open_input(name: str) -> Iterator[IO[bytes]]:
    if name == "-":
        yield sys.stdin.buffer
    else:
        with pipe(name.rstrip()[:-1]) if name.rstrip().endswith("|") else open(name, "rb") as stream:
            yield stream


@contextmanager
def open_output(name: str) -> Iterator[IO[bytes]]:
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif name.lstrip().startswith("|"):
        with pipe(name.lstrip()[1:], write=True) as stream:
            yield stream
    else:
        with replacing(Path(name)) as partial, partial.open("wb") as stream:
            yield stream


def parse_specifier(specifier: str) -> tuple[list[str], str]:
    prefix, _, name = specifier.partition(":")
    flags = [flag.strip() for flag in prefix.split(",")]
    if not name or not {"ark", "scp"} & set(flags):
        raise AvfuseError(f"'{specifier}' is not a Kaldi table specifier, such as ark:feats.ark or scp:feats.scp")
    return flags, name


def _is_file_name(name: str) -> bool:
    return name != "-" and not name.lstrip().startswith("|") and not name.rstrip().endswith("|")


def table_files(specifier: str) -> list[Path]:
    """The files that an rspecifier or a wspecifier names. Pipes and `-` are none."""
    flags, name = parse_specifier(specifier)
    names = name.split(",", 1) if "ark" in flags and "scp" in flags else [name]
    return [Path(each) for each in names if _is_file_name(each)]


def archives_behind(rspecifier: str) -> list[Path]:
    """The files that an scp file points to, whether its paths are relative to it or to the current folder."""
    flags, name = parse_specifier(rspecifier)
    if "scp" not in flags or not Path(name).is_file():
        return []
    places = (_LOCATION.fullmatch(place) for place in read_table(Path(name)).values())
    names = sorted({place[1] for place in places if place and _is_file_name(place[1])})
    return [path for each in names for path in (Path(each), locate(Path(name).parent, each))]


def read_stream(stream: IO[bytes], name: object) -> Iterator[Keyed]:
    while True:
        key = ""
        try:
            key = objects.read_token(stream).decode("utf-8-sig", errors="replace")
            if not key:
                return
            value = objects.read_object(stream)
        except AvfuseError as error:
            raise AvfuseError(f"{name}: entry {key[:80]!r}: {error}") from None
        yield key, value


def read_ark(path: Path) -> Iterator[Keyed]:
    with path.open("rb") as stream:
        yield from read_stream(stream, path)


def _span(text: str | None, size: int, slack: int) -> slice:
    if text in (None, ":"):
        return slice(None)
    first, last = map(int, str(text).split(":"))
    if not first <= last < size + slack or first >= size:
        raise AvfuseError(f"the range {text} lies outside a size of {size}")
    return slice(first, last + 1)


def read_locations(locations: Iterable[str]) -> list[Array]:
    """What lines of an scp file point to: `file`, `file:offset`, `file:offset[rows,columns]` or a pipe."""
    values = []
    matches = filter(None, map(_LOCATION.fullmatch, locations))
    # Neighbours in one archive share one opening of it.
    for _, group in groupby(matches, key=lambda match: match[1] if match[2] else object()):
        neighbours = list(group)
        match = neighbours[0]
        try:
            with open_input(match[1]) as stream:
                for match in neighbours:
                    values.append(_read_part(stream, *match.groups()[1:]))
        except AvfuseError as error:
            raise AvfuseError(f"{match[0]}: {error}") from None
    return values


def _read_part(stream: IO[bytes], offset: str | None, rows: str | None, columns: str | None) -> Array:
    if offset:
        stream.seek(int(offset))
    value = objects.read_object(stream)
    if rows and value.ndim == 2:
        return value[_span(rows, len(value), _RANGE_SLACK), _span(columns, value.shape[1], 0)]
    return value


def read_location(location: str) -> Array:
    return read_locations([location])[0]


def _entries(rspecifier: str) -> Iterator[Keyed]:
    flags, name = parse_specifier(rspecifier)
    if "scp" in flags and name != "-" and not name.rstrip().endswith("|"):
        yield from ((key, read_location(location)) for key, location in read_table(Path(name)).items())
        return
    with open_input(name) as stream:
        if "ark" in flags:
            yield from read_stream(stream, name)
            return
        for line in filter(bytes.strip, stream):
            key, *location = line.decode("utf-8-sig", errors="replace").strip().split(maxsplit=1)
            yield key, read_location("".join(location))


def finite_matrix(value: Array, where: str) -> Array:
    if not np.isfinite(value).all():
        raise AvfuseError(f"{where} holds NaN or infinite values")
    return np.atleast_2d(value).astype(np.float32, copy=False)


def read_matrices(rspecifier: str) -> Iterator[Keyed]:
    """A user's table as float32 matrices (a vector is one row), checked for repeated keys and NaN."""
    seen = set()
    for key, value in _entries(rspecifier):
        if key in seen:
            raise AvfuseError(f"{rspecifier}: duplicate key {key}")
        seen.add(key)
        yield key, finite_matrix(value, f"{rspecifier}: entry {key}")


def read_together(rspecifiers: Sequence[str]) -> Iterator[tuple[str, list[Array]]]:
    """Several tables with the same keys, in the first one's order. Only entries out of order are held."""
    first, *others = map(read_matrices, rspecifiers)
    held: list[dict[str, Array]] = [{} for _ in others]
    for key, matrix in first:
        for rspecifier, entries, own in zip(rspecifiers[1:], others, held, strict=True):
            while key not in own:
                if (entry := next(entries, None)) is None:
                    raise AvfuseError(f"{rspecifier} has no entry {key}, which {rspecifiers[0]} has")
                own[entry[0]] = entry[1]
        yield key, [matrix, *(own.pop(key) for own in held)]
    for rspecifier, entries, own in zip(rspecifiers[1:], others, held, strict=True):
        if extra := next(chain(own, (key for key, _ in entries)), None):
            raise AvfuseError(f"{rspecifiers[0]} has no entry {extra}, which {rspecifier} has")


def ark_bytes(entries: Iterable[Keyed]) -> Iterator[bytes | memoryview]:
    """A binary archive, piece by piece."""
    for key, value in entries:
        header, body = objects.pack_binary(value)
        yield key.encode() + b" " + objects.BINARY + header
        yield body


@contextmanager
def _writer(ark: str, scp: str | None, text: bool) -> Iterator[Callable[[str, Array], None]]:
    with ExitStack() as stack:
        index = stack.enter_context(open_output(scp)) if scp else None
        stream = stack.enter_context(open_output(ark))

        def write(key: str, value: Array) -> None:
            if index:
                index.write(f"{key} {ark}:{stream.tell() + len(key.encode()) + 1}\n".encode())
            stream.writelines([key.encode(), b" ", objects.pack_text(value)] if text else ark_bytes([(key, value)]))

        yield write


def write_matrices(wspecifier: str, entries: Iterable[Keyed]) -> int:
    """Write a table and return its length. A file appears only when it is whole."""
    flags, name = parse_specifier(wspecifier)
    ark, _, scp = name.partition(",") if "scp" in flags else (name, "", "")
    if "ark" not in flags or ("scp" in flags and (not scp or ark == "-" or ark.startswith("|"))):
        raise AvfuseError(f"'{wspecifier}': write to ark:FILE, ark:-, 'ark:|COMMAND' or ark,scp:ARK,SCP")
    count = 0
    with _writer(ark, scp, "t" in flags) as write:
        for key, value in entries:
            write(key, value)
            count += 1
    return count


@contextmanager
def ark_writer(path: Path) -> Iterator[Callable[[str, Array], None]]:
    """A function that adds an entry to the archive `path`, and to an scp file beside it."""
    with _writer(str(path), str(path.with_suffix(".scp")), text=False) as write:
        yield write


def write_ark(path: Path, entries: Iterable[Keyed]) -> None:
    with path.open("wb") as stream:
        stream.writelines(ark_bytes(entries))


def index_table(path: Path) -> dict[str, str]:
    """Where each entry of an ark or scp file lies, for `read_location`. An scp's paths may be relative to it."""
    if path.suffix == ".scp":
        places = {key: _LOCATION.fullmatch(place) for key, place in read_table(path).items()}
        return {
            key: place[0] if place[0].endswith("|") else str(locate(path.parent, place[1])) + place[0][len(place[1]) :]
            for key, place in places.items()
            if place
        }
    index: dict[str, str] = {}
    with path.open("rb") as stream:
        start = 0
        for key, _ in read_stream(stream, path):
            end = stream.tell()
            stream.seek(start)
            objects.read_token(stream)
            if key in index:
                raise AvfuseError(f"{path}: duplicate key {key}")
            index[key], start = f"{path.absolute()}:{stream.tell()}", stream.seek(end)
    return index
