"""What two sides make of an utterance, and the weighted sum of their log-likelihoods."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.fusion.agreement import advanced

_SPEECH_WITHOUT_SIGNAL = -5.0  # the log-likelihood of speech, against silence, where nothing is heard or seen


def weighted_sum(terms: Iterable[tuple[Array, Array | float]]) -> Array:
    """The sum of (frames, pdfs) matrices, each times a number or a weight per frame."""
    (first, weight), *rest = terms
    total = first * np.asarray(weight, np.float32)[..., None]
    for likes, weight in rest:
        total += likes * np.asarray(weight, np.float32)[..., None]
    return np.asarray(total)


@dataclass(frozen=True)
class Evidence:
    """What a system's audio and video sides make of one utterance."""

    likes: tuple[Array | None, Array | None]  # (frames, pdfs)
    present: Array  # (frames, 2) whether each side has a signal
    exponents: Array  # (frames, 2) from the gate, or ones
    trust: Array | None = None  # (frames,) the part of their weight that the lips keep, if they are guarded
    lag: int = 0  # frames by which the video's `likes` are late. All else is on the sound's clock.
    gain: float = 1.0  # the sum of the two sides' weights

    def weights(self, audio_weight: float) -> Array:
        """(frames, 2). Where one side has no signal, the other takes the whole weight.

        What the lips lose for want of trust goes to the sound: with none, the scores are those of the sound alone.
        """
        shares = np.array([audio_weight, 1 - audio_weight] if all(x is not None for x in self.likes) else [1, 1])
        present = self.present & (shares > 0)
        both = present.all(axis=1, keepdims=True)
        weights = np.where(both, self.exponents * shares, present)
        if self.trust is not None and both.any():
            trust = self.trust[:, None]
            weights = trust * weights + (1 - trust) * (present & [True, False])
        return weights.astype(np.float32)

    def fused(self, audio_weight: float, silent: Array | None) -> Array:
        """(frames, pdfs), for Kaldi's decoders. `silent` says which pdfs to favour where neither side has a signal."""
        weights = self.weights(audio_weight) * np.float32(self.gain)
        sides = zip(self.likes, (0, self.lag), weights.T, strict=True)
        total = weighted_sum((advanced(likes, lag), weight) for likes, lag, weight in sides if likes is not None)
        if silent is not None:
            total[~weights.any(axis=1)] = np.where(silent, 0, _SPEECH_WITHOUT_SIGNAL)
        if not np.isfinite(total[:, 0]).all():
            raise AvfuseError("the features or the model hold NaN or infinite values")
        return total
