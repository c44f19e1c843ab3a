"""The shares of one modality's streams: those under which their sum best predicts the tune set's aligned states.

Word errors are too few for this. Between one share and the next, they differ by chance alone.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator, log_posteriors
from avfuse.data.source import Source
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import Side, System, alone
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import read_alignments
from avfuse.kaldi.programs import log

_MOST_VALUES = 4_000_000  # log-likelihoods of each stream
_LEAST_SHARE = 0.1  # a stream with less is not worth its time


def _frames(system: System, side: Side, source: Source, alignments: Path, shard: int, values: int) -> list[Array]:
    """For some frames of speech: the aligned pdf, and then each stream's log-likelihoods."""
    fusers = [Fuser(System(system.hmm, system.lang, alone(stream))) for stream, _ in side]
    first, known = fusers[0], read_alignments(alignments, shard)
    observations = source.observe(
        [key for key in source.keys(shard) if key in known], any(f.needs_crops for f in fusers)
    )
    rows = []
    for each, *evidence in zip(observations, *(fuser.evidence(observations) for fuser in fusers), strict=True):
        truth = first.transitions.pdf[known[each.key]]
        usable = np.flatnonzero(evidence[0].present[:, 0] & ~first.silent[truth])
        chosen = generator("shares", each.key).permutation(usable)[: 1 + values // len(first.pdfs) // len(observations)]
        rows.append([truth[chosen], *(own.likes[0][chosen] for own in evidence)])
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def _exponents(truth: Array, likes: Array) -> Array:
    """Of the (streams, frames, pdfs) log-likelihoods, for the least cross-entropy."""
    from scipy.optimize import minimize

    counts, frames = np.bincount(truth, minlength=likes.shape[2]), np.arange(len(truth))
    likes, truth = likes[:, :, counts > 0], (np.cumsum(counts > 0) - 1)[truth]
    prior = np.log(counts[counts > 0]).astype(np.float32)

    def loss(exponents: Array) -> tuple[float, Array]:
        logs = log_posteriors(np.tensordot(exponents.astype(np.float32), likes, 1) + prior)
        errors = np.exp(logs)
        errors[frames, truth] -= 1
        return -float(logs[frames, truth].mean()), np.tensordot(likes, errors, 2).astype(float) / len(truth)

    start = np.full(len(likes), 0.05)
    return np.asarray(minimize(loss, start, jac=True, bounds=[(1e-6, None)] * len(likes), tol=1e-5).x)


def best_shares(folder: Path, system: System, side: Side, sources: Sequence[Source], alignments: Path) -> Side:
    """Jobs log into `folder`."""
    if len(side) < 2:
        return side
    pairs = [(source, shard) for source in sources for shard in source.shards]
    tasks = [partial(_frames, system, side, s, alignments, shard, _MOST_VALUES // len(pairs)) for s, shard in pairs]
    truth, *likes = (
        np.concatenate(each) for each in zip(*filter(None, run_tasks(folder, "shares", tasks)), strict=True)
    )
    if not len(truth):
        return side
    exponents = _exponents(truth, np.array([each - each.max(axis=1, keepdims=True) for each in likes]))
    log.info("exponents: %s", exponents)
    exponents[exponents < min(_LEAST_SHARE * exponents.sum(), exponents.max())] = 0
    shares = (exponents / exponents.sum()).round(2).tolist()
    return tuple((stream, share) for (stream, _), share in zip(side, shares, strict=True) if share)
