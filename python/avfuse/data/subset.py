"""A part of a data or feature folder, which points to the whole one's files instead of making them again."""

import shutil
from collections.abc import Collection
from pathlib import Path

from avfuse.io.text import read_table, write_lines, write_table
from avfuse.jobs.cache import reads_in

_BY_UTTERANCE = (
    "text",
    "utt2spk",
    "segments",
    "left_out.txt",
    "missing.txt",
    "feats.scp",
    "levels.scp",
    "track.scp",
    "mouths.scp",
    "motion.scp",
)
_AS_THEY_ARE = ("frontend.json", "frame_shift", "lips.json", "face.mat", "conf/*")


def copy_subset(folder: Path, whole: Path, keys: Collection[str], name: str | None = None) -> None:
    """`name` is that of the set, for a data directory to record."""
    reads_in(whole, "*.scp", "*.ark", *_BY_UTTERANCE, *_AS_THEY_ARE)

    def copy(table: str, wanted: Collection[str]) -> dict[str, str]:
        if not (whole / table).exists():
            return {}
        kept = {key: value for key, value in read_table(whole / table).items() if key in wanted}
        write_table(folder / table, kept)
        return kept

    tables = {table: copy(table, set(keys)) for table in _BY_UTTERANCE}
    recordings = {line.split()[0] for line in tables["segments"].values()} or set(keys)
    for table in ("wav.scp", "video.scp"):
        copy(table, recordings)
    copy("cmvn.scp", set(tables["utt2spk"].values()))
    if tables["utt2spk"]:
        spoken: dict[str, list[str]] = {}
        for key, speaker in tables["utt2spk"].items():
            spoken.setdefault(speaker, []).append(key)
        write_table(folder / "spk2utt", {speaker: " ".join(own) for speaker, own in spoken.items()})
    for path in (path for pattern in _AS_THEY_ARE for path in whole.glob(pattern)):
        (folder / path.relative_to(whole)).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / path.relative_to(whole))
    if name:
        write_lines(folder / "set", [name])
