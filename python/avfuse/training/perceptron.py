"""Training a perceptron stream on the audio model's state alignments."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.data.source import Source
from avfuse.io.tables import write_ark
from avfuse.jobs.progress import advance
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import count_transitions
from avfuse.models.hybrid import state_tables
from avfuse.models.mdl import state_classes
from avfuse.models.perceptron import Part, Perceptron, averaged, fit_perceptron
from avfuse.models.streams import PERCEPTRON, save_stream, views_of
from avfuse.training.lip_plan import tied_pdfs
from avfuse.training.statistics import SILENCE_STRIDE, Pass

_MEMBERS = 2  # trained side by side, on alternate frames, and then averaged
_MOST_FRAMES = 600_000  # that a member holds at once


def _member(
    folder: Path, data: Pass, states: Array, quiet: Array, units: int, count: int, seed: int, phase: int
) -> Perceptron:
    """Trained on `count` parts in turn, each of which has shards from all over the corpus."""
    (view,), shards = views_of(folder), data.sources[0].shards

    def parts() -> Iterator[Part]:
        for first in range(count):
            if items := list(data.thinned(view, quiet, shards[first::count], _MEMBERS, phase)):
                rows, labels = map(np.concatenate, zip(*items, strict=True))
                yield rows, states[labels]
                advance(len(items))

    assert view.transform is not None
    shape = len(view.transform), units, int(states.max()) + 1
    return fit_perceptron(parts(), count, shape, generator("perceptron", seed, phase))


def fit_stream(
    folder: Path, hmm: Path, lang: Path, alignments: Path, sources: Sequence[Source], gmm: Path, units: int, seed: int
) -> None:
    """`final.net`, over the features of the stream `gmm`."""
    pdf_of, quiet = state_classes(hmm, lang)
    frames = count_transitions(alignments, sources[0].shards, len(pdf_of)) / np.where(quiet, SILENCE_STRIDE, 1)
    data, (view,) = Pass(sources, alignments), views_of(gmm)
    tables = state_tables(np.bincount(pdf_of, frames), tied_pdfs(hmm, lang, data, view.motion))
    count = min(math.ceil(frames.sum() * len(sources) / _MEMBERS / _MOST_FRAMES), len(sources[0].shards))
    save_stream(folder, [view], PERCEPTRON)
    states, own_units = tables["state_of_pdf"][pdf_of], math.ceil(units / _MEMBERS)
    tasks = [partial(_member, folder, data, states, quiet, own_units, count, seed, phase) for phase in range(_MEMBERS)]
    whole = averaged(run_tasks(folder, "train", tasks, _MEMBERS * sum(source.size for source in sources)))
    write_ark(folder / "final.net", (vars(whole) | tables).items())
