"""Signs of speech, and of how well a path through the HMM fits it. Thresholds come from the GRID model."""

from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array, moving_average
from avfuse.audio.frontend import Sound

_PHONE, _SYLLABLE = 0.11, 0.15  # seconds
_SLOW_SHARE = 0.2  # of the features' variance that outlasts a syllable; steady noise has 0.12, give or take chance
_LEAST_RANGE = 0.6  # dB by which a voice moves the level, even in much louder noise
_BURIED_RANGE = 8.5  # dB: the level moves no more than this where the noise is as loud as the voice
_MOVING_LEAD = 7.0  # nats a frame by which speech beats silence on lips that speak
_LIVELIEST = 0.35  # the share of the frames on which the misfit is measured
_USUAL_HASTE = 0.42


def smoothed(values: Array, seconds: float, shift: float) -> Array:
    return moving_average(values, int(seconds / shift / 2))


def sound_changes(sound: Sound, shift: float) -> bool:
    """False for silence, hum and room tone of any level and colour, whose spectrum only flickers."""
    cepstra = sound.features[sound.heard, :12]
    if len(cepstra) * shift < _SYLLABLE:
        return False
    shares = smoothed(cepstra, _SYLLABLE, shift).var(axis=0) / (cepstra.var(axis=0) + 1e-12)
    swing = np.ptp(smoothed(sound.levels[sound.heard], _SYLLABLE, shift))
    chance = 0.1 / np.sqrt(len(cepstra) * shift)
    return bool(np.sort(shares)[-3:].mean() > _SLOW_SHARE + chance and swing > _LEAST_RANGE)


def is_buried(sound: Sound, shift: float) -> bool:
    """Whether noise is so loud that the right words would fit no better than wrong ones."""
    low, high = np.percentile(smoothed(sound.levels[sound.heard], _PHONE, shift), [10, 90])
    return bool(high - low < _BURIED_RANGE)


def speech_lead(likes: Array, silent: Array) -> Array:
    """(frames,) by how much the best pdf beats the best pdf of silence."""
    top = likes.max(axis=1)
    return np.asarray(top - likes[:, silent].max(axis=1) if silent.any() else top - likes.mean(axis=1))


def lips_move(likes: Array, seen: Array, silent: Array, shift: float) -> bool:
    """Whether the lip reader's log-likelihoods favour speech for as long as a word lasts."""
    return bool(smoothed(speech_lead(likes, silent) * seen, 2 * _SYLLABLE, shift).max() > _MOVING_LEAD)


def loud_frames(levels: Array, shift: float) -> Array:
    """(frames,) those nearer to the voice's level than to the floor."""
    smooth = smoothed(levels, _PHONE, shift)
    floor, voice = np.percentile(smooth, [10, 95])
    return np.asarray(smooth > floor + 0.6 * (voice - floor))


@dataclass(frozen=True)
class Fit:
    """A path, against what each frame would choose if it were free."""

    gaps: Array  # (frames,) nats by which the best pdf beats the path's
    ranks: Array  # (frames,) log2 of the place of the path's pdf among all pdfs; 0 where it is the best
    lively: Array  # (frames,) the frames that are most like speech
    missed: float  # the share of the loud frames that the path calls silence
    haste: float  # the share of its frames of speech that enter a new state

    @property
    def misfit(self) -> float:
        """In bits, since ranks, unlike log-likelihoods, mean the same for every kind of stream and every weight.

        A stranger raises the ranks too. But only the wrong words must also hurry, and pass over what was said.
        """
        return float(self.ranks[self.lively].mean() + 3 * self.missed + 4 * max(0, self.haste - _USUAL_HASTE))


def fit_of(likes: Array, loud: Array, columns: Array, moves: Array, silent: Array, shift: float) -> Fit:
    """At each frame the path is in a column of `likes`, and `moves` on or not. `silent` marks silence's columns."""
    own, speech = likes[np.arange(len(likes)), columns], ~silent[columns]
    lead = smoothed(speech_lead(likes, silent), _PHONE, shift)
    return Fit(
        gaps=likes.max(axis=1) - own,
        ranks=np.log2(1 + np.count_nonzero(likes > own[:, None], axis=1)),
        lively=lead >= np.quantile(lead, 1 - _LIVELIEST),
        missed=(loud & ~speech).sum() / max(loud.sum(), 1),
        haste=(moves & speech).sum() / max(speech.sum(), 1),
    )
