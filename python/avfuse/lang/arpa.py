"""ARPA language models, plain or gzipped, read as a stream: a model is never held in memory whole."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

from avfuse.errors import AvfuseError
from avfuse.io.text import words_of

START, END = "<s>", "</s>"


class Ngram(NamedTuple):
    words: tuple[str, ...]
    score: float  # log10 of the last word's probability after the others
    backoff: float = 0.0  # log10 of the weight that shorter histories get after these words


def _lines(path: Path) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The number and the fields of each line that is not blank."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if fields := words_of(line):
                    yield number, fields
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise AvfuseError(f"{path}: truncated or damaged ({error})") from None
    except UnicodeDecodeError:
        raise AvfuseError(f"{path}: not UTF-8 text; give an ARPA model as UTF-8, plain or as .gz") from None


def _merged(ngrams: Iterable[Ngram]) -> Iterator[Ngram]:
    """Of n-grams that differed only in letter case, the likeliest. Kaldi refuses one that comes twice."""
    twins: set[str] = set()
    for order, section in groupby(ngrams, lambda ngram: len(ngram.words)):
        held: dict[tuple[str, ...], Ngram] = {}
        for ngram in section:
            if order > 1 and twins.isdisjoint(ngram.words):
                yield ngram
                continue
            if order == 1 and ngram.words in held:
                twins.update(ngram.words)
            held[ngram.words] = max(ngram, held.get(ngram.words, ngram))
        yield from held.values()


class ArpaFile:
    """One pass over a model. As in Kaldi, everything before the line `\\data\\` is a comment."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, _lines(path)
        self.counts: list[int] = []  # of each order, as the header states them
        if not any(fields == ("\\data\\",) for _, fields in self._lines):
            raise AvfuseError(f"{path}: not an ARPA language model: it has no line \\data\\")
        for number, fields in self._lines:
            if fields == ("\\1-grams:",) and self.counts:
                break
            if not (stated := re.fullmatch(rf"ngram{len(self.counts) + 1}=(\d+)", "".join(fields))):
                raise AvfuseError(f"{path}:{number}: expected ngram {len(self.counts) + 1}=COUNT, or \\1-grams:")
            self.counts.append(int(stated[1]))

    def ngrams(self, known: set[str] | None = None) -> Iterator[Ngram]:
        """In lower case, shortest first. With `known`, only those whose words are all in it."""
        return _merged(ngram for ngram in self._parsed() if known is None or known.issuperset(ngram.words))

    def _parsed(self) -> Iterator[Ngram]:
        order = 1
        for number, fields in self._lines:
            if fields[0] == "\\end\\":
                for _ in self._lines:  # gzip's checksum comes last
                    pass
                return
            if fields[0] == f"\\{order + 1}-grams:" and order < len(self.counts):
                order += 1
                continue
            try:
                if not order < len(fields) <= order + 2:
                    raise ValueError
                ngram = Ngram(fields[1 : order + 1], float(fields[0]), *map(float, fields[order + 1 :]))
            except ValueError:
                raise AvfuseError(
                    f"{self._path}:{number}: expected a log probability, {order} words and an optional back-off weight"
                ) from None
            yield ngram
        raise AvfuseError(f"{self._path}: truncated: an ARPA language model ends with \\end\\")


def read_vocabulary(path: Path) -> set[str]:
    """Reading stops after the unigrams."""
    unigrams = takewhile(lambda ngram: len(ngram.words) == 1, ArpaFile(path).ngrams())
    return {ngram.words[0] for ngram in unigrams} - {START, END}


def arpa_text(counts: Sequence[int], ngrams: Iterable[Ngram]) -> Iterator[bytes]:
    """A model for Kaldi's programs, which take `counts` as upper limits."""
    yield b"\\data\\\n"
    for order, count in enumerate(counts, 1):
        yield f"ngram {order}={count}\n".encode()
    order = 0
    for words, score, backoff in ngrams:
        while order < len(words):
            order += 1
            yield f"\n\\{order}-grams:\n".encode()
        weight = f"\t{backoff}" if backoff and order < len(counts) else ""
        yield f"{score}\t{' '.join(words)}{weight}\n".encode()
    for empty in range(order + 1, len(counts) + 1):
        yield f"\n\\{empty}-grams:\n".encode()
    yield b"\n\\end\\\n"
