"""Checking a data directory, tables and media, and repairing its tables."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path

from avfuse.data.extract import by_recording, read_recording
from avfuse.errors import AvfuseError, describe
from avfuse.io.tables import read_matrices
from avfuse.io.text import read_entries, read_table, write_table
from avfuse.kaldi.datadir import TABLES, Utterance, examine, speaker_lists

_RATE = 1000  # the sound is decoded only to be measured
_BY_UTTERANCE = (
    "feats.scp",
    "utt2dur",
    "utt2num_frames",
    "utt2lang",
    "utt2uniq",
    "vad.scp",
)  # Kaldi's own, kept in step


def _media_problems(utterances: Sequence[Utterance]) -> dict[str, str]:
    """For the utterances of one recording."""
    return {key: f"{key}: {fault}" for key, fault in read_recording(utterances, _RATE)[1].items()}


def _ambiguous(folder: Path) -> set[str]:
    """Keys that a table repeats with different values: there is no telling which line is right."""
    keys = set()
    for name in TABLES[:-1]:
        if (folder / name).exists():
            distinct = {(key, tuple(value.split())) for _, key, value in read_entries(folder / name)}
            keys |= {key for key, times in Counter(key for key, _ in distinct).items() if times > 1}
    return keys


def check(folder: Path) -> tuple[list[Utterance], list[str]]:
    """The sound utterances, and all the problems."""
    utterances, problems = examine(folder)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        faulty = {
            key: problem
            for found in pool.map(_media_problems, by_recording(utterances))
            for key, problem in found.items()
        }
    problems += faulty.values()
    if (folder / "spk2utt").exists() and (folder / "utt2spk").exists():
        pairs = {(key, speaker) for _, speaker, keys in read_entries(folder / "spk2utt") for key in keys.split()}
        if pairs != {(key, speaker) for _, key, speaker in read_entries(folder / "utt2spk")}:
            problems.append(f"{folder}: spk2utt and utt2spk disagree")
    if (folder / "feats.scp").exists():
        try:
            sum(1 for _ in read_matrices(f"scp:{folder / 'feats.scp'}"))
        except (AvfuseError, OSError) as error:
            problems.append(describe(error))
    dropped = faulty.keys() | _ambiguous(folder)
    return [each for each in utterances if not {each.key, each.recording} & dropped], problems


def repair(folder: Path, utterances: Sequence[Utterance]) -> str:
    """Rewrite the tables with only these utterances, after copying them to a new backup folder. Returns a summary."""
    if not utterances:
        raise AvfuseError(f"{folder}: no utterance would be left, so nothing was changed")
    tables = {name: read_table(folder / name, []) for name in TABLES + _BY_UTTERANCE if (folder / name).exists()}
    names = chain([".backup"], (f".backup.{number}" for number in count(2)))
    backup = next(folder / name for name in names if not (folder / name).exists())
    backup.mkdir()
    for name in tables:
        shutil.copy2(folder / name, backup / name)
    keys, recordings = {each.key for each in utterances}, {each.recording or each.key for each in utterances}
    total = len(tables["text"].keys() | tables.get("segments", tables.get("wav.scp", {})).keys())
    for name, table in tables.items():
        kept = recordings if name in ("wav.scp", "video.scp") else keys
        tables[name] = {
            key: value if name.endswith(".scp") else " ".join(value.split())
            for key, value in table.items()
            if key in kept
        }
    for name, table in (
        tables | {"utt2spk": {u.key: u.speaker for u in utterances}, "spk2utt": speaker_lists(utterances)}
    ).items():
        if (folder / name).is_symlink():  # it may be shared with another data directory
            (folder / name).unlink()
        write_table(folder / name, table)
    return f"{folder}: kept {len(keys)} of {total} utterances; the old tables are in {backup}"
