"""Decoding a set under several conditions at once, so that what they share, the video, is scored once."""

import gzip
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.search import Search, lattice_archive, split_lattices
from avfuse.decoding.trials import Attempt, Lattices, Trials, by_trial
from avfuse.fusion.evidence import Evidence
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.text import write_json, write_lines
from avfuse.jobs.progress import counted
from avfuse.jobs.runner import run_tasks
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.scores import measure
from avfuse.scoring.words import known

_MOST_KEPT = 30_000_000  # video log-likelihoods kept from one condition for the next
Plan = Sequence[tuple[Source, Sequence[float]]]  # each source with the audio weights to decode it at


class _Witness:
    """A system's evidence of one shard. Conditions that share their lips share the video's scores."""

    def __init__(self, fuser: Fuser, shard: int) -> None:
        self._fuser, self._shard = fuser, shard
        self._lips: Path | None = None
        self._video: dict[str, Array | None] = {}

    def __call__(self, source: Source, keys: Sequence[str] | None) -> Iterator[tuple[str, Evidence]]:
        fuser, keys = self._fuser, keys or source.keys(self._shard)
        if source.lips != self._lips:
            self._lips, self._video = source.lips, {}
        video = [self._video[key] for key in keys] if self._video.keys() >= set(keys) else None
        observations = source.observe(keys, fuser.needs_crops)
        keep = fuser.sighted[1] and sum(len(each.times) for each in observations) * len(fuser.pdfs) < _MOST_KEPT
        for key, evidence in zip(counted(keys), fuser.evidence(observations, video), strict=True):
            if keep:
                self._video[key] = evidence.likes[1]
            yield key, evidence


def _size(plan: Plan) -> int:
    return sum(source.size for source, _ in plan)


def _trials(system: System, graph: Path, plan: Plan, shard: int) -> Trials:
    fuser = Fuser(system, graph)
    witness = _Witness(fuser, shard)
    return Trials(fuser.routing, fuser.silent, [(partial(witness, source), weights) for source, weights in plan])


def _stored(plan: Plan, shard: int) -> Lattices | None:
    """The lattices that the plan's sources are to be rescored in, if they have any."""
    folders = [source.lattices for source, _ in plan if source.lattices]
    return [split_lattices(gzip.decompress((each / f"lat.{shard}.gz").read_bytes())) for each in folders] or None


def _decode_shard(
    homes: Sequence[Path], system: System, search: Search, plan: Plan, shard: int
) -> dict[Attempt, float]:
    trials = _trials(system, search.graph, plan, shard)
    found = trials.lattices(search.bounded() if system.is_visual else search, _stored(plan, shard))
    for home, own in zip(homes, by_trial(found, len(plan)), strict=True):
        (home / f"lat.{shard}.gz").write_bytes(gzip.compress(lattice_archive(own), 1, mtime=0))
    return trials.shares


def decode(folder: Path, homes: Sequence[Path], system: System, search: Search, plan: Plan) -> None:
    """Each trial's `lat.N.gz` and `num_jobs` in its home, and `weights.json`: the audio's mean share in each."""
    shards = plan[0][0].shards
    for home in homes:
        write_lines(home / "num_jobs", [str(len(shards))])
    tasks = [partial(_decode_shard, homes, system, search, plan, shard) for shard in shards]
    shares = [item for part in run_tasks(folder, "decode", tasks, _size(plan)) for item in part.items()]
    means = {
        source.condition: np.mean([share for attempt, share in shares if attempt.trial == trial])
        for trial, (source, _) in enumerate(plan)
    }
    write_json(folder / "weights.json", means)


def _sweep_shard(system: System, search: Search, plan: Plan, shard: int) -> dict[Attempt, Array]:
    trials = _trials(system, search.graph, plan, shard)
    return trials.best_paths(search.bounded() if system.is_visual else search, _stored(plan, shard))


def sweep(folder: Path, system: System, search: Search, plan: Plan, lexicon: Lexicon) -> list[dict[str, Any]]:
    """The error rates at each weight."""
    tasks = [partial(_sweep_shard, system, search, plan, shard) for shard in plan[0][0].shards]
    parts = run_tasks(folder, "sweep", tasks, _size(plan))
    paths = {attempt: path for part in parts for attempt, path in part.items()}
    lang, rows = Lang(search.graph), []
    for trial, (source, weights) in enumerate(plan):
        text = source.text
        for weight in weights:
            ids = {key: paths.get(Attempt(trial, weight, key), ()) for key in text}
            found = {key: known([lang.word_names[word] for word in path]) for key, path in ids.items()}
            rates = measure(text, found, lexicon, lang.spells_phones)
            rows.append({"condition": source.condition, "weight": weight, **rates})
    return rows
