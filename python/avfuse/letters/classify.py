"""Isolated-word classifiers, each of which gives every utterance one score per word."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.data.source import Source
from avfuse.decoding.nbest import read_nbest
from avfuse.decoding.search import Search, lattice_archive, lattices
from avfuse.io.tables import Keyed, ark_writer
from avfuse.jobs.runner import run_tasks
from avfuse.lang.grammar import Grammar, grammar_fst
from avfuse.lang.graph import make_graph
from avfuse.lang.lang import Lang
from avfuse.models.lda import estimate_pca
from avfuse.models.mdl import read_transitions
from avfuse.models.scorers import load_stream
from avfuse.models.templates import Templates
from avfuse.models.views import Observation, View, project

_NO_PRUNING = 1e5
_SCORE_RANGE = 30.0  # per frame below the best word: words further down all get this score


def _observations(source: Source) -> list[Observation]:
    return [each for shard in source.shards for each in source.read(shard)]


def principal_view(source: Source, view: View, dimension: int = 0) -> View:
    """The view at unit variance or, given a `dimension`, on partly whitened principal components."""
    rows = np.vstack([view(each) for each in _observations(source)])
    width = rows.shape[1]
    transform = estimate_pca(rows, min(dimension, width)) if dimension else np.eye(width, width + 1, dtype=np.float32)
    spread = project(rows, transform).std(axis=0) ** (0.25 if dimension else 1) + 1e-6
    return replace(view, transform=transform / spread[:, None])


def _write_scores(folder: Path, sources: Sequence[Source], score: Callable[[Source], list[Keyed]]) -> None:
    results = run_tasks(folder, "classify", [partial(score, source) for source in sources])
    for source, entries in zip(sources, results, strict=True):
        with ark_writer(folder / f"{source.condition}.ark") as write:
            for key, scores in entries:
                write(key, scores)


def _hmm_scores(hmm: Path, graph: Path, ids: Sequence[int], source: Source) -> list[Keyed]:
    observations, transitions = _observations(source), read_transitions(hmm / "final.mdl")
    pdfs = np.arange(transitions.pdfs)
    scorer = load_stream(hmm, pdfs)

    def likes(keys: Collection[str] | None) -> Iterator[Keyed]:
        chosen = [each for each in observations if keys is None or each.key in keys]
        return zip((each.key for each in chosen), scorer(chosen), strict=True)

    found = lattices(transitions.routing(pdfs), Search(graph, _NO_PRUNING, _NO_PRUNING, acoustic_scale=1.0), likes)
    lists = read_nbest(lattice_archive(found), len(ids), 1.0)
    entries = []
    for each in observations:
        paths = lists.get(each.key, {})
        scores = np.array([paths[word,].score / paths[word,].frames if (word,) in paths else -1e9 for word in ids])
        entries.append((each.key, np.maximum(scores, scores.max() - _SCORE_RANGE)[None]))
    return entries


def classify_by_hmm(folder: Path, hmm: Path, lang: Path, words: Sequence[str], sources: Sequence[Source]) -> None:
    """`CONDITION.ark`: (1, words), each word's Viterbi log-likelihood per frame (Lucey et al., equation 3)."""
    make_graph(folder, hmm, lang, grammar_fst(Grammar([words]), Lang(lang)), loop_scale=1.0)
    _write_scores(folder, sources, partial(_hmm_scores, hmm, folder, [Lang(lang).words[word] for word in words]))


def _template_scores(templates: Templates, view: View, stride: int, source: Source) -> list[Keyed]:
    return [(each.key, templates(view(each)[::stride])) for each in _observations(source)]


def classify_by_templates(
    folder: Path, view: View, training: Source, words: Sequence[str], sources: Sequence[Source]
) -> None:
    """`CONDITION.ark`: (2, words), from `Templates` on the view's features, at up to 50 frames a second."""
    text, examples = training.text, _observations(training)
    stride = max(1, round(0.02 / (examples[0].times[1] - examples[0].times[0])))
    labels = np.array([words.index(text[each.key][0]) for each in examples])
    templates = Templates([view(each)[::stride] for each in examples], labels, len(words))
    _write_scores(folder, sources, partial(_template_scores, templates, view, stride))
