"""From text as people type it to the words that were said: the one place where transcripts are normalised."""

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from avfuse.io.text import words_of
from avfuse.lang.arpa import read_vocabulary
from avfuse.lang.lexicon import UNKNOWN, is_arpabet, read_user_lexicon

# Every apostrophe and hyphen becomes the keyboard's. Soft hyphens and direction marks, which nobody sees, go.
_FOLDED = str.maketrans("’‘ʼ´`′‐‑\u200b", "''''''-- ", "\u00ad\u200e\u200f\u2060\ufeff")
_JOINERS = "'\u200c\u200d"  # these may stand inside a word
_LRS = re.compile(r"text:(.*?)(?: conf: \d.*| word start end asdscore.*)?")
_SPHINX_ID = re.compile(r"(?<=</s>) ?\([^()]*\)$|(?<= )\((?=\S*[a-z])(?=\S*[\d_])(?!\d+[a-z]+\))[\w./-]+\)$")
_PAUSE = re.compile(r"</?s>|<eps>|[—―…]|--+|\.\.+")
_EVENT = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}|<[^\s<>](?:[^<>]*[^\s<>])?>|\+\+\w+\+\+|(?<=\w)\(\d\)")
_TOKEN = re.compile(rf"[$£€][\d.,]*\d (?:thousand|million|billion|trillion)\b|(?:{_EVENT.pattern}|\S)+")
_MEANT = re.compile(rf"{_EVENT.pattern}|[$£€%&+=@]")
_SIGNS = str.maketrans({"&": " and ", "%": " percent ", "+": " plus ", "=": " equals ", "@": " at "})


@cache
def _is_letter(character: str) -> bool:
    """In any script. Digits and combining marks count."""
    return unicodedata.category(character)[0] in "LNM"


@dataclass(frozen=True)
class Vocabulary:
    """The words of a user's lexicon and language model, which transcripts keep as they are spelled there."""

    spellings: dict[str, str] = field(default_factory=dict)  # by the form with the keyboard's apostrophe and hyphen
    english: bool = True  # whether digits and signs are read as English words

    @classmethod
    def of(cls, words: Iterable[str], english: bool = True) -> Vocabulary:
        spellings = {word.translate(_FOLDED): word for word in sorted(words, reverse=True)}
        return cls(spellings, english)

    @classmethod
    def read(cls, lexicon: Path | None, arpa: Path | None) -> Vocabulary:
        own = read_user_lexicon(lexicon) if lexicon else {}
        return cls.of(own.keys() | (read_vocabulary(arpa) if arpa else set()), is_arpabet(own))

    def find(self, token: str, is_last: bool) -> str | None:
        """The longest word that `token` is, but for the punctuation around it."""
        letters = [place for place, character in enumerate(token) if _is_letter(character)]
        if not letters:
            return None
        forms = [token[start:end] for start in range(letters[0] + 1) for end in range(letters[-1] + 1, len(token) + 1)]
        known = [form for form in forms if form in self.spellings or form == UNKNOWN]
        if _MEANT.search(token):  # `[noise]` is not the word "noise", nor `$5` the word "5"
            known = [form for form in known if _MEANT.findall(form) == _MEANT.findall(token)]
        if not known:
            return None
        word = max(known, key=len)
        if is_last and word.removesuffix(".") in known:  # the sentence's full stop, not that of an initial
            word = word.removesuffix(".")
        return self.spellings.get(word, word)


def _pieces(text: str) -> list[str]:
    """What punctuation and symbols divide `text` into."""
    spaced = "".join(character if _is_letter(character) or character in _JOINERS else " " for character in text)
    pieces = (piece.strip(_JOINERS) for piece in spaced.split())
    return [piece for piece in pieces if any(unicodedata.category(character)[0] != "M" for character in piece)]


def _in_english(text: str) -> str:
    if any(map(str.isdecimal, text)):
        from avfuse.lang.numbers import spell_numbers

        text = spell_numbers(text)
    return text.translate(_SIGNS)


def _unlisted(token: str, vocabulary: Vocabulary) -> list[str]:
    """The words of a token that is not itself one of the user's."""
    text = _EVENT.sub(" ", token)
    pieces = _pieces(_in_english(text))
    if not vocabulary.english and not all(piece in vocabulary.spellings for piece in pieces):
        pieces = _pieces(text)
    return [vocabulary.spellings.get(piece, piece) for piece in pieces]


def spoken_words(transcript: str, vocabulary: Vocabulary | None = None) -> tuple[str, ...]:
    """The words of a transcript, in lower case, without punctuation, labels or events, and with numbers in words."""
    vocabulary = vocabulary or Vocabulary()
    unescaped = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), transcript)  # as subtitles leave them
    text = " ".join(words_of(unescaped.translate(_FOLDED)))
    if labelled := _LRS.fullmatch(text):
        text = labelled[1]
    tokens = _TOKEN.findall(_PAUSE.sub(" ", _SPHINX_ID.sub("", text)))
    words = []
    for number, token in enumerate(tokens, 1):
        if token.isalpha():
            words.append(vocabulary.spellings.get(token, token))
        elif word := vocabulary.find(token, number == len(tokens)):
            words.append(word)
        else:
            words += _unlisted(token, vocabulary)
    return tuple(words)
