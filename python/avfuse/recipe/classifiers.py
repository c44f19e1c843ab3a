"""The letter study's classifiers: the whole-word HMMs of Lucey et al., or our best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avfuse.data.source import Source
from avfuse.jobs.work import Work
from avfuse.lang.lang import make_lang, new_phone_set
from avfuse.lang.lexicon import Lexicon
from avfuse.letters.classify import classify_by_hmm, classify_by_templates, principal_view
from avfuse.models.streams import views_of
from avfuse.models.views import AUDIO, VIDEO, View
from avfuse.training.gmm import Schedule, train_monophones
from avfuse.training.visual_gmm import Fusing, project_view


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
_LDA = {AUDIO: Fusing(30, shrinkage=0.01), VIDEO: Fusing(40, shrinkage=0.05)}
_SECOND = {AUDIO: WordHmm(View(), 0, 8, 3, 6, 0.4), VIDEO: WordHmm(View(), 0, 10, 2, 5, 0.7)}
_LEAST_FRAMES = 12  # shorter clips are slowed down to this, which every topology here fits


class Classifiers:
    def __init__(self, work: Work, words: Sequence[str], silence: bool, paper: bool) -> None:
        self._step, self._words, self._paper = work.step, words, paper
        lexicon: Lexicon = {word: [(word,)] for word in words}
        self._langs = {
            modality: work.step(
                f"data/lang_{modality}", make_lang, lexicon, new_phone_set(lexicon, False, 0.9 * optional)
            )
            for modality, optional in ((AUDIO, silence), (VIDEO, False))
        }

    def _train(
        self, place: str, modality: str, shape: WordHmm, sources: Sequence[Source], stream: Path | None = None
    ) -> Path:
        stream = stream or self._step(f"{place}_view", principal_view, sources[0], shape.view, shape.components)
        schedule = Schedule(
            shape.mixtures, shape.iterations, even=True, least_frames=4, least_variance=shape.least_variance
        )
        return self._step(
            place, train_monophones, self._langs[modality], sources, [views_of(stream)], shape.states, schedule, 1
        )

    def score(self, place: str, modality: str, training: Sequence[Source], wanted: Sequence[Source]) -> list[Path]:
        """Train on the copies in `training`, and return each classifier's folder of scores for the `wanted` sources."""
        training, wanted = ([replace(each, least_frames=_LEAST_FRAMES) for each in own] for own in (training, wanted))
        lang, others = self._langs[modality], []
        hmm = self._train(f"{place}/hmm", modality, (PAPER if self._paper else _FIRST)[modality], training[:1])
        if not self._paper:
            lda = self._step(f"{place}/lda", project_view, hmm, lang, hmm, training, _WIDE[modality], _LDA[modality])
            others = [
                self._step(f"{place}/template_scores", classify_by_templates, lda, training[0], self._words, wanted)
            ]
            hmm = self._train(f"{place}/hmm_lda", modality, _SECOND[modality], training, lda)
        return [self._step(f"{place}/hmm_scores", classify_by_hmm, hmm, lang, self._words, wanted), *others]
