"""Alignments: Kaldi's `ali.N.gz` between steps, and one plain archive per shard within a step."""

import gzip
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.tables import ark_bytes, read_ark, read_stream
from avfuse.io.text import read_text, write_lines


def job_files(folder: Path, name: str) -> list[Path]:
    """The files such as `ali.JOB.gz` of a Kaldi folder. Any past `num_jobs` were left by an earlier run."""
    if (folder / "num_jobs").exists() and (jobs := read_text(folder / "num_jobs").strip()).isdecimal():
        return [folder / name.replace("JOB", str(job)) for job in range(1, int(jobs) + 1)]
    pattern = re.escape(name).replace("JOB", r"\d+")
    return sorted(path for path in folder.iterdir() if re.fullmatch(pattern, path.name))


def alignment_path(folder: Path, shard: int) -> Path:
    return folder / f"ali.{shard}.ark"


def read_alignments(folder: Path, shard: int) -> dict[str, Array]:
    return dict(read_ark(alignment_path(folder, shard)))


def count_transitions(folder: Path, shards: Sequence[int], size: int) -> Array:
    """The aligned frames of each transition id."""
    counts = np.zeros(size)
    for shard in shards:
        for alignment in read_alignments(folder, shard).values():
            np.add.at(counts, alignment, 1)
    return counts


def unpack_alignments(folder: Path, ali_dir: Path, shard_of: Mapping[str, int]) -> int:
    """Deal the alignments of these keys into their shards, however they were split. Returns how many there were."""
    count = 0
    for shard in set(shard_of.values()):
        alignment_path(folder, shard).write_bytes(b"")
    for path in job_files(ali_dir, "ali.JOB.gz"):
        try:
            with gzip.open(path) as stream:
                for key, alignment in read_stream(stream, path):  # type: ignore[arg-type]
                    if key in shard_of:
                        with alignment_path(folder, shard_of[key]).open("ab") as own:  # there may be thousands
                            own.writelines(ark_bytes([(key, alignment)]))
                        count += 1
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise AvfuseError(f"{path} is truncated or damaged ({error})") from None
    return count


def pack_alignments(folder: Path, shards: Sequence[int]) -> None:
    """Replace the shards by `ali.1.gz`. Kaldi's scripts split data by speaker, so only one job fits any data."""
    with gzip.GzipFile(folder / "ali.1.gz", "wb", 1, mtime=0) as packed:
        for shard in shards:
            packed.write(alignment_path(folder, shard).read_bytes())
            alignment_path(folder, shard).unlink()
    write_lines(folder / "num_jobs", ["1"])
