"""Comparisons of two systems as text, LaTeX and TSV."""

from collections.abc import Iterator, Mapping, Sequence

from avfuse.report.results import rate
from avfuse.report.tables import Cells, as_latex, as_text
from avfuse.scoring.bootstrap import Interval
from avfuse.scoring.paired import PHONES, WORDS, Comparison, Difference

ALL = "all"
HEADER = ("A", "B", "B - A", "95% interval", "relative %", "95% interval", "p bootstrap", "p matched")
MEASURES = {WORDS: "word error rate", PHONES: "phone accuracy"}
_COLUMNS = (
    *("scope", "system_a", "system_b", "unit", "condition", "talker", "utterance", "utterances", "tokens", "a", "b"),
    *("difference", "low", "high", "relative", "relative_low", "relative_high", "p_bootstrap"),
    *("segments", "z", "p_matched_pairs", "errors_a", "errors_b", "reference", "hypothesis_a", "hypothesis_b"),
)


def _signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+.2f}"


def _span(interval: Interval | None) -> str:
    return f"{interval[0]:+.2f} to {interval[1]:+.2f}" if interval else "-"


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def cells(each: Difference) -> list[str]:
    """The columns of HEADER."""
    return [
        *(rate(each.first) or "-", rate(each.second) or "-"),
        *(_signed(each.absolute), _span(each.absolute_interval), _signed(each.relative), _span(each.relative_interval)),
        *(_p(each.p_bootstrap), _p(each.matched.p)),
    ]


def _table(name: str, unit: str, differences: Mapping[str, Difference]) -> Cells:
    rows = ([label, str(each.tokens), *cells(each)] for label, each in differences.items())
    return [[name, unit, *HEADER], *rows]


def _tables(comparison: Comparison) -> Iterator[tuple[str, Cells]]:
    """Captions and rows: by condition, and by talker."""
    conditions, overall = comparison.by_condition(), comparison.overall()
    if len(conditions) > 1:
        conditions[ALL] = overall
    title = f"{MEASURES[comparison.unit].capitalize()} (%) of A = {comparison.names[0]} and B = {comparison.names[1]}"
    resampled = f"{overall.talkers} talkers" if overall.talkers else "utterances"
    note = f"{overall.utterances} utterances; the bootstrap resamples {resampled}. A dash: too little data."
    yield f"{title}.\n{note}", _table("condition", comparison.unit, conditions)
    talkers = comparison.by_talker()
    if len(talkers) > 1:
        yield f"{title}, by talker.", _table("talker", comparison.unit, talkers)


def _changes(comparison: Comparison, most: int) -> tuple[str, Cells]:
    changed = comparison.changed()
    better = sum(each.second.errors < each.first.errors for each in changed)
    worse = sum(each.second.errors > each.first.errors for each in changed)
    caption = f"{len(changed)} hypotheses changed: B has fewer errors in {better}, and more in {worse}."
    if len(changed) > most > 0:
        caption += f" The {most} largest changes:"
    rows = []
    for each in changed[:most]:
        rows += [
            [each.key, "said", " ".join(each.first.reference)],
            [each.condition, f"A ({each.first.errors})", " ".join(each.first.hypothesis)],
            ["", f"B ({each.second.errors})", " ".join(each.second.hypothesis)],
        ]
    return caption, [["utterance", "(errors)", comparison.unit], *rows]


def text_lines(comparison: Comparison, most_changed: int) -> Iterator[str]:
    for caption, rows in _tables(comparison):
        yield from (caption, *as_text(rows), "")
    caption, rows = _changes(comparison, most_changed)
    yield from (caption, *as_text(rows[1:], left=3), "")


def latex_lines(comparison: Comparison, most_changed: int) -> Iterator[str]:
    for caption, rows in _tables(comparison):
        yield from (*as_latex(caption, rows), "")
    caption, rows = _changes(comparison, most_changed)
    if len(rows) > 1:
        yield from (*as_latex(caption, rows, left=3), "")


def _fields(each: Difference) -> dict[str, object]:
    low, high = each.absolute_interval or (None, None)
    relative_low, relative_high = each.relative_interval or (None, None)
    rates = {"a": each.first, "b": each.second, "difference": each.absolute, "low": low, "high": high}
    rates |= {"relative": each.relative, "relative_low": relative_low, "relative_high": relative_high}
    tests = {"p_bootstrap": each.p_bootstrap, "z": each.matched.z, "p_matched_pairs": each.matched.p}
    return {
        "utterances": each.utterances,
        "tokens": each.tokens,
        "segments": each.matched.segments,
        **{name: rate(value) for name, value in rates.items()},
        **{name: f"{value:.4g}" for name, value in tests.items() if value is not None},
    }


def _records(comparison: Comparison) -> Iterator[dict[str, object]]:
    yield {"scope": ALL, **_fields(comparison.overall())}
    for scope, differences in (("condition", comparison.by_condition()), ("talker", comparison.by_talker())):
        for name, difference in differences.items():
            yield {"scope": scope, scope: name, **_fields(difference)}
    for each in comparison.changed():
        yield {
            "scope": "utterance",
            "condition": each.condition,
            "talker": each.first.talker,
            "utterance": each.key,
            "tokens": len(each.first.reference),
            "errors_a": each.first.errors,
            "errors_b": each.second.errors,
            "reference": " ".join(each.first.reference),
            "hypothesis_a": " ".join(each.first.hypothesis),
            "hypothesis_b": " ".join(each.second.hypothesis),
        }


def tsv_lines(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """One table, whose `scope` says what a row covers: `all`, a `condition`, a `talker` or a changed `utterance`."""
    yield "\t".join(_COLUMNS)
    for comparison in comparisons:
        shared = {"system_a": comparison.names[0], "system_b": comparison.names[1], "unit": comparison.unit}
        for record in _records(comparison):
            fields = record | shared
            yield "\t".join(" ".join(str(fields.get(name, "")).split()) for name in _COLUMNS)
