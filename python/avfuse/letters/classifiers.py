"""The letter study's classifiers: the whole-word HMMs of Lucey et al., or our best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avfuse.data.source import Source
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lang import Lang, new_phone_set
from avfuse.lang.lexicon import Lexicon
from avfuse.lang.prepare import make_lang, topology
from avfuse.letters.classify import classify_by_hmm, classify_by_templates, principal_view
from avfuse.models.views import AUDIO, VIDEO, View
from avfuse.training.gmm import Schedule, train_monophones
from avfuse.training.statistics import Pass
from avfuse.training.visual_gmm import projected


@dataclass(frozen=True)
class WordHmm:
    view: View
    components: int  # principal components of the view; 0 keeps it, at unit variance
    states: int
    mixtures: int
    iterations: int
    least_variance: float


PAPER = {
    AUDIO: WordHmm(View(AUDIO, deltas=1, htk_deltas=True), 0, 4, 2, 12, 0.2),
    VIDEO: WordHmm(View(VIDEO, deltas=1, htk_deltas=True), 0, 9, 3, 12, 0.1),
}
# Ours begin with a simple HMM, whose states are the classes of an LDA over several frames.
_FIRST = {
    AUDIO: WordHmm(View(AUDIO, deltas=2), 0, 8, 1, 5, 0.2),
    VIDEO: WordHmm(View(VIDEO, left=2, right=2), 30, 8, 1, 5, 0.5),
}
_WIDE = {AUDIO: View(AUDIO, left=4, right=4), VIDEO: View(VIDEO, left=3, right=3)}
_LDA = {AUDIO: (30, 0.01), VIDEO: (40, 0.05)}  # dimension and shrinkage
_SECOND = {AUDIO: WordHmm(View(), 0, 8, 3, 6, 0.4), VIDEO: WordHmm(View(), 0, 10, 2, 5, 0.7)}
_LEAST_FRAMES = 12  # shorter clips are slowed down to this, which every topology here fits


def held_out_keys(utterances: Sequence[Utterance], fold: int, folds: int, by_talker: bool) -> set[str]:
    """Fold number `fold` of the training set: whole talkers, or else each talker's repetitions of a letter parted."""
    if by_talker:
        talkers = sorted({each.speaker for each in utterances})[fold - 1 :: folds]
        return {each.key for each in utterances if each.speaker in talkers}
    order = sorted(utterances, key=lambda each: (each.words, each.speaker, each.key))
    return {each.key for each in order[fold - 1 :: folds]}


def _train(folder: Path, lang: Path, shape: WordHmm, sources: Sequence[Source], view: View) -> Path:
    schedule = Schedule(
        shape.mixtures, shape.iterations, even=True, least_frames=4, least_variance=shape.least_variance
    )
    topo = topology(Lang(lang).phones.ids.values(), Lang(lang).quiet, shape.states, silence_states=1)
    folder.mkdir()
    train_monophones(folder, lang, sources, [[view]], topo, schedule)
    return folder


def score_letters(
    folder: Path, modality: str, training: Sequence[Source], wanted: Sequence[Source], silence: bool, paper: bool
) -> None:
    """Train on the copies in `training`, and score the `wanted` sources into `hmm_scores` and `template_scores`.

    `silence` says whether the sound has silence around the letter.
    """
    training, wanted = ([replace(each, least_frames=_LEAST_FRAMES) for each in own] for own in (training, wanted))
    words, lang = sorted({said[0] for said in training[0].text.values()}), folder / "lang"
    lexicon: Lexicon = {word: [(word,)] for word in words}
    make_lang(lang, lexicon, new_phone_set(lexicon, False, 0.9 if silence and modality == AUDIO else 0))
    shape = (PAPER if paper else _FIRST)[modality]
    hmm = _train(folder / "hmm", lang, shape, training[:1], principal_view(training[0], shape.view, shape.components))
    if not paper:
        view = projected(folder, hmm, lang, Pass(training, hmm), _WIDE[modality], *_LDA[modality])
        classify_by_templates(folder / "template_scores", view, training[0], words, wanted)
        hmm = _train(folder / "hmm_lda", lang, _SECOND[modality], training, view)
    classify_by_hmm(folder / "hmm_scores", hmm, lang, words, wanted)
