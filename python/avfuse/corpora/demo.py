"""A synthetic corpus: drawn talkers whose sound and mouth follow one phone sequence.

It shows that the recipe runs, and says nothing about accuracy on people.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from avfuse.arrays import Array, generator, moving_average
from avfuse.corpora import folder as folder_corpus
from avfuse.corpora.corpus import Corpus
from avfuse.io.encode import write_video
from avfuse.io.text import write_text

RATE, FPS, SIZE = 16000, 25, 160
TALKERS, SENTENCES = 4, 30
WORDS = (
    {"move": "M UW V", "show": "SH OW", "save": "S EY V", "leave": "L IY V"},
    {"my": "M AY", "two": "T UW", "four": "F AO R", "these": "DH IY Z"},
    {"maps": "M AE P S", "boats": "B OW T S", "fees": "F IY Z", "toys": "T OY Z"},
)
# Per phone: two resonances (Hz), voicing, hiss; and the mouth's opening, width and teeth.
_PHONES = {
    "": (500, 1500, 0, 0, 0.08, 1.0, 0),
    "M": (250, 1000, 0.4, 0, 0.0, 0.95, 0),
    "B": (200, 800, 0.2, 0.05, 0.0, 1.05, 0),
    "P": (900, 1400, 0, 0.15, 0.0, 1.1, 0),
    "V": (250, 3500, 0.2, 0.1, 0.15, 1.0, 1),
    "F": (1500, 4500, 0, 0.15, 0.15, 1.05, 1),
    "DH": (300, 2800, 0.3, 0.08, 0.35, 1.0, 0.8),
    "S": (5000, 6500, 0, 0.4, 0.25, 1.2, 1),
    "Z": (250, 6000, 0.25, 0.3, 0.25, 1.15, 1),
    "SH": (2600, 3600, 0, 0.5, 0.4, 0.75, 1),
    "T": (3500, 4500, 0, 0.3, 0.35, 1.1, 0.7),
    "L": (380, 1200, 0.6, 0, 0.5, 1.0, 0.4),
    "R": (420, 1350, 0.7, 0, 0.35, 0.8, 0.2),
    "IY": (280, 2300, 1, 0, 0.35, 1.3, 0.6),
    "EY": (480, 2050, 1, 0, 0.6, 1.2, 0.4),
    "AE": (700, 1750, 1, 0, 0.95, 1.15, 0.3),
    "AY": (780, 1350, 1, 0, 1.0, 1.0, 0.3),
    "AO": (600, 880, 1, 0, 0.8, 0.8, 0),
    "OW": (470, 850, 1, 0, 0.6, 0.65, 0),
    "OY": (540, 1150, 1, 0, 0.7, 0.85, 0.2),
    "UW": (310, 900, 1, 0, 0.3, 0.55, 0),
}


def _gestures(words: Sequence[str], random: np.random.Generator) -> Array:
    """The phone parameters every 10 ms, gliding from one phone to the next."""
    spelling = {word: phones.split() for slot in WORDS for word, phones in slot.items()}
    phones = ["", *(phone for word in words for phone in spelling[word]), ""]
    lengths = [random.integers(25, 45) if not p else random.integers(7, 11) + 6 * (_PHONES[p][2] == 1) for p in phones]
    track = np.repeat(np.array([_PHONES[phone] for phone in phones]), lengths, axis=0)
    return moving_average(track[: len(track) // 4 * 4], 1)


def _voice(track: Array, talker: int, random: np.random.Generator) -> Array:
    """A buzz and a hiss, shaped by the resonances, by overlap-add."""
    hop = RATE // 100
    length = (len(track) + 1) * hop
    pitch = (105 + 35 * talker) * np.linspace(1.1, 0.9, length)
    buzz, hiss = np.diff(np.cumsum(pitch / RATE) // 1, prepend=0) * 10, random.standard_normal(length)
    frames = np.arange(len(track))[:, None] * hop + np.arange(2 * hop)
    spectra = np.fft.rfft((buzz[frames] * track[:, 2:3] + hiss[frames] * track[:, 3:4]) * np.hanning(2 * hop))
    hertz = np.fft.rfftfreq(2 * hop, 1 / RATE) / (0.95 + 0.04 * talker)
    shape = sum(1 / (1 + ((hertz - track[:, [n]]) / (60 + 0.08 * track[:, [n]])) ** 2) for n in (0, 1))
    samples = 0.004 * random.standard_normal(length)
    np.add.at(samples, frames, np.fft.irfft(spectra * shape))
    return np.asarray(0.5 * samples[: len(track) * hop] / np.abs(samples).max(), np.float32)


def draw_face(talker: int, opening: float = 0.1, width: float = 1.0, teeth: float = 0.0, shift: complex = 0j) -> Array:
    """A grey face with just the shading that a Viola-Jones detector looks for. Its mouth is near (80, 111) + shift."""
    skin, spread = 190 - 14 * talker, 19 + 0.7 * talker
    image = np.full((SIZE, SIZE), 70 + 10 * talker, np.uint8)

    def blob(x: float, y: float, across: float, down: float, shade: float) -> None:
        centre = (round(16 * (80 + x + shift.real)), round(16 * (80 + y + shift.imag)))
        cv2.ellipse(image, centre, (round(16 * across), round(16 * down)), 0, 0, 360, (shade,), -1, cv2.LINE_AA, 4)

    blob(0, -14, 50, 56, 35)
    blob(0, 0, 44, 57, skin)
    for side in (-1, 1):
        blob(side * spread, -12, 14, 8, 0.72 * skin)
        blob(side * spread, -21, 12, 2.5, 0.35 * skin)
        blob(side * spread, -11, 8, 3.5, 0.5 * skin)
        blob(side * spread, -11, 3.5, 3.5, 25)
    blob(0, 0, 4, 14, min(255, 1.12 * skin))
    blob(0, 15, 9, 3, 0.62 * skin)
    blob(0, 31 + 2 * opening, 15 * width, 4 + 6 * opening, 0.62 * skin)
    blob(0, 31 + 2 * opening, 12 * width, 0.7 + 6 * opening, 30)
    blob(0, 31 - 2 * opening, 8 * width, 2.2 * teeth, 30 + 200 * min(1.0, 2 * teeth))
    return cv2.GaussianBlur(image, (0, 0), 1.2)


def synthesise(talker: int, words: Sequence[str], random: np.random.Generator) -> tuple[list[Array], Array]:
    """The pictures, at FPS, and the samples, at RATE."""
    track = _gestures(words, random)
    mouths = moving_average(track[:, 4:], 2)[:: 100 // FPS]
    mouths = (mouths + random.normal(0, 0.05, mouths.shape)).clip(0)
    sway = complex(*random.normal(0, 3, 2)) + 2 * np.exp(1j * (random.uniform(0, 6) + np.arange(len(mouths)) / 9))
    faces = [
        draw_face(talker, opening, width, teeth, shift) + random.normal(0, 1.5, (SIZE, SIZE))
        for (opening, width, teeth), shift in zip(mouths.tolist(), sway, strict=True)
    ]
    return [face.clip(0, 255).astype(np.uint8) for face in faces], _voice(track, talker, random)


def write_talker(folder: Path, talker: int, sentences: int = SENTENCES) -> None:
    for number in range(sentences):
        random = generator("demo", talker, number)
        words = [str(random.choice(list(slot))) for slot in WORDS]
        pictures, samples = synthesise(talker, words, random)
        stem = folder / f"talker{talker + 1}" / f"clip{number + 1:02}"
        write_text(stem.with_suffix(".txt"), " ".join(words) + "\n")
        write_video(
            stem.with_suffix(".mp4"), [(n / FPS, picture) for n, picture in enumerate(pictures)], [samples], RATE
        )


def prepare(folder: Path, unseen: bool = False, whole: bool = False) -> Corpus:
    return replace(folder_corpus.prepare(folder, unseen, whole=whole), slots=tuple(tuple(slot) for slot in WORDS))
