"""Per-speaker fMLLR transforms for a speaker-adapted (SAT) model, as Kaldi's `trans.1`."""

import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.search import Search, best_paths
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System, alone
from avfuse.io.tables import Keyed, ark_bytes, read_stream, write_ark
from avfuse.io.text import write_lines
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from avfuse.kaldi.alignments import read_alignments
from avfuse.models.mdl import state_classes
from avfuse.models.streams import is_speaker_adapted, views_of
from avfuse.models.views import Observation, project
from avfuse.training.alignments import fused_scores

LEAST_FRAMES = 500  # of speech; a speaker with fewer gets no transform, and so the first-pass model
_MOST_UTTERANCES = 100  # per speaker: ample for one transform
_TASK_UTTERANCES = 30
Guide = Callable[[Source, Sequence[Observation]], Mapping[str, Array]]  # alignments of these utterances
Frames = Mapping[str, tuple[Array, Array]]  # each speaker's features and alignment


def estimate_fmllr(
    model: Path, frames: Frames, first: Path, start: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """Kaldi's affine transform of each speaker's features towards `model`; the identity below 500 frames.

    Frames are shared among the Gaussians by the model `first`, after any transforms in `start`.
    """
    start = start or {}
    with programs.scratch() as folder:
        write_ark(folder / "plain", ((name, rows) for name, (rows, _) in frames.items()))
        write_ark(
            folder / "seen",
            ((name, project(rows, start[name]) if name in start else rows) for name, (rows, _) in frames.items()),
        )
        output = programs.pipeline(
            ["ali-to-post", "ark:-", "ark:-"],
            ["gmm-post-to-gpost", first, f"ark:{folder / 'seen'}", "ark:-", "ark:-"],
            ["gmm-est-fmllr-gpost", model, f"ark:{folder / 'plain'}", "ark:-", "ark:-"],
            feed=ark_bytes((name, alignment) for name, (_, alignment) in frames.items()),
        )
    return dict(read_stream(io.BytesIO(output), "gmm-est-fmllr-gpost"))


def first_pass(hmm: Path, search: Search, _: Source, observations: Sequence[Observation]) -> dict[str, Array]:
    """A guide that needs no transcripts."""
    fuser = Fuser(System(hmm, search.graph, alone(hmm)), search.graph)

    def scores(keys: Collection[str] | None) -> Iterator[Keyed]:
        return fused_scores(fuser, [each for each in observations if keys is None or each.key in keys], 1.0)

    return best_paths(fuser.routing, search.bounded(), scores, alignments=True)


def known_alignments(folder: Path, source: Source, observations: Sequence[Observation]) -> dict[str, Array]:
    """A guide from a folder of alignments in the source's shards."""
    shards = {source.shard_of[each.key] for each in observations}
    return {key: alignment for shard in shards for key, alignment in read_alignments(folder, shard).items()}


def speaker_transforms(
    hmm: Path, lang: Path, talkers: Mapping[str, str], observations: Sequence[Observation], known: Mapping[str, Array]
) -> dict[str, Array]:
    """The transform of each talker with enough aligned speech. Transforms that the observations have are refined."""
    (view,), (_, quiet) = views_of(hmm), state_classes(hmm, lang)
    pieces: dict[str, list[tuple[Array, Array]]] = {}
    start = {}
    for each in observations:
        if each.key in known:
            speech = ~quiet[known[each.key]]
            rows = view(replace(each, fmllr=None))
            pieces.setdefault(talkers[each.key], []).append((rows[speech], known[each.key][speech]))
            if each.fmllr is not None:
                start[talkers[each.key]] = each.fmllr
    frames = {}
    for talker, own in pieces.items():
        rows, alignment = (np.concatenate(column) for column in zip(*own, strict=True))
        if len(rows) > LEAST_FRAMES:
            frames[talker] = rows, alignment
    if not frames:
        return {}
    model = hmm / "final.mdl"
    if not start and is_speaker_adapted(hmm):
        start = estimate_fmllr(model, frames, hmm / "final.alimdl")
    return estimate_fmllr(model, frames, model, start)


def _estimate(hmm: Path, lang: Path, guide: Guide, source: Source, keys: Sequence[str]) -> dict[str, Array]:
    observations = replace(source, lips=None).observe(keys)
    return speaker_transforms(hmm, lang, source.talkers, observations, guide(source, observations))


def _batches(source: Source) -> list[list[str]]:
    """Keys for each task: whole speakers."""
    spoken: dict[str, list[str]] = {}
    talkers = source.talkers
    for key in (key for shard in source.shards for key in source.keys(shard)):
        spoken.setdefault(talkers[key], []).append(key)
    batches: list[list[str]] = [[]]
    for keys in spoken.values():
        if len(batches[-1]) >= _TASK_UTTERANCES:
            batches.append([])
        batches[-1] += keys[:: 1 + (len(keys) - 1) // _MOST_UTTERANCES]
    return batches


def with_transforms(
    folder: Path, homes: Sequence[Path], hmm: Path, lang: Path, guide: Guide, sources: Sequence[Source]
) -> list[Source]:
    """The sources with their speakers' transforms, which go into each one's home. Jobs log into `folder`."""
    work = [(home, source, keys) for home, source in zip(homes, sources, strict=True) for keys in _batches(source)]
    tasks = [partial(_estimate, hmm, lang, guide, source, keys) for _, source, keys in work]
    results = run_tasks(folder, "fmllr", tasks, sum(len(keys) for *_, keys in work))
    for home in homes:
        own = [part for (place, _, _), part in zip(work, results, strict=True) if place == home]
        write_lines(home / "num_jobs", ["1"])
        write_ark(home / "trans.1", sorted((name, matrix) for part in own for name, matrix in part.items()))
    return [replace(source, fmllr=home) for home, source in zip(homes, sources, strict=True)]
