"""Phone sets, and reading Kaldi's `lang/` folders."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_json, read_table, read_text, write_lines
from avfuse.kaldi import programs
from avfuse.lang.lexicon import UNKNOWN, Lexicon, phones_in, read_lexicon

POSITIONS = ("_B", "_E", "_I", "_S")
BACKOFF = "#0"
OF_PHONES = "words_are_phones.txt"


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

    @property
    def quiet(self) -> list[int]:
        """The ids of silence and garbage."""
        return [number for name, number in self.ids.items() if bare(name) in {"sil", self.garbage, *self.silences}]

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


def phone_families(phones: PhoneSet) -> list[list[str]]:
    """Each phone in all its word positions."""
    families: dict[str, list[str]] = {}
    for name in phones.ids:
        families.setdefault(bare(name), []).append(name)
    return list(families.values())


class Lang:
    """One of Kaldi's lang folders, or as much of it as a graph folder holds.

    The lang of a format-1 model has `phones.json` and `lexicon.txt` instead of `phones/`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._format_1 = (folder / "phones.json").exists() and not (folder / "phones").exists()

    @cached_property
    def words(self) -> dict[str, int]:
        return read_symbols(self.folder / "words.txt")

    @cached_property
    def word_names(self) -> dict[int, str]:
        return {number: word for word, number in self.words.items()}

    @cached_property
    def unknown(self) -> str:
        """The word that stands for any word outside the vocabulary."""
        path = self.folder / "oov.txt"
        return read_text(path).strip() if path.exists() and not self._format_1 else UNKNOWN

    def _spellings(self, only: str = "") -> Iterator[tuple[str, tuple[str, ...]]]:
        """The lines of `align_lexicon.txt`, all or one word's. The word <eps> has the pauses."""
        text = read_text(self.folder / "phones" / "align_lexicon.txt")
        for match in re.finditer(rf"^({re.escape(only) or '[^ ]+'}) [^ ]+ (.*)", text, re.MULTILINE):
            yield match[1], tuple(map(bare, match[2].split()))

    @cached_property
    def lexicon(self) -> Lexicon:
        """Pronunciations without the marks of word position."""
        if self._format_1:
            return read_lexicon(self.folder / "lexicon.txt")
        lexicon: Lexicon = {}
        for word, phones in self._spellings():
            if word != "<eps>" and phones not in lexicon.setdefault(word, []):
                lexicon[word].append(phones)
        return lexicon

    @cached_property
    def phones(self) -> PhoneSet:
        if self._format_1:
            return PhoneSet(**read_json(self.folder / "phones.json"))
        ids = {name: n for name, n in read_symbols(self.folder / "phones.txt").items() if n and name[0] != "#"}
        quiet = [name for name, number in ids.items() if number in self.quiet]
        pauses, garbage = quiet[:1], bare(quiet[-1])
        if (self.folder / "phones" / "align_lexicon.txt").exists():
            pauses = [phones[0] for _, phones in self._spellings("<eps>")]
            garbage = next((phones[0] for _, phones in self._spellings(self.unknown)), garbage)
        return PhoneSet(ids, {name: 0.5 / len(pauses) for name in pauses}, garbage)

    @cached_property
    def quiet(self) -> list[int]:
        """The ids of the phones that are not speech."""
        if self._format_1:
            return self.phones.quiet
        return [int(number) for number in read_text(self.folder / "phones" / "silence.csl").split(":")]

    @property
    def disambiguation(self) -> Path:
        """The list of the disambiguation symbols' ids."""
        return self.folder / ("disambig.int" if self._format_1 else "phones/disambig.int")

    @cached_property
    def spells_phones(self) -> bool:
        """Whether its words are phones, as those of a phone bigram are."""
        return (self.folder / "phones" / OF_PHONES).exists()

    def transcripts(self, text: Mapping[str, Sequence[str]]) -> bytes:
        """A text archive of word ids."""
        unknown = self.words[self.unknown]
        lines = (
            f"{key} {' '.join(str(self.words.get(word, unknown)) for word in words)}\n" for key, words in text.items()
        )
        return "".join(lines).encode()
