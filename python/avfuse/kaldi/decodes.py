"""Decode folders as Kaldi's scorers expect them."""

from pathlib import Path


def link_model(folder: Path, hmm: Path) -> None:
    """Kaldi's scripts look for the transition model, and its frame rate, one folder above the lattices."""
    for name in ("final.mdl", "tree", "phones.txt", "frame_subsampling_factor"):
        if (hmm / name).exists():
            (folder / name).symlink_to(hmm / name)
