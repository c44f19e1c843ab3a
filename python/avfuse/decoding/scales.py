"""Choosing the grammar scale and insertion penalty on lattices, and scoring them."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from avfuse.io.text import write_json
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import read_words
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.counts import count_all
from avfuse.scoring.lattices import Scales, best_words, read_lattices, score_lattices
from avfuse.scoring.scores import measure, spell


def _conditions(decoded: Path) -> list[str]:
    return sorted({path.parent.name for path in decoded.glob("*/lat.*.gz")})


def _try(
    decoded: Path, condition: str, data: Path, lang: Path, lexicon: Lexicon, grid: Sequence[Scales], of_phones: bool
) -> list[dict[str, float]]:
    lattices, names, text = read_lattices(decoded / condition), Lang(lang).word_names, read_words(data)
    found = [best_words(lattices, names, scales) for scales in grid]
    if not of_phones:
        return [measure(text, each, lexicon) for each in found]
    said = [spell(words, lexicon) for words in text.values()]
    return [{"phone_acc": count_all(said, [each.get(key, ()) for key in text]).accuracy} for each in found]


def try_scales(
    folder: Path,
    decoded: Path,
    data: Path,
    lang: Path,
    lexicon: Lexicon,
    scales: Sequence[float],
    penalties: Sequence[float],
    of_phones: bool,
) -> None:
    """`scales.json`: the error rates of every condition in `decoded` at each grammar scale and penalty."""
    grid = [Scales(*pair) for pair in product(scales, penalties)]
    tasks = [
        partial(_try, decoded, condition, data, lang, lexicon, grid, of_phones) for condition in _conditions(decoded)
    ]
    results = run_tasks(folder, "scales", tasks)
    rows = [
        {"grammar": s.grammar, "penalty": s.penalty, **r} for part in results for s, r in zip(grid, part, strict=True)
    ]
    write_json(folder / "scales.json", rows)


def _score(
    folder: Path, decoded: Path, data: Path, lang: Path, lexicon: Lexicon, scales: Scales, of_phones: bool
) -> None:
    score_lattices(folder, read_lattices(decoded), Lang(lang).word_names, read_words(data), lexicon, scales, of_phones)


def score(
    folder: Path, decoded: Path, data: Path, lang: Path, lexicon: Lexicon, scales: Scales, of_phones: bool
) -> None:
    """For each condition, a folder as `score_lattices` writes it."""
    tasks = [
        partial(_score, folder / name, decoded / name, data, lang, lexicon, scales, of_phones)
        for name in _conditions(decoded)
    ]
    run_tasks(folder, "score", tasks)
