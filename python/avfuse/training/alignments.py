"""Forced alignment of a data set by any system."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.align import force_align, training_graphs, transitions_of
from avfuse.errors import AvfuseError
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import Keyed, read_ark, write_ark
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import alignment_path
from avfuse.lang.lang import Lang
from avfuse.models.streams import loop_scale_of
from avfuse.models.views import Observation


def fused_scores(fuser: Fuser, observations: Sequence[Observation], weight: float) -> Iterator[Keyed]:
    """The log-likelihoods of the utterances in which the system hears or sees anything."""
    for observation, evidence in zip(observations, fuser.evidence(observations), strict=True):
        if evidence.present.any():
            yield observation.key, fuser.fuse(evidence, weight)


def scores_within(
    used: Mapping[str, Array], fuser: Fuser, observations: Sequence[Observation], weight: float
) -> Iterator[Keyed]:
    """`fused_scores` that are right for the transition ids `used` by each utterance. A guard reads every pdf."""
    if not fuser.is_guarded:
        needed = {
            each.key: np.unique(fuser.transitions.pdf[used[each.key]]) for each in observations if each.key in used
        }
        observations = [replace(each, needed=needed.get(each.key)) for each in observations]
    return fused_scores(fuser, observations, weight)


def align_shards(folder: Path, system: System, source: Source, shards: Sequence[int], weight: float = 1.0) -> list[str]:
    """Write the shards' alignments into `folder`, and return the keys that failed. The graphs are kept for reuse."""
    fuser, graphs, lists = Fuser(system), folder / f"graphs.{shards[0]}.ark", folder / f"graphs.{shards[0]}.used.ark"
    keys = {shard: source.keys(shard) for shard in shards}
    if not graphs.exists():
        text = source.text
        own = {key: text[key] for shard in shards for key in keys[shard]}
        graphs.write_bytes(training_graphs(system.hmm, Lang(system.lang), own))
        write_ark(lists, transitions_of(graphs).items())
    used = dict(read_ark(lists))
    scores = (entry for n in shards for entry in scores_within(used, fuser, source.read(n, fuser.needs_crops), weight))
    alignments = force_align(system.hmm, graphs, scores, loop_scale_of(system.hmm))
    for shard in shards:
        write_ark(alignment_path(folder, shard), ((key, alignments[key]) for key in keys[shard] if key in alignments))
    return [key for shard in shards for key in keys[shard] if key not in alignments]


def align_all(folder: Path, system: System, source: Source, weight: float = 1.0) -> list[str]:
    """As `align_shards` for the whole source. It is an error if every utterance fails."""
    tasks = [partial(align_shards, folder, system, source, group, weight) for group in source.groups]
    failed = sorted(key for keys in run_tasks(folder, "align", tasks, source.size) for key in keys)
    if len(failed) == source.size:
        raise AvfuseError(f"no utterance of {source.data} could be aligned with its transcript")
    return failed
