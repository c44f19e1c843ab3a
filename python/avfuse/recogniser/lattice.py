"""The best paths of lattices, and their phones' posteriors, by Kaldi's programs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.search import lattice_archive
from avfuse.io.tables import read_ark, read_stream
from avfuse.kaldi import programs

_SHARPNESS = 0.4  # scales path costs for posteriors: HMM scores are overconfident


@dataclass(frozen=True)
class BestPath:
    words: list[int]
    alignment: Array  # (frames,) transition ids
    posteriors: Array  # (frames,) of the path's phone


def _phone_posteriors(line: str, alignment: Array, phone_of: Array) -> Array:
    """`line` has `[ ID POSTERIOR ID POSTERIOR ... ]` for each frame."""
    frames = [frame.split() for frame in re.findall(r"\[(.*?)\]", line)]
    ids, posteriors = np.array([field for frame in frames for field in frame], float).reshape(-1, 2).T
    times = np.repeat(np.arange(len(frames)), [len(frame) // 2 for frame in frames])
    agrees = phone_of[ids.astype(int)] == phone_of[alignment[times]]
    return np.bincount(times, posteriors * agrees, len(alignment)).clip(0, 1)


def _only_path(lattice: bytes) -> BestPath | None:
    """None if there are several. A line is `STATE NEXT WORD [WEIGHT]` or `STATE [WEIGHT]`, and a weight ends in ids."""
    lines = [fields for fields in map(bytes.split, lattice.splitlines()) if fields]
    if len(leaving := {fields[0]: fields for fields in lines}) < len(lines):
        return None
    path = lines[:1]
    while len(path[-1]) > 2:
        path.append(leaving[path[-1][1]])
    ids = b"_".join(fields[-1].rpartition(b",")[2] for fields in path if b"," in fields[-1])
    alignment = np.array(ids.replace(b"_", b" ").split(), np.int32)
    return BestPath([word for fields in path[:-1] if (word := int(fields[2]))], alignment, np.ones(len(alignment)))


def _by_kaldi(lattices: dict[str, bytes], acoustic_scale: float, phone_of: Array) -> dict[str, BestPath]:
    feed = [lattice_archive(lattices)]
    with programs.scratch() as folder:
        command = ["lattice-best-path", f"--acoustic-scale={acoustic_scale}", "ark:-", "ark:-", f"ark:{folder / 'ali'}"]
        with programs.stream(command, feed=feed) as output:
            words = dict(read_stream(output, command[0]))
        alignments = dict(read_ark(folder / "ali"))
    scales = [f"--acoustic-scale={_SHARPNESS * acoustic_scale}", f"--lm-scale={_SHARPNESS}"]
    text = programs.run("lattice-to-post", *scales, "ark:-", "ark,t:-", feed=feed)
    return {
        key: BestPath(words[key].tolist(), alignments[key], _phone_posteriors(line, alignments[key], phone_of))
        for key, line in (line.split(" ", 1) for line in text.decode().splitlines())
    }


def best_paths_of(lattices: Mapping[str, bytes], acoustic_scale: float, phone_of: Array) -> dict[str, BestPath]:
    """`lattices` are in text form, and `phone_of` gives each transition id's phone."""
    paths = {key: path for key, lattice in lattices.items() if (path := _only_path(lattice))}
    if rivalled := {key: lattice for key, lattice in lattices.items() if key not in paths}:
        paths |= _by_kaldi(rivalled, acoustic_scale, phone_of)
    return paths
