"""Approximate noise for a corpus that has only HTK cepstra: powers are added in the mel spectrum.

Twelve cepstra give only a smoothed spectrum, the phase between speech and noise is ignored, and the
analysis settings, which HTK files do not record, are assumed.
"""

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.htk_mfcc import cosine_basis, htk_mfcc
from avfuse.audio.noise import Condition, draw_noise

_RATE, _CHANNELS, _WINDOW = 22050, 24, 0.025
ENERGY_SCALE = 0.1  # HTK's normalised energy is 1 - ENERGY_SCALE x (greatest log energy - log energy)


def _mel_power(cepstra: Array, energy: Array, basis: Array) -> Array:
    shape = np.exp(2 * cepstra @ basis.T)
    return np.asarray(shape * (energy / shape.sum(axis=1))[:, None])


def degrade_cepstra(statics: Array, shift: float, condition: Condition, key: str) -> Array:
    """(frames, cepstra + normalised energy) under `condition`."""
    if not condition.noises:
        return statics
    frames, count = len(statics), statics.shape[1] - 1
    samples, _ = draw_noise(round((frames * shift + _WINDOW) * _RATE), _RATE, condition, key)
    config = {
        "TARGETKIND": "MFCC_E",
        "TARGETRATE": shift * 1e7,
        "WINDOWSIZE": _WINDOW * 1e7,
        "NUMCHANS": _CHANNELS,
        "NUMCEPS": count,
    }
    config |= {"PREEMCOEF": 0, "CEPLIFTER": 0, "ENORMALISE": "F"}
    loud = 1000  # keeps the filterbank above HTK's floor
    noise = htk_mfcc(loud * samples, _RATE, {name: str(value) for name, value in config.items()})[:frames].astype(float)
    speech = np.exp((statics[:, -1].astype(float) - 1) / ENERGY_SCALE)
    added = np.exp(noise[:, -1]) / (loud**2 * _WINDOW * _RATE) * speech.mean()
    basis = cosine_basis(count, _CHANNELS)[:, 1:]
    power = _mel_power(statics[:, :-1], speech, basis) + _mel_power(noise[:, :-1], added, basis)
    energy = np.log(speech + added)
    return np.column_stack([0.5 * np.log(power) @ basis, 1 + ENERGY_SCALE * (energy - energy.max())]).astype(np.float32)
