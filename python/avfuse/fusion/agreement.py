"""How far the lips agree with the sound, judged from the recording alone, with no trained model.

A stranger's lips, or dubbed ones, can score as confidently as good ones. But their scores do not rise and fall with
the sound's. Nor do good lips' where the sound is ruined, so disagreement counts only as far as the sound is clear.
"""

from dataclasses import dataclass, replace

import numpy as np

from avfuse.arrays import Array, moving_average, pooled, posteriors
from avfuse.fusion.sync import measure_sync
from avfuse.models.views import Observation, splice

_BLOCK = 0.04  # seconds: frames are pooled to about one picture
_TREND, _SYLLABLE, _SENTENCE = 10, 8, 75  # blocks on either side
_EAR_TEMPERATURE, _EYE_TEMPERATURE = 0.3, 0.2
_CHANCE = 0.17  # the correlation's standard deviation between unrelated streams, times the root of the blocks
# The correlation that good lips reach at the least, against each of two measures of the sound.
_IN_CLEAR_SOUND = 0.33
_BY_CONTRAST = ((0.14, 0.39), (0.0, _IN_CLEAR_SOUND))
_BY_SWING = ((2.1, 5.1), (0.0, _IN_CLEAR_SOUND))
_TRUST = ((0.3, 0.7), (0.0, 1.0))  # against the part of that correlation that the lips reach


@dataclass(frozen=True)
class Agreement:
    """Sums over blocks of frames, from which the measures follow for any span of time."""

    lag: int  # frames by which the picture is late; the sums are with it put back in step
    block_of_frame: Array  # (frames,)
    sums: Array  # (blocks, 5): speech; and times that, the streams' product, their squares, and the level's swing

    def measures(self, radius: int = _SENTENCE) -> Array:
        """(frames, 4), each over `radius` blocks on either side.

        The streams' correlation, and its standard deviation by chance. Then two measures of how clear the sound is:
        the contrast of its posteriors from block to block, and its level's swing in dB from syllable to syllable.
        """
        speech, product, ear, eye, swing = moving_average(self.sums, radius).T + 1e-6
        blocks = speech * min(len(speech), 2 * radius + 1)
        columns = [product / np.sqrt(ear * eye + 1e-6), _CHANCE / np.sqrt(blocks + 1), ear / speech, swing / speech]
        return np.column_stack(columns)[self.block_of_frame]

    def against_good_lips(self) -> Array:
        """(frames, 2): the correlation, with the benefit of the doubt; and what good lips would reach in this sound."""
        correlation, chance, contrast, swing = self.measures().T
        expected = np.minimum(np.interp(contrast, *_BY_CONTRAST), np.interp(swing, *_BY_SWING))
        return np.column_stack([np.maximum(correlation + chance / 2, 0) + 0.003, expected + 0.001])

    def trust(self, skill: float) -> Array:
        """(frames,) the part of their weight that the lips keep. It is 1 where the sound is too poor to tell.

        `skill` is the part of good lips' correlation that this lip reader reaches on the faces that it was tuned on.
        """
        reached, expected = self.against_good_lips().T
        return np.asarray(np.interp(reached / (skill * expected), *_TRUST))

    def proven(self, skill: float) -> Array:
        """As `trust`, but with no benefit of the doubt: whatever the noise, the lips must agree as in clear sound."""
        return np.asarray(np.interp(self.measures()[:, 0] / (skill * _IN_CLEAR_SOUND), *_TRUST))


def heard_levels(observation: Observation) -> Array:
    """The sound's level at each frame, with the median where there is no sound."""
    levels, heard = observation.levels, observation.heard
    return np.where(heard, levels, np.median(levels[heard]) if heard.any() else 0)


def _changes(likes: Array, temperature: float, speech: Array) -> Array:
    """Root posteriors less their trend, which holds the bias that a face or a noise gives to some pdfs."""
    roots = np.sqrt(posteriors(likes, temperature))
    weights = speech[:, None] + np.float32(1e-4)
    return np.asarray(roots - moving_average(roots * weights, _TREND) / moving_average(weights, _TREND))


def _swing(levels: Array) -> Array:
    """The level above its floor. The floor is a morphological opening, so it rises with a burst of noise."""
    lowest = splice(levels, _SYLLABLE, _SYLLABLE).min(axis=1)
    return np.asarray(levels - splice(lowest, _SYLLABLE, _SYLLABLE).max(axis=1))


def advanced(rows: Array, lag: int) -> Array:
    """The rows `lag` places earlier, with the ends held."""
    return rows[np.clip(np.arange(len(rows)) + lag, 0, len(rows) - 1)] if lag else rows


def in_step(observation: Observation, lag: int) -> Observation:
    """The utterance with its picture `lag` frames earlier."""
    if not lag or not observation.lips:
        return observation
    times = observation.lips.times - lag * observation.shift
    return replace(observation, lips=replace(observation.lips, times=times))


def measure_agreement(observation: Observation, audio: Array, video: Array, silent: Array) -> Agreement:
    """From the two (frames, pdfs) log-likelihood matrices, and which pdfs are silence.

    Only the speech pdfs are compared. Any jaw tells speech from silence, and yet that is no help with the words.
    """
    lag = measure_sync(observation, audio, video).lag()
    size = min(max(round(_BLOCK / observation.shift), 1), len(audio))
    audio, video = pooled(audio, size), pooled(advanced(video, lag), size)
    both = pooled(observation.heard & (in_step(observation, lag).seen > 0), size) == 1
    speech = posteriors(audio, _EAR_TEMPERATURE) @ (~silent).astype(np.float32) * both
    ear = _changes(audio[:, ~silent], _EAR_TEMPERATURE, speech)
    eye = _changes(video[:, ~silent], _EYE_TEMPERATURE, speech)
    products = [np.einsum("tp,tp->t", *pair) for pair in ((ear, eye), (ear, ear), (eye, eye))]
    swing = _swing(pooled(heard_levels(observation), size))
    sums = speech[:, None] * np.column_stack([np.ones_like(speech), *products, swing])
    return Agreement(lag, np.minimum(np.arange(len(observation.times)) // size, len(sums) - 1), sums)
