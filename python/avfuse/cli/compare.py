"""The command that compares two systems."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from avfuse.cli.command import Commands, add_command
from avfuse.cli.score import note_absent
from avfuse.errors import AvfuseError, some

if TYPE_CHECKING:
    from avfuse.scoring.paired import Comparison

_FORMS = """forms:
  avfuse compare WORK SYSTEM_A SYSTEM_B    two systems of one run
  avfuse compare WORK_A WORK_B             two runs, on the systems and conditions in both
  avfuse compare REF HYP_A HYP_B           files in the formats that `avfuse score` reads"""


def _of_files(options: argparse.Namespace) -> Comparison:
    from avfuse.io.text import read_table
    from avfuse.scoring.paired import WORDS, Comparison, outputs_of_text
    from avfuse.scoring.texts import read_texts

    unit, paths = options.unit or WORDS, [Path(options.second), Path(options.third)]
    texts = read_texts(options.first, paths, fold_case=unit == WORDS)
    talkers = texts.talkers
    if options.utt2spk:
        talkers = read_table(options.utt2spk)
        if unnamed := [key for key in texts.said if not talkers.get(key)]:
            raise AvfuseError(f"{options.utt2spk} gives no talker for {some(unnamed)}")
    for path, found in zip(paths, texts.found, strict=True):
        note_absent(path, texts.said, found)
    first, second = ({"all": outputs_of_text(texts.said, found, talkers, unit)} for found in texts.found)
    return Comparison((options.second, options.third), unit, first, second)


def _comparisons(options: argparse.Namespace) -> list[Comparison]:
    from avfuse.report.pairs import compare_runs, compare_systems

    options.first.stat()  # so that a mistyped name is reported as missing
    if not options.first.is_dir():
        if options.third is None or options.set:
            raise AvfuseError(f"{options.first} is a file: give two hypothesis files after it, and no --set")
        return [_of_files(options)]
    if options.utt2spk:
        raise AvfuseError("--utt2spk goes with files; a work folder knows its talkers")
    part = options.set or "test"
    if options.third is None:
        return compare_runs(options.first, Path(options.second), part, options.unit)
    return [compare_systems(options.first, (options.second, options.third), part, options.unit)]


def compare(options: argparse.Namespace) -> None:
    """Compare two systems: the difference with its interval, paired tests, talkers and changed utterances.

    Differences are B less A. Words are compared in error rate, and phones in accuracy.
    """
    from avfuse.report.comparison import latex_lines, text_lines, tsv_lines

    if options.changed < 0:
        raise AvfuseError("--changed must not be negative")
    comparisons = _comparisons(options)
    if options.format == "tsv":
        print(*tsv_lines(comparisons), sep="\n")
        return
    lines = text_lines if options.format == "text" else latex_lines
    for comparison in comparisons:
        print(*lines(comparison, options.changed), sep="\n")


def register(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare, _FORMS)
    parser.add_argument("first", type=Path, metavar="WORK|REF")
    parser.add_argument("second", metavar="A")
    parser.add_argument("third", nargs="?", metavar="B")
    parser.add_argument(
        "--unit",
        choices=("words", "phones"),
        help="default: words, where both systems have them. With files: what their tokens are",
    )
    parser.add_argument("--format", choices=("text", "tsv", "latex"), default="text", help="default: text")
    parser.add_argument("--set", choices=("test", "tune"), help="of a work folder (default: test)")
    parser.add_argument("--utt2spk", type=Path, metavar="FILE", help="the talkers of REF's utterances")
    parser.add_argument(
        "--changed", type=int, default=10, metavar="N", help="changed utterances to show (default: 10; TSV has all)"
    )
