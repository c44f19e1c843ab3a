"""Choosing the grammar scale and insertion penalty on lattices."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from avfuse.data.source import Source
from avfuse.jobs.runner import run_tasks
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.lattices import Scales, best_words_at, read_lattices
from avfuse.scoring.scores import Row, mean_errors, measure


def _try(
    decoded: Path, source: Source, lang: Lang, lexicon: Lexicon, scales: Sequence[float], penalties: Sequence[float]
) -> list[dict[str, Any]]:
    text, rows = source.text, []
    for pair, found in best_words_at(read_lattices(decoded), lang.word_names, scales, penalties).items():
        rates = measure(text, found, lexicon, lang.spells_phones)
        rows.append({"condition": source.condition, "grammar": pair.grammar, "penalty": pair.penalty, **rates})
    return rows


def try_scales(
    folder: Path,
    decodes: Sequence[tuple[Source, Path]],
    lang: Lang,
    lexicon: Lexicon,
    scales: Sequence[float],
    penalties: Sequence[float],
) -> list[dict[str, Any]]:
    """The error rates of each decode folder at each grammar scale and penalty. Jobs log into `folder`."""
    tasks = [partial(_try, decoded, source, lang, lexicon, scales, penalties) for source, decoded in decodes]
    parts = run_tasks(folder, "scales", tasks, sum(source.size for source, _ in decodes))
    return [row for rows in parts for row in rows]


def best_scales(rows: Iterable[Row], criterion: str) -> Scales:
    """Of equals, the nearest to the usual."""
    errors = mean_errors(rows, lambda row: Scales(row["grammar"], row["penalty"]), criterion)
    return min(errors, key=lambda each: (errors[each], abs(each.grammar - Scales().grammar), abs(each.penalty)))
