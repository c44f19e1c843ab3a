"""A pretrained model's own reading of untranscribed speech: in its own words, or within the user's language model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from avfuse.arrays import Array
from avfuse.audio.noise import Condition
from avfuse.data.sound import samples_of
from avfuse.jobs.progress import counted
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.arpa import END, START, ArpaFile, Ngram
from avfuse.lang.lexicon import UNKNOWN
from avfuse.lang.prune import pruned_bigram
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.pretrained import RATE
from avfuse.pretrained.hub import cached_network
from avfuse.pretrained.network import Network, levelled
from avfuse.pretrained.search import Hypothesis, search
from avfuse.pretrained.writing import Words, matches

_BEAM, _MARGIN = 8, 8.0
_GRAMMAR_SCALE = 0.5 * math.log(10)  # the model has a language model of its own too
_WORD_BONUS = 1.0
_LEAST_FREE, _LEAST_WITHIN = -1.3, -5.0  # for each word, without and with a grammar: below these, the model guesses
_LANGUAGE_CLIPS, _MOST_BIGRAMS = 9, 500_000


def _short_ngrams(model: ArpaFile) -> tuple[list[Ngram], list[Ngram]]:
    if sum(model.counts[1:2]) > _MOST_BIGRAMS:
        return pruned_bigram(model.ngrams(), _MOST_BIGRAMS)
    ngrams = list(takewhile(lambda ngram: len(ngram.words) <= 2, model.ngrams()))
    return [each for each in ngrams if len(each.words) == 1], [each for each in ngrams if len(each.words) == 2]


class _Bigram:
    """Each way that the model may write each word of an ARPA file, and that word's score after any other."""

    def __init__(self, network: Network, arpa: Path) -> None:
        unigrams, bigrams = _short_ngrams(ArpaFile(arpa))
        self._ids = {ngram.words[0]: number for number, ngram in enumerate(unigrams)}
        self._alone = np.array([ngram.score for ngram in unigrams])
        self._backoffs = {ngram.words[0]: ngram.backoff for ngram in unigrams}
        self._followers: dict[str, dict[int, float]] = {}
        for (before, word), score, _ in bigrams:
            self._followers.setdefault(before, {})[self._ids[word]] = score
        said = [word for word in self._ids if word not in (START, END, UNKNOWN)]
        self.forms = [(word, tokens) for word in ["", *said] for tokens in network.spellings(word)]
        self.forms.append((END, (network.end,)))
        self.firsts = np.array([tokens[0] for _, tokens in self.forms])
        self._words = np.array([self._ids.get(word, -1) for word, _ in self.forms])

    def after(self, words: Words) -> Array:
        """The score of each form. Punctuation has no word, and costs nothing."""
        last = words[-1] if words else START
        scores = np.append(self._alone + self._backoffs.get(last, 0), 0)
        followers = self._followers.get(last, {})
        scores[list(followers)] = list(followers.values())
        scores[:-1] += _WORD_BONUS / _GRAMMAR_SCALE
        if not words:  # there is speech, and to say nothing is always cheap
            scores[self._ids[END]] = -np.inf
        return np.asarray(_GRAMMAR_SCALE * scores[self._words])


@dataclass(frozen=True)
class _Path:
    score: float
    words: Words
    tokens: tuple[int, ...]  # the latest, and those that must follow it to finish its word
    parent: int = 0


def _grown(path: _Path, row: int, logs: Array, grammar: _Bigram) -> list[_Path]:
    if rest := path.tokens[1:]:
        return [replace(path, score=path.score + float(logs[rest[0]]), tokens=rest, parent=row)]
    scores = path.score + logs[grammar.firsts] + grammar.after(path.words)
    best = np.argpartition(-scores, min(2 * _BEAM, len(scores) - 1))[: 2 * _BEAM]
    grown = []
    for form in best.tolist():
        word, tokens = grammar.forms[form]
        grown.append(_Path(float(scores[form]), (*path.words, word) if word else path.words, tokens, row))
    return grown


def _within(network: Network, memory: Tensor, grammar: _Bigram, longest: int) -> list[Hypothesis]:
    step, paths, ended = network.stepper(memory), [_Path(0.0, (), ())], dict[Words, float]()
    for _ in range(2 * longest):
        logs = step([path.parent for path in paths], [path.tokens[0] for path in paths if path.tokens]).numpy()
        merged: dict[tuple[Words, tuple[int, ...]], _Path] = {}
        grown = (new for row, path in enumerate(paths) for new in _grown(path, row, logs[row], grammar))
        for path in sorted(grown, key=lambda path: -path.score):
            if path.words[-1:] == (END,):
                ended[path.words[:-1]] = float(np.logaddexp(ended.get(path.words[:-1], -np.inf), path.score))
            else:
                merged.setdefault((path.words, path.tokens[1:]), path)
        least = max(ended.values(), default=-np.inf) - _MARGIN
        if not (paths := [path for path in merged.values() if path.score > least][:_BEAM]):
            break
    return [Hypothesis(" ".join(words), words, score) for words, score in ended.items()]


class _Anything:
    """No HMM has a say yet."""

    def begun(self, words: Words) -> float:
        return 0.0

    whole = begun


def _likeliest(found: Sequence[Hypothesis]) -> tuple[Hypothesis, float]:
    """With the share of its words that the others, by their posteriors, agree on."""
    best = max(found, key=lambda each: each.score)
    shares = [len(matches(best.words, each.words)) / max(len(best.words), len(each.words), 1) for each in found]
    return best, float(softmax([each.score for each in found]) @ shares)


@lru_cache(maxsize=1)
def _bigram(model: Path, arpa: Path) -> _Bigram:
    return _Bigram(cached_network(model), arpa)


@torch.inference_mode()
def spoken_language(model: Path, utterances: Sequence[Utterance]) -> str:
    network, chosen = cached_network(model), utterances[:: 1 + len(utterances) // _LANGUAGE_CLIPS]
    heard = [network.language_of(levelled(samples_of(each, RATE, Condition()))) for each in chosen]
    return max(heard, key=heard.count)


@torch.inference_mode()
def read_aloud(
    model: Path, language: str, arpa: Path | None, vocabulary: Vocabulary, utterances: Sequence[Utterance]
) -> dict[str, tuple[Words, float]]:
    """Each utterance's words, and how sure the model is of them, from 0 to 1."""
    network, labels = cached_network(model), {}
    network.language = language
    for each in counted(utterances):
        samples = levelled(samples_of(each, RATE, Condition()))
        memory, longest = network.encode(samples, True)[1], network.most_tokens(len(samples) / RATE)
        if arpa:
            found = _within(network, memory, _bigram(model, arpa), longest)
        else:
            found = search(network, memory, _Anything(), partial(spoken_words, vocabulary=vocabulary), _BEAM, longest)
        if found:
            best, sureness = _likeliest(found)
            is_guess = best.score < (_LEAST_WITHIN if arpa else _LEAST_FREE) * len(best.words)
            labels[each.key] = best.words, 0.0 if is_guess else sureness
    return labels
