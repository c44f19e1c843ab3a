"""Searching what any streams make of some utterances, at several weights. The recipe and the table tools share this."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from avfuse.arrays import Array
from avfuse.decoding.search import Search, best_paths, lattices, paths_in, rescored_lattices
from avfuse.fusion.evidence import Evidence
from avfuse.lang.graph import is_large
from avfuse.models.mdl import Routing

Lattices = Sequence[Mapping[str, bytes]]  # for each trial, by utterance
Witness = Callable[[Sequence[str] | None], Iterable[tuple[str, Evidence]]]  # the evidence of these keys, or of all


class Attempt(NamedTuple):
    trial: int
    weight: float
    key: str


class Trials:
    """Each trial is one set of utterances, with the first side's weights to try.

    `routing` fits the evidence's columns, and `silent` says which of them are silence.
    """

    def __init__(
        self, routing: Routing, silent: Array | None, trials: Sequence[tuple[Witness, Sequence[float]]]
    ) -> None:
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

    def lattices(self, search: Search, within: Lattices | None = None) -> dict[Attempt, bytes]:
        """From a search or, `within` another system's lattices, by rescoring."""
        if within is None:
            return lattices(self._routing, search, self.scores)
        pairs = ((each, within[each.trial].get(each.key, b""), likes) for each, likes in self.scores())
        return rescored_lattices(self._routing, (pair for pair in pairs if pair[1]))

    def searched_once(self, search: Search) -> Lattices:
        """The lattices at the middle of each trial's weights."""
        middles = [(witness, [sorted(weights)[len(weights) // 2]]) for witness, weights in self._trials]
        return by_trial(Trials(self._routing, self._silent, middles).lattices(search), len(middles))

    def best_paths(self, search: Search, within: Lattices | None = None) -> dict[Attempt, Array]:
        """Each attempt's word ids. A large graph is searched once for each utterance, and its lattice rescored."""
        if within is None and is_large(search.graph) and any(len(weights) > 1 for _, weights in self._trials):
            within = self.searched_once(search)
        if within is None:
            return best_paths(self._routing, search, self.scores)
        return paths_in(self.lattices(search, within), search.acoustic_scale)


def by_trial(found: Mapping[Attempt, bytes], trials: int) -> list[dict[str, bytes]]:
    return [{each.key: lattice for each, lattice in found.items() if each.trial == trial} for trial in range(trials)]
