"""Forced alignment of a data set by any system."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.align import force_align, training_graphs
from avfuse.errors import AvfuseError
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import Keyed, read_ark, write_ark
from avfuse.io.text import write_lines
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import read_words
from avfuse.lang.lang import Lang
from avfuse.models.streams import details_of
from avfuse.models.views import Observation


def alignment_path(folder: Path, shard: int) -> Path:
    return folder / f"ali.{shard}.ark"


def read_alignments(folder: Path, shard: int) -> dict[str, Array]:
    return dict(read_ark(alignment_path(folder, shard)))


def count_transitions(folder: Path, shards: Sequence[int], size: int) -> Array:
    """The aligned frames of each transition id."""
    counts = np.zeros(size)
    for shard in shards:
        for alignment in read_alignments(folder, shard).values():
            np.add.at(counts, alignment, 1)
    return counts


def fused_scores(fuser: Fuser, observations: Sequence[Observation], weight: float) -> Iterator[Keyed]:
    """The log-likelihoods of the utterances in which the system hears or sees anything."""
    for observation, evidence in zip(observations, fuser.evidence(observations), strict=True):
        if evidence.present.any():
            yield observation.key, fuser.fuse(evidence, weight)


def align_shards(folder: Path, system: System, source: Source, shards: Sequence[int], weight: float = 1.0) -> list[str]:
    """Write the shards' alignments into `folder`, and return the keys that failed. The graphs are kept for reuse."""
    fuser, graphs = Fuser(system), folder / f"graphs.{shards[0]}.ark"
    keys = {shard: source.keys(shard) for shard in shards}
    if not graphs.exists():
        text = read_words(source.data)
        own = {key: text[key] for shard in shards for key in keys[shard]}
        graphs.write_bytes(training_graphs(system.hmm, Lang(system.lang), own))
    scores = (entry for n in shards for entry in fused_scores(fuser, source.read(n, fuser.needs_crops), weight))
    alignments = force_align(system.hmm, graphs, scores, details_of(system.hmm).get("loop_scale", 0.1))
    for shard in shards:
        write_ark(alignment_path(folder, shard), ((key, alignments[key]) for key in keys[shard] if key in alignments))
    return [key for shard in shards for key in keys[shard] if key not in alignments]


def align_all(folder: Path, system: System, source: Source, weight: float = 1.0) -> list[str]:
    tasks = [partial(align_shards, folder, system, source, group, weight) for group in source.groups]
    return sorted(key for keys in run_tasks(folder, "align", tasks) for key in keys)


def tidy(folder: Path) -> None:
    for path in folder.glob("graphs.*.ark"):
        path.unlink()


def align(folder: Path, system: System, source: Source, weight: float = 1.0) -> None:
    """`ali.N.ark`, and `missing.txt`: the utterances that could not be aligned."""
    failed = align_all(folder, system, source, weight)
    if len(failed) == len(read_words(source.data)):
        raise AvfuseError(f"no utterance of {source.data} could be aligned with its transcript")
    write_lines(folder / "missing.txt", failed)
    tidy(folder)
