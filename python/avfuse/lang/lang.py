"""A `lang/` folder: Kaldi's symbol tables and lexicon transducers for one phone set."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_json, read_table, write_json, write_lines
from avfuse.kaldi import programs
from avfuse.lang.lexicon import UNKNOWN, Lexicon, phones_in, read_lexicon, write_lexicon

POSITIONS = ("_B", "_E", "_I", "_S")
BACKOFF = "#0"


def bare(phone: str) -> str:
    return phone[:-2] if phone.endswith(POSITIONS) else phone


@dataclass(frozen=True)
class PhoneSet:
    ids: dict[str, int]
    silences: dict[str, float]  # the phones that may stand between words, each with its probability
    garbage: str  # the pronunciation of an unknown word

    @cached_property
    def positional(self) -> bool:
        return any(phone.endswith("_B") for phone in self.ids)

    def spell(self, phones: Sequence[str]) -> list[int]:
        """A word's phone ids, with word-position suffixes where the set has them."""
        marks = ["_S"] if len(phones) == 1 else ["_B", *["_I"] * (len(phones) - 2), "_E"]
        return [self.ids.get(phone + mark) or self.ids[phone] for phone, mark in zip(phones, marks, strict=True)]


def new_phone_set(lexicon: Lexicon, positional: bool, silence: float = 0.5) -> PhoneSet:
    speech = sorted(phones_in(lexicon) - {"sil", "spn"})
    names = ["sil", "spn", *(phone + mark for phone in speech for mark in (POSITIONS if positional else ("",)))]
    return PhoneSet({name: number for number, name in enumerate(names, 1)}, {"sil": silence} if silence else {}, "spn")


def read_symbols(path: Path) -> dict[str, int]:
    try:
        return {symbol: int(number) for symbol, number in read_table(path).items()}
    except ValueError:
        raise AvfuseError(f"{path}: each line must hold a symbol and a number") from None


def write_symbols(path: Path, ids: Mapping[str, int]) -> None:
    write_lines(path, (f"{symbol} {number}" for symbol, number in ids.items()))


def compile_fst(lines: Iterable[str], sort: str) -> bytes:
    return programs.pipeline(
        ["fstcompile"], ["fstarcsort", f"--sort_type={sort}"], feed=["\n".join(lines).encode() + b"\n"]
    )


def _disambiguated(entries: Sequence[tuple[int, list[int]]], first: int) -> list[tuple[int, list[int]]]:
    """Give homophones, and pronunciations that begin another, a distinct final symbol from `first` up."""
    counts = Counter(tuple(phones) for _, phones in entries)
    prefixes = {phones[:length] for phones in counts for length in range(1, len(phones))}
    used: Counter[tuple[int, ...]] = Counter()
    result = []
    for word, phones in entries:
        key = tuple(phones)
        result.append((word, [*phones, first + used[key]] if counts[key] > 1 or key in prefixes else phones))
        used[key] += 1
    return result


def _lexicon_arcs(entries: Sequence[tuple[int, list[int]]], phones: PhoneSet, mark: int = 0) -> Iterator[str]:
    """L: words leave state 1, and end there or go through a silence. `mark` is a symbol to follow silence."""
    silent = sum(phones.silences.values())
    direct = -math.log(1 - silent)
    yield f"0 1 0 0 {direct}"
    for name, probability in phones.silences.items():
        yield f"2 3 {phones.ids[name]} 0 {-math.log(probability / silent)}"
    if silent:
        yield f"0 2 0 0 {-math.log(silent)}\n3 1 {mark} 0"
    free = 4
    for word, spelling in entries:
        state, label = 1, word
        for phone in spelling[:-1]:
            yield f"{state} {free} {phone} {label}"
            state, label, free = free, 0, free + 1
        yield f"{state} 1 {spelling[-1]} {label} {direct}"
        if silent:
            yield f"{state} 2 {spelling[-1]} {label} {-math.log(silent)}"
    yield "1"


def make_lang(folder: Path, lexicon: Lexicon, phones: PhoneSet) -> None:
    lexicon = lexicon | {UNKNOWN: [(phones.garbage,)]}
    words = {word: number for number, word in enumerate(["<eps>", *sorted(lexicon), BACKOFF, "<s>", "</s>"])}
    entries = [(words[word], phones.spell(variant)) for word in sorted(lexicon) for variant in lexicon[word]]
    backoff = max(phones.ids.values()) + 1
    marked = _disambiguated(entries, backoff + 2)
    symbols = range(backoff, max(backoff + 1, *(spelling[-1] for _, spelling in marked)) + 1)
    write_symbols(folder / "words.txt", words)
    write_symbols(folder / "phones.txt", {"<eps>": 0} | phones.ids | {f"#{n - backoff}": n for n in symbols})
    write_lines(folder / "disambig.int", map(str, symbols))
    write_lexicon(folder / "lexicon.txt", lexicon)
    write_json(folder / "phones.json", asdict(phones))
    (folder / "L.fst").write_bytes(compile_fst(_lexicon_arcs(entries, phones), "olabel"))
    loop = f"1 1 {backoff} {words[BACKOFF]}"
    (folder / "L_disambig.fst").write_bytes(compile_fst([*_lexicon_arcs(marked, phones, backoff + 1), loop], "olabel"))


class Lang:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.phones = PhoneSet(**read_json(folder / "phones.json"))
        self.words = read_symbols(folder / "words.txt")

    @cached_property
    def lexicon(self) -> Lexicon:
        return read_lexicon(self.folder / "lexicon.txt")

    @cached_property
    def word_names(self) -> dict[int, str]:
        return {number: word for word, number in self.words.items()}

    def transcripts(self, text: Mapping[str, Sequence[str]]) -> bytes:
        """A text archive of word ids."""
        unknown = self.words[UNKNOWN]
        lines = (
            f"{key} {' '.join(str(self.words.get(word, unknown)) for word in words)}\n" for key, words in text.items()
        )
        return "".join(lines).encode()
