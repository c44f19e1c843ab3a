"""Clearing away a result that the run no longer has."""

from pathlib import Path

from avfuse.jobs.staging import remove_outputs


def remove(folder: Path) -> None:
    """Delete what avfuse's steps wrote in a folder, and nothing else."""
    remove_outputs(folder)
