"""Pruning with hindsight, before Kaldi searches a small graph.

A beam judges a path by its past alone, so in noise it must keep nearly every state. One pass backwards gives each
state's future as well. The scores that no good path uses are then struck out, and Kaldi needs no beam at all.
"""

from ctypes import CFUNCTYPE, c_float, c_int64, c_void_p
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from avfuse.arrays import Array
from avfuse.kaldi import programs
from avfuse.machine_code import address_of

NO_BEAM = 1e4  # passes every path but those with a score that is struck out
_STRUCK = -100 * NO_BEAM
_SLACK = 0.05  # for Kaldi's rounding, which is not ours
_MOST_HELD = 4_000_000  # frames times states


def _compile() -> object:
    from avfuse.decoding.regrets import mark_useful

    return mark_useful


@cache
def _kernel() -> Any:
    signature = CFUNCTYPE(None, *[c_void_p] * 7, *[c_int64] * 4, c_float)
    return signature(address_of(Path(__file__).with_name("regrets.py"), _compile))


class Lookahead:
    """For one graph, given as the fields of `fstprint`'s lines."""

    def __init__(self, lines: list[list[bytes]]) -> None:
        arcs = np.array([[*line[:3], (*line, b"0")[4]] for line in lines if len(line) > 2], float).reshape(-1, 4)
        ends = {int(line[0]): float((*line, b"0")[1]) for line in lines if len(line) <= 2}
        self._start, states = int(lines[0][0]), 1 + max(int(arcs[:, :2].max(initial=0)), *ends, 0)
        self._finals = np.array([ends.get(state, np.inf) for state in range(states)], np.float32)
        sources, is_epsilon = arcs[:, 0].astype(int), arcs[:, 2] == 0
        sorter = TopologicalSorter[int](dict.fromkeys(range(states), ()))
        for source, target in arcs[is_epsilon, :2].astype(int).tolist():
            sorter.add(source, target)
        ranks = np.argsort(list(sorter.static_order()))
        arcs = arcs[np.argsort(np.where(is_epsilon, states + ranks[sources], sources))]
        self._arcs, self._costs = arcs[:, :3].astype(np.uint32), arcs[:, 3].astype(np.float32)
        self._firsts = np.searchsorted(np.sort(sources[~is_epsilon]), np.arange(states + 1)).astype(np.uint32)

    def _mark(self, arcs: Array, scores: Array, last: Array, regrets: Array, width: float) -> tuple[Array, Array]:
        """Each state's least cost from the first frame to the end, and which scores are useful."""
        ahead, useful = np.empty((len(scores) + 1, len(last)), np.float32), np.zeros(scores.shape, bool)
        ahead[-1] = last
        arrays = (arcs, self._costs, self._firsts, scores, ahead, regrets, useful)
        _kernel()(*(each.ctypes.data for each in arrays), len(arcs), len(last), *scores.shape, width)
        return ahead[0].copy(), useful

    def pruned(self, likes: Array, columns: Array, scale: float, width: float) -> Array:
        """`likes` with only the scores that lie on a path within `width` of the best; whole, if no path is complete.

        `columns` has each transition id's, and `scale` is the acoustic one. A long utterance is taken in pieces.
        """
        arcs = self._arcs.copy()
        arcs[:, 2] = columns[arcs[:, 2]]
        assert arcs[:, 2].max(initial=0) < likes.shape[1]
        scores = np.ascontiguousarray(likes * np.float32(scale), np.float32)
        pieces = np.array_split(scores, 1 + len(scores) * len(self._finals) // _MOST_HELD)
        lasts, regrets = [self._finals], np.full((2, len(self._finals)), np.inf, np.float32)
        for piece in pieces[:0:-1]:
            lasts.insert(0, self._mark(arcs, piece, lasts[0], regrets, width)[0])
        regrets[0, self._start] = 0
        marks = [self._mark(arcs, *pair, regrets, width + _SLACK)[1] for pair in zip(pieces, lasts, strict=True)]
        return np.where(np.concatenate(marks), likes, np.float32(_STRUCK / scale)) if marks[0].any() else likes


@lru_cache(maxsize=4)
def _read(fst: Path, _changed: int) -> Lookahead | None:
    lines = [line.split() for line in programs.run("fstprint", "--numeric", fst).splitlines()]
    try:
        return Lookahead(lines) if lines else None
    except CycleError:
        return None


def lookahead_for(fst: Path) -> Lookahead | None:
    """None for a graph that is empty, or has a cycle of epsilons."""
    return _read(fst, fst.stat().st_mtime_ns)
