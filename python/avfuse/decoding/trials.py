"""Searching what any streams make of some utterances, at several weights. The recipe and the table tools share this."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from avfuse.arrays import Array
from avfuse.decoding.search import Search, best_paths, lattices, rescored_paths
from avfuse.fusion.evidence import Evidence
from avfuse.lang.graph import is_large

Witness = Callable[[Sequence[str] | None], Iterable[tuple[str, Evidence]]]  # the evidence of these keys, or of all


class Attempt(NamedTuple):
    trial: int
    weight: float
    key: str


class Trials:
    """Each trial is one set of utterances, with the first side's weights to try.

    `routing` is a transition model that fits the evidence's columns, and `silent` says which of them are silence.
    """

    def __init__(self, routing: bytes, silent: Array | None, trials: Sequence[tuple[Witness, Sequence[float]]]) -> None:
        self._routing, self._silent, self._trials = routing, silent, trials
        self.shares: dict[Attempt, float] = {}  # the first side's mean share of the weight, in every attempt made

    def scores(self, wanted: Collection[Attempt] | None = None) -> Iterator[tuple[Attempt, Array]]:
        """The fused log-likelihoods of these attempts, or of all. An utterance's streams are scored once for all."""
        for trial, (witness, weights) in enumerate(self._trials):
            keys = None if wanted is None else sorted({each.key for each in wanted if each.trial == trial})
            for key, evidence in witness(keys) if keys != [] else ():
                for attempt in (Attempt(trial, weight, key) for weight in weights):
                    if wanted is None or attempt in wanted:
                        totals = evidence.weights(attempt.weight).sum(axis=0)
                        self.shares[attempt] = float(totals[0] / max(totals.sum(), 1e-9))
                        yield attempt, evidence.fused(attempt.weight, self._silent)

    def lattices(self, search: Search) -> dict[Attempt, bytes]:
        return lattices(self._routing, search, self.scores)

    def at_one_weight(self) -> "Trials":
        """At the middle of each trial's weights, which leans to the first side where they are even."""
        middles = [(witness, [sorted(weights)[len(weights) // 2]]) for witness, weights in self._trials]
        return Trials(self._routing, self._silent, middles)

    def best_paths(self, search: Search) -> dict[Attempt, Array]:
        """Each attempt's word ids. A large graph is searched once for each utterance, and its lattice rescored."""
        if is_large(search.graph) and any(len(weights) > 1 for _, weights in self._trials):
            return self.rescored(self.at_one_weight().lattices(search), search.acoustic_scale)
        return best_paths(self._routing, search, self.scores)

    def rescored(self, found: dict[Attempt, bytes], acoustic_scale: float, kept: float = 0.0) -> dict[Attempt, Array]:
        """Each attempt's word ids within its utterance's lattice, whose own scores keep the weight `kept`."""
        own = {(each.trial, each.key): lattice for each, lattice in found.items()}
        pairs = (
            (each, own[each.trial, each.key], likes) for each, likes in self.scores() if (each.trial, each.key) in own
        )
        return rescored_paths(self._routing, pairs, acoustic_scale, kept)
