"""Grammars as G.fst: fixed slots, a bigram estimated from text, or the user's ARPA model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from avfuse.kaldi import programs
from avfuse.lang.arpa import ArpaFile, arpa_text, read_vocabulary
from avfuse.lang.lang import BACKOFF, Lang, compile_fst
from avfuse.lang.lexicon import UNKNOWN

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grammar:
    """`slots` if there are any, else `arpa` if there is one, else a bigram of `sentences`."""

    slots: Sentences = ()
    arpa: Path | None = None
    sentences: Sentences = ()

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


def grammar_fst(grammar: Grammar, lang: Lang) -> bytes:
    if grammar.slots:
        return compile_fst(_slot_arcs(grammar.slots, lang), "ilabel")
    sayable = _sayable(lang)
    if grammar.arpa:
        model = ArpaFile(grammar.arpa)
        text = arpa_text(model.counts, model.ngrams(sayable))
    else:
        text = iter([bigram_arpa([word for word in words if word in sayable] for words in grammar.sentences).encode()])
    symbols = f"--read-symbol-table={lang.folder / 'words.txt'}"
    return programs.run("arpa2fst", f"--disambig-symbol={BACKOFF}", symbols, "-", "-", feed=text)
