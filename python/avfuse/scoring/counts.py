"""Hits, deletions, substitutions and insertions exactly as HTK's HResults counts them, or sclite, or Kaldi.

The dynamic programme runs over whole batches of utterances at once, one NumPy operation per row.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError

HIT, DELETION, SUBSTITUTION, INSERTION, _DONE = range(5)
_CELLS = 1 << 24  # per batch
_MOST_CELLS = 1 << 29
Tokens = Sequence[str]


class Costs(NamedTuple):
    """A scorer's price for each kind of error, and its choice between alignments of one price."""

    substitution: int
    gap: int  # a deletion or an insertion
    diagonal_first: bool  # a hit or substitution before a gap
    deletion_first: bool  # a deletion before an insertion


HTK = Costs(10, 7, diagonal_first=True, deletion_first=True)
SCLITE = Costs(4, 3, diagonal_first=True, deletion_first=False)
KALDI = Costs(1, 1, diagonal_first=False, deletion_first=False)


class Counts(NamedTuple):
    hits: int = 0
    deletions: int = 0
    substitutions: int = 0
    insertions: int = 0

    @property
    def total(self) -> int:
        return self.hits + self.deletions + self.substitutions

    @property
    def errors(self) -> int:
        return self.deletions + self.substitutions + self.insertions

    @property
    def accuracy(self) -> float:
        """(H - I) / N in percent (Kalantari et al., equation 1)."""
        return 100 * (self.hits - self.insertions) / max(self.total, 1)

    def summary(self) -> dict[str, float]:
        rates = {"correct": 100 * self.hits / max(self.total, 1), "accuracy": self.accuracy}
        return {"N": self.total, **dict(zip("HDSI", self, strict=True)), **rates}


def _paths(references: Array, hypotheses: Array, rows: Array, columns: Array, prices: Costs) -> Array:
    """The operations of the best alignments, last first: (steps, batch). Tokens are (length, batch)."""
    batch = np.arange(len(rows))
    width = len(hypotheses) + 1
    kind = np.int16 if prices.substitution * (len(references) + width) < 2**15 else np.int32
    moves = np.full((len(references) + 1, width, len(batch)), INSERTION, np.int8)
    moves[:, 0], moves[0, 0] = DELETION, _DONE
    # Costs are kept less one gap per column, which makes a run of insertions a running minimum.
    costs = np.zeros((width, len(batch)), kind)
    for row, token in enumerate(references, 1):
        differs = (hypotheses != token).view(np.int8)
        diagonal = costs[:-1] + (differs * np.int8(prices.substitution) - np.int8(prices.gap))
        above = costs + kind(prices.gap)
        costs = above.copy()
        np.minimum(diagonal, above[1:], out=costs[1:])
        if len(batch) < 200:
            np.minimum.accumulate(costs, axis=0, out=costs)
        else:
            for column in range(1, width):
                np.minimum(costs[column], costs[column - 1], out=costs[column])
        inserted = costs[1:] != above[1:] if prices.deletion_first else costs[1:] == costs[:-1]
        straight = costs[1:] == diagonal if prices.diagonal_first else diagonal < np.minimum(above[1:], costs[:-1])
        gap = 2 * inserted.view(np.int8) + 1
        moves[row, 1:] = gap + straight.view(np.int8) * (2 * differs - gap)
    steps = []
    while ((move := moves[rows, columns, batch]) != _DONE).any():
        steps.append(move)
        rows = rows - (move < INSERTION)
        columns = columns - ((move != DELETION) & (move != _DONE))
    return np.array(steps, np.int8).reshape(-1, len(batch))


def _batches(references: Sequence[Tokens], hypotheses: Sequence[Tokens], costs: Costs) -> Iterator[tuple[Array, Array]]:
    """The utterances' numbers and their operations, (steps, batch) and last first, in batches of like length."""
    numbering: dict[str, int] = defaultdict(count().__next__)
    sides = []
    for side in (references, hypotheses):
        lengths = np.fromiter(map(len, side), int, len(side))
        tokens = np.fromiter(map(numbering.__getitem__, chain(chain.from_iterable(side), [""])), np.int32)
        sides.append((tokens, np.cumsum(lengths) - lengths, lengths))
    longer = np.maximum(sides[0][2], sides[1][2]) + 1
    order, start = np.argsort(longer, kind="stable"), 0
    if len(order) and ((sides[0][2] + 1) * (sides[1][2] + 1)).max() > _MOST_CELLS:
        raise AvfuseError("an utterance is past the limit of about 23,000 tokens; split it")
    while start < len(order):
        ahead = longer[order[start : start + 4096]]
        chosen = order[start : start + max(1, int((np.arange(1, len(ahead) + 1) * ahead**2 <= _CELLS).sum()))]
        start += len(chosen)
        padded = [t.take(s[chosen] + np.arange(n[chosen].max())[:, None], mode="clip") for t, s, n in sides]
        yield chosen, _paths(padded[0], padded[1], sides[0][2][chosen], sides[1][2][chosen], costs)


def count_each(references: Sequence[Tokens], hypotheses: Sequence[Tokens], costs: Costs = HTK) -> Array:
    """(utterances, 4): H, D, S and I. An empty hypothesis is all deletions."""
    counts = np.zeros((len(references), 4), int)
    for chosen, steps in _batches(references, hypotheses, costs):
        counts[chosen] = np.column_stack([(steps == move).sum(axis=0) for move in range(4)])
    return counts


def count_all(references: Sequence[Tokens], hypotheses: Sequence[Tokens], costs: Costs = HTK) -> Counts:
    return Counts(*count_each(references, hypotheses, costs).sum(axis=0).tolist())


def align_each(
    references: Sequence[Tokens], hypotheses: Sequence[Tokens], costs: Costs = HTK
) -> list[list[tuple[str | None, str | None]]]:
    """Each utterance's (reference, hypothesis) pairs, with None for the missing half."""
    aligned: list[list[tuple[str | None, str | None]]] = [[] for _ in references]
    for chosen, steps in _batches(references, hypotheses, costs):
        for number, moves in zip(chosen, steps[::-1].T.tolist(), strict=True):
            said, found = iter(references[number]), iter(hypotheses[number])
            aligned[number] = [
                (None if move == INSERTION else next(said), None if move == DELETION else next(found))
                for move in moves
                if move != _DONE
            ]
    return aligned
