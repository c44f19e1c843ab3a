"""The noise conditions of each set, and their record in a data directory."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from avfuse.audio.noise import COLOURED, TONAL, WHITE, Condition, Noise
from avfuse.io.text import read_json, write_json

Noises = Mapping[str, tuple[Noise, Noise]]
RECORDED = "recorded"
CLEAN = "clean"
_GENERATED = {COLOURED: (COLOURED, COLOURED, WHITE), TONAL: (TONAL,)}
_FILE = "condition.json"


def noise_levels(noises: Noises, role: str, snrs: Sequence[float], seed: int) -> dict[str, Condition]:
    """Each noise at each SNR, by name. Only the test set hears the second recordings."""
    heard = [testing if role == "test" else training for training, testing in noises.values()]
    conditions = [Condition((noise,), (snr, snr), seed) for noise in heard for snr in sorted(snrs, reverse=True)]
    return {condition.name: condition for condition in conditions}


def varied(noises: Noises, kind: str, snr: tuple[float, float], seed: int, bursts: float) -> Condition:
    """Noise of the recorded kinds, or of a generated one, that differs from one utterance to the next."""
    drawn = tuple(pair[0] for pair in noises.values()) if kind == RECORDED else tuple(map(Noise, _GENERATED[kind]))
    return Condition(drawn, snr, seed, bursts, channel=0.15, warp=kind == RECORDED)


def noisy_copies(noises: Noises, count: int, seed: int) -> dict[str, Condition]:
    """For training. Every fourth has generated noise, against kinds that were never recorded."""
    return {
        f"copy{n}": varied(noises, RECORDED if n % 4 else COLOURED, (-5, 15), 1000 * seed + n, 0.15)
        for n in range(1, count + 1)
    }


def save_condition(folder: Path, condition: Condition, rank: int) -> None:
    """`rank` is the condition's place among its set's. Clean speech comes first, and needs no record."""
    noises = [[noise.name, noise.file and str(noise.file)] for noise in condition.noises]
    write_json(folder / _FILE, asdict(condition) | {"noises": noises, "rank": rank})


def condition_of(folder: Path) -> Condition:
    if not (folder / _FILE).exists():
        return Condition()
    stored = read_json(folder / _FILE)
    noises = tuple(Noise(name, file and Path(file)) for name, file in stored["noises"])
    return Condition(noises, tuple(stored["snr"]), *(stored[name] for name in ("seed", "bursts", "channel", "warp")))


def rank_of(folder: Path) -> int:
    return int(read_json(folder / _FILE)["rank"]) if (folder / _FILE).exists() else 0
