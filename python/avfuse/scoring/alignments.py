"""Files that show each hypothesis aligned with its reference."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from avfuse.io.text import write_lines
from avfuse.scoring.counts import HTK, Costs, Tokens, align_each

GAP = "***"


def write_alignments(
    path: Path, keys: Iterable[str], references: Sequence[Tokens], hypotheses: Sequence[Tokens], costs: Costs = HTK
) -> Counter[tuple[str, str]]:
    """Save each utterance's alignment, and count the pairs in it."""
    pairs = [[(a or GAP, b or GAP) for a, b in each] for each in align_each(references, hypotheses, costs)]
    lines = []
    for key, each in zip(keys, pairs, strict=True):
        for side, label in enumerate(("ref", "hyp")):
            lines.append(f"{key} {label} " + " ".join(pair[side].ljust(max(map(len, pair))) for pair in each).rstrip())
    write_lines(path, lines)
    return Counter(pair for each in pairs for pair in each)
