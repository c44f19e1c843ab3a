"""The late fusion rules of Lucey, Sridharan and Chandran (2001), on class scores from any two classifiers."""

from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array, log_posteriors
from avfuse.errors import AvfuseError

RULES = ("audio", "video", "max", "min", "product", "sum", "hybrid")


@dataclass(frozen=True)
class Rule:
    name: str
    alpha: float = 1.0  # the audio's exponent in the product, and its weight in the sum
    beta: float = 1.0  # the video's
    threshold: float = 0.1  # the hybrid's lambda

    def __post_init__(self) -> None:
        if self.name not in RULES or not (min(self.alpha, self.beta) >= 0 and 0 < self.alpha + self.beta < np.inf):
            raise AvfuseError(
                f"the rule must be one of {', '.join(RULES)}, with weights that are not negative and not both 0"
            )

    def __call__(self, audio: Array, video: Array) -> Array:
        """Log posteriors (..., classes) from each classifier's log-likelihoods, for equal priors (equation 6)."""
        ear, eye = log_posteriors(audio.astype(float)), log_posteriors(video.astype(float))
        with np.errstate(divide="ignore"):
            added = np.logaddexp(ear + np.log(self.alpha), eye + np.log(self.beta))
        rules = {"audio": ear, "video": eye, "max": np.maximum(ear, eye), "min": np.minimum(ear, eye), "sum": added}
        rules["product"] = self.alpha * ear + self.beta * eye
        # Equation 9 as its prose has it: the product where the audio's posteriors vary much. The print reverses it.
        rules["hybrid"] = np.where(np.exp(ear).std(axis=-1, keepdims=True) >= self.threshold, rules["product"], added)
        return log_posteriors(rules[self.name])
