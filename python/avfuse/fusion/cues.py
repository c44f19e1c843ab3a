"""Cues to each stream's reliability, frame by frame, from its scores and its signal. None tells the condition."""

import numpy as np

from avfuse.arrays import Array, moving_average, resample
from avfuse.fusion.agreement import Agreement, heard_levels
from avfuse.models.views import Observation, splice

_RADII = (0.02, 0.15, 1.0)  # seconds over which each cue is averaged
_WORD = 10  # blocks on either side, for the agreement nearby
_STRIDE = 2  # the scores of every other frame are enough
_TEMPERATURE = 0.3  # flattens likelihoods, whose posteriors would otherwise all be near 0 or 1


def _score_cues(likes: Array) -> tuple[list[Array], Array]:
    """Best fit, dispersion and entropy; and the posteriors."""
    best = likes.max(axis=1)
    logits = np.maximum((likes - best[:, None]) * np.float32(_TEMPERATURE), -40)
    posteriors = np.exp(logits)
    total = posteriors.sum(axis=1)
    posteriors /= total[:, None]
    return [best, logits.mean(axis=1), np.log(total) - np.einsum("tp,tp->t", posteriors, logits)], posteriors


def _sound_cues(observation: Observation, shift: float) -> list[Array]:
    """The level, and its floor and peak nearby, whose difference estimates the SNR."""
    levels = heard_levels(observation)
    smooth, reach = moving_average(levels, 1), round(0.25 / shift)
    around = splice(smooth, reach, reach)
    return [levels, around.min(axis=1), around.max(axis=1)]


def _lip_cues(observation: Observation) -> list[Array]:
    """Tracker confidence, and the size and speed of coarse and fine movement. Blur takes the fine away."""
    lips = observation.lips
    assert lips
    now, before = (resample(lips.features, lips.times, observation.times + lag) for lag in (0.02, -0.02))
    coarse = max(1, now.shape[1] // 4)
    bands = (slice(coarse), slice(-2 * coarse, None))
    return [
        observation.seen,
        *(np.log(np.square(x[:, band]).mean(axis=1) + 1e-4) for x in (now, now - before) for band in bands),
    ]


def _agreement_cues(measures: Array) -> Array:
    """The correlation and the sound's clearness, stretched near 0, where they decide the most."""
    correlation, _, contrast, swing = measures.T
    return np.column_stack([np.tanh(correlation / 0.15), np.log(contrast + 0.02), np.log(swing + 1)])


def reliability_cues(observation: Observation, audio: Array, video: Array, agreement: Agreement) -> Array:
    """(frames, cues), from the utterance and its two (frames, pdfs) log-likelihood matrices.

    A gate reads as many of the first columns as it was trained on, so new cues go last.
    """
    shift = observation.shift
    (by_ear, ear), (by_eye, eye) = _score_cues(audio[::_STRIDE]), _score_cues(video[::_STRIDE])
    overlap = np.log(np.einsum("tp,tp->t", ear, eye) + 1e-6)
    scored = np.column_stack([*by_ear, *by_eye, overlap]).repeat(_STRIDE, axis=0)[: len(audio)]
    cues = np.column_stack([scored, *_sound_cues(observation, shift), *_lip_cues(observation)])
    averages = [moving_average(cues, round(radius / shift)) for radius in _RADII]
    return np.hstack([*averages, _agreement_cues(agreement.measures(_WORD)), _agreement_cues(agreement.measures())])
