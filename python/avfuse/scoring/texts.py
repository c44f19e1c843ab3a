"""Pairing a reference file with hypothesis files, each in Kaldi's text form or one of NIST's."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_lines
from avfuse.lang.lexicon import UNKNOWN
from avfuse.scoring import nist

Transcripts = dict[str, list[str]]


@dataclass(frozen=True)
class _File:
    words: dict[str, str]
    talkers: dict[str, str] = field(default_factory=dict)
    segments: Sequence[nist.Segment] = ()


@dataclass(frozen=True)
class Texts:
    said: Transcripts
    found: list[Transcripts]  # for each hypothesis file
    talkers: dict[str, str]  # where the reference names them


def _kaldi_entries(lines: nist.Lines) -> Iterator[tuple[int, str, str]]:
    for number, line in lines:
        key = line.split(maxsplit=1)[0]
        yield number, key, line[len(key) :]


def _read(path: Path, segments: Sequence[nist.Segment] = ()) -> _File:
    """Hypotheses for the `segments` of an STM reference come back under those segments' keys."""
    lines = list(read_lines(path))
    kind = nist.format_of(path, lines)
    if kind == "ctm":
        timed = nist.read_ctm(path, lines)
        return _File(nist.by_segment(path, timed, segments) if segments else nist.by_recording(timed))
    if kind == "stm":
        own = nist.read_stm(path, lines)
        if segments:
            return _File(nist.by_times(path, own, segments))
        words = {each.key: each.words for each in own if each.words is not None}
        return _File(words, {each.key: each.talker for each in own}, own)
    entries = nist.trn_entries(path, lines) if kind == "trn" else _kaldi_entries(lines)
    if segments:
        keys = {each.numbered.lower(): each.key for each in segments}
        entries = ((number, keys.get(key.lower(), key), text) for number, key, text in entries)
    words = {}
    for number, key, text in entries:
        if key in words:
            raise AvfuseError(f"{path}:{number}: duplicate key {key}")
        words[key] = text
    return _File(words, {key: nist.trn_talker(key) for key in words} if kind == "trn" else {})


def _case(text: str) -> bool | None:
    """True for all capitals, False for none, None for a mixture. Markers such as <UNK> do not count."""
    plain = text if "<" not in text else " ".join(word for word in text.split() if word[0] != "<")
    return True if plain.isupper() else False if plain.islower() else None


def read_texts(reference: Path, hypotheses: Sequence[Path], fold_case: bool = False) -> Texts:
    """Each file's tokens by utterance.

    Letter case is ignored, unless all the files mix cases, as phone sets that tell `s` from `S` do, and there is no
    `fold_case`. <unk> is dropped from the hypotheses, unless the reference has it too.
    """
    said = _read(reference)
    if not said.words:
        raise AvfuseError(f"{reference} holds no utterances")
    tables = [said.words]
    for path in hypotheses:
        tables.append(_read(path, said.segments).words)
        if unknown := [key for key in tables[-1] if key not in said.words]:
            known = some(said.words, 3)
            raise AvfuseError(f"{path} has utterances that {reference} lacks: {some(unknown)}. That has {known}")
    texts = [unicodedata.normalize("NFC", "\n".join(table.values())) for table in tables]
    if fold_case or len({_case(text) for text in texts}) > 1:
        texts = [text.lower() for text in texts]
    tokens = []
    for table, text in zip(tables, texts, strict=True):
        lines = [line.split() for line in text.split("\n")]
        if "<" in text and UNKNOWN not in texts[0].lower():
            lines = [[word for word in line if word.lower() != UNKNOWN] for line in lines]
        tokens.append(dict(zip(table, lines, strict=False)))
    return Texts(tokens[0], tokens[1:], said.talkers)
