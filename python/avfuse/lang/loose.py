"""A fixed grammar, loosened for recordings that are not exactly one of its sentences."""

from avfuse.kaldi import programs
from avfuse.lang.lang import compile_fst

_BREAK = 6.0  # nats, for a sentence that starts late, and again for one that stops early
_FURTHER = 2.0  # nats, for each sentence after the first


def loosened(grammar: bytes) -> bytes:
    """From a G.fst without cycles, one that accepts silence and any run of its sentences and of parts of them.

    One whole sentence costs what it did, so an ordinary recording is recognised as the fixed grammar would.
    """
    rows = [line.split() for line in programs.run("fstprint", feed=[grammar]).decode().splitlines()]
    arcs = [row for row in rows if len(row) >= 4]
    finals = {row[0]: row[1:] for row in rows if len(row) < 4}
    first = rows[0][0]
    before = 1 + max(int(row[0]) for row in rows)  # the state before a sentence, and the one after it
    after = before + 1
    lines = [f"{before} {first} 0 0", *map(" ".join, arcs), f"{after} {before} 0 0 {_FURTHER}", f"{before}", f"{after}"]
    for state, cost in finals.items():
        lines.append(" ".join([state, str(after), "0", "0", *cost]))
    for state in sorted({arc[0] for arc in arcs} - {first}):
        lines += [f"{before} {state} 0 0 {_BREAK}", f"{state} {after} 0 0 {_BREAK}"]
    return programs.pipeline(
        ["fstrmepsilon"],
        ["fstdeterminize"],
        ["fstminimizeencoded"],
        ["fstarcsort", "--sort_type=ilabel"],
        feed=[compile_fst(lines, "ilabel")],
    )
