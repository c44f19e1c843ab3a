"""Any number of streams given as Kaldi tables: features with a GMM model, or ready log-likelihoods."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.search import Scores, Search, best_paths, lattices
from avfuse.errors import AvfuseError
from avfuse.fusion.fuser import weighted_sum
from avfuse.io.tables import Keyed, parse_specifier, read_together
from avfuse.lang.graph import transitions_in
from avfuse.models.kernel import GmmKernel
from avfuse.models.mdl import read_gmms, read_transitions
from avfuse.models.streams import fit_length

Input = tuple[Path | None, str]  # a model and its features' rspecifier, or no model and that of log-likelihoods


class TableStreams:
    """With a `model` and a `graph`, only the pdfs that the graph uses are computed."""

    def __init__(self, inputs: Sequence[Input], model: Path | None = None, graph: Path | None = None) -> None:
        if not inputs:
            raise AvfuseError("give at least one --stream or --likes")
        self._rspecifiers = [rspecifier for _, rspecifier in inputs]
        models = list(dict.fromkeys(filter(None, [model, *(own for own, _ in inputs)])))
        inventories = [read_transitions(each) for each in models]
        for other, own in zip(models[1:], inventories[1:], strict=True):
            if not (np.array_equal(own.pdf, inventories[0].pdf) and np.array_equal(own.phone, inventories[0].phone)):
                raise AvfuseError(
                    f"{models[0]} and {other} have different state inventories, so their scores cannot be added"
                )
        self._total = inventories[0].pdfs if inventories else None
        self._pdfs, self._routing = None, b""
        if graph:
            used = transitions_in(graph)
            if not used or max(used) >= len(inventories[0].pdf):
                raise AvfuseError(f"{graph} was not made for {model}")
            self._pdfs = np.unique(inventories[0].pdf[used])
            self._routing = inventories[0].routing(self._pdfs)
        self._kernels = [self._kernel(own) if own else None for own, _ in inputs]

    def _kernel(self, model: Path) -> GmmKernel:
        gmms = read_gmms(model)
        return GmmKernel(gmms if self._pdfs is None else [gmms[pdf] for pdf in self._pdfs])

    def _likes(self, key: str, matrices: Sequence[Array]) -> Iterator[Array]:
        for rspecifier, kernel, matrix in zip(self._rspecifiers, self._kernels, matrices, strict=True):
            matrix = fit_length(matrix, len(matrices[0]), f"{rspecifier}: entry {key}")
            if kernel:
                yield kernel(matrix)
            elif matrix.shape[1] != (total := self._total or matrices[0].shape[1]):
                raise AvfuseError(
                    f"{rspecifier}: entry {key} has {matrix.shape[1]} columns, and the other streams {total} pdfs"
                )
            else:
                yield matrix if self._pdfs is None else matrix[:, self._pdfs]

    def fused(
        self, weightings: Sequence[Sequence[float]], wanted: Collection[str] | None = None
    ) -> Iterator[tuple[int, str, Array]]:
        """Each utterance's weighted sum under each weighting. `wanted` keys are `WEIGHTING-UTTERANCE`."""
        if any(len(weights) != len(self._kernels) for weights in weightings):
            raise AvfuseError(f"expected one weight for each of the {len(self._kernels)} streams")
        if wanted is not None and any(parse_specifier(each)[1] == "-" for each in self._rspecifiers):
            return  # standard input cannot be read again
        for key, matrices in read_together(self._rspecifiers):
            numbers = [n for n in range(len(weightings)) if wanted is None or f"{n}-{key}" in wanted]
            likes = list(self._likes(key, matrices)) if numbers else []
            for number in numbers:
                yield number, key, weighted_sum(zip(likes, weightings[number], strict=True))

    def _search(self, weightings: Sequence[Sequence[float]], keys: list[str]) -> Scores:
        def scores(wanted: Collection[str] | None) -> Iterator[Keyed]:
            for number, key, likes in self.fused(weightings, wanted):
                keys.extend([key] * (wanted is None and number == 0))
                yield f"{number}-{key}", likes

        return scores

    def decode(self, search: Search, weights: Sequence[float]) -> tuple[dict[str, bytes], list[str]]:
        """The lattices, and the keys that could not be decoded."""
        keys: list[str] = []
        found = lattices(self._routing, search, self._search([weights], keys))
        return {key: found[f"0-{key}"] for key in keys if f"0-{key}" in found}, [
            key for key in keys if f"0-{key}" not in found
        ]

    def sweep(self, search: Search, first_weights: Sequence[float]) -> list[dict[str, Array]]:
        """The best word ids of two streams, for each weight of the first."""
        keys: list[str] = []
        found = best_paths(
            self._routing, search, self._search([(weight, 1 - weight) for weight in first_weights], keys)
        )
        return [{key: found[f"{n}-{key}"] for key in keys if f"{n}-{key}" in found} for n in range(len(first_weights))]
