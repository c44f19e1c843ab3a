"""Cues to each stream's reliability, frame by frame, from its scores and its signal. None tells the condition."""

import numpy as np

from avfuse.arrays import Array, moving_average, resample
from avfuse.models.views import Observation, splice

_RADII = (0.02, 0.15, 1.0)  # seconds over which each cue is averaged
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
    levels, heard = observation.levels, observation.heard
    levels = np.where(heard, levels, np.median(levels[heard]) if heard.any() else 0)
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


def reliability_cues(observation: Observation, audio: Array, video: Array) -> Array:
    """(frames, cues), from the utterance and its two (frames, pdfs) log-likelihood matrices."""
    shift = float(observation.times[1] - observation.times[0]) if len(audio) > 1 else 0.01
    (by_ear, ear), (by_eye, eye) = _score_cues(audio), _score_cues(video)
    agreement = np.log(np.einsum("tp,tp->t", ear, eye) + 1e-6)
    cues = np.column_stack([*by_ear, *by_eye, agreement, *_sound_cues(observation, shift), *_lip_cues(observation)])
    return np.hstack([moving_average(cues, round(radius / shift)) for radius in _RADII])
