"""OpenFst's binary files as arrays. Its programs need plug-ins for Vosk's types, and take minutes to print a graph."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_bytes
from avfuse.kaldi import programs

_MAGIC = 2125659606
_INPUT_SYMBOLS, _OUTPUT_SYMBOLS, _ALIGNED = 1, 2, 4  # the header's flags
_ALIGNMENT = 16
_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("count", "<u4"), ("epsilons", "<u4", 2)])
_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("weight", "<f4"), ("target", "<i4")])


@dataclass(frozen=True)
class Header:
    kind: str
    aligned: bool
    start: int
    states: int
    arcs: int
    outputs: dict[int, str]  # the output symbols, where the file has them


@dataclass(frozen=True)
class Fst:
    start: int
    states: Array
    arcs: Array

    def leaving(self, states: Array) -> tuple[Array, Array]:
        """All the arcs that leave these states, and for each the place of its state in `states`."""
        counts = self.states["count"][states].astype(np.int64)
        places = np.repeat(np.arange(len(states)), counts)
        offsets = self.states["first"][states] - (np.cumsum(counts) - counts)
        return self.arcs[offsets[places] + np.arange(len(places))], places


def _numbers(file: IO[bytes], form: str) -> tuple[int, ...]:
    return struct.unpack(form, read_bytes(file, struct.calcsize(form)))


def _string(file: IO[bytes]) -> str:
    return read_bytes(file, *_numbers(file, "<I")).decode(errors="replace")


def _symbols(file: IO[bytes]) -> dict[int, str]:
    _numbers(file, "<i")  # the table's magic number,
    _string(file)  # and its name
    _, count = _numbers(file, "<qq")
    symbols = {}
    for _ in range(count):
        name = _string(file)
        symbols[_numbers(file, "<q")[0]] = name
    return symbols


def _header(file: IO[bytes]) -> Header:
    try:
        if _numbers(file, "<i") != (_MAGIC,):
            raise AvfuseError("not an FST")
        kind, _ = _string(file), _string(file)
        _, flags, _, start, states, arcs = _numbers(file, "<iiQqqq")
        if flags & _INPUT_SYMBOLS:
            _symbols(file)
        outputs = _symbols(file) if flags & _OUTPUT_SYMBOLS else {}
    except AvfuseError as error:
        raise AvfuseError(f"{file.name}: {error}") from None
    return Header(kind, bool(flags & _ALIGNED), start, states, arcs, outputs)


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        return _header(file)


def read_fst(path: Path) -> Fst:
    """Mapped into memory. A look-ahead FST is a wrapper around one of type `const`."""
    with path.open("rb") as file:
        header = _header(file)
        if header.kind.endswith("lookahead"):
            _numbers(file, "<i")
            header = _header(file)
        place = file.tell()
    if header.kind != "const":
        with programs.scratch() as folder:
            programs.run("fstconvert", "--fst_type=const", path, folder / "const.fst")
            return read_fst(folder / "const.fst")
    tables = []
    for form, count in ((_STATE, header.states), (_ARC, header.arcs)):
        if header.aligned:
            place += -place % _ALIGNMENT
        if count < 1 or place + count * form.itemsize > path.stat().st_size:
            raise AvfuseError(f"{path} is empty or truncated")
        tables.append(np.asarray(np.memmap(path, form, "r", place, count)))
        place += count * form.itemsize
    return Fst(header.start, *tables)
