"""Any number of streams given as Kaldi tables: features with a GMM model, or ready log-likelihoods."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.trials import Trials
from avfuse.errors import AvfuseError
from avfuse.fusion.evidence import Evidence, weighted_sum
from avfuse.io.tables import parse_specifier, read_together
from avfuse.lang.graph import transitions_in
from avfuse.models.kernel import GmmKernel
from avfuse.models.mdl import Routing, read_gmms, read_transitions
from avfuse.models.scorers import fit_length
from avfuse.threads import threaded_map

Input = tuple[Path | None, str]  # a model and its features' rspecifier, or no model and that of log-likelihoods


class TableStreams:
    """With a `model` and a `graph`, only the pdfs that the graph uses are computed."""

    def __init__(
        self, inputs: Sequence[Input], model: Path | None = None, graph: Path | None = None, threads: int = 1
    ) -> None:
        if not inputs:
            raise AvfuseError("give at least one --stream or --likes")
        self._rspecifiers, self._threads = [rspecifier for _, rspecifier in inputs], threads
        models = list(dict.fromkeys(filter(None, [model, *(own for own, _ in inputs)])))
        inventories = [read_transitions(each) for each in models]
        for other, own in zip(models[1:], inventories[1:], strict=True):
            if not (np.array_equal(own.pdf, inventories[0].pdf) and np.array_equal(own.phone, inventories[0].phone)):
                raise AvfuseError(
                    f"{models[0]} and {other} have different state inventories, so their scores cannot be added"
                )
        self._total = inventories[0].pdfs if inventories else None
        self._pdfs, self._routing = None, Routing(np.zeros(0, int), b"")
        if graph:
            self._pdfs = inventories[0].pdfs_in(transitions_in(graph), graph)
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

    def _evidence(
        self, others: Sequence[float], total: float, keys: Sequence[str] | None
    ) -> Iterator[tuple[str, Evidence]]:
        """The first stream is one side, and the others, with these shares, are the second."""
        if keys is not None and any(parse_specifier(each)[1] == "-" for each in self._rspecifiers):
            return  # standard input cannot be read again

        def scored(entry: tuple[str, list[Array]]) -> tuple[str, Evidence]:
            first, *rest = self._likes(*entry)
            second = weighted_sum(zip(rest, others, strict=True)) if len(rest) > 1 else next(iter(rest), None)
            present = np.full((len(first), 2), (True, bool(rest)))
            return entry[0], Evidence((first, second), present, np.ones(present.shape, np.float32), gain=total)

        wanted = set(keys or ())
        entries = (entry for entry in read_together(self._rspecifiers) if keys is None or entry[0] in wanted)
        yield from threaded_map(scored, entries, self._threads)

    def weighted(self, weights: Sequence[float]) -> Trials:
        """One trial, with one weight for each stream."""
        if len(weights) != len(self._kernels) or not any(weights):
            raise AvfuseError(f"expected one weight for each of the {len(self._kernels)} streams, and not all 0")
        others = [weight / (sum(weights[1:]) or 1) for weight in weights[1:]]
        witness = partial(self._evidence, others, sum(weights))
        return Trials(self._routing, None, [(witness, [weights[0] / sum(weights)])])

    def swept(self, first_weights: Sequence[float]) -> Trials:
        """One trial of two streams, at each weight of the first."""
        if len(self._kernels) != 2:
            raise AvfuseError(f"a sweep takes two streams, not {len(self._kernels)}")
        return Trials(self._routing, None, [(partial(self._evidence, [1.0], 1.0), first_weights)])
