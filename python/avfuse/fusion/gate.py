"""Learning stream weights from cues: a small network whose outputs are the exponents of a product rule.

For each item (a frame, or a whole word) it gives one exponent per stream. It is trained to make
softmax(prior + sum of exponent x log-likelihoods) predict the true class, so the exponents calibrate
the streams' scores and weight them in one step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.io.tables import read_ark, write_ark
from avfuse.models.descent import Adam, softmax_slope, with_one

_BATCH = 256
_CUE_LIMIT = 4.0  # standard deviations: the network is not asked to extrapolate


@dataclass(frozen=True)
class Gate:
    standard: Array  # (2, cues): mean and standard deviation
    hidden: Array  # (cues + 1, units)
    output: Array  # (units + 1, streams)
    scales: Array  # (streams,) the size of an ordinary exponent

    def _forward(self, cues: Array) -> tuple[Array, Array, Array]:
        inputs = with_one(((cues - self.standard[0]) / self.standard[1]).clip(-_CUE_LIMIT, _CUE_LIMIT))
        units = with_one(np.tanh(inputs @ self.hidden))
        return inputs, units, units @ self.output

    def __call__(self, cues: Array) -> Array:
        """(items, cues) to (items, streams), never negative. Cues that came after the gate's time are left out."""
        known = cues[:, : self.standard.shape[1]]
        return np.asarray(np.logaddexp(0, self._forward(known)[2]) * self.scales, np.float32)

    def save(self, path: Path) -> None:
        write_ark(path, [(field.name, getattr(self, field.name)) for field in fields(self)])

    @classmethod
    def load(cls, path: Path) -> Gate:
        return cls(**dict(read_ark(path)))


def train_gate(
    cues: Array, scores: Sequence[Array], truth: Array, prior: Array, units: int, steps: int, decay: float
) -> Gate:
    """Adam on the cross-entropy. `scores` holds one (items, classes) matrix per stream; `prior` is in logs."""
    random = generator("gate")
    spreads = [
        float(np.median(each[:: 1 + len(each) // 2000].astype(np.float32).std(axis=1))) + 1e-6 for each in scores
    ]
    gate = Gate(
        np.array([cues.mean(axis=0), cues.std(axis=0) + 1e-3], np.float32),
        random.normal(0, 0.5 / np.sqrt(cues.shape[1]), (cues.shape[1] + 1, units)).astype(np.float32),
        np.zeros((units + 1, len(scores)), np.float32),
        4 / np.array(spreads, np.float32),
    )
    optimiser = Adam((gate.hidden, gate.output))
    for step in range(1, steps + 1):
        chosen = random.integers(len(cues), size=_BATCH)
        inputs, activations, raw = gate._forward(cues[chosen])
        batch = np.stack([each[chosen] for each in scores], axis=1, dtype=np.float32)
        logits = np.einsum("is,isc->ic", np.logaddexp(0, raw) * gate.scales, batch) + prior
        error = softmax_slope(logits, truth[chosen])
        slope = np.einsum("ic,isc->is", error, batch) * gate.scales * (0.5 + 0.5 * np.tanh(raw / 2)) / _BATCH
        back = (slope @ gate.output.T * (1 - activations**2))[:, :-1]
        gradients = (inputs.T @ back, activations.T @ slope)
        for weights, gradient in zip((gate.hidden, gate.output), gradients, strict=True):
            gradient[:-1] += decay * weights[:-1]
        optimiser.step(gradients, 0.02 * (1.001 - step / steps))
    return gate
