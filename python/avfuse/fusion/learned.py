"""Late fusion beyond the paper: calibration and weights learnt from the classifiers' own scores."""

from collections.abc import Sequence

import numpy as np

from avfuse.arrays import Array, log_posteriors
from avfuse.fusion.gate import train_gate

_UNITS, _STEPS, _DECAY = 8, 1500, 1e-2


def _relative(scores: Array) -> Array:
    return np.asarray(scores - scores.max(axis=-1, keepdims=True))


def score_cues(scores: Array) -> Array:
    """(items, classifiers, classes) to (items, cues): each classifier's fit, margins and spread, and its agreement."""
    ranked = -np.sort(-scores, axis=-1)
    spread = scores.std(axis=-1) + 1e-6
    margins = [(ranked[..., 0] - ranked[..., min(rank, scores.shape[-1] - 1)]) / spread for rank in (1, 4)]
    posteriors = np.exp(log_posteriors(3 * scores / spread[..., None]))
    agreement = np.einsum("isc,ic->is", posteriors, posteriors.sum(axis=1)) - np.square(posteriors).sum(axis=-1)
    return np.hstack([ranked[..., 0], np.log(spread), *margins, agreement], dtype=np.float32)


class LearnedRule:
    """A product of any classifiers' scores, whose exponents each item's cues decide. It is never told the SNR."""

    def __init__(self, scores: Sequence[Array], truth: Array) -> None:
        """`scores` holds held-out (items, classifiers, classes) scores under each condition to be expected."""
        pooled = np.concatenate(scores)
        streams = list(_relative(pooled).transpose(1, 0, 2))
        prior = np.zeros(pooled.shape[-1], np.float32)
        self._gate = train_gate(score_cues(pooled), streams, np.tile(truth, len(scores)), prior, _UNITS, _STEPS, _DECAY)

    def influence(self, scores: Array) -> Array:
        """(items, classifiers): how much each classifier moves the result."""
        return np.asarray(self._gate(score_cues(scores)) * scores.std(axis=-1))

    def __call__(self, scores: Array) -> Array:
        """Log posteriors (items, classes)."""
        weighted = np.einsum("is,isc->ic", self._gate(score_cues(scores)), _relative(scores))
        return log_posteriors(weighted)
