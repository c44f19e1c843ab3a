"""An HMM's phones without their contexts, in which any word can be scored without compiling a graph."""

from functools import cached_property
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.lang.g2p import predict
from avfuse.lang.lang import Lang, bare
from avfuse.lang.lexicon import in_cmudict, is_arpabet, unstressed
from avfuse.models.mdl import read_transitions
from avfuse.pretrained.prefixes import Prefixes

_SILENCE_WITHOUT_SOUND = 10.0
_SOFTNESS = 0.4  # scales log-likelihoods while those of a state's contexts are averaged


class Phones:
    def __init__(self, hmm: Path, lang: Path, priors: Array) -> None:
        """`priors` is each pdf's share of the training frames."""
        self._lang, transitions = Lang(lang), read_transitions(hmm / "final.mdl")
        names = {number: bare(name) for name, number in self._lang.phones.ids.items()}
        pdfs: dict[tuple[str, int], set[int]] = {}
        for phone, state, pdf in zip(transitions.phone[1:], transitions.state[1:], transitions.pdf[1:], strict=True):
            name = names[phone]
            pdfs.setdefault((name, 0 if name in self._lang.phones.silences else state), set()).add(pdf)
        self._shares = np.zeros((transitions.pdfs, len(pdfs) + 1), np.float32)
        self._chains: dict[str, list[int]] = {}
        for column, (name, state) in enumerate(sorted(pdfs)):
            own = sorted(pdfs[name, state])
            self._shares[own, column] = priors[own] + 1e-9
            self._chains.setdefault(name, []).append(column)
        (self.pause,) = self._chains[next(iter(self._lang.phones.silences))]
        self._shares[:, -1] = (priors + 1e-9) * (self._shares[:, self.pause] == 0)  # any speech at all
        self.labels = [*sorted(pdfs), (self._lang.phones.garbage, 0)]  # each state's phone, and its place there
        self.nothing = np.zeros(len(self.labels), np.float32)  # the scores of a frame without sound
        self.nothing[self.pause] = _SILENCE_WITHOUT_SOUND
        self._shares /= self._shares.sum(axis=0)
        self._known: dict[str, list[Array]] = {}

    @cached_property
    def _is_english(self) -> bool:
        return is_arpabet(self._lang.lexicon)

    def _pronounce(self, word: str) -> list[Array]:
        """A phone that the HMM lacks, and each letter of a word that nothing can pronounce, is any speech."""
        if word not in self._known:
            variants = self._lang.lexicon.get(word) or (self._is_english and in_cmudict(word))
            variants = variants or [(self._is_english and predict(word)) or ("",) * len(word)]
            anything = [self._shares.shape[1] - 1] * 3
            self._known[word] = [
                np.array([state for phone in phones for state in self._chains.get(unstressed(phone or "?"), anything)])
                for phones in variants
            ]
        return self._known[word]

    def pooled(self, likes: Array) -> Array:
        """(frames, pdfs) to (frames, states), against each frame's score for any speech."""
        relative = np.exp(np.maximum(_SOFTNESS * (likes - likes.max(axis=1, keepdims=True)), -30))
        pooled = np.log(relative @ self._shares) / _SOFTNESS
        return np.asarray(pooled - pooled[:, -1:])

    def prefixes(self, pooled: Array) -> Prefixes:
        chains = [np.array(chain) for chain in self._chains.values()]
        return Prefixes(pooled, chains, np.array([self.pause]), self._pronounce)
