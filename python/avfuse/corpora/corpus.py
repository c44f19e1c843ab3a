"""What every corpus module returns."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from avfuse.corpora.copies import same_recordings
from avfuse.errors import AvfuseError, some
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lexicon import Lexicon, is_english
from avfuse.lang.spoken import Vocabulary, spoken_words

SETS = ("train", "tune", "test")
UNDEALT = "unused"  # stands for the set of an utterance that is in none
Sets = dict[str, list[Utterance]]


@dataclass(frozen=True)
class Corpus:
    sets: Sets
    slots: Sequence[Sequence[str]] = ()  # a fixed grammar, where the corpus has one
    lexicon: Lexicon = field(default_factory=dict)  # pronunciations that override CMUdict's
    irregular: Sequence[tuple[str, str, str]] = ()  # set, utterance and reason, for each that was left out
    model_labelled: Collection[str] = ()  # the utterances whose words are an audio model's

    def __post_init__(self) -> None:
        for name, utterances in self.sets.items():
            if not utterances:
                reasons = {reason for place, _, reason in self.irregular if place in (name, UNDEALT)}
                raise AvfuseError(f"the {name} set is empty" + (f" ({some(reasons)})" if reasons else ""))
            utterances.sort(key=lambda utterance: utterance.key)
            if repeated := [key for key, count in Counter(u.key for u in utterances).items() if count > 1]:
                raise AvfuseError(f"the {name} set has more than one utterance called {some(repeated)}")
        check_apart(self.sets)


def check_apart(sets: Mapping[str, Sequence[Utterance]]) -> None:
    """No utterance, and no recording under another name, may be in two sets."""
    names = [name for name, own in sets.items() for _ in own]
    utterances = [each for own in sets.values() for each in own]
    owners: dict[str, str] = {}
    for name, each in zip(names, utterances, strict=True):
        if owners.setdefault(each.key, name) != name:
            raise AvfuseError(f"utterance {each.key} is in both the {owners[each.key]} and the {name} set")
    for one, other in same_recordings(utterances):
        if names[one] != names[other]:
            first, second = utterances[one], utterances[other]
            raise AvfuseError(
                f"the same recording is in both the {names[one]} and the {names[other]} set, as {first.key} "
                f"({first.video or first.sound}) and {second.key} ({second.video or second.sound}); remove one"
            )


def shuffled(utterances: Sequence[Utterance]) -> list[Utterance]:
    """A fixed order that depends on the keys alone, so a shorter prefix is part of every longer one."""
    return sorted(utterances, key=lambda utterance: hashlib.sha256(utterance.key.encode()).digest())


def _transcript(utterance: Utterance) -> str:
    """Without the utterance's own name, which Sphinx puts last in brackets."""
    words = utterance.words
    if words and words[-1].startswith("(") and f"-{utterance.key})".lower().endswith("-" + words[-1][1:].lower()):
        words = words[:-1]
    return " ".join(words)


def as_spoken(sets: Sets, vocabulary: Vocabulary | None) -> tuple[Sets, list[tuple[str, str, str]]]:
    """Sets of typed transcripts as the words that were said, and the utterances that are left out for having none.

    Numbers are read in English if the training text is English.
    """
    vocabulary = vocabulary or Vocabulary()
    training = sets.get("train") or sets.get(UNDEALT, [])
    if any(any(map(str.isdecimal, "".join(each.words))) for own in sets.values() for each in own):
        said = {word for each in training for word in spoken_words(_transcript(each), Vocabulary(english=False))}
        if not is_english(set(filter(str.isalpha, said))):
            vocabulary = replace(vocabulary, english=False)
    spoken: Sets = {name: [] for name in sets}
    irregular = []
    for name, utterances in sets.items():
        for each in utterances:
            if words := spoken_words(_transcript(each), vocabulary):
                spoken[name].append(replace(each, words=words))
            else:
                irregular.append((name, each.key, "empty transcript"))
    return spoken, irregular
