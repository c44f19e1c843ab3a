"""Grammars as G.fst: fixed slots, a bigram estimated from text, or the user's ARPA model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from avfuse.io.text import replacing
from avfuse.kaldi import programs
from avfuse.lang.arpa import END, START, ArpaFile, Ngram, arpa_text, read_vocabulary
from avfuse.lang.lang import BACKOFF, Lang, compile_fst
from avfuse.lang.lexicon import UNKNOWN
from avfuse.lang.prune import pruned_bigram

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grammar:
    """`slots` if there are any, else `arpa` if there is one, else a bigram of `sentences`."""

    slots: Sentences = ()
    arpa: Path | None = None
    sentences: Sentences = ()
    most_ngrams: int = 50_000  # beyond the unigrams. A larger `arpa` is pruned to a bigram of this size.

    def vocabulary(self) -> set[str]:
        if self.arpa and not self.slots:
            return read_vocabulary(self.arpa)
        return {word for words in self.slots or self.sentences for word in words}


def bigram_arpa(sentences: Iterable[Sequence[str]]) -> str:
    """An interpolated Witten-Bell bigram, which needs no held-out text and copes with very little."""
    pairs = Counter(pair for words in sentences for pair in pairwise(["<s>", *words, "</s>"]))
    counts: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    followers: Counter[str] = Counter()
    for (before, word), count in pairs.items():
        counts[word] += count
        seen[before] += count
        followers[before] += 1
    total = counts.total()
    spare = {word: followers[word] / (seen[word] + followers[word]) for word in seen}
    lines = ["\\data\\", f"ngram 1={len(counts) + 1}", f"ngram 2={len(pairs)}", "", "\\1-grams:"]
    for word in ["<s>", *sorted(counts)]:
        backoff = f"\t{math.log10(spare[word]):.6f}" if word in spare else ""
        lines.append(f"{math.log10(counts[word] / total) if counts[word] else -99:.6f}\t{word}{backoff}")
    lines += ["", "\\2-grams:"]
    for (before, word), count in sorted(pairs.items()):
        probability = (1 - spare[before]) * count / seen[before] + spare[before] * counts[word] / total
        lines.append(f"{math.log10(probability):.6f}\t{before} {word}")
    return "\n".join([*lines, "", "\\end\\", ""])


def _slot_arcs(slots: Sentences, lang: Lang) -> Iterator[str]:
    for state, words in enumerate(slots):
        for word in words:
            yield f"{state} {state + 1} {lang.words[word]} {lang.words[word]} {math.log(len(words))}"
    yield str(len(slots))


def _sayable(lang: Lang) -> set[str]:
    """The words that a grammar may use. `<unk>` is speech, so it needs a phone for that, other than silence."""
    words = lang.words.keys() - {"<eps>", BACKOFF}
    return words - {UNKNOWN} if lang.phones.garbage in lang.phones.silences else words


def is_pruned(grammar: Grammar) -> bool:
    """Whether G.fst holds only part of the model, so that lattices need rescoring with `write_const_arpa`'s."""
    return bool(grammar.arpa and not grammar.slots and sum(ArpaFile(grammar.arpa).counts[1:]) > grammar.most_ngrams)


def _first_pass(grammar: Grammar, sayable: set[str]) -> Iterable[bytes]:
    if not grammar.arpa:
        return [bigram_arpa([word for word in words if word in sayable] for words in grammar.sentences).encode()]
    model = ArpaFile(grammar.arpa)
    if not is_pruned(grammar):
        return arpa_text(model.counts, model.ngrams(sayable))
    unigrams, bigrams = pruned_bigram(model.ngrams(sayable), grammar.most_ngrams)
    return arpa_text([len(unigrams), len(bigrams)], unigrams + bigrams)


def grammar_fst(grammar: Grammar, lang: Lang) -> bytes:
    if grammar.slots:
        return compile_fst(_slot_arcs(grammar.slots, lang), "ilabel")
    options = [f"--disambig-symbol={BACKOFF}", f"--read-symbol-table={lang.folder / 'words.txt'}"]
    return programs.run("arpa2fst", *options, "-", "-", feed=_first_pass(grammar, _sayable(lang)))


def write_const_arpa(path: Path, arpa: Path, lang: Lang) -> None:
    """The whole model as Kaldi's `G.carpa`, for `lattice-lmrescore-const-arpa`."""
    model, ids = ArpaFile(arpa), {word: str(lang.words[word]) for word in _sayable(lang)}
    numbered = (
        Ngram(tuple(ids[word] for word in words), score, backoff) for words, score, backoff in model.ngrams(set(ids))
    )
    marks = [f"--bos-symbol={ids[START]}", f"--eos-symbol={ids[END]}", f"--unk-symbol={ids.get(UNKNOWN, -1)}"]
    with replacing(path) as partial:
        programs.run("arpa-to-const-arpa", *marks, "-", partial, feed=arpa_text(model.counts, numbered))
