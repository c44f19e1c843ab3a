"""The report's tables of talkers and of paired tests."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from avfuse.report.comparison import HEADER, MEASURES, cells
from avfuse.report.pairs import baselines, compare_rows
from avfuse.report.results import PHONE_BIGRAM, Outcome, Result, by_system
from avfuse.report.tables import Cells
from avfuse.scoring.scores import Rows


class PairedTests(NamedTuple):
    overall: Cells  # a row for each pair of systems
    by_condition: Cells


def _rows(results: Mapping[str, Result]) -> dict[str, Rows]:
    return {condition: result.scores["utterances"] for condition, result in results.items()}


def _main_systems(outcome: Outcome) -> dict[str, dict[str, Result]]:
    bigrams = [each for each in outcome.comparisons if each.system.endswith(PHONE_BIGRAM)]
    return by_system([*outcome.results, *bigrams])


def paired_tests(outcome: Outcome) -> PairedTests:
    """Each fused system against its baselines, on the test set."""
    table = _main_systems(outcome)
    overall = [["system B", "against A", "measure", *HEADER]]
    by_condition = [["system B", "against A", "condition", *HEADER]]
    for system, own in table.items():
        for other in baselines(system, table):
            if own.keys() & table[other].keys():
                comparison = compare_rows((other, system), _rows(table[other]), _rows(own))
                overall.append([system, other, MEASURES[comparison.unit], *cells(comparison.overall())])
                by_condition += [
                    [system, other, name, *cells(each)] for name, each in comparison.by_condition().items()
                ]
    return PairedTests(overall, by_condition)


def _talker_rates(results: Mapping[str, Result]) -> Iterator[tuple[str, float]]:
    errors: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    of_words = all("wer" in each.scores for each in results.values())
    for rows in _rows(results).values():
        for row in rows.values():
            errors[row["talker"]] += row["word_errors"] if of_words else row["D"] + row["S"] + row["I"]
            tokens[row["talker"]] += len(row["reference" if of_words else "reference_phones"].split())
    for talker, total in tokens.items():
        share = 100 * errors[talker] / max(total, 1)
        yield talker, share if of_words else 100 - share


def talker_rows(outcome: Outcome) -> Cells:
    """A header and a row for each known talker: over all conditions, each system's WER or else its phone accuracy."""
    table = _main_systems(outcome)
    rates = {system: dict(_talker_rates(own)) for system, own in table.items()}
    spoken = defaultdict(set)
    for own in table.values():
        for key, row in next(iter(own.values())).scores["utterances"].items():
            if row["talker"] not in ("", key):
                spoken[row["talker"]].add(key)
    rows = [["talker", "utterances", *(system.replace(PHONE_BIGRAM, " (phone bigram)") for system in table)]]
    for talker, keys in sorted(spoken.items()):
        rows.append(
            [talker, str(len(keys)), *(f"{own[talker]:.1f}" if talker in own else "-" for own in rates.values())]
        )
    return rows
