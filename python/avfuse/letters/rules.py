"""Choosing the late fusion rules' settings on held-out scores, and applying them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.conditions import CLEAN
from avfuse.fusion.late import RULES, Rule
from avfuse.fusion.learned import LearnedRule
from avfuse.io.tables import read_ark
from avfuse.io.text import write_json
from avfuse.kaldi.datadir import read_words

_ALPHAS = np.linspace(0.1, 0.9, 9).round(2).tolist()  # with beta = 1 - alpha; the product's are doubled
_THRESHOLDS = np.linspace(0, 0.2, 21).round(2).tolist()
Pairing = tuple[str, str]  # the audio's condition and the video's
Decision = Callable[[Array, Array], tuple[Array, float]]  # log posteriors, and the audio's weight


@dataclass(frozen=True)
class Scored:
    """One set's class scores. Each classifier has one folder per fold, with an archive per condition."""

    data: Path
    audio: Sequence[Sequence[Path]]
    video: Sequence[Sequence[Path]]

    def read(self, pairing: Pairing) -> tuple[Array, Array]:
        """Each modality's (utterances, classifiers, classes), in the order of the keys."""
        keys = list(read_words(self.data))

        def stacked(classifiers: Sequence[Sequence[Path]], condition: str) -> Array:
            tables = [
                {k: v for folder in folds for k, v in read_ark(folder / f"{condition}.ark")} for folds in classifiers
            ]
            return np.array([np.vstack([table[key] for table in tables]) for key in keys])

        return stacked(self.audio, pairing[0]), stacked(self.video, pairing[1])


def _best_rule(candidates: Sequence[Rule], held_out: Sequence[tuple[Array, Array]], truth: Array) -> Rule:
    return max(candidates, key=lambda rule: sum(int((rule(*pair).argmax(axis=1) == truth).sum()) for pair in held_out))


def choose_rules(held_out: Sequence[tuple[Array, Array]], truth: Array) -> dict[str, Rule]:
    """The settings that are right most often over all conditions together."""
    rules = {name: Rule(name) for name in RULES}
    rules["product"] = _best_rule([Rule("product", 2 * a, round(2 - 2 * a, 2)) for a in _ALPHAS], held_out, truth)
    rules["sum"] = _best_rule([Rule("sum", a, round(1 - a, 2)) for a in _ALPHAS], held_out, truth)
    hybrids = [Rule("hybrid", 2 * a, round(2 - 2 * a, 2), threshold) for a, threshold in product(_ALPHAS, _THRESHOLDS)]
    return rules | {"hybrid": _best_rule(hybrids, held_out, truth)}


def _decisions(
    folder: Path, held_out: Mapping[Pairing, tuple[Array, Array]], truth: Array, learned: bool
) -> dict[str, Decision]:
    ear: Callable[[Array], Array] = lambda scores: scores[:, 0]  # noqa: E731
    eye, decisions = ear, {}
    if learned:  # each modality's classifiers become one calibrated classifier, which the paper's rules then use too
        ear = LearnedRule(list({audio: pair[0] for (audio, _), pair in held_out.items()}.values()), truth)
        eye = LearnedRule(list({video: pair[1] for (_, video), pair in held_out.items()}.values()), truth)
        both = LearnedRule([np.hstack(pair) for pair in held_out.values()], truth)

        def fused(audio: Array, video: Array) -> tuple[Array, float]:
            influence = both.influence(scores := np.hstack([audio, video]))
            return both(scores), float(influence[:, : audio.shape[1]].sum() / influence.sum())

        decisions["fused"] = fused
    rules = choose_rules(
        [(ear(audio), eye(video)) for (_, name), (audio, video) in held_out.items() if name == CLEAN], truth
    )
    write_json(folder / "rules.json", {name: asdict(rule) for name, rule in rules.items()})

    def by_rule(rule: Rule) -> Decision:
        weight = {"audio": 1.0, "video": 0.0}.get(rule.name, rule.alpha / (rule.alpha + rule.beta))
        return lambda audio, video: (rule(ear(audio), eye(video)), weight)

    return {name: by_rule(rule) for name, rule in rules.items()} | decisions


def decide(
    folder: Path, sets: Mapping[str, Scored], pairings: Sequence[Pairing], words: Sequence[str], learned: bool
) -> None:
    """`rules.json`, and `decisions.json`: every rule's words for every set and pairing. Only `tune` sets anything."""
    scores = {name: {pairing: scored.read(pairing) for pairing in pairings} for name, scored in sets.items()}
    truth = np.array([words.index(said[0]) for said in read_words(sets["tune"].data).values()])
    rows = []
    for system, decision in _decisions(folder, scores["tune"], truth, learned).items():
        for name, own in scores.items():
            for (audio, video), pair in own.items():
                posteriors, weight = decision(*pair)
                found = [words[number] for number in posteriors.argmax(axis=1)]
                rows.append(
                    {"system": system, "set": name, "audio": audio, "video": video, "weight": weight, "words": found}
                )
    write_json(folder / "decisions.json", rows)
