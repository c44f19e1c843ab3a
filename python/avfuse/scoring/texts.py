"""Pairing a reference and a hypothesis file."""

import unicodedata
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_table

Transcripts = dict[str, list[str]]


def _case(text: str) -> bool | None:
    """True for all capitals, False for none, None for a mixture. Markers such as <UNK> do not count."""
    plain = text if "<" not in text else " ".join(word for word in text.split() if word[0] != "<")
    return True if plain.isupper() else False if plain.islower() else None


def read_pair(reference: Path, hypothesis: Path) -> tuple[Transcripts, Transcripts]:
    """Both files' tokens by utterance.

    Letter case is ignored, unless both files mix cases, as phone sets that tell `s` from `S` do.
    """
    said, found = read_table(reference), read_table(hypothesis)
    if not said:
        raise AvfuseError(f"{reference} holds no utterances")
    if unknown := [key for key in found if key not in said]:
        raise AvfuseError(f"{hypothesis} has utterances that {reference} lacks: {some(unknown)}")
    texts = [unicodedata.normalize("NFC", "\n".join(table.values())) for table in (said, found)]
    cases = [_case(text) for text in texts]
    if cases[0] != cases[1]:
        texts = [text.lower() for text in texts]
    first, second = (
        dict(zip(table, map(str.split, text.split("\n")), strict=False))
        for table, text in zip((said, found), texts, strict=True)
    )
    return first, second
