"""A fixed grammar, loosened for recordings that are not exactly one of its sentences."""

from avfuse.kaldi import programs


def loosened(grammar: bytes) -> bytes:
    """From a G.fst without cycles, one that accepts any number of its sentences."""
    return programs.pipeline(["fstclosure"], ["fstrmepsilon"], ["fstarcsort", "--sort_type=ilabel"], feed=[grammar])
