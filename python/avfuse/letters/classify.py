"""Isolated-word classifiers, each of which gives every utterance one score per word."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source, join_indexes, lips_entry, read_lips, shards_of, write_shard
from avfuse.decoding.nbest import read_nbest
from avfuse.decoding.search import Search, lattice_archive, lattices
from avfuse.errors import AvfuseError
from avfuse.io.tables import Keyed, ark_writer
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import read_words
from avfuse.lang.grammar import Grammar
from avfuse.lang.graph import make_graph
from avfuse.lang.lang import Lang
from avfuse.models.lda import estimate_pca
from avfuse.models.mdl import read_transitions, transition_bytes
from avfuse.models.streams import load_stream, save_stream, views_of
from avfuse.models.templates import Templates
from avfuse.models.views import Observation, View, project
from avfuse.vision.centre import common_outline, offset_from, outline, shifted
from avfuse.vision.features import Lips, describe_crops

_NO_PRUNING = 1e5
_SCORE_RANGE = 30.0  # per frame below the best word: words further down all get this score


def _all_lips(folder: Path) -> Iterator[tuple[int, list[tuple[str, Lips, Array]]]]:
    for shard in shards_of(folder):
        clips = list(read_lips(folder, shard, crops=True))
        if any(lips.crops is None for _, lips in clips):
            raise AvfuseError("the letter study needs pictures of the mouth, not --visual-features")
        yield shard, [(key, lips, lips.crops) for key, lips in clips if lips.crops is not None]


def eigenlips(folder: Path, lips: Path, training: Path, count: int, own_mean: bool) -> None:
    """Each picture's weights on the training pictures' principal components; with `own_mean`, less the clip's mean."""

    def rows(crops: Array) -> Array:
        flat = crops.reshape(len(crops), -1).astype(np.float32) / 255
        return np.asarray(flat - own_mean * flat.mean(axis=0))

    transform = estimate_pca(
        np.vstack([rows(crops)[::2] for _, clips in _all_lips(training) for _, _, crops in clips]), count
    )
    for shard, clips in _all_lips(lips):
        weights = (
            (key, replace(own, features=rows(crops) @ transform[:, :-1].T + transform[:, -1]))
            for key, own, crops in clips
        )
        write_shard(folder, shard, ((key, lips_entry(own, crops=False)) for key, own in weights))
    join_indexes(folder)


def centre_lips(folder: Path, lips: Path, training: Path) -> None:
    """The clips, shifted so that their mouths lie where the training clips' do."""
    template = common_outline([outline(crops) for _, clips in _all_lips(training) for _, _, crops in clips])
    for shard, clips in _all_lips(lips):
        moved = ((key, own, shifted(crops, offset_from(template, outline(crops)))) for key, own, crops in clips)
        write_shard(
            folder,
            shard,
            ((key, lips_entry(describe_crops(own.times, own.confidence, crops))) for key, own, crops in moved),
        )
    join_indexes(folder)


def _observations(source: Source) -> list[Observation]:
    return [each for shard in source.shards for each in source.read(shard)]


def principal_view(folder: Path, source: Source, view: View, dimension: int = 0) -> None:
    """A stream's view alone: at unit variance or, given a `dimension`, on partly whitened principal components."""
    rows = np.vstack([view(each) for each in _observations(source)])
    width = rows.shape[1]
    transform = estimate_pca(rows, min(dimension, width)) if dimension else np.eye(width, width + 1, dtype=np.float32)
    spread = project(rows, transform).std(axis=0) ** (0.25 if dimension else 1) + 1e-6
    save_stream(folder, [replace(view, transform=transform / spread[:, None])])


def _write_scores(folder: Path, sources: Sequence[Source], score: Callable[[Source], list[Keyed]]) -> None:
    results = run_tasks(folder, "classify", [partial(score, source) for source in sources])
    for source, entries in zip(sources, results, strict=True):
        with ark_writer(folder / f"{source.condition}.ark") as write:
            for key, scores in entries:
                write(key, scores)


def _hmm_scores(hmm: Path, graph: Path, ids: Sequence[int], source: Source) -> list[Keyed]:
    observations, model = _observations(source), hmm / "final.mdl"
    scorer = load_stream(hmm, np.arange(read_transitions(model).pdfs))

    def likes(keys: Collection[str] | None) -> Iterator[Keyed]:
        chosen = [each for each in observations if keys is None or each.key in keys]
        return zip((each.key for each in chosen), scorer(chosen), strict=True)

    found = lattices(transition_bytes(model), Search(graph, _NO_PRUNING, _NO_PRUNING, acoustic_scale=1.0), likes)
    lists = read_nbest(lattice_archive(found), len(ids), 1.0)
    entries = []
    for each in observations:
        paths = lists.get(each.key, {})
        scores = np.array([paths[word,].score / paths[word,].frames if (word,) in paths else -1e9 for word in ids])
        entries.append((each.key, np.maximum(scores, scores.max() - _SCORE_RANGE)[None]))
    return entries


def classify_by_hmm(folder: Path, hmm: Path, lang: Path, words: Sequence[str], sources: Sequence[Source]) -> None:
    """`CONDITION.ark`: (1, words), each word's Viterbi log-likelihood per frame (Lucey et al., equation 3)."""
    make_graph(folder, hmm, lang, Grammar([words]), loop_scale=1.0)
    _write_scores(folder, sources, partial(_hmm_scores, hmm, folder, [Lang(lang).words[word] for word in words]))


def _template_scores(templates: Templates, view: View, stride: int, source: Source) -> list[Keyed]:
    return [(each.key, templates(view(each)[::stride])) for each in _observations(source)]


def classify_by_templates(
    folder: Path, stream: Path, training: Source, words: Sequence[str], sources: Sequence[Source]
) -> None:
    """`CONDITION.ark`: (2, words), from `Templates` on the stream's features, at up to 50 frames a second."""
    (view,), text, examples = views_of(stream), read_words(training.data), _observations(training)
    stride = max(1, round(0.02 / (examples[0].times[1] - examples[0].times[0])))
    labels = np.array([words.index(text[each.key][0]) for each in examples])
    templates = Templates([view(each)[::stride] for each in examples], labels, len(words))
    _write_scores(folder, sources, partial(_template_scores, templates, view, stride))
