"""The train, tune and test sets: the user's lists or folders, and a fixed deal for what those leave open."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from avfuse.corpora.copies import same_recordings
from avfuse.corpora.corpus import SETS, UNDEALT, Sets, shuffled
from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_lines
from avfuse.kaldi.datadir import Utterance

# What people call each set, in order of preference. `trainval` and `pretrain` are LRS2's and LRS3's.
NAMES = {
    "train": ("train", "training", "trainval", "pretrain"),
    "tune": ("tune", "dev", "val", "valid", "validation", "development"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_SHARES = {"test": 0.2, "tune": 0.1}
_FEWEST = 5  # utterances of a talker who is dealt alone


def set_named(name: str) -> str | None:
    return next((each for each, names in NAMES.items() if name.lower() in names), None)


def named_in(folder: Path) -> dict[str, Path]:
    """The file or folder, directly in `folder`, that bears each set's name."""
    entries = {path.name.lower().removesuffix(".txt"): path for path in sorted(folder.glob("*"))}
    found = {}
    for each, names in NAMES.items():
        if name := next((name for name in names if name in entries), None):
            found[each] = entries[name]
    return found


def split_folders(folders: Collection[Path]) -> dict[Path, tuple[str, tuple[str, ...]]]:
    """For each relative folder of clips, the set that its path names, and the parts that may name its talker.

    Without a train or a test folder there is no split, so a talker may be called Dev or Val.
    """
    depths = [n for folder in folders for n, part in enumerate(folder.parts) if set_named(part) in ("train", "test")]
    depth = min(depths, default=-1)
    places = {}
    for folder in folders:
        parts = folder.parts
        if 0 <= depth < len(parts) and (name := set_named(parts[depth])):
            places[folder] = name, parts[depth + 1 :] or parts[:depth]
        else:
            places[folder] = UNDEALT, parts
    return places


def listed_sets(folder: Path, clips: Mapping[str, Utterance]) -> Sets:
    """The lists in `folder` that bear a set's name, with lines of `talker/clip`. Empty where there are none."""
    named = {utterance.key: utterance for utterance in clips.values()} | dict(clips)
    sets: Sets = {}
    for name, path in named_in(folder).items():
        sets[name] = []
        for number, line in read_lines(path):
            clip = line.replace("\\", "/").removeprefix("./")
            if utterance := named.get(clip) or named.get(clip.rpartition(".")[0]):
                sets[name].append(utterance)
            elif not line.startswith("#"):
                raise AvfuseError(f"{path}:{number}: there is no clip {line}")
    if sets and "train" not in sets:
        listed = {each.key for own in sets.values() for each in own}
        sets["train"] = [each for each in clips.values() if each.key not in listed]
    return sets


def groups_of(utterances: Sequence[Utterance], by_talker: bool) -> list[list[Utterance]]:
    """What must stay on one side: a recording with its copies, or a talker with all who share a recording."""
    labels = [each.speaker if by_talker else each.key for each in utterances]
    joined = {label: {label} for label in labels}
    for one, other in same_recordings(utterances):
        if labels[other] not in joined[labels[one]]:
            both = joined[labels[one]] | joined[labels[other]]
            joined |= dict.fromkeys(both, both)
    groups: Sets = {}
    for label, each in zip(labels, utterances, strict=True):
        groups.setdefault(min(joined[label]), []).append(each)
    return [groups[each.key] for each in shuffled([Utterance(label, label, (), None) for label in groups])]


def deal(utterances: Sequence[Utterance], wanted: Sequence[str], unseen: bool) -> Sets:
    """Take the `wanted` sets from each talker's utterances or, if `unseen`, from the talkers. The rest trains."""
    groups = groups_of(utterances, unseen)
    if utterances and len(groups) <= len(wanted):
        units = "talkers for --split unseen" if unseen else "different recordings"
        raise AvfuseError(
            f"making the sets {some(['train', *wanted])} needs at least {len(wanted) + 1} {units}, "
            f"and there are {len(groups)}"
        )
    talkers: dict[str, list[list[Utterance]]] = {}
    for group in groups:
        talkers.setdefault(group[0].speaker, []).append(group)
    piles = [own for own in talkers.values() if len(own) >= _FEWEST]
    piles.append([group for own in talkers.values() if len(own) < _FEWEST for group in own])
    sets: Sets = {name: [] for name in ("train", *wanted)}
    for pile in piles:
        names = [name for name in wanted for _ in range(max(1, round(_SHARES[name] * len(pile))))]
        for place, group in enumerate(pile):
            sets[names[place] if place < len(names) else "train"] += group
    return sets


def joined(sets: Sets) -> Sets:
    return {"all": [each for own in sets.values() for each in own]}


def _check_unseen(sets: Sets) -> None:
    owners: dict[str, str] = {}
    for name, utterances in sets.items():
        for each in utterances:
            if owners.setdefault(each.speaker, name) != name:
                raise AvfuseError(
                    f"--split unseen cannot be honoured: the corpus's own split has the talker {each.speaker} "
                    f"in both the {owners[each.speaker]} and the {name} set"
                )


def complete_sets(given: Sets, unseen: bool) -> Sets:
    """All three sets. Those that are not `given` are taken from the training set."""
    sets = dict(given)
    if undealt := sets.pop(UNDEALT, []):
        if sets.get("train"):
            raise AvfuseError(
                f"these clips are outside the train, tune and test folders: {some(each.key for each in undealt)}"
            )
        sets["train"] = undealt
    if wanted := [name for name in _SHARES if name not in sets]:
        sets |= deal(sets.get("train", []), wanted, unseen)
    if unseen:
        _check_unseen(sets)
    return {name: sets.get(name, []) for name in SETS}
