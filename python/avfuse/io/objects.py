"""Kaldi's matrices and vectors on a byte stream: binary, compressed or text."""

import struct
from pathlib import Path
from typing import IO

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError

MAX_ELEMENTS = 500_000_000
BINARY = b"\0B"
_CHUNK = 1 << 24
_TYPES = {b"F": "<f4", b"D": "<f8"}


def read_bytes(stream: IO[bytes], count: int) -> bytes:
    """Exactly `count` bytes. Memory grows with the bytes that arrive, not with what a header claims."""
    data = stream.read(min(count, _CHUNK))
    if len(data) < count:
        parts, left = [data], count - len(data)
        while left:
            parts.append(stream.read(min(left, _CHUNK)))
            if not parts[-1]:
                raise AvfuseError("truncated: it ends in the middle of an object")
            left -= len(parts[-1])
        data = b"".join(parts)
    return data


def read_token(stream: IO[bytes]) -> bytes:
    """The next run of bytes up to white space; empty at the end of the stream."""
    token = b""
    while (byte := stream.read(1)) and not (token and byte.isspace()):
        token += byte.strip()
        if len(token) > 4096:
            raise AvfuseError("not in Kaldi's format")
    return token


def read_int(stream: IO[bytes]) -> int:
    size, value = struct.unpack("<bi", read_bytes(stream, 5))
    if size != 4:
        raise AvfuseError("not in Kaldi's format: an integer was expected")
    return int(value)


def pack_int(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _read_values(stream: IO[bytes], dtype: str, *shape: int) -> Array:
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    if min(shape) < 0 or count > MAX_ELEMENTS:
        raise AvfuseError(f"a header claims a size of {shape}; the limit is {MAX_ELEMENTS:,} values")
    return np.frombuffer(read_bytes(stream, count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def _read_compressed(stream: IO[bytes], form: bytes) -> Array:
    low, span, rows, columns = struct.unpack("<ffii", read_bytes(stream, 16))
    if form != b"CM":
        dtype, top = ("<u2", 65535) if form == b"CM2" else ("u1", 255)
        values = _read_values(stream, dtype, rows, columns) * np.float32(span / top)
        return np.asarray(values + np.float32(low))
    quartiles = low + span / 65535 * _read_values(stream, "<u2", columns, 4)
    codes = _read_values(stream, "u1", columns, rows)
    decoded = [np.interp(column, (0, 64, 192, 255), knots) for column, knots in zip(codes, quartiles, strict=True)]
    return np.array(decoded, np.float32).reshape(columns, rows).T


def read_binary(stream: IO[bytes]) -> Array:
    """A matrix, vector or integer vector, after the binary marker."""
    first = read_bytes(stream, 1)
    if first == b"\4":
        (count,) = struct.unpack("<i", read_bytes(stream, 4))
        return np.ascontiguousarray(_read_values(stream, "u1", count, 5)[:, 1:]).view("<i4").reshape(count)
    form = first + read_token(stream)
    if form in (b"CM", b"CM2", b"CM3"):
        return _read_compressed(stream, form)
    if first not in _TYPES or form[1:] not in (b"M", b"V"):
        raise AvfuseError("not a Kaldi matrix or vector")
    shape = [read_int(stream) for _ in range(2 if form[1:] == b"M" else 1)]
    return _read_values(stream, _TYPES[first], *shape)


def _read_text(stream: IO[bytes], start: bytes) -> Array:
    lines = [start + stream.readline()]
    try:
        if b"[" not in lines[0]:
            return np.array(lines[0].split(), np.int32)
        while b"]" not in lines[-1]:
            lines.append(stream.readline())
            if not lines[-1]:
                raise AvfuseError("truncated: a text matrix has no closing ]")
        rows = [row for line in lines if (row := line.translate(None, b"[]").split())]
        return np.array(rows, np.float32) if rows else np.zeros((0, 0), np.float32)
    except ValueError, OverflowError:
        raise AvfuseError("not a Kaldi matrix: its rows must be numbers, of one length") from None


def read_object(stream: IO[bytes]) -> Array:
    first = read_bytes(stream, 1)
    if first == b"\n":
        return np.zeros(0, np.int32)
    if first != BINARY[:1]:
        return _read_text(stream, first)
    if read_bytes(stream, 1) != BINARY[1:]:
        raise AvfuseError("not in Kaldi's format")
    return read_binary(stream)


def pack_binary(value: Array) -> tuple[bytes, memoryview]:
    """Header and body. Bytes become a losslessly compressed matrix, and other integers an integer vector."""
    if value.dtype == np.uint8:
        header, body = b"CM3 " + struct.pack("<ffii", 0, 255, *value.shape), value
    elif value.dtype.kind == "i":
        header, body = pack_int(len(value)), np.full((len(value), 5), 4, np.uint8)
        body[:, 1:] = value.astype("<i4").view(np.uint8).reshape(-1, 4)
    else:
        shape = value.shape if value.size else (0,) * value.ndim
        header = (b"FM " if value.ndim == 2 else b"FV ") + b"".join(map(pack_int, shape))
        body = value.astype("<f4", copy=False)
    return header, np.ascontiguousarray(body).reshape(-1).view(np.uint8).data


def pack_text(value: Array) -> bytes:
    if value.dtype.kind == "i":
        return " ".join(map(str, value)).encode() + b"\n"
    rows = [" ".join(f"{number:.7g}" for number in row) for row in np.atleast_2d(value).tolist()]
    return (" [" + ("\n  " if value.ndim == 2 else " ") + "\n  ".join(rows) + " ]\n").encode()


def read_matrix(path: Path) -> Array:
    with path.open("rb") as stream:
        try:
            return read_object(stream).astype(np.float32)
        except AvfuseError as error:
            raise AvfuseError(f"{path}: {error}") from None


def write_matrix(path: Path, matrix: Array) -> None:
    path.write_bytes(b"".join((BINARY, *pack_binary(matrix))))
