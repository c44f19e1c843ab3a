"""Choosing among a search's sentences by the model's score and by each stream's score along their alignments."""

from collections.abc import Sequence

import numpy as np

from avfuse.arrays import Array, log_posteriors

# The terms of a sentence's score. A stream gives its sum over the frames, and the sum of its mean in each state of
# speech, in which a long vowel counts no more than a short consonant. The units make each weight about 1.
MODEL, WORDS, AUDIO, AUDIO_BY_STATE, VIDEO, VIDEO_BY_STATE = range(6)
OF_AUDIO, OF_VIDEO = [WORDS, AUDIO, AUDIO_BY_STATE], [VIDEO, VIDEO_BY_STATE]
USUAL = (1.0, -1.0, 0.3, 1.1, 1.1, 4.2)
_PER_FRAME, _PER_STATE = 0.01, 0.03
_SHARPNESS = 0.7  # of the posteriors over sentences
_FIRMNESS = 0.02  # the share of a list's errors that a weight must save, to move by 1 from its usual value


def terms_of(score: float, words: int, streams: Sequence[Array], states: Array, starts: Array, pause: int) -> Array:
    """`streams` are the audio's and the video's (frames, states) scores. Each of `states` begins at its start."""
    lengths = np.diff(starts, append=len(streams[0]))
    terms = [score, words]
    for likes in streams:
        sums = np.add.reduceat(likes[np.arange(len(likes)), np.repeat(states, lengths)], starts)
        terms += [_PER_FRAME * sums.sum(), _PER_STATE * (sums / lengths)[states != pause].sum()]
    return np.array(terms)


def posteriors(terms: Array, weights: Sequence[float] | Array) -> Array:
    return np.asarray(np.exp(log_posteriors(_SHARPNESS * terms @ weights)))


def audio_share(weights: Sequence[float]) -> float:
    """For reports: the part of all the weights that the model and the audio stream have."""
    heard = weights[MODEL] + weights[AUDIO] + weights[AUDIO_BY_STATE]
    return heard / (heard + weights[VIDEO] + weights[VIDEO_BY_STATE])


def fit_weights(lists: Sequence[tuple[Array, Array]], weights: Sequence[float], free: list[int]) -> tuple[float, ...]:
    """Move the `free` weights to lower the expected errors. Each list has its sentences' terms and their errors."""
    from scipy.optimize import minimize

    start = np.array(weights)
    total = 1 + sum(float(posteriors(terms, start) @ errors) for terms, errors in lists)

    def risk(moves: Array) -> tuple[float, Array]:
        tried = start.copy()
        tried[free] += moves
        value, slope = _FIRMNESS * total * moves @ moves, 2 * _FIRMNESS * total * moves
        for terms, errors in lists:
            odds = posteriors(terms, tried)
            value += odds @ errors
            slope += _SHARPNESS * (odds * (errors - odds @ errors)) @ terms[:, free]
        return float(value), slope

    bounds = [(None if term == WORDS else -weights[term], None) for term in free]
    start[free] += minimize(risk, np.zeros(len(free)), jac=True, bounds=bounds).x
    return tuple(start.round(3).tolist())
