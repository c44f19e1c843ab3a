"""Grammars as G.fst: fixed slots, a bigram estimated from text, or the user's ARPA model."""

import gzip
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_text, words_of
from avfuse.kaldi import programs
from avfuse.lang.lang import BACKOFF, Lang, compile_fst

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grammar:
    """`slots` if there are any, else `arpa` if there is one, else a bigram of `sentences`."""

    slots: Sentences = ()
    arpa: Path | None = None
    sentences: Sentences = ()

    def vocabulary(self) -> set[str]:
        if self.arpa and not self.slots:
            unigrams = _read_arpa(self.arpa).partition("\\1-grams:")[2].partition("\n\\")[0]
            return {line.split()[1] for line in unigrams.split("\n") if len(line.split()) > 1} - {"<s>", "</s>"}
        return {word for words in self.slots or self.sentences for word in words}


def _read_arpa(path: Path) -> str:
    with programs.scratch() as folder:
        plain = path
        if path.suffix == ".gz":
            plain = folder / path.stem
            plain.write_bytes(gzip.decompress(path.read_bytes()))
        text = "\n".join("\t".join(words_of(line)) for line in read_text(plain).split("\n")) + "\n"
    if "\\data\\" not in text or "\\end\\" not in text:
        raise AvfuseError(f"{path}: not a whole ARPA language model: it needs \\data\\ and \\end\\")
    return text.replace("\nngram\t", "\nngram ")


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


def grammar_fst(grammar: Grammar, lang: Lang) -> bytes:
    if grammar.slots:
        return compile_fst(_slot_arcs(grammar.slots, lang), "ilabel")
    known = ([word for word in words if word in lang.words] for words in grammar.sentences)
    arpa = _read_arpa(grammar.arpa) if grammar.arpa else bigram_arpa(known)
    symbols = f"--read-symbol-table={lang.folder / 'words.txt'}"
    return programs.run("arpa2fst", f"--disambig-symbol={BACKOFF}", symbols, "-", "-", feed=[arpa.encode()])
