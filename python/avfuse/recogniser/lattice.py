"""The best paths of lattices, and their phones' posteriors, by Kaldi's programs."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.search import lattice_archive
from avfuse.io.tables import read_ark, read_stream
from avfuse.kaldi import programs
from avfuse.threads import threaded_map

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


def best_paths_of(lattices: Mapping[str, bytes], acoustic_scale: float, phone_of: Array) -> dict[str, BestPath]:
    """`phone_of` gives each transition id's phone."""
    feed = [lattice_archive(dict(lattices))]
    flattened = [f"--acoustic-scale={_SHARPNESS * acoustic_scale}", f"--lm-scale={_SHARPNESS}"]
    with programs.scratch() as folder:
        commands = [
            ["lattice-best-path", f"--acoustic-scale={acoustic_scale}", "ark:-", "ark:-", f"ark:{folder / 'ali'}"],
            ["lattice-to-post", *flattened, "ark:-", "ark,t:-"],
        ]
        words, posteriors = threaded_map(lambda command: programs.run(*command, feed=feed), commands, len(commands))
        alignments = dict(read_ark(folder / "ali"))
    lines = dict(line.split(" ", 1) for line in posteriors.decode().splitlines())
    return {
        key: BestPath(ids.tolist(), alignments[key], _phone_posteriors(lines[key], alignments[key], phone_of))
        for key, ids in read_stream(io.BytesIO(words), "lattice-best-path")
    }
