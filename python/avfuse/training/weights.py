"""Learning blind, time-varying stream weights from degraded copies of the tune set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.fusion.cues import reliability_cues
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.gate import train_gate
from avfuse.fusion.system import System
from avfuse.io.tables import write_ark
from avfuse.jobs.runner import run_tasks
from avfuse.training.alignments import read_alignments

_MOST_VALUES = 30_000_000  # log-likelihoods of each stream to learn from
_MOST_FRAMES = 80_000
_SILENCE_KEPT = 0.25
_UNITS, _STEPS, _DECAY = 24, 2500, 1e-3


def _examples(system: System, graph: Path, source: Source, alignments: Path, shard: int, frames: int) -> list[Array]:
    """Cues, the two sides' scores and the aligned state, for at most `frames` frames that both sides have."""
    fuser, known = Fuser(system, graph), read_alignments(alignments, shard)
    observations = [each for each in source.read(shard, fuser.needs_crops) if each.key in known]
    columns = np.full(fuser.transitions.pdfs, -1)
    columns[fuser.pdfs] = np.arange(len(fuser.pdfs))
    rows = []
    for each, evidence in zip(observations, fuser.evidence(observations), strict=True):
        audio, video = evidence.likes
        assert audio is not None and video is not None
        truth = columns[fuser.transitions.pdf[known[each.key]]]
        random = generator(source.condition, each.key)
        usable = (
            evidence.present.all(axis=1)
            & (truth >= 0)
            & (~fuser.silent[truth] | (random.random(len(truth)) < _SILENCE_KEPT))
        )
        chosen = random.permutation(np.flatnonzero(usable))[: 1 + frames // len(observations)]
        scores = [
            (x[chosen] - x[chosen].max(axis=1, keepdims=True)).clip(-6e4).astype(np.float16) for x in (audio, video)
        ]
        if source.hidden:
            # The jaw still tells speech from silence. That earns weight here, but only misleads a search.
            scores[1] = random.permutation(scores[1])
        rows.append((reliability_cues(each, audio, video)[chosen], *scores, truth[chosen]))
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def learn_weights(folder: Path, system: System, graph: Path, sources: Sequence[Source], alignments: Path) -> None:
    """`gate.ark`, scaled so that an audio weight of 0.5 leaves its balance alone, and `pdfs.ark`: the pdfs it reads."""
    pdfs = Fuser(replace(system, audio=(), video=()), graph).pdfs
    pairs = [(source, shard) for source in sources for shard in source.shards]
    frames = min(_MOST_FRAMES, _MOST_VALUES // len(pdfs)) // len(pairs)
    parts = run_tasks(
        folder, "cues", [partial(_examples, system, graph, s, alignments, shard, frames) for s, shard in pairs]
    )
    cues, audio, video, truth = (np.concatenate(column) for column in zip(*filter(None, parts), strict=True))
    if not len(truth):
        raise AvfuseError("no utterance of the tune set has both sound and a visible face")
    prior = np.log(np.bincount(truth, minlength=len(pdfs)) + len(truth) / len(pdfs)).astype(np.float32)
    gate = train_gate(cues, [audio, video], truth, prior, _UNITS, _STEPS, _DECAY)
    replace(gate, scales=gate.scales * 2 / gate(cues).sum(axis=1).mean()).save(folder / "gate.ark")
    write_ark(folder / "pdfs.ark", [("pdfs", pdfs)])
