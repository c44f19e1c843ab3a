"""A fixed grammar's slots, and where its sentences begin in a run of words."""

from collections.abc import Sequence
from pathlib import Path

from avfuse.kaldi import programs
from avfuse.lang.lang import Lang

Slots = Sequence[Sequence[str]]


def slots_of(graph: Path, lang: Lang) -> list[list[str]]:
    """The words that may stand in each place, read back from a fixed grammar's HCLG."""
    text = programs.pipeline(
        ["fstconvert", "--fst_type=vector"],
        ["fstproject", "--project_type=output"],
        ["fstmap", "--map_type=rmweight"],
        ["fstrmepsilon"],
        ["fstdeterminize"],
        ["fstminimize"],
        ["fsttopsort"],
        ["fstprint"],
        feed=[graph.read_bytes()],
    )
    slots: dict[bytes, list[str]] = {}
    for row in map(bytes.split, text.splitlines()):
        if len(row) >= 4:
            slots.setdefault(row[0], []).append(lang.word_names[int(row[3])])
    return list(slots.values())


def sentences_in(words: Sequence[str], slots: Slots) -> list[range]:
    """The places of each sentence or part of one: from the left, the longest runs that follow the slots."""

    def run(first: int, slot: int) -> int:
        length = 0
        for word, allowed in zip(words[first:], slots[slot:], strict=False):
            if word not in allowed:
                break
            length += 1
        return length

    found, first = [], 0
    while first < len(words):
        last = first + max(1, *(run(first, slot) for slot in range(len(slots))))
        found.append(range(first, last))
        first = last
    return found
