"""MFCCs as HTK's HCopy computes them (The HTK Book, 5.2 to 5.8). Kaldi's --htk-compat does not give these."""

from collections.abc import Mapping

import numpy as np

from avfuse.arrays import Array


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(np.divide(hertz, 700)))


def cosine_basis(cepstra: int, channels: int) -> Array:
    """HTK's DCT, (channels, cepstra + 1), from c0 up."""
    angles = np.pi / channels * np.outer(np.arange(channels) + 0.5, np.arange(cepstra + 1))
    return np.asarray(np.sqrt(2 / channels) * np.cos(angles))


def _filterbank(size: int, rate: int, channels: int, low: float, high: float) -> Array:
    """Triangles on the mel scale, (size / 2 + 1, channels). HTK leaves out the bins at the band's edges."""
    bins = np.arange(size // 2 + 1)
    first = max(1, int(low * size / rate + 1.5)) if low >= 0 else 1
    last = min(size // 2 - 1, int(high * size / rate - 0.5)) if high >= 0 else size // 2 - 1
    centres = np.linspace(_mel(max(low, 0)), _mel(high if high >= 0 else rate / 2), channels + 2)
    triangles = 1 - np.abs(_mel(bins * rate / size)[:, None] - centres[1:-1]) / (centres[1] - centres[0])
    return np.asarray(triangles.clip(0) * ((bins >= first) & (bins <= last))[:, None])


def htk_mfcc(samples: Array, rate: int, config: Mapping[str, str]) -> Array:
    """Static coefficients (c1.., then c0, then energy) of samples on the 16-bit scale, under an HCopy configuration."""

    def number(name: str, default: float) -> float:
        return float(config.get(name, default))

    def flag(name: str, default: bool) -> bool:
        return config[name].upper().startswith("T") if name in config else default

    qualifiers = config["TARGETKIND"].split("_")[1:]
    width, shift = (
        int(number(name, usual) * 1e-7 * rate + 1e-6) for name, usual in (("WINDOWSIZE", 256e3), ("TARGETRATE", 1e5))
    )
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), width)[::shift]
    if flag("ZMEANSOURCE", False):
        frames = frames - frames.mean(axis=1, keepdims=True)
    shaped = frames - number("PREEMCOEF", 0.97) * np.hstack([frames[:, :1], frames[:, :-1]])
    if flag("USEHAMMING", True):
        shaped *= np.hamming(width)
    size, channels, count = 1 << (width - 1).bit_length(), int(number("NUMCHANS", 20)), int(number("NUMCEPS", 12))
    spectrum = np.abs(np.fft.rfft(shaped, size)) ** (2 if flag("USEPOWER", False) else 1)
    bank = spectrum @ _filterbank(size, rate, channels, number("LOFREQ", -1), number("HIFREQ", -1))
    cepstra = np.log(np.maximum(bank, 1)) @ cosine_basis(count, channels)
    if lifter := number("CEPLIFTER", 22):
        cepstra *= 1 + lifter / 2 * np.sin(np.pi * np.arange(count + 1) / lifter)
    static = np.roll(cepstra, -1, axis=1)[:, : count + ("0" in qualifiers)]
    if "Z" in qualifiers:
        static -= static.mean(axis=0)
    if "E" in qualifiers:
        energy = np.log(np.maximum(np.square(frames if flag("RAWENERGY", True) else shaped).sum(axis=1), 1e-10))
        if flag("ENORMALISE", True):
            floor = energy.max() - number("SILFLOOR", 50) * np.log(10) / 10
            energy = 1 - (energy.max() - np.maximum(energy, floor)) * number("ESCALE", 0.1)
        static = np.column_stack([static, energy])
    return np.asarray(static, np.float32)
