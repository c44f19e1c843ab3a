"""`report.html`: one page with no outside files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from avfuse import __version__
from avfuse.io.text import write_text
from avfuse.report import figures
from avfuse.report.evidence import paired_tests, talker_rows
from avfuse.report.results import UNLIKE_LABELS, Outcome, by_system, grid_of


def write_report(path: Path, title: str, settings: Mapping[str, Any], outcome: Outcome) -> None:
    everything, table = outcome.everything, by_system(outcome.results or outcome.comparisons)
    swept = "test" if any(point.set == "test" for point in outcome.sweeps) else "tune"
    points = [point for point in outcome.sweeps if point.set == swept]
    shown: list[str] = [
        name for name in ("audio", "external_audio", "video", "hybrid", "fused", "cross_fused") if name in table
    ] or list(table)
    page = Environment(loader=PackageLoader("avfuse.report", ""), autoescape=True, trim_blocks=True).get_template(
        "report.html"
    )
    text = page.render(
        title=title,
        version=__version__,
        outcome=outcome,
        wer=grid_of(everything, "wer"),
        phone_acc=grid_of(everything, "phone_acc"),
        tune_wer=grid_of(everything, "wer", "tune"),
        details=[each for each in everything if each.set == "test"],
        tests=paired_tests(outcome),
        talkers=talker_rows(outcome),
        unlike_labels=(UNLIKE_LABELS, grid_of(outcome.model_labelled, "wer")),
        bars=None if outcome.letters or not table else figures.system_bars(table),
        snr=table and figures.against_snr(table, boundary={"audio", "video"} <= table.keys() and outcome.letters),
        weights=figures.against_weight(points) if points else None,
        swept=swept,
        confusions=table and figures.confusions({name: table[name] for name in shown}),
        settings=settings,
    )
    write_text(path, text.encode(errors="replace").decode())
