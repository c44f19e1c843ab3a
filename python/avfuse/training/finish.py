"""Turning what training left in a folder into a Kaldi model or alignment folder."""

import shutil
from pathlib import Path

import numpy as np

from avfuse.data.source import Source
from avfuse.io.objects import write_matrix
from avfuse.kaldi.alignments import count_transitions, pack_alignments
from avfuse.kaldi.options import write_normalisation
from avfuse.models.mdl import read_transitions
from avfuse.models.streams import save_front_end


def finish_model(folder: Path, lang: Path, source: Source) -> None:
    """The alignments of `source` as `ali.1.gz`, `final.occs`, and the files that say what the model takes."""
    for path in folder.glob("graphs.*.ark"):
        path.unlink()
    transitions = read_transitions(folder / "final.mdl")
    frames = count_transitions(folder, source.shards, len(transitions.pdf))
    write_matrix(folder / "final.occs", np.bincount(transitions.pdf, frames))
    pack_alignments(folder, source.shards)
    shutil.copyfile(lang / "phones.txt", folder / "phones.txt")
    write_normalisation(folder, source.front.normalise)
    for path in (source.data / "conf").glob("*.conf"):
        shutil.copyfile(path, folder / path.name)
    if source.is_ours:
        save_front_end(folder, source.front)
