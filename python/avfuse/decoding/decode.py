"""Decoding a set under several conditions at once, so that what they share, the video, is scored once."""

import gzip
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.search import Search, best_paths, lattice_archive, lattices
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import Keyed
from avfuse.io.text import write_json
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import read_words
from avfuse.lang.lang import read_symbols
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.scores import measure

_MOST_KEPT = 30_000_000  # video log-likelihoods kept from one condition for the next
Trials = Sequence[tuple[Source, Sequence[float]]]  # each source with the audio weights to decode it at


class _Scores:
    """One shard's fused log-likelihoods for every trial and weight, under the keys `TRIAL-WEIGHT-UTTERANCE`."""

    def __init__(self, system: System, graph: Path, trials: Trials, shard: int) -> None:
        self.fuser, self._trials, self._shard = Fuser(system, graph), trials, shard
        self.shares: dict[str, float] = {}  # the audio's mean share of the weight

    def __call__(self, wanted: Collection[str] | None) -> Iterator[Keyed]:
        fuser, shared = self.fuser, None
        video: list[Array | None] = []
        for trial, (source, weights) in enumerate(self._trials):
            keys = {key.split("-", 2)[2] for key in wanted or () if key.startswith(f"{trial}-")}
            if wanted is not None and not keys:
                continue
            if source.lips != shared or wanted is not None:
                video, shared = [], source.lips
            cached = bool(video)
            observations = source.read(self._shard, fuser.needs_crops and not cached)
            observations = [each for each in observations if wanted is None or each.key in keys]
            keep = fuser.sighted[1] and sum(len(each.times) for each in observations) * len(fuser.pdfs) < _MOST_KEPT
            for each, evidence in zip(
                observations, fuser.evidence(observations, video if cached else None), strict=True
            ):
                if keep and not cached:
                    video.append(evidence.likes[1])
                for number, weight in enumerate(weights):
                    key = f"{trial}-{number}-{each.key}"
                    if wanted is None or key in wanted:
                        totals = evidence.weights(weight).sum(axis=0)
                        self.shares[key] = float(totals[0] / max(totals.sum(), 1e-9))
                        yield key, fuser.fuse(evidence, weight)


def _decode_shard(folder: Path, system: System, search: Search, trials: Trials, shard: int) -> dict[str, float]:
    scores = _Scores(system, search.graph, trials, shard)
    found = lattices(scores.fuser.routing, search, scores)
    for trial, (source, _) in enumerate(trials):
        prefix = f"{trial}-0-"
        own = {key.removeprefix(prefix): found[key] for key in sorted(found) if key.startswith(prefix)}
        (folder / source.condition / f"lat.{shard}.gz").write_bytes(gzip.compress(lattice_archive(own), 1, mtime=0))
    return scores.shares


def decode(folder: Path, system: System, search: Search, sources: Sequence[Source], weights: Sequence[float]) -> None:
    """`CONDITION/lat.N.gz` for each source at its weight, and `weights.json`: the audio's mean share in each."""
    trials = [(source, [weight]) for source, weight in zip(sources, weights, strict=True)]
    for source in sources:
        (folder / source.condition).mkdir()
    tasks = [partial(_decode_shard, folder, system, search, trials, shard) for shard in sources[0].shards]
    shares = [item for part in run_tasks(folder, "decode", tasks) for item in part.items()]
    means = [np.mean([share for key, share in shares if key.startswith(f"{trial}-")]) for trial in range(len(sources))]
    write_json(folder / "weights.json", {source.condition: mean for source, mean in zip(sources, means, strict=True)})


def _sweep_shard(system: System, search: Search, trials: Trials, shard: int) -> dict[str, Array]:
    scores = _Scores(system, search.graph, trials, shard)
    return best_paths(scores.fuser.routing, search, scores)


def sweep(folder: Path, system: System, search: Search, trials: Trials, lexicon: Lexicon) -> None:
    """`sweep.json`: the error rates of a full search at each weight, with the log-likelihoods computed once."""
    tasks = [partial(_sweep_shard, system, search, trials, shard) for shard in trials[0][0].shards]
    paths = {key: path for part in run_tasks(folder, "sweep", tasks) for key, path in part.items()}
    names = {number: word for word, number in read_symbols(search.graph / "words.txt").items()}
    rows = []
    for trial, (source, weights) in enumerate(trials):
        text = read_words(source.data)
        for number, weight in enumerate(weights):
            found = {key: [names[word] for word in paths.get(f"{trial}-{number}-{key}", ())] for key in text}
            rows.append({"condition": source.condition, "weight": weight, **measure(text, found, lexicon)})
    write_json(folder / "sweep.json", rows)
