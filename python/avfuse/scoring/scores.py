"""The scores of a set of hypotheses, as `scores.json` holds them: a row for each utterance, and their summary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.bootstrap import error_interval
from avfuse.scoring.counts import Counts, Tokens, count_all, count_each
from avfuse.scoring.words import Text, folded, ordered, word_error_rate, word_errors

Row = Mapping[str, Any]  # what `measure` gives, with the settings that gave it
Scores = dict[str, Any]
Rows = dict[str, dict[str, Any]]  # by utterance, with those of the FIELDS that apply
TEXT_FIELDS = ("talker", "reference", "hypothesis", "reference_phones", "hypothesis_phones")
FIELDS = (*TEXT_FIELDS, "word_errors", *"HDSI", "oracle_word_errors", "oracle_phone_errors")


def spell(words: Tokens, lexicon: Lexicon) -> list[str]:
    """Each word's first pronunciation, whatever its letter case. A word that has none counts as one phone, itself."""
    phones: list[str] = []
    for word in words:
        variants = lexicon.get(word) or lexicon.get(word.upper())
        if not variants:
            plain = "".join(folded([word]))
            variants = lexicon.get(plain) or [(plain,)]
        phones += variants[0]
    return phones


def spelled(text: Text, lexicon: Lexicon) -> Text:
    return {key: spell(words, lexicon) for key, words in text.items()}


def measure(text: Text, found: Text, lexicon: Lexicon, of_phones: bool = False) -> dict[str, float]:
    """Word error rate and phone accuracy alone, in percent, for tuning. With `of_phones`, `found` holds phones."""
    if of_phones:
        return {"phone_acc": count_all(*ordered(spelled(text, lexicon), found)).accuracy}
    said, heard = ([spell(words, lexicon) for words in side] for side in ordered(text, found))
    return {"wer": word_error_rate(text, found), "phone_acc": count_all(said, heard).accuracy}


def utterance_rows(
    text: Text, found: Text, lexicon: Lexicon, of_phones: bool, talkers: Mapping[str, str] | None
) -> Rows:
    """With `of_phones` the hypotheses are phones already, and the rows have no word errors."""
    references, hypotheses = ordered(text, found)
    said = [spell(words, lexicon) for words in references]
    heard = hypotheses if of_phones else [spell(words, lexicon) for words in hypotheses]
    rows: Rows = {}
    for number, (key, counts) in enumerate(zip(text, count_each(said, heard).tolist(), strict=True)):
        rows[key] = {
            "talker": talkers.get(key, "") if talkers else "",
            "reference": " ".join(folded(references[number])),
            "reference_phones": " ".join(said[number]),
            "hypothesis_phones": " ".join(heard[number]),
            **dict(zip("HDSI", counts, strict=True)),
        }
    if not of_phones:
        for key, words, errors in zip(text, hypotheses, word_errors(references, hypotheses).tolist(), strict=True):
            rows[key] |= {"hypothesis": " ".join(folded(words)), "word_errors": errors}
    return rows


def _percent(counts: Iterable[int], total: int) -> float:
    return 100 * sum(counts) / max(total, 1)


def summary(utterances: Rows) -> Scores:
    """Everything that follows from the rows, and the rows. An interval is None where there is too little data."""
    rows, scores = list(utterances.values()), Scores()
    talkers = [row["talker"] for row in rows]
    if "word_errors" in rows[0]:
        errors, lengths = [row["word_errors"] for row in rows], [len(row["reference"].split()) for row in rows]
        scores["words"] = sum(lengths)
        scores["wer"] = _percent(errors, scores["words"])
        scores["wer_interval"] = error_interval(errors, lengths, talkers)
    counts = [Counts(*(row[name] for name in "HDSI")) for row in rows]
    phones = Counts(*map(sum, zip(*counts, strict=True)))
    span = error_interval([each.errors for each in counts], [each.total for each in counts], talkers)
    scores["phones"] = phones.summary()
    scores["phone_acc_interval"] = (100 - span[1], 100 - span[0]) if span else None
    if "oracle_word_errors" in rows[0]:
        scores["oracle_wer"] = _percent((row["oracle_word_errors"] for row in rows), scores["words"])
    if "oracle_phone_errors" in rows[0]:
        scores["oracle_phone_acc"] = 100 - _percent((row["oracle_phone_errors"] for row in rows), phones.total)
    return scores | {"utterances": utterances}


def score_hypotheses(text: Text, found: Text, lexicon: Lexicon, talkers: Mapping[str, str] | None = None) -> Scores:
    """Word error rate and phone counts, each with its confidence interval. `talkers` is the table utt2spk."""
    return summary(utterance_rows(text, found, lexicon, False, talkers))


def confusion_rows(pairs: Mapping[tuple[str, str], int]) -> list[list[object]]:
    return [[*pair, count] for pair, count in sorted(pairs.items())]


def pooled(scores_of_folds: Sequence[Mapping[str, Any]]) -> Scores:
    """The scores of all folds' utterances together.

    Tune sets may overlap. An utterance then counts once for each fold, under the key `KEY@foldN` after the first.
    """
    rows: Rows = {}
    confusions: Counter[tuple[str, str]] = Counter()
    undecoded = set()
    for number, scores in enumerate(scores_of_folds, 1):
        for key, row in scores["utterances"].items():
            rows[f"{key}@fold{number}" if key in rows else key] = row
        confusions.update({(said, found): count for said, found, count in scores.get("confusions", ())})
        undecoded.update(scores.get("undecoded", ()))
    return summary(dict(sorted(rows.items()))) | {
        "undecoded": sorted(undecoded),
        "confusions": confusion_rows(confusions),
    }


def mean_errors[K: Hashable](rows: Iterable[Row], by: Callable[[Row], K], criterion: str) -> dict[K, float]:
    """The mean error of the rows that share each value of `by`. Rows of phones have no WER to go by."""
    errors = defaultdict(list)
    for row in rows:
        errors[by(row)].append(row["wer"] if criterion == "wer" and "wer" in row else 100 - row["phone_acc"])
    return {key: round(sum(values) / len(values), 9) for key, values in errors.items()}
