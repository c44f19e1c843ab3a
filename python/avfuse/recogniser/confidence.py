"""The probability that a word is right: a logistic regression on its posterior and on how well it fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from avfuse.arrays import Array

# For a model that was not calibrated: what GRID's tune set gives, over all streams and noises.
_USUAL_WEIGHTS = (1.0, 0.85, -0.15, -0.35)
_PULL = 3.0  # towards those, so that a tune set with few errors still gives a sound mapping


@dataclass(frozen=True)
class Calibration:
    """What the tune set says of one choice of streams."""

    weights: tuple[float, ...] = _USUAL_WEIGHTS  # of the `predictors`
    misfit: float | None = None  # bits: what nearly all of the clean tune set stays under

    def confidence(self, predictors: Array) -> float:
        return float(0.5 + 0.5 * np.tanh(predictors @ self.weights / 2))


def calibrations_in(stored: Mapping[str, Mapping[str, Any]]) -> dict[str, Calibration]:
    """From their form in JSON."""
    return {streams: Calibration(tuple(each["weights"]), each["misfit"]) for streams, each in stored.items()}


def predictors(posterior: float, word_misfit: float, utterance_misfit: float) -> Array:
    return np.array([1, np.log((posterior + 0.01) / (1.01 - posterior)), word_misfit, utterance_misfit])


def fit_weights(rows: Array, right: Array) -> tuple[float, ...]:
    """From each word's `predictors`, and whether it was right."""
    from scipy.optimize import minimize

    def loss(weights: Array) -> float:
        odds = rows @ weights
        return float((np.logaddexp(0, odds) - right * odds).sum() + _PULL * np.square(weights - _USUAL_WEIGHTS).sum())

    return tuple(minimize(loss, _USUAL_WEIGHTS).x.round(3).tolist())
