"""Rows of cells, laid out for a terminal."""

from collections.abc import Sequence

Cells = Sequence[Sequence[str]]


def as_text(rows: Cells, left: int = 1) -> list[str]:
    """Lines in columns, of which the first `left` are set flush left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])]).rstrip()
        for row in rows
    ]
