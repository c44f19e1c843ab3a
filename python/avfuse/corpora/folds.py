"""Cross-validation: the talkers are dealt into folds, each of which tests once and tunes once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.corpora.corpus import Corpus, Sets
from avfuse.corpora.splits import groups_of, joined
from avfuse.errors import AvfuseError, some
from avfuse.io.text import as_key, read_lines
from avfuse.kaldi.datadir import Utterance


def _listed(path: Path, talkers: set[str]) -> list[set[str]]:
    """The talkers of each fold, from lines of `talker fold`."""
    named = {talker.lower(): talker for talker in talkers}
    fold_by_talker: dict[str, str] = {}
    for count, (number, line) in enumerate(each for each in read_lines(path) if not each[1].startswith("#")):
        *name, fold = [field.strip('"') for field in line.replace(",", " ").replace(";", " ").split()] or [""]
        key = as_key(" ".join(name))
        talker = key if key in talkers else named.get(key.lower())
        if not talker and count == 0 and not fold.isdecimal():
            continue  # a header
        if not talker or fold_by_talker.setdefault(talker, fold) != fold:
            raise AvfuseError(f"{path}:{number}: expected a talker of the corpus, once, and a fold, not '{line}'")
    if absent := sorted(talkers - fold_by_talker.keys()):
        raise AvfuseError(f"{path} gives no fold for {some(absent)}")
    folds = sorted(set(fold_by_talker.values()), key=lambda fold: (len(fold), fold))
    return [{talker for talker, own in fold_by_talker.items() if own == fold} for fold in folds]


def _common_sentences(utterances: Sequence[Utterance]) -> set[tuple[str, ...]]:
    """Sentences that most talkers say, such as TIMIT's SA1 and SA2, where the corpus mostly has others."""
    sayers = Counter(words for words, _ in {(each.words, each.speaker) for each in utterances})
    talkers = len({each.speaker for each in utterances})
    common = {words for words, count in sayers.items() if count > max(0.75 * talkers, 4)}
    return common if 2 * sum(each.words in common for each in utterances) < len(utterances) else set()


def fold_of(corpus: Corpus, folder: Path, folds: int, fold: int, tunes: bool = True) -> Corpus:
    """Fold number `fold` tests, the next one tunes, and the rest train. `splits/folds` may say who is in which."""
    utterances = joined(corpus.sets)["all"]
    listing = min((path for path in folder.glob("splits/folds*") if path.stem == "folds"), default=None)
    if listing:
        units = _listed(listing, {each.speaker for each in utterances})
    else:
        units = [{each.speaker for each in group} for group in groups_of(utterances, by_talker=True)]
    if len(units) < folds:
        kind = f"folds in {listing}" if listing else "talkers"
        raise AvfuseError(f"--folds {folds} needs as many {kind}, and there are {len(units)}")
    names = {fold - 1: "test"} | ({fold % folds: "tune"} if tunes else {})
    place = {talker: names.get(number % folds, "train") for number, unit in enumerate(units) for talker in unit}
    common = _common_sentences(utterances)
    sets: Sets = {name: [] for name in ("train", *reversed(names.values()))}
    for each in utterances:
        if place[each.speaker] == "train" or each.words not in common:
            sets[place[each.speaker]].append(each)
    return replace(corpus, sets=sets)
