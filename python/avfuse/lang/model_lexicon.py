"""An imported model's own dictionary, and what it tells of the model's phones."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from avfuse.lang.lexicon import Lexicon, fit_to_phones, is_arpabet, look_up, read_lexicon, unstressed

OWN_LEXICON = "lexicon.txt"  # in an imported model's folder
_LEAST_AGREEMENT = 0.7  # the share of phones that must follow the map, for a dictionary to count as English


def learn_phone_map(own: Lexicon) -> dict[str, str]:
    """The phone that `own` most often has in the place of each of CMUdict's, commonest first.

    Only pronunciations of equal length are compared. Empty if the two dictionaries do not agree.
    """
    votes: Counter[tuple[str, str]] = Counter()
    for word, variants in look_up(own, {}).items():
        if len(variants) == 1 and len(variants[0]) == len(own[word][0]):
            votes.update(zip(variants[0], own[word][0], strict=True))
    mapping: dict[str, str] = {}
    for (theirs, ours), _ in votes.most_common():
        mapping.setdefault(theirs, ours)
        mapping.setdefault(unstressed(theirs), ours)
    agreeing = sum(votes[pair] for pair in mapping.items())
    return mapping if agreeing >= _LEAST_AGREEMENT * votes.total() else {}


def fit_to_model(lexicon: Lexicon, model: Path, inventory: Iterable[str], phone_map: Mapping[str, str]) -> Lexicon:
    """`lexicon` in an imported model's phones, by the model's own dictionary where it has one.

    That replaces CMUdict's pronunciations, but never those that the user or the corpus gave instead.
    """
    if not (model / OWN_LEXICON).exists() or not is_arpabet(lexicon):
        return fit_to_phones(lexicon, inventory, phone_map)
    own, usual = read_lexicon(model / OWN_LEXICON), look_up(lexicon, {})
    replaced = {word: own[word] for word in lexicon if word in own and lexicon[word] == usual.get(word)}
    rest = {word: variants for word, variants in lexicon.items() if word not in replaced}
    if not rest:
        return replaced
    fitted = fit_to_phones(rest, inventory, phone_map or learn_phone_map(own))
    for word in fitted.keys() & own.keys() - usual.keys():  # ours may be only a guess
        fitted[word] += [phones for phones in own[word] if phones not in fitted[word]]
    return fitted | replaced
