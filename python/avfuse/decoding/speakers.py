"""Per-speaker fMLLR transforms for a speaker-adapted (SAT) model, from a first decoding pass."""

import io
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.search import Search, best_paths
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import Keyed, ark_bytes, read_stream, write_ark
from avfuse.io.text import read_table
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from avfuse.models.streams import views_of
from avfuse.training.alignments import align_all, alignment_path, fused_scores, read_alignments, tidy
from avfuse.training.gmm import state_classes
from avfuse.training.statistics import aligned

_LEAST_FRAMES = 500  # of speech; a speaker with fewer gets no transform, and so the first-pass model
_MOST_UTTERANCES = 100  # per speaker: ample for one transform


def estimate_fmllr(model: Path, pairs: Sequence[tuple[Array, Array]]) -> Array:
    """Kaldi's affine feature transform for (features, alignment) pairs; the identity below 500 frames."""
    rows, alignment = (np.concatenate(column) for column in zip(*pairs, strict=True))
    with programs.scratch() as folder:
        (folder / "post").write_bytes(
            programs.run("ali-to-post", "ark:-", "ark:-", feed=ark_bytes([("all", alignment)]))
        )
        output = programs.run(
            "gmm-est-fmllr", model, "ark:-", f"ark:{folder / 'post'}", "ark:-", feed=ark_bytes([("all", rows)])
        )
    return next(read_stream(io.BytesIO(output), "gmm-est-fmllr"))[1]


def _first_pass(folder: Path, system: System, search: Search, source: Source, shard: int) -> None:
    fuser, observations = Fuser(system, search.graph), source.read(shard)

    def scores(keys: Collection[str] | None) -> Iterator[Keyed]:
        return fused_scores(fuser, [each for each in observations if keys is None or each.key in keys], 1.0)

    write_ark(alignment_path(folder, shard), best_paths(fuser.routing, search, scores, alignments=True).items())


def estimate_speakers(folder: Path, system: System, search: Search | None, source: Source) -> None:
    """`trans.N.ark`: each utterance's speaker's transform. Without a `search`, the transcripts guide the first pass."""
    if search:
        run_tasks(
            folder, "first_pass", [partial(_first_pass, folder, system, search, source, n) for n in source.shards]
        )
    else:
        align_all(folder, system, source)
    tidy(folder)
    speakers, (view,) = read_table(source.data / "utt2spk"), views_of(system.hmm)
    quiet = state_classes(system.hmm, system.lang)[1]
    waiting: dict[str, list[tuple[Array, Array]]] = {}
    last_shard = {speakers[key]: shard for shard in source.shards for key in read_alignments(folder, shard)}
    transforms = {}
    for shard in source.shards:
        for each, alignment in aligned([view], [source], folder, shard):
            pairs = waiting.setdefault(speakers[each.key], [])
            if len(pairs) < _MOST_UTTERANCES and not quiet[alignment].all():
                pairs.append((view(each)[~quiet[alignment]], alignment[~quiet[alignment]]))
        for speaker in [speaker for speaker in waiting if last_shard[speaker] == shard]:
            pairs = waiting.pop(speaker)
            if sum(len(alignment) for _, alignment in pairs) > _LEAST_FRAMES:
                transforms[speaker] = estimate_fmllr(system.hmm / "final.mdl", pairs)
    for shard in source.shards:
        keys = [key for key in read_alignments(folder, shard) if speakers[key] in transforms]
        write_ark(folder / f"trans.{shard}.ark", [(key, transforms[speakers[key]]) for key in keys])
