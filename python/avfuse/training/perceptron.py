"""Training a perceptron stream on the audio model's state alignments."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.data.source import Source
from avfuse.io.tables import write_ark
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import count_transitions
from avfuse.models.hybrid import state_tables
from avfuse.models.mdl import state_classes
from avfuse.models.perceptron import Perceptron, averaged, fit_perceptron
from avfuse.models.streams import PERCEPTRON, save_stream, views_of
from avfuse.training.lip_plan import tied_pdfs
from avfuse.training.statistics import SILENCE_STRIDE, Pass

_MEMBERS = 2  # trained side by side, on alternate frames, and then averaged
_MOST_FRAMES = 600_000  # for each member; a larger corpus is thinned further


def _member(
    folder: Path, data: Pass, states: Array, quiet: Array, units: int, stride: int, seed: int, phase: int
) -> Perceptron:
    (view,) = views_of(folder)
    rows, labels = map(
        np.concatenate, zip(*data.thinned(view, quiet, data.sources[0].shards, stride, phase), strict=True)
    )
    return fit_perceptron(rows, states[labels], int(states.max()) + 1, units, generator("perceptron", seed, phase))


def fit_stream(
    folder: Path, hmm: Path, lang: Path, alignments: Path, sources: Sequence[Source], gmm: Path, units: int, seed: int
) -> None:
    """`final.net`, over the features of the stream `gmm`."""
    pdf_of, quiet = state_classes(hmm, lang)
    frames = count_transitions(alignments, sources[0].shards, len(pdf_of)) / np.where(quiet, SILENCE_STRIDE, 1)
    data, (view,) = Pass(sources, alignments), views_of(gmm)
    tables = state_tables(np.bincount(pdf_of, frames), tied_pdfs(hmm, lang, data, view.motion))
    stride = max(_MEMBERS, math.ceil(frames.sum() * len(sources) / _MOST_FRAMES))
    save_stream(folder, [view], PERCEPTRON)
    member = partial(
        _member,
        folder,
        data,
        tables["state_of_pdf"][pdf_of],
        quiet,
        math.ceil(units / _MEMBERS),
        stride,
        seed,
    )
    whole = averaged(run_tasks(folder, "train", [partial(member, phase) for phase in range(_MEMBERS)]))
    write_ark(folder / "final.net", (vars(whole) | tables).items())
