"""Copies of the tune set with all that blind weights must cope with: other noises, bursts, and ruined video."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.audio.noise import COLOURED, TONAL
from avfuse.data.conditions import RECORDED, Noises, varied
from avfuse.data.lips import alter_lips
from avfuse.data.sound import noisy_sources
from avfuse.data.source import Source
from avfuse.kaldi.datadir import Utterance
from avfuse.vision.degrade import FAULTS, OBSTACLE

# Noise, SNR range and share of bursts. The first three are also paired with ruined video. No audio model trains on
# tonal noise, so it shows the weights what a noise that the model has never met looks like.
_STRESSES = (
    (RECORDED, (0, 20), 0.2),
    (COLOURED, (-5, 10), 0.0),
    (RECORDED, (-10, 5), 0.0),
    (RECORDED, (-15, 5), 1.0),
    (COLOURED, (-15, 0), 0.5),
    (TONAL, (-15, -3), 0.0),
    (TONAL, (-8, 5), 0.2),
)


def stressed_sound(
    folder: Path, clean: Source, utterances: Sequence[Utterance], noises: Noises, seed: int
) -> list[Source]:
    conditions = {
        f"stress{number}": varied(noises, kind, snr, 1000 * seed + 100 + number, bursts)
        for number, (kind, snr, bursts) in enumerate(_STRESSES, 1)
    }
    return noisy_sources(folder, clean, utterances, conditions)


def stressed_lips(folder: Path, sources: Sequence[Source], seed: int) -> list[Source]:
    """The first sources with faulty video, and the first noisy ones with the mouth hidden."""
    lips = sources[0].lips
    if not lips or not (lips / "mouths.scp").exists():  # features from elsewhere have no pictures to ruin
        return []
    plan = [*((source, FAULTS) for source in sources[:3]), *((source, (OBSTACLE,)) for source in sources[1:4])]
    ruined = []
    for number, (source, faults) in enumerate(plan, 1):
        alter_lips(folder / f"faulty{number}", lips, faults, 1000 * seed + number)
        ruined.append(replace(source, lips=folder / f"faulty{number}", hidden=OBSTACLE in faults))
    return ruined
