"""The plain WAV files that avfuse and Kaldi pass to each other."""

import io
import wave
from pathlib import Path

import av
import numpy as np

from avfuse.arrays import Array


def wav_bytes(samples: Array, rate: int) -> bytes:
    """A 16-bit WAV file. Sound that would clip is scaled down."""
    buffer = io.BytesIO()
    gain = 32768 / max(1.0, float(np.abs(samples).max(initial=0)))
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.rint(samples * gain).clip(-32768, 32767).astype("<i2").tobytes())
    return buffer.getvalue()


def read_wav(path: Path, rate: int, start: float = 0.0, end: float | None = None) -> Array:
    """A span, in seconds, of a file that `wav_bytes` wrote, without decoding the rest."""
    with wave.open(str(path)) as file:
        own, length = file.getframerate(), file.getnframes()
        file.setpos(min(round(start * own), length))
        count = length if end is None else round(end * own) - round(start * own)
        samples = np.frombuffer(file.readframes(count), "<i2") / np.float32(32768)
    return samples if own == rate else change_rate(samples, own, rate)


def wav_seconds(path: Path) -> float:
    with wave.open(str(path)) as file:
        return float(file.getnframes() / file.getframerate())


def change_rate(samples: Array, old: int, new: int) -> Array:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "flt", "mono")
    frame.rate = old
    resampler = av.AudioResampler("flt", "mono", new)
    return np.concatenate([block.to_ndarray()[0] for block in resampler.resample(frame) + resampler.resample(None)])
