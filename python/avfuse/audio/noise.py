"""Seeded noise at a stated signal-to-noise ratio: the ratio of whole-utterance powers."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.errors import AvfuseError
from avfuse.io.files import SOUND_SUFFIXES, find_files
from avfuse.io.media import read_sound

WHITE, COLOURED, TONAL = "white", "coloured", "tonal"


@dataclass(frozen=True)
class Noise:
    """A recording, or with no file a generated noise: white, or coloured or tonal and modulated at random."""

    name: str
    file: Path | None = None


@dataclass(frozen=True)
class Condition:
    """What is done to each utterance of a set. Each draws one of the noises, and an SNR between the two bounds."""

    noises: tuple[Noise, ...] = ()
    snr: tuple[float, float] = (math.inf, math.inf)
    seed: int = 0
    bursts: float = 0.0  # the share of utterances whose noise covers only a random stretch
    channel: float = 0.0  # the share of utterances that pass a random filter
    warp: bool = False  # play the noise at a random speed and tilt, so that models cannot learn the recording by heart

    @property
    def label(self) -> tuple[str, str]:
        """The `noise` and `snr` columns of results.tsv."""
        return self.noises[0].name if self.noises else "clean", f"{self.snr[0]:g}"

    @property
    def name(self) -> str:
        return "_".join(self.label) if self.noises else "clean"


def find_noises(folder: Path | None) -> dict[str, tuple[Noise, Noise]]:
    """Each kind's recording for training and tuning, and its recording for testing."""
    if folder is None:
        return {WHITE: (Noise(WHITE), Noise(WHITE))}
    files: dict[tuple[str, str], Path] = {}
    for path in find_files(folder, SOUND_SUFFIXES):
        if not (match := re.fullmatch(r"(.+)[-_]([12])", path.stem)):
            raise AvfuseError(f"{path}: name noise files KIND_1 (training and tuning) and KIND_2 (testing)")
        kind = re.sub(r"[^\w-]", "_", match[1].lower())
        if files.setdefault((kind, match[2]), path) != path:
            raise AvfuseError(f"{path} and {files[kind, match[2]]} are the same noise recording by name")
    if not files:
        raise AvfuseError(f"{folder} holds no noise recordings")
    for (kind, number), path in files.items():
        if (kind, "21"[int(number) - 1]) not in files:
            raise AvfuseError(f"{path} has no partner: noise {kind} needs recording 1 (training) and 2 (testing)")
    return {kind: (Noise(kind, files[kind, "1"]), Noise(kind, files[kind, "2"])) for kind, _ in files}


@lru_cache(maxsize=3)
def _recording(file: Path, rate: int, _changed: int) -> Array:
    samples = read_sound(file, rate)
    if not samples.any():
        raise AvfuseError(f"{file}: the noise recording is silent")
    return samples


def _filtered(samples: Array, gains: Array, edge: float = 1.0) -> Array:
    """Shape the spectrum by `gains` (dB, evenly spaced in root frequency), and cut it above `edge` of its range."""
    spectrum = np.fft.rfft(samples, 1 << (len(samples) - 1).bit_length())
    place = np.linspace(0, 1, len(spectrum), dtype=np.float32)
    shape = np.interp(np.sqrt(place), np.linspace(0, 1, len(gains)), 10 ** (gains / 20)) * (place <= edge)
    return np.fft.irfft(spectrum * shape.astype(np.float32))[: len(samples)]


def _buzzes(length: int, rate: int, random: np.random.Generator) -> Array:
    """A few harmonic tones that glide or step, as motors, alarms and music do."""
    total = np.zeros(length, np.float32)
    for _ in range(random.integers(1, 5)):
        knots = np.exp(
            random.uniform(4.2, 6.8)
            + random.normal(0, random.uniform(0, 0.5), 2 + int(length / rate * random.uniform(0, 6)))
        )
        place = np.linspace(0, len(knots) - 1, length)
        pitch = np.interp(place.round() if random.random() < 0.5 else place, np.arange(len(knots)), knots)
        total += np.cumsum(pitch / rate) % 1 - 0.5
    return total


def _excerpt(noise: Noise, length: int, rate: int, random: np.random.Generator) -> Array:
    if noise.file:
        samples = _recording(noise.file, rate, noise.file.stat().st_mtime_ns)
        start = int(random.integers(len(samples)))
        if not (part := np.take(samples, np.arange(start, start + length), mode="wrap")).any():
            part = np.take(samples, np.flatnonzero(samples)[0] + np.arange(length), mode="wrap")
        return np.asarray(part)
    source = _buzzes(length, rate, random) if noise.name == TONAL else random.standard_normal(length, np.float32)
    if noise.name == WHITE:
        return source
    knots = random.normal(0, random.uniform(0, 6), 2 + int(length / rate * random.uniform(1, 10)))
    envelope = np.interp(np.arange(length), np.linspace(0, length, len(knots)), 10 ** (knots / 20))
    gains = random.normal(0, 7, 10) - np.linspace(0, random.uniform(-5, 35), 10)
    edge = random.uniform(0.1, 0.6) if random.random() < 0.4 else 1  # many noises leave the high frequencies alone
    return np.asarray(_filtered(source, gains, edge) * envelope, np.float32)


def draw_noise(length: int, rate: int, condition: Condition, key: str) -> tuple[Array, np.random.Generator]:
    """The noise for utterance `key`, if its speech has a power of 1; and the generator, for further draws."""
    random = generator(
        condition.seed, key, [noise.name for noise in condition.noises], tuple(map(float, condition.snr))
    )
    kind = condition.noises[random.integers(len(condition.noises))]
    speed = 1.25 ** random.uniform(-1, 1) if condition.warp else 1
    noise = _excerpt(kind, math.ceil(length * speed), rate, random)
    if condition.warp:
        noise = np.interp(np.arange(length) * speed, np.arange(len(noise)), noise).astype(np.float32)
        noise = _filtered(noise, random.normal(0, 4, 6))
    noise = noise * np.float32((np.square(noise).mean() * 10 ** (random.uniform(*condition.snr) / 10)) ** -0.5)
    if random.random() < condition.bursts:
        middle, half = random.uniform(0.2, 0.8), random.uniform(0.05, 0.35)
        noise *= 1.5 * (np.abs(np.linspace(0, 1, length, dtype=np.float32) - middle) < half)
    return noise, random


def degrade(samples: Array, rate: int, condition: Condition, key: str) -> Array:
    """The utterance `key` under `condition`. The same arguments always give the same samples."""
    if not condition.noises or not samples.any():
        return samples
    noise, random = draw_noise(len(samples), rate, condition, key)
    mixed = samples + noise * np.sqrt(np.square(samples).mean())
    if random.random() < condition.channel:
        mixed = _filtered(mixed, random.normal(0, 3, 6), min(1.0, random.choice([7600, rate]) / rate))
    return np.asarray(mixed, np.float32)
