"""Beam search over a pretrained model's tokens, in which an HMM's prefix scores have a say."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from avfuse.pretrained.network import Network
from avfuse.pretrained.writing import ToWords, Words

_CANDIDATES = 5  # for each place in the beam
_MARGIN = 5.0  # how far below the best a hypothesis is still followed: where the model is sure, few are
_FRAGMENT_COST = 3.0  # the most that a last word can cost, since it may be only the start of a word


class Guide(Protocol):
    """Scores the start of a sentence, and a whole one, as `Prefixes` does."""

    def begun(self, words: Words) -> float: ...

    def whole(self, words: Words) -> float: ...


@dataclass(frozen=True)
class Hypothesis:
    text: str  # as the model writes it
    words: Words
    score: float  # the model's log probability


@dataclass
class _Path:
    tokens: tuple[int, ...]
    parent: int
    score: float
    fit: float


def search(
    network: Network, memory: Tensor, prefixes: Guide, to_words: ToWords, beam: int, longest: int
) -> list[Hypothesis]:
    """Whole sentences of at most `longest` tokens. Those that differ only in case or punctuation count as one."""
    step, paths = network.stepper(memory), [_Path((), 0, 0.0, 0.0)]
    found: dict[Words, Hypothesis] = {}
    best, to_words = -np.inf, lru_cache(None)(to_words)

    def fit(words: Words, is_open: bool) -> float:
        if network.spells:  # judged only at each word's end, a hypothesis would gain by never ending a word
            return 0.0
        if not is_open or not words:
            return prefixes.begun(words)
        return max(prefixes.begun(words), prefixes.begun(words[:-1]) - _FRAGMENT_COST)

    for length in range(longest + 1):
        logs = step([path.parent for path in paths], [path.tokens[-1] for path in paths if path.tokens])
        top = logs.topk(min(2 * beam, logs.shape[1]))
        totals = top.values + torch.tensor([path.score + path.fit for path in paths])[:, None]
        chosen = totals.flatten().topk(min(_CANDIDATES * beam, totals.numel())).indices.tolist()
        tokens, gains = top.indices.tolist(), top.values.tolist()
        steps = [(row, tokens[row][rank], gains[row][rank]) for row, rank in (divmod(n, len(gains[0])) for n in chosen)]
        if length == longest:
            steps = [(row, network.end, gain) for row, gain in enumerate(logs[:, network.end].tolist())]
        grown: dict[tuple[Words, str], _Path] = {}
        lead = best
        for parent, token, gain in steps:
            path, score = paths[parent], paths[parent].score + gain
            if score + path.fit + _FRAGMENT_COST < lead - _MARGIN:  # its word is unlikely to save it
                continue
            if token == network.end:
                text = network.text(path.tokens).strip()
                words = to_words(text)
                if known := found.get(words):
                    text, score = known.text if known.score > score else text, float(np.logaddexp(known.score, score))
                found[words] = Hypothesis(text, words, score)
                best = max(best, score if network.spells else score + prefixes.whole(words))
                lead = max(lead, best)
                continue
            text = network.text((*path.tokens, token))
            words, last = to_words(text), text[-1:].lower()
            if same := grown.get((words, last)):
                same.score = float(np.logaddexp(same.score, score))
            else:
                grown[words, last] = _Path((*path.tokens, token), parent, score, fit(words, last.isalnum()))
            lead = max(lead, grown[words, last].score + grown[words, last].fit)
        ranked = sorted(grown.values(), key=lambda path: -path.score - path.fit)[:beam]
        if not (paths := [path for path in ranked if path.score + path.fit > lead - _MARGIN]):
            break
    return list(found.values())
