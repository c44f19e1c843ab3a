"""Training neural streams on the audio model's state alignments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch

from avfuse.arrays import Array, generator
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import count_transitions, read_alignments
from avfuse.models.hybrid import state_tables
from avfuse.models.mdl import state_classes
from avfuse.models.neural.network import STEP, Network, save_network, static_input
from avfuse.models.neural.training import Example, Excerpts, excerpt_steps, fit
from avfuse.models.streams import NETWORK, save_stream
from avfuse.models.views import AUDIO, VIDEO, View
from avfuse.training.lip_plan import tied_pdfs, wants_motion
from avfuse.training.statistics import Pass

_SHARDS_AT_ONCE = 12


def _train(
    folder: Path,
    hmm: Path,
    lang: Path,
    alignments: Path,
    sources: Sequence[Source],
    modality: str,
    epochs: int,
    seed: int,
) -> None:
    torch.set_num_threads(1)  # so that the result does not depend on the number of cores
    torch.manual_seed(seed)
    random, view, shards = generator("network", seed), View(modality), sources[0].shards
    pdf_of, quiet = state_classes(hmm, lang)
    across_faces = modality == VIDEO and wants_motion("auto", sources[0])
    tied = tied_pdfs(hmm, lang, Pass(sources, alignments), across_faces)
    tables = state_tables(np.bincount(pdf_of, count_transitions(alignments, shards, len(pdf_of))), tied)
    state_of_pdf = tables["state_of_pdf"]

    def load(shard: int, source: Source) -> Iterator[Example]:
        known = read_alignments(alignments, shard)
        for each in (source if modality == VIDEO else replace(source, lips=None)).read(shard, crops=True):
            if each.key in known and view.usable(each):
                speech = (
                    np.flatnonzero(~quiet[known[each.key]]) if not quiet[known[each.key]].all() else np.zeros(1, int)
                )
                rows, stamps = static_input(each, modality)
                yield Example(
                    rows.astype(np.float16),
                    stamps,
                    each.times,
                    state_of_pdf[pdf_of[known[each.key]]],
                    (speech[0], speech[-1]),
                )

    if not (first := list(load(shards[0], sources[0]))):
        raise AvfuseError(f"the first training utterances have no usable {modality}")
    spanned = max(1, round(STEP / (first[0].times[1] - first[0].times[0])))
    rows = np.concatenate([example.rows for example in first]).astype(np.float32)
    spread: Array = (rows.std(axis=0) if rows.ndim == 2 else rows.std(keepdims=True)[0, 0]) + 1e-3

    @lru_cache(maxsize=1)
    def group(members: tuple[tuple[int, Source], ...]) -> list[Example]:
        return [
            replace(each, rows=(each.rows / spread).astype(np.float16)) for member in members for each in load(*member)
        ]

    def epoch(number: int) -> Iterator[Sequence[Example]]:
        groups = -(-len(shards) // _SHARDS_AT_ONCE)
        for start in random.permutation(groups):
            yield group(tuple((shard, sources[(number + shard) % len(sources)]) for shard in shards[start::groups]))

    tiles = spanned if modality == AUDIO else 1
    shape = {
        "inputs": 0 if rows.ndim == 3 else rows.shape[1] * tiles,
        "states": int(state_of_pdf.max()) + 1,
        "spanned": spanned,
    }
    network = Network(**shape)
    excerpts = Excerpts(modality, excerpt_steps(first, spanned), across_faces)
    fit(network, epoch, epochs, sum(len(read_alignments(alignments, shard)) for shard in shards), excerpts, random)
    save_stream(folder, [view], NETWORK, shape=shape)
    save_network(folder / "final.net", network, tables | {"spread": np.tile(spread, tiles)})


def fit_streams(
    folder: Path,
    hmm: Path,
    lang: Path,
    alignments: Path,
    sources: Sequence[Source],
    epochs: Mapping[str, int],
    seed: int,
) -> None:
    """The streams `video` and `audio`, each for its number of epochs. The audio one goes round the noisy copies."""
    tasks = []
    for modality, count in epochs.items():
        if count:
            own = sources if modality == AUDIO else sources[:1]
            tasks.append(partial(_train, folder / modality, hmm, lang, alignments, own, modality, count, seed))
    run_tasks(folder, "train", tasks, sources[0].size * len(tasks) * max(epochs.values()))
