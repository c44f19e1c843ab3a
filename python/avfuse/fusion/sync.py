"""How well a face's lips go with the sound, moment by moment and at every offset between the two.

The measure is the log of the sum over states of P(state | sound) x P(state | lips). Each moment of sound is set against
the pictures of the seconds around it, so that lips which have nothing to do with the sound score 0.
"""

from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array, pooled, posteriors
from avfuse.models.views import Observation

STEP, MOST_OFFSET = 0.02, 0.5  # seconds
USUAL_STRENGTH = 2.5
_EAR_TEMPERATURE, _EYE_TEMPERATURE = 0.4, 0.35
_FLOOR = 0.2  # the chance that a moment's lips are misread
_CHUNK = 200  # blocks that are compared with each other
_MEMORY = 8  # blocks: about a syllable, for which scores are alike
_SIGNIFICANT, _FAVOUR = 1.5, 0.25  # deviations by chance: the least for a lag to count, and the head start of none


@dataclass(frozen=True)
class Sync:
    size: int  # frames to a block
    scores: Array  # (blocks, lags), for a picture that is late by -reach ... reach blocks
    variances: Array  # (blocks,) of a score by chance; 0 where there is no sound or no picture

    @property
    def reach(self) -> int:
        return int(self.scores.shape[1]) // 2

    def strength(self) -> float:
        """The score at the best lag, in units of its variance by chance. This changes little with noise."""
        return float(self.scores.sum(axis=0).max() / (self.variances.sum() + 1e-9))

    def lag(self) -> int:
        """The frames by which the picture is late."""
        return self.size * best_lag(self.scores.sum(axis=0), float(self.variances.sum()), self.reach)


def best_lag(totals: Array, variance: float, none: int) -> int:
    """The peak's distance from the place `none`, or 0 unless it stands out from chance."""
    chance = np.sqrt(_MEMORY * variance)
    best = int(totals.argmax())
    is_clear = totals[best] > max(_SIGNIFICANT * chance, totals[none] + _FAVOUR * chance)
    return best - none if is_clear else 0


def _compared(ear: Array, eye: Array, seen: Array) -> tuple[Array, Array]:
    """The score of each block of sound against each picture, and each block's variance."""
    overlaps = ear @ eye.T
    shares = seen / np.float32(seen.sum())
    scores = np.log(_FLOOR + (1 - _FLOOR) * overlaps / (overlaps @ shares + 1e-20)[:, None])
    scores = (scores - (scores @ shares)[:, None]) * seen
    return scores, np.square(scores) @ shares


def measure_sync(observation: Observation, audio: Array, video: Array) -> Sync:
    """From the two (frames, pdfs) log-likelihood matrices."""
    size = min(max(round(STEP / observation.shift), 1), len(audio))
    reach = round(MOST_OFFSET / (size * observation.shift))
    ear, eye = posteriors(pooled(audio, size), _EAR_TEMPERATURE), posteriors(pooled(video, size), _EYE_TEMPERATURE)
    heard, seen = pooled(observation.heard, size) == 1, pooled(observation.seen > 0, size) == 1
    scores, variances = np.zeros((len(ear), 2 * reach + 1), np.float32), np.zeros(len(ear), np.float32)
    for rows in np.array_split(np.arange(len(ear)), max(len(ear) // _CHUNK, 1)):
        first, last = max(rows[0] - reach, 0), min(rows[-1] + 1 + reach, len(eye))
        if seen[first:last].any():
            every, variances[rows] = _compared(ear[rows], eye[first:last], seen[first:last])
            places = rows[:, None] - first + np.arange(2 * reach + 1)
            scores[rows] = np.take_along_axis(np.pad(every, ((0, 0), (reach, reach))), places, axis=1)
    return Sync(size, scores * heard[:, None], variances * heard * seen)
