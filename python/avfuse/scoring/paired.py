"""Two systems on the same utterances: how far apart they are, and whether chance could explain it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avfuse.errors import AvfuseError, some
from avfuse.scoring.bootstrap import Bootstrap, Interval, sums_by
from avfuse.scoring.counts import Tokens, count_each
from avfuse.scoring.matched_pairs import MatchedPairs, matched_pairs, segment_differences, sign_bound
from avfuse.scoring.scores import Rows
from avfuse.scoring.words import Text, word_errors

WORDS, PHONES = "words", "phones"
_RESAMPLES = 2000
# Weights on the columns that are resampled: the first system's count, the second's, and the reference's tokens.
_FIRST, _SECOND, _TOKENS, _CHANGE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 1, 0)


class Output(NamedTuple):
    """What one system made of one utterance."""

    talker: str
    reference: Tokens
    hypothesis: Tokens
    errors: int


Outputs = Mapping[str, Output]  # by utterance


class Trial(NamedTuple):
    """One utterance in one condition."""

    condition: str
    key: str
    first: Output
    second: Output
    segments: Sequence[int]  # see `segment_differences`


@dataclass(frozen=True)
class Difference:
    """In percent: word error rates or phone accuracies, and the second less the first. None is too little data."""

    utterances: int
    talkers: int  # that were resampled, else 0
    tokens: int
    first: float | None
    second: float | None
    absolute: float | None
    absolute_interval: Interval | None
    relative: float | None  # to the first
    relative_interval: Interval | None
    p_bootstrap: float | None
    matched: MatchedPairs


def unit_for(*tables: Rows) -> str:
    """Words, unless one of these systems decodes phones."""
    return WORDS if all("word_errors" in row for rows in tables for row in rows.values()) else PHONES


def outputs_of_rows(rows: Rows, unit: str) -> Outputs:
    outputs = {}
    for key, row in rows.items():
        if unit == WORDS:
            said, found, errors = row["reference"], row["hypothesis"], row["word_errors"]
        else:
            said, found, errors = row["reference_phones"], row["hypothesis_phones"], row["D"] + row["S"] + row["I"]
        outputs[key] = Output(row["talker"], said.split(), found.split(), errors)
    return outputs


def outputs_of_text(said: Text, found: Text, talkers: Mapping[str, str], unit: str) -> Outputs:
    """Words have the fewest edits as their errors, and phones those of HTK's alignment."""
    references, hypotheses = list(said.values()), [found.get(key, []) for key in said]
    if unit == WORDS:
        errors = word_errors(references, hypotheses)
    else:
        errors = count_each(references, hypotheses)[:, 1:].sum(axis=1)
    return {
        key: Output(talkers.get(key, ""), said[key], hypothesis, count)
        for key, hypothesis, count in zip(said, hypotheses, errors.tolist(), strict=True)
    }


def _check_alike(names: tuple[str, str], first: Outputs, second: Outputs) -> None:
    for name, own, other in zip(names, (first, second), (second, first), strict=True):
        if extra := sorted(own.keys() - other.keys()):
            raise AvfuseError(
                f"{names[0]} and {names[1]} were scored on different utterances: only {name} has {some(extra, 5)}"
            )
    for key, each in first.items():
        if each.reference != second[key].reference:
            said = [" ".join(side[key].reference) for side in (first, second)]
            raise AvfuseError(
                f"{names[0]} and {names[1]} have different references: {key} is {said[0]!r} and {said[1]!r}"
            )


class Comparison:
    """Two systems, each given as its outputs by condition, on the conditions that they share."""

    def __init__(
        self, names: tuple[str, str], unit: str, first: Mapping[str, Outputs], second: Mapping[str, Outputs]
    ) -> None:
        self.names, self.unit = names, unit
        conditions = [name for name in first if name in second]
        if not conditions:
            raise AvfuseError(f"{names[0]} and {names[1]} have no condition in common")
        pairs = []
        for condition in conditions:
            _check_alike(names, first[condition], second[condition])
            pairs += [(condition, key, each, second[condition][key]) for key, each in first[condition].items()]
        flawed = [(a, b) for _, _, a, b in pairs if a.errors or b.errors]
        segments = iter(
            segment_differences(
                [a.reference for a, _ in flawed], [a.hypothesis for a, _ in flawed], [b.hypothesis for _, b in flawed]
            )
        )
        self._trials = [
            Trial(name, key, a, b, next(segments) if a.errors or b.errors else ()) for name, key, a, b in pairs
        ]

    def _difference(self, trials: Sequence[Trial]) -> Difference:
        """An utterance's copies in several conditions are not independent, so they count as one."""
        counts = np.array([(each.first.errors, each.second.errors, len(each.first.reference)) for each in trials])
        if self.unit == PHONES:
            counts[:, :2] = counts[:, 2:] - counts[:, :2]
        counts = sums_by([each.key for each in trials], counts)
        talkers = {each.key: each.first.talker for each in trials}
        bootstrap = Bootstrap(counts, [talkers[key] for key in sorted(talkers)], _RESAMPLES)
        # Resampling is too sure of itself where only a handful of utterances differ.
        least, p = sign_bound(int(np.count_nonzero(counts @ _CHANGE))), bootstrap.p_value(_CHANGE, _TOKENS)
        return Difference(
            utterances=len(counts),
            talkers=bootstrap.talkers if bootstrap.by_talker else 0,
            tokens=int(counts[:, 2].sum()),
            first=bootstrap.percent(_FIRST, _TOKENS),
            second=bootstrap.percent(_SECOND, _TOKENS),
            absolute=bootstrap.percent(_CHANGE, _TOKENS),
            absolute_interval=bootstrap.interval(_CHANGE, _TOKENS) if least < 0.05 else None,
            relative=bootstrap.percent(_CHANGE, _FIRST),
            relative_interval=bootstrap.interval(_CHANGE, _FIRST) if least < 0.05 else None,
            p_bootstrap=None if p is None else max(p, least),
            matched=matched_pairs(_independent_segments(trials)),
        )

    def by_condition(self) -> dict[str, Difference]:
        groups = defaultdict(list)
        for trial in self._trials:
            groups[trial.condition].append(trial)
        return {name: self._difference(trials) for name, trials in groups.items()}

    def overall(self) -> Difference:
        return self._difference(self._trials)

    def by_talker(self) -> dict[str, Difference]:
        """Over all conditions. Empty where the talkers are not known."""
        groups = defaultdict(list)
        for trial in self._trials:
            if trial.first.talker not in ("", trial.key):
                groups[trial.first.talker].append(trial)
        return {name: self._difference(groups[name]) for name in sorted(groups)}

    def changed(self) -> list[Trial]:
        """The trials with two different hypotheses, the largest change in errors first."""
        differing = [each for each in self._trials if each.first.hypothesis != each.second.hypothesis]
        return sorted(differing, key=lambda each: -abs(each.first.errors - each.second.errors))


def _independent_segments(trials: Sequence[Trial]) -> list[int]:
    """NIST's segments in one condition. Over several, each utterance with all its copies is one segment."""
    if len({each.condition for each in trials}) == 1:
        return [difference for each in trials for difference in each.segments]
    totals: Counter[str] = Counter()
    for trial in trials:
        if trial.segments:
            totals[trial.key] += sum(trial.segments)
    return list(totals.values())
