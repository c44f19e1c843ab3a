"""Kaldi data directories, plus `video.scp`."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.files import locate
from avfuse.io.media import ArchiveEntry, MediaSource, parse_source
from avfuse.io.text import read_table, read_text, write_table

TABLES = ("wav.scp", "video.scp", "segments", "text", "utt2spk", "spk2utt")
MIN_UTTERANCE, MAX_UTTERANCE = 0.1, 120.0  # seconds; Kaldi's extract-segments skips shorter ones
MODEL_LABELLED = "model_labelled"  # lists the utterances whose text no person wrote
_SEGMENT_FIELDS = "a recording, a start, and a later end or -1; then at most a channel, counted from 0"
_SHARD_SIZE = 50


@dataclass(frozen=True)
class Utterance:
    key: str
    speaker: str
    words: tuple[str, ...]
    sound: MediaSource | None
    video: Path | None = None
    recording: str | None = None  # set where the utterance is a segment
    start: float = 0.0
    end: float | None = None
    channel: int | None = None  # counted from 0; None for the mix


def _segment(line: str) -> tuple[str, float, float | None, int | None]:
    recording, start, end, *rest = line.split()
    first, last, channel = float(start), float(end), int(rest[0]) if rest else None
    if not (math.isfinite(last) and first >= 0 and (last == -1 or last > first)) or len(rest) > 1 or (channel or 0) < 0:
        raise ValueError
    return recording, first, None if last == -1 else last, channel


def _segment_line(utterance: Utterance) -> str:
    line = f"{utterance.recording or utterance.key} {utterance.start} {utterance.end or -1}"
    return line if utterance.channel is None else f"{line} {utterance.channel}"


def examine(folder: Path, transcribed: bool = True) -> tuple[list[Utterance], list[str]]:
    """The utterances that a data directory describes in full, and everything that is wrong with its tables."""
    if not folder.is_dir():
        raise AvfuseError(f"{folder} is not a folder")
    problems: list[str] = []
    tables = {name: read_table(folder / name, problems) for name in TABLES if (folder / name).exists()}
    if transcribed and "text" not in tables:
        problems.append(f"{folder / 'text'} is missing")
    if "wav.scp" not in tables and "video.scp" not in tables:
        problems.append(f"{folder} has neither wav.scp nor video.scp")
    sounds, videos, text = (tables.get(name, {}) for name in ("wav.scp", "video.scp", "text"))
    listed = tables.get("segments", sounds | videos)
    speakers = tables.get("utt2spk") or {u: s for s, line in tables.get("spk2utt", {}).items() for u in line.split()}
    utterances = []
    for key in sorted(listed.keys() | text.keys() | speakers.keys()):
        known = len(problems)
        needed = {"text": text, "segments" if "segments" in tables else "wav.scp or video.scp": listed}
        for name, table in (needed | ({"utt2spk": speakers} if speakers else {})).items():
            if key not in table and table:
                problems.append(f"{folder}: utterance {key} is missing from {name}")
        if key not in listed or (text and key not in text):
            continue
        if len(speakers.get(key, key).split()) != 1:
            problems.append(f"{folder / 'utt2spk'}: utterance {key} needs exactly one speaker")
        try:
            recording, start, end, channel = _segment(listed[key]) if "segments" in tables else (None, 0.0, None, None)
        except ValueError:
            problems.append(f"{folder / 'segments'}: {key} needs {_SEGMENT_FIELDS}")
            continue
        line, video = sounds.get(recording or key), videos.get(recording or key)
        if not line and not video:
            problems.append(f"{folder}: neither wav.scp nor video.scp gives a file for {recording or key}")
        sound = parse_source(folder, line) if line else None
        picture = locate(folder, video) if video else None
        sound_file = sound.archive if isinstance(sound, ArchiveEntry) else sound
        for name, file in (("wav.scp", sound_file), ("video.scp", picture)):
            if isinstance(file, Path) and not os.path.isfile(file):
                problems.append(f"{folder / name}: {recording or key}: there is no file {file}")
        if len(problems) == known:
            speaker = speakers.get(key, key)
            words = tuple(text.get(key, "").split())
            utterances.append(Utterance(key, speaker, words, sound, picture, recording, start, end, channel))
    if not utterances and not problems:
        problems.append(f"{folder} lists no utterances")
    return utterances, problems


def read_data(folder: Path, transcribed: bool = True) -> list[Utterance]:
    """The words stay exactly as they stand. Unless `transcribed`, there need be none."""
    utterances, problems = examine(folder, transcribed)
    if problems:
        more = f" ({len(problems) - 1} more: avfuse validate lists them)" if len(problems) > 1 else ""
        raise AvfuseError(problems[0] + more)
    return utterances


def speaker_lists(utterances: Iterable[Utterance]) -> dict[str, str]:
    """The table `spk2utt`."""
    spoken: dict[str, list[str]] = {}
    for utterance in utterances:
        spoken.setdefault(utterance.speaker, []).append(utterance.key)
    return {speaker: " ".join(sorted(keys)) for speaker, keys in spoken.items()}


def write_data(folder: Path, utterances: Sequence[Utterance]) -> None:
    tables: dict[str, dict[str, object]] = {
        "text": {u.key: " ".join(u.words) for u in utterances},
        "utt2spk": {u.key: u.speaker for u in utterances},
        "spk2utt": dict(speaker_lists(utterances)),
        "wav.scp": {u.recording or u.key: u.sound for u in utterances if u.sound},
        "video.scp": {u.recording or u.key: u.video for u in utterances if u.video},
    }
    if any(u.recording for u in utterances):
        tables["segments"] = {u.key: _segment_line(u) for u in utterances}
    for name, table in tables.items():
        if table:
            write_table(folder / name, table)


def read_set(folder: Path) -> str | None:
    """Which of the recipe's sets a data directory holds, if it says."""
    return read_text(folder / "set").strip() if (folder / "set").is_file() else None


def split[T](utterances: Sequence[T]) -> list[Sequence[T]]:
    """Consecutive shards, the unit of parallel work. Their number depends on the data alone."""
    total = len(utterances)
    count = min(2 * math.ceil(total / (2 * _SHARD_SIZE)), total)
    return [utterances[total * shard // count : total * (shard + 1) // count] for shard in range(count)]


def read_words(folder: Path) -> dict[str, tuple[str, ...]]:
    return {key: tuple(line.split()) for key, line in sorted(read_table(folder / "text").items())}
