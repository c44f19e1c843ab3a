"""Learning from the tune set what a model's posteriors and misfits mean."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.search import Search
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.sync import USUAL_STRENGTH, measure_sync
from avfuse.fusion.system import System
from avfuse.io.text import write_json
from avfuse.jobs.runner import run_tasks
from avfuse.lang.lang import Lang
from avfuse.models.views import Observation
from avfuse.recogniser.confidence import Calibration, fit_weights
from avfuse.recogniser.reader import Reader, Reading, systems_of
from avfuse.scoring.counts import align_each

_MOST_WORDS = 800  # over all conditions: ample for four weights
_NEARLY_ALL = 0.95
_SYNC_UTTERANCES = 30


def _readings(reader: Reader, search: Search, sources: Sequence[Source]) -> Iterator[tuple[Observation, Reading]]:
    """Each condition has its turn with an equal share of each shard."""
    shards = sources[0].shards
    shards = shards[:: 1 + len(shards) // 8]
    length = max(1.0, float(np.mean([len(words) for words in sources[0].text.values()])))
    count = max(1, int(_MOST_WORDS / length) // len(shards) // len(sources))
    for shard in shards:
        observations = []
        for turn, source in enumerate(sources):
            stored = source.read(shard, reader.fuser.needs_crops)
            chosen = np.unique(np.linspace(turn, turn + len(stored), count, endpoint=False).astype(int) % len(stored))
            observations += [stored[number] for number in chosen]
        scored = [each for observation in observations for each in reader.score_all([observation])]
        yield from zip(observations, reader.read(scored, search), strict=True)


def fit_calibration(system: System, search: Search, audio_weight: float, sources: Sequence[Source]) -> Calibration:
    """`sources` are the tune set under its conditions, clean first."""
    front, text = sources[0].front, sources[0].text
    reader = Reader(Fuser(system, search.graph), Lang(system.lang), audio_weight, front.shift * front.subsampling)
    rows: list[Array] = []
    right, misfits = [], []
    for observation, reading in _readings(reader, search, sources if system.audio else sources[:1]):
        (pairs,) = align_each([text[observation.key]], [[word.text for word in reading.words]])
        right += [said == found for said, found in pairs if found]
        rows += reading.predictors
        if reading.words and observation.condition == sources[0].condition:
            misfits.append(reading.fit.misfit)
    if not misfits:
        return Calibration()
    return Calibration(fit_weights(np.array(rows), np.array(right)), round(float(np.quantile(misfits, _NEARLY_ALL)), 3))


def sync_strength(system: System, source: Source) -> float:
    """The median over some utterances."""
    fuser, keys = Fuser(replace(system, gate=None, guard=False)), sorted(source.talkers)
    observations = source.observe(keys[:: 1 + len(keys) // _SYNC_UTTERANCES], fuser.needs_crops)
    strengths = []
    for each, evidence in zip(observations, fuser.evidence(observations), strict=True):
        audio, video = evidence.likes
        if audio is not None and video is not None and evidence.present.all(axis=1).any():
            strengths.append(measure_sync(each, audio, video).strength())
    return round(float(np.median(strengths or [USUAL_STRENGTH])), 2)


def calibrate(folder: Path, system: System, search: Search, audio_weight: float, sources: Sequence[Source]) -> None:
    """`calibration.json`: a `Calibration` for each choice of streams."""
    systems = systems_of(system)
    tasks = [partial(fit_calibration, each, search, audio_weight, sources) for each in systems.values()]
    fitted = run_tasks(folder, "calibrate", tasks)
    write_json(folder / "calibration.json", {name: asdict(each) for name, each in zip(systems, fitted, strict=True)})
