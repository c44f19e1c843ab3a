"""Scoring one of the recipe's decode folders."""

from pathlib import Path

from avfuse.data.source import Source
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.lattices import Scales, read_lattices, score_lattices


def score_decode(folder: Path, decoded: Path, source: Source, lang: Lang, lexicon: Lexicon, scales: Scales) -> None:
    folder.mkdir(exist_ok=True)
    lattices = read_lattices(decoded)
    score_lattices(folder, lattices, lang.word_names, source.text, lexicon, scales, lang.spells_phones, source.talkers)
