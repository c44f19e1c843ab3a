"""Adapting a GMM model by one shift for each state of each phone, whatever its context.

MAP moves only the triphones that the data have, which then beat the others. A shift carries over to those.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.jobs.runner import task_results
from avfuse.models.mdl import Gmm, read_gmms, read_transitions, transition_bytes, write_model
from avfuse.models.streams import views_of
from avfuse.models.views import features
from avfuse.training.lip_plan import phone_state_leaders
from avfuse.training.statistics import Pass, aligned

_RELEVANCE = 20  # frames


def _sums(stream: Path, data: Pass, dimension: int, shards: Sequence[int]) -> Array:
    """For each pdf, the sum of its frames' features, and in the last column their number."""
    views, transitions = views_of(stream), read_transitions(stream / "final.mdl")
    sums = np.zeros((transitions.pdfs, dimension + 1))
    for shard in shards:
        for each, alignment in aligned(views, data.sources, data.alignments, shard):
            rows = features(views, each)
            np.add.at(sums, transitions.pdf[alignment], np.column_stack([rows, np.ones(len(rows))]))
    return sums


def shift_phones(stream: Path, lang: Path, data: Pass) -> None:
    """Rewrite the stream's `final.mdl`."""
    model, clean = stream / "final.mdl", data.sources[0]
    gmms = read_gmms(model)
    tasks = [partial(_sums, stream, data, gmms[0].inv_vars.shape[1], group) for group in clean.groups]
    sums = np.asarray(sum(task_results(stream, "shifts", tasks, clean.size)))
    means = [gmm.means_invvars / gmm.inv_vars for gmm in gmms]
    sums[:, :-1] -= sums[:, -1:] * [gmm.weights @ own for gmm, own in zip(gmms, means, strict=True)]
    leaders, totals = phone_state_leaders(stream, lang), np.zeros_like(sums)
    np.add.at(totals, leaders, sums)
    shifts = (totals[:, :-1] / (totals[:, -1:] + _RELEVANCE))[leaders].astype(np.float32)
    moved = zip(gmms, means, shifts, strict=True)
    shifted = [Gmm.from_moments(gmm.weights, own + shift, 1 / gmm.inv_vars) for gmm, own, shift in moved]
    write_model(model, transition_bytes(model), shifted)
