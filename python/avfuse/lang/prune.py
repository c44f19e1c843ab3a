"""A small bigram that stands in for a large language model in the first pass of a search."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from avfuse.lang.arpa import END, START, Ngram

_LEAST = 1e-6  # of the probability that is left for backing off, against rounding in the file


def pruned_bigram(ngrams: Iterable[Ngram], most: int) -> tuple[list[Ngram], list[Ngram]]:
    """Every unigram, and the `most` bigrams whose loss would change the model most. Longer n-grams are not read.

    A bigram's worth is its probability times the log ratio to its backed-off estimate (Seymore and Rosenfeld 1996).
    """
    unigrams: dict[str, Ngram] = {}
    best: list[tuple[float, Ngram]] = []
    for ngram in takewhile(lambda ngram: len(ngram.words) <= 2, ngrams):
        if len(ngram.words) == 1:
            unigrams[ngram.words[0]] = ngram
        elif unigrams.keys() >= set(ngram.words):
            history, word = (unigrams[each] for each in ngram.words)
            prior = unigrams.get(END, history).score if history.words == (START,) else history.score
            worth = 10 ** (prior + ngram.score) * abs(ngram.score - history.backoff - word.score)
            push = heapq.heappush if len(best) < most else heapq.heappushpop
            push(best, (worth, Ngram(ngram.words, ngram.score)))
    bigrams = sorted(ngram for _, ngram in best)
    spare: dict[str, float] = defaultdict(lambda: 1.0)  # after each word, the probability outside its kept bigrams
    rest: dict[str, float] = defaultdict(lambda: 1.0)  # and that of the unigrams which share it
    for (before, after), score, _ in bigrams:
        spare[before] -= 10**score
        rest[before] -= 10 ** unigrams[after].score
    backoffs = {word: math.log10(max(spare[word], _LEAST) / max(rest[word], _LEAST)) for word in unigrams}
    return [ngram._replace(backoff=backoffs[word]) for word, ngram in unigrams.items()], bigrams
