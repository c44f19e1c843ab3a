"""Recognising the tune and test sets in a pretrained model's own vocabulary."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from avfuse.arrays import Array
from avfuse.audio.noise import Condition
from avfuse.data.sound import samples_of
from avfuse.data.source import Source
from avfuse.devices import may_load_before_forking
from avfuse.fusion.system import System
from avfuse.jobs.progress import counted
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.spoken import Vocabulary
from avfuse.pretrained import RATE
from avfuse.pretrained.hub import cached_network
from avfuse.pretrained.proposer import Proposer
from avfuse.pretrained.rescoring import fit_weights
from avfuse.pretrained.search import Hypothesis
from avfuse.scoring.words import word_errors
from avfuse.training.weights import skill_of

Listed = list[tuple[list[Hypothesis], Array]]  # for each piece of an utterance, its sentences and their terms
Lists = dict[str, dict[str, Listed]]  # by condition and utterance
_WINDOW = 30 * RATE


@dataclass(frozen=True)
class Setup:
    system: System
    encoder: Path
    skill: float
    vocabulary: Vocabulary

    def proposer(self) -> Proposer:
        return Proposer(self.system, self.encoder, self.skill, self.vocabulary)


def _agreement(setup: Setup, source: Source) -> Array:
    proposer = setup.proposer()
    observations = (each for shard in source.shards for each in source.read(shard, proposer.fuser.needs_crops))
    return np.asarray(np.sum([proposer.agreement(each) for each in observations], axis=0))


def measure_skill(folder: Path, setup: Setup, sources: Sequence[Source]) -> float:
    return skill_of(np.array(run_tasks(folder, "skill", [partial(_agreement, setup, source) for source in sources])))


def _list_shard(setup: Setup, sources: Sequence[Source], shard: int) -> Lists:
    proposer, lists = setup.proposer(), Lists()
    for source in sources:
        lists[source.condition] = {}
        for each in counted(source.read(shard, proposer.fuser.needs_crops)):
            pieces = proposer.propose(proposer.streams(each), source.memory(each.key))
            lists[source.condition][each.key] = [(piece.sentences, piece.terms) for piece in pieces]
    return lists


def list_sentences(folder: Path, setup: Setup, sources: Sequence[Source]) -> Lists:
    tasks = [partial(_list_shard, setup, sources, shard) for shard in sources[0].shards]
    parts = run_tasks(folder, "search", tasks, sum(source.size for source in sources))
    return {name: {key: own for part in parts for key, own in part[name].items()} for name in parts[0]}


def best_text(listed: Listed, weights: Sequence[float]) -> str:
    return " ".join(sentences[int((terms @ weights).argmax())].text for sentences, terms in listed).strip()


def tuned_weights(
    lists: Lists, text: Mapping[str, Sequence[str]], weights: Sequence[float], free: list[int]
) -> tuple[float, ...]:
    """An utterance in several pieces is left out, since its transcript does not say which piece has which words."""
    examples = []
    for key, ((sentences, terms), *more) in (item for own in lists.values() for item in own.items()):
        if not more:
            examples.append((terms, word_errors([text[key]] * len(sentences), [each.words for each in sentences])))
    return fit_weights(examples, weights, free)


@torch.inference_mode()
def _transcribe(model: Path, language: str, utterances: Sequence[Utterance], condition: Condition) -> dict[str, str]:
    network, texts = cached_network(model), {}
    network.language = language
    for each in counted(utterances):
        samples = samples_of(each, RATE, condition)
        pieces = np.array_split(samples, math.ceil(len(samples) / _WINDOW)) if samples.any() else []
        texts[each.key] = " ".join(map(network.transcribe, pieces))
    return texts


def transcribe_unadapted(
    folder: Path, model: Path, language: str, utterances: Sequence[Utterance], conditions: Sequence[Condition]
) -> list[dict[str, str]]:
    """The texts in each condition, by the model as it came."""
    if may_load_before_forking():
        cached_network(model)
    halves = (utterances[::2], utterances[1::2])
    tasks = [partial(_transcribe, model, language, half, condition) for condition in conditions for half in halves]
    parts = run_tasks(folder, "transcribe", tasks, len(utterances) * len(conditions))
    return [first | second for first, second in zip(parts[::2], parts[1::2], strict=True)]
