"""What every corpus module returns, and the split that those without one share."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_lines
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lexicon import Lexicon

SETS = ("train", "tune", "test")
Sets = dict[str, list[Utterance]]


@dataclass(frozen=True)
class Corpus:
    sets: Sets
    slots: Sequence[Sequence[str]] = ()  # a fixed grammar, where the corpus has one
    lexicon: Lexicon = field(default_factory=dict)  # pronunciations that override CMUdict's

    def __post_init__(self) -> None:
        owners: dict[object, str] = {}
        for name, utterances in self.sets.items():
            if not utterances:
                raise AvfuseError(f"the {name} set is empty")
            utterances.sort(key=lambda utterance: utterance.key)
            if repeated := [key for key, count in Counter(u.key for u in utterances).items() if count > 1]:
                raise AvfuseError(f"the {name} set has more than one utterance called {some(repeated)}")
            for each in utterances:
                source = each.video or each.sound
                clip = (source.resolve() if isinstance(source, Path) else source, each.start)
                for identity in (each.key, clip) if source else (each.key,):
                    if owners.setdefault(identity, name) != name:
                        raise AvfuseError(f"utterance {each.key} is in both the {owners[identity]} and the {name} set")


def shuffled(utterances: Sequence[Utterance]) -> list[Utterance]:
    """A fixed order that depends on the keys alone, so a shorter prefix is part of every longer one."""
    return sorted(utterances, key=lambda utterance: hashlib.sha256(utterance.key.encode()).digest())


def _deal(items: Sequence[Utterance]) -> Sets:
    test, tune = max(1, round(0.2 * len(items))), max(1, round(0.1 * len(items)))
    return {"train": list(items[test + tune :]), "tune": list(items[test : test + tune]), "test": list(items[:test])}


def split_corpus(utterances: Sequence[Utterance], unseen: bool) -> Sets:
    """70% train, 10% tune and 20% test: of each talker's utterances or, if `unseen`, of the talkers."""
    talkers: dict[str, list[Utterance]] = {}
    for utterance in shuffled(utterances):
        talkers.setdefault(utterance.speaker, []).append(utterance)
    if unseen:
        if len(talkers) < 3:
            raise AvfuseError(f"--split unseen needs at least 3 talkers, and there are {len(talkers)}")
        dealt = _deal(shuffled([Utterance(talker, talker, (), None) for talker in talkers]))
        return {name: [each for talker in dealt[name] for each in talkers[talker.key]] for name in SETS}
    groups = [own for own in talkers.values() if len(own) >= 5]
    rest = [each for own in talkers.values() if len(own) < 5 for each in own]
    parts = [_deal(group) for group in [*groups, rest] if group]
    return {name: [each for part in parts for each in part[name]] for name in SETS}


def listed_sets(folder: Path, clips: Mapping[str, Utterance]) -> Sets:
    """The files `train`, `tune` and `test` of `folder`, each of which lists clips as `talker/clip`."""
    named = {utterance.key: utterance for utterance in clips.values()} | dict(clips)
    sets: Sets = {}
    for name in SETS:
        sets[name] = []
        for number, line in read_lines(folder / name):
            line = line.replace("\\", "/").removeprefix("./")
            if not (utterance := named.get(line) or named.get(line.rpartition(".")[0])):
                raise AvfuseError(f"{folder / name}:{number}: there is no clip {line}")
            sets[name].append(utterance)
    return sets
