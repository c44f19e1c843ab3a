"""Choosing on the tune set: among candidates, and the weights and the search of one system."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from avfuse.data.source import Source
from avfuse.decoding.decode import sweep
from avfuse.decoding.search import FEW_ACTIVE, Search
from avfuse.decoding.tuned import scorable
from avfuse.fusion.system import System
from avfuse.lang.graph import is_large
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.scores import Row, mean_errors

_PAYS = 0.97  # of the errors before


@dataclass(frozen=True)
class Judge:
    """Searches of the tune set, whose jobs log into `folder`."""

    folder: Path
    sources: Sequence[Source]
    lexicon: Lexicon
    measure: str  # wer or phone_acc

    def sweep(self, system: System, search: Search, weights: Sequence[float], stride: int = 1) -> list[dict[str, Any]]:
        """Rows for every `stride`th condition."""
        trials = [(source, weights) for source in scorable(system, self.sources)[::stride]]
        return sweep(self.folder, system, search, trials, self.lexicon)

    def best_weight(self, rows: Iterable[Row]) -> float:
        """Neighbouring weights have a vote, as a small tune set gives a ragged curve."""
        errors = mean_errors(rows, lambda row: float(row["weight"]), self.measure)
        weights = sorted(errors)
        smooth = np.convolve(np.pad([errors[weight] for weight in weights], 1, "edge"), [1, 6, 1], "valid")
        return weights[int(smooth.argmin())]

    def choose[K: Hashable](self, candidates: Mapping[K, tuple[System, Search]], weight: float = 1.0) -> K:
        """The candidate that does best; the first of equals."""
        if len(candidates) == 1:
            return next(iter(candidates))
        rows = []
        for label, (system, search) in candidates.items():
            rows += [row | {"label": label} for row in self.sweep(system, search, [weight], stride=2)]
        errors = mean_errors(rows, lambda row: row["label"], self.measure)
        return min(candidates, key=errors.__getitem__)

    def enough_active(self, system: System, search: Search, weight: float) -> Search:
        """On a large graph, the search with its active states doubled for as long as that pays in clean speech."""
        if not is_large(search.graph) or system.is_visual or self.sources[0].lattices:
            return search
        best, least = search, np.inf
        for active in (FEW_ACTIVE, 2 * FEW_ACTIVE, 4 * FEW_ACTIVE, search.max_active):
            rows = self.sweep(system, replace(search, max_active=active), [weight], stride=len(self.sources))
            (errors,) = mean_errors(rows, lambda _: None, self.measure).values()
            if errors >= _PAYS * least:
                break
            best, least = replace(search, max_active=active), errors
        return best
