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


def _branches(lattice: bytes) -> bool:
    """Whether there is more than one path. Each line of the text form starts with a state."""
    states = re.findall(rb"^\d+", lattice, re.MULTILINE)
    return len(set(states)) < len(states)


def best_paths_of(lattices: Mapping[str, bytes], acoustic_scale: float, phone_of: Array) -> dict[str, BestPath]:
    """`lattices` are in text form, and `phone_of` gives each transition id's phone."""
    with programs.scratch() as folder:
        command = ["lattice-best-path", f"--acoustic-scale={acoustic_scale}", "ark:-", "ark:-", f"ark:{folder / 'ali'}"]
        with programs.stream(command, feed=[lattice_archive(dict(lattices))]) as output:
            words = dict(read_stream(output, command[0]))
        alignments = dict(read_ark(folder / "ali"))
    posteriors = {key: np.ones(len(alignment)) for key, alignment in alignments.items()}
    if rivalled := {key: lattice for key, lattice in lattices.items() if _branches(lattice)}:
        scales = [f"--acoustic-scale={_SHARPNESS * acoustic_scale}", f"--lm-scale={_SHARPNESS}"]
        text = programs.run("lattice-to-post", *scales, "ark:-", "ark,t:-", feed=[lattice_archive(rivalled)])
        for key, line in (line.split(" ", 1) for line in text.decode().splitlines()):
            posteriors[key] = _phone_posteriors(line, alignments[key], phone_of)
    return {key: BestPath(ids.tolist(), alignments[key], posteriors[key]) for key, ids in words.items()}
