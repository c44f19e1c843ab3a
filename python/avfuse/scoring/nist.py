"""NIST's transcript formats, as sclite reads them: trn, STM (timed segments) and CTM (timed words)."""

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from avfuse.errors import AvfuseError

Lines = Sequence[tuple[int, str]]
Track = tuple[str, str]  # a recording and a channel
_SHAPES = {
    "trn": re.compile(r"(.*)\(\s*([^()\s]+)\s*\)"),
    "ctm": re.compile(r"\S+\s+\S+\s+\d*\.\d+\s+\d*\.\d+\s+\S+(\s+\S+)?"),
    "stm": re.compile(r"\S+\s+\S+\s+\S+\s+[\d.]+\s+\d*\.\d+(\s.*)?"),
}
_IGNORED = "ignore_time_segment_in_scoring"


@dataclass(frozen=True)
class Segment:
    key: str  # the recording's name if this is its only segment, else `numbered`
    numbered: str  # sclite's name for it, such as ann-000
    track: Track
    talker: str
    start: float
    end: float
    words: str | None  # None where the time is not to be scored


@dataclass(frozen=True)
class TimedWord:
    line: int
    track: Track
    start: float
    duration: float
    word: str


def _records(lines: Lines) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in lines if not line.startswith(";;"))


def format_of(path: Path, lines: Lines) -> str:
    """`trn`, `ctm`, `stm` or `kaldi`: by a name such as `ref.trn` or `stm`, else by every line's shape."""
    ending = path.name.lower().rpartition(".")[2]
    if ending in _SHAPES:
        return ending
    for name, shape in _SHAPES.items():
        if lines and all(shape.fullmatch(line) for _, line in _records(lines)):
            return name
    return "kaldi"


def _plain(place: str, words: str) -> str:
    if match := re.search(r"\{[^}]*/[^}]*\}?|<ALT_BEGIN>", words, re.IGNORECASE):
        raise AvfuseError(f"{place}: alternations such as {match[0]} are not supported; keep one choice, or use sclite")
    if match := re.search(r"(?<!\S)\(\S+\)(?!\S)", words):
        raise AvfuseError(
            f"{place}: optional words such as {match[0]} are not supported; remove the word or its brackets"
        )
    return words


def _track(recording: str, channel: str) -> Track:
    return recording, {"A": "1", "B": "2"}.get(channel.upper(), channel.upper())


def _seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def trn_entries(path: Path, lines: Lines) -> Iterator[tuple[int, str, str]]:
    """Line number, utterance and words."""
    for number, line in _records(lines):
        match = _SHAPES["trn"].fullmatch(line)
        if not match:
            raise AvfuseError(f"{path}:{number}: a trn line ends with its utterance's name in brackets, as in (ann_01)")
        yield number, match[2], _plain(f"{path}:{number}", match[1])


def trn_talker(key: str) -> str:
    """What precedes the first `-` or `_`, as with sclite's `-i rm`."""
    talker, *rest = re.split("[-_]", key, maxsplit=1)
    return talker if rest else ""


def _stm_fields(path: Path, lines: Lines) -> Iterator[tuple[Track, float, float, str, str]]:
    for number, line in _records(lines):
        try:
            recording, channel, talker, start, end, *words = line.split()
            if _seconds(end) < _seconds(start):
                raise ValueError(end)
        except ValueError:
            raise AvfuseError(
                f"{path}:{number}: an STM line is: recording, channel, talker, start, end (in seconds), words"
            ) from None
        if words and words[0].startswith("<") and words[0].endswith(">"):  # the segment's labels
            del words[0]
        yield _track(recording, channel), float(start), float(end), talker, _plain(f"{path}:{number}", " ".join(words))


def read_stm(path: Path, lines: Lines) -> list[Segment]:
    """The segments in the order of their tracks and times."""
    rows = sorted(_stm_fields(path, lines))
    scored = Counter(track[0] for track, *_, words in rows if words.lower() != _IGNORED)
    spoken: Counter[str] = Counter()
    segments = []
    for track, start, end, talker, words in rows:
        if words.lower() == _IGNORED:
            segments.append(Segment("", "", track, talker, start, end, None))
            continue
        numbered = f"{talker}-{spoken[talker]:03}"
        spoken[talker] += 1
        key = track[0] if scored[track[0]] == 1 else numbered
        segments.append(Segment(key, numbered, track, talker, start, end, words))
    return segments


def read_ctm(path: Path, lines: Lines) -> list[TimedWord]:
    """The words in the order of their tracks and times."""
    words = []
    for number, line in _records(lines):
        _plain(f"{path}:{number}", line)
        try:
            recording, channel, start, duration, word, *rest = line.split()
            if rest and rest[0].upper() != "NA":
                float(rest[0])  # a confidence, and not a second word
            words.append(TimedWord(number, _track(recording, channel), _seconds(start), _seconds(duration), word))
        except ValueError:
            raise AvfuseError(
                f"{path}:{number}: a CTM line is: recording, channel, start, duration (in seconds), word, [confidence]"
            ) from None
    return sorted(words, key=lambda each: (each.track, each.start))


def by_recording(words: Iterable[TimedWord]) -> dict[str, str]:
    found = defaultdict(list)
    for each in words:
        found[each.track[0]].append(each.word)
    return {key: " ".join(own) for key, own in found.items()}


def by_segment(path: Path, words: Sequence[TimedWord], segments: Sequence[Segment]) -> dict[str, str]:
    """As in sclite, a word goes to the first segment that ends after its middle, or else to its track's last."""
    tracks = defaultdict(list)
    for segment in segments:
        tracks[segment.track].append(segment)
    ends = {track: list(accumulate((each.end for each in own), max)) for track, own in tracks.items()}
    heard = {word.track for word in words}
    found: dict[str, list[str]] = {each.key: [] for each in segments if each.words is not None and each.track in heard}
    for word in words:
        if word.track not in tracks:
            raise AvfuseError(f"{path}:{word.line}: the reference has no channel {word.track[1]} of {word.track[0]}")
        own = tracks[word.track]
        segment = own[min(bisect_right(ends[word.track], word.start + word.duration / 2), len(own) - 1)]
        if segment.words is not None:
            found[segment.key].append(word.word)
    return {key: " ".join(own) for key, own in found.items()}


def by_times(path: Path, found: Iterable[Segment], segments: Sequence[Segment]) -> dict[str, str]:
    """The words of an STM of hypotheses, under the keys of the reference's segments with the same times."""
    waiting = defaultdict(list)
    for segment in segments:
        waiting[segment.track, segment.start, segment.end].append(segment)
    table = {}
    for each in found:
        same = waiting[each.track, each.start, each.end]
        if not same:
            raise AvfuseError(
                f"{path}: the reference has no segment of {each.track[0]} from {each.start:g} to {each.end:g} s; "
                "give hypotheses with other times as CTM"
            )
        segment = same.pop(0)
        if segment.words is not None:
            table[segment.key] = each.words or ""
    return table
