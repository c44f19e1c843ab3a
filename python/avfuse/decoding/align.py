"""Forced alignment of any system's log-likelihoods, by Kaldi."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.io.tables import Keyed, ark_bytes, read_stream
from avfuse.kaldi import programs
from avfuse.lang.lang import Lang

ACOUSTIC_SCALE = 0.1
_INPUT_LABEL = re.compile(r"^\d+\t\d+\t([1-9]\d*)", re.MULTILINE)


def training_graphs(hmm: Path, lang: Lang, text: Mapping[str, Sequence[str]], *options: str) -> bytes:
    """An archive of one graph per transcript. By default they leave out the transition probabilities."""
    inputs = [hmm / "tree", hmm / "final.mdl", lang.folder / "L.fst"]
    return programs.run("compile-train-graphs", *options, *inputs, "ark:-", "ark:-", feed=[lang.transcripts(text)])


def transitions_of(graphs: Path) -> dict[str, Array]:
    """The transition ids in each graph of an archive."""
    text = programs.run("fstcopy", f"ark:{graphs}", "ark,t:-", tolerate=True).decode()
    entries = (entry.strip().partition(" ") for entry in text.split("\n\n") if entry.strip())
    return {key: np.unique(np.array(_INPUT_LABEL.findall(arcs), np.int32)) for key, _, arcs in entries}


def force_align(
    hmm: Path, graphs: Path, scores: Iterable[Keyed], loop_scale: float = 0.1, beam: float = 15
) -> dict[str, Array]:
    """Each key's transition ids, one per frame. A key that does not fit its transcript is absent."""
    scales = [f"--acoustic-scale={ACOUSTIC_SCALE}", "--transition-scale=1", f"--self-loop-scale={loop_scale}"]
    beams = [f"--beam={beam}", f"--retry-beam={60 * beam}"]
    command = ["align-compiled-mapped", *scales, *beams, hmm / "final.mdl", f"ark,o:{graphs}", "ark:-", "ark:-"]
    with programs.stream(command, feed=ark_bytes(scores), tolerate=True) as output:
        return dict(read_stream(output, "align-compiled-mapped"))
