"""Transcripts with times: subtitles, TextGrids and the word times of LRS2 and LRS3. Each cue becomes an utterance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_text, words_of
from avfuse.kaldi.datadir import Utterance

SUFFIXES = (".srt", ".vtt", ".textgrid")
LONGEST = 15.0  # seconds, to which timed words are joined
_PAUSE, _MARGIN = 0.3, 0.5  # seconds: that part two utterances, and that are kept around one
_FLASH = 0.05  # seconds: no cue so short is speech
_NOT_SAID = re.compile(r"^[-–>\s]*(?:[A-Z][A-Z. ]*\d*:(?= ))?|\([^()]*\)")  # a speaker's name, and sounds
_SILENCES = ("sil", "sp", "spn", "pau", "<p:>", "#", "_")
_TIERS = ("sentence|utterance|transcri|ortho|text", "word", "^(?!.*(phon|syll|segment))")  # in order of preference


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def _joined(words: Sequence[Cue]) -> list[Cue]:
    """Timed words as utterances: cut at each pause and, where that leaves one too long, at its widest gap."""
    if len(words) < 2:
        return list(words)
    middle = (words[0].start + words[-1].end) / 2
    gap, _, cut = max(
        (words[n].start - words[n - 1].end, -abs(words[n].start - middle), n) for n in range(1, len(words))
    )
    if gap < _PAUSE and words[-1].end - words[0].start <= LONGEST:
        return [Cue(words[0].start, words[-1].end, " ".join(word.text for word in words))]
    return _joined(words[:cut]) + _joined(words[cut:])


def _subtitles(path: Path) -> Iterator[Cue]:
    import pysubs2

    events = pysubs2.SSAFile.from_string(read_text(path), format_=path.suffix[1:].lower()).events
    previous: list[str] = []
    for event in events:
        lines = [line.strip() for line in event.plaintext.splitlines() if line.strip()]
        new = lines[1:] if len(lines) > 1 and lines[:1] == previous[-1:] else lines  # rolling captions repeat a line
        previous = lines
        yield Cue(event.start / 1000, event.end / 1000, " ".join(_NOT_SAID.sub("", line) for line in new))


def _textgrid(path: Path) -> list[Cue]:
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    except (PraatioException, ValueError, LookupError, AttributeError) as error:
        raise AvfuseError(f"{path}: not a readable TextGrid ({error})") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier) and tier.entries]
    named = ([tier for tier in tiers if re.search(pattern, tier.name.lower())] for pattern in _TIERS)
    chosen = next(filter(None, named), [])
    if len(chosen) > 1 and not all("word" in tier.name.lower() for tier in chosen):
        raise AvfuseError(
            f"{path}: cannot tell which of the tiers {some(tier.name for tier in chosen)} is the transcript"
        )
    cues = []
    for tier in chosen:
        own = [Cue(*entry) for entry in tier.entries if entry.label.lower() not in _SILENCES]
        cues += _joined(own) if own and median(len(cue.text.split()) for cue in own) == 1 else own
    return cues


def read_cues(path: Path) -> list[Cue]:
    found = _textgrid(path) if path.suffix.lower() == ".textgrid" else _subtitles(path)
    if not (cues := sorted(cue for cue in found if cue.end - cue.start > _FLASH and cue.text.strip())):
        raise AvfuseError(f"{path} holds no timed text")
    return cues


def word_times(transcript: str) -> list[Cue]:
    """Those of a long clip of LRS2 or LRS3; none for any other transcript."""
    rows = re.findall(r"^(\S+)[ \t]+([\d.]+)[ \t]+([\d.]+)\b", transcript.partition("WORD START END")[2], re.MULTILINE)
    words = [Cue(float(start), float(end), word) for word, start, end in rows]
    return _joined(words) if words and words[-1].end > LONGEST else []


def segment_of(recording: Utterance, start: float, end: float, text: str = "") -> Utterance:
    key = f"{recording.key}-{round(100 * start):07}-{round(100 * end):07}"
    return replace(
        recording, key=key, words=words_of(text), recording=recording.key, start=round(start, 2), end=round(end, 2)
    )


def segments_of(recording: Utterance, cues: Sequence[Cue]) -> list[Utterance]:
    """Each with a little of the silence around it. Of cues with the same times, the texts are joined."""
    texts: dict[tuple[float, float], str] = {}
    for start, end, text in cues:
        texts[start, end] = f"{texts.get((start, end), '')} {text}"
    ends, starts = [-2 * _MARGIN, *(end for _, end in texts)], [*(start for start, _ in texts), float("inf")]
    segments = []
    for ((start, end), text), before, after in zip(texts.items(), ends, starts[1:], strict=False):
        lead, tail = (min(max(gap / 2, 0), _MARGIN - 0.1) for gap in (start - before, after - end))
        segments.append(segment_of(recording, max(start - lead, 0), end + tail, text))
    return segments
