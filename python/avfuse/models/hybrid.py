"""A classifier of HMM states as a stream: each posterior over its prior (Bourlard and Morgan 1994)."""

from collections.abc import Mapping

import numpy as np

from avfuse.arrays import Array

_SHARPNESS = 2.5  # brings log posteriors to the range of the GMM scores that they are added to


def state_tables(counts: Array, tied: Array) -> dict[str, Array]:
    """From each pdf's training frames: its class, which is -1 if it has none, and each class's log prior.

    A pdf shares the class of the pdf that `tied` names.
    """
    counts = np.bincount(tied, counts, len(tied))
    seen = counts > 0
    return {"state_of_pdf": (np.cumsum(seen) * seen - 1)[tied], "log_prior": np.log(counts[seen] / counts.sum())}


def scaled_likelihoods(log_posteriors: Array, tables: Mapping[str, Array], pdfs: Array) -> Array:
    """(frames, classes) to (frames, pdfs). A pdf that had no frames scores 0, as the background does."""
    states = tables["state_of_pdf"][pdfs]
    gains = np.where(states < 0, 0, _SHARPNESS).astype(np.float32)
    return np.asarray((log_posteriors - tables["log_prior"]).take(states, axis=1) * gains, np.float32)
