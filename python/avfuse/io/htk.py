"""HTK parameter files, plain or compressed, with or without a checksum (The HTK Book, 5.10)."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError

_BASES = (
    "WAVEFORM",
    "LPC",
    "LPREFC",
    "LPCEPSTRA",
    "LPDELCEP",
    "IREFC",
    "MFCC",
    "FBANK",
    "MELSPEC",
    "USER",
    "DISCRETE",
    "PLP",
)
_QUALIFIERS = "ENDACZK0VT"  # bits 6 to 15 of the parameter kind
_CHECKSUM_MODULUS = 36897


@dataclass(frozen=True)
class Parameters:
    frames: Array  # (frames, dimension)
    shift: float  # seconds
    base: str  # such as MFCC
    qualifiers: str  # such as ED


def _checksum(body: bytes) -> int:
    return int.from_bytes(body) % _CHECKSUM_MODULUS


def read_parameters(path: Path) -> Parameters:
    data = path.read_bytes()
    count, period, size, kind = struct.unpack(">iihH", data[:12].ljust(12, b"\0"))
    qualifiers = "".join(letter for bit, letter in enumerate(_QUALIFIERS, 6) if kind >> bit & 1)
    compressed, base = "C" in qualifiers, _BASES[kind & 63] if kind & 63 < len(_BASES) else None
    if base is None or period <= 0 or size <= 0 or size % (2 if compressed else 4) or count < 4 * compressed:
        raise AvfuseError(f"{path}: not an HTK parameter file")
    if base in ("WAVEFORM", "IREFC", "DISCRETE") or "V" in qualifiers:
        raise AvfuseError(f"{path}: HTK files of kind {base}, or with VQ indices, are not supported")
    end = 12 + count * size
    if len(data) < end + 2 * ("K" in qualifiers):
        raise AvfuseError(f"{path}: truncated: its header promises {count} frames of {size} bytes")
    body = data[12:end]
    if "K" in qualifiers and _checksum(body) != int.from_bytes(data[end : end + 2]):
        raise AvfuseError(f"{path}: the checksum does not match, so the file is damaged")
    with np.errstate(all="ignore"):
        if compressed:
            scale, offset = np.frombuffer(body[: 4 * size], ">f4").reshape(2, -1)
            frames = (np.frombuffer(body[4 * size :], ">i2").reshape(-1, size // 2) + offset) / scale
        else:
            frames = np.frombuffer(body, ">f4").reshape(count, size // 4)
    if not np.isfinite(frames).all():
        raise AvfuseError(f"{path} holds NaN or infinite values")
    return Parameters(frames.astype(np.float32), period * 1e-7, base, qualifiers)
