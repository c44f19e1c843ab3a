"""The work folder's result tables and report."""

from pathlib import Path

from avfuse.jobs.staging import output
from avfuse.report.collect import irregular_of, pooled_outcome, results_of, set_apart, sweeps_of, write_outcome
from avfuse.report.results import PHONE_BIGRAM, Outcome
from avfuse.settings import SYSTEMS


def report(system_dir: list[Path], work_dir: Path, *, corpus: str, test_sweep: bool, fold: int) -> None:
    """Write results.tsv, details.tsv and report.html for scored systems. Variants of a system go into details.tsv."""
    results = [result for system in system_dir for result in results_of(system)]
    names = [system.name for system in system_dir]
    main = set(names) & set(SYSTEMS) or {name for name in names if name.removesuffix(PHONE_BIGRAM) in SYSTEMS}
    main = main or set(names)
    aligners = {"external_audio" if name.startswith(("external", "cross")) else "audio" for name in names}
    outcome = Outcome(
        [result for result in results if result.system in main],
        [result for result in results if result.system not in main],
        [point for system in system_dir for point in sweeps_of(system, test_sweep and system.name in main)],
        irregular_of(work_dir, dict.fromkeys(sorted(aligners), "train")),
    )
    write_outcome(output(work_dir), work_dir, corpus, set_apart(work_dir, outcome), is_fold=fold > 0)


def report_folds(fold_dir: list[Path], work_dir: Path, *, corpus: str) -> None:
    """Write results.tsv, details.tsv and report.html for the folds of a cross-validation together."""
    write_outcome(output(work_dir), work_dir, corpus, pooled_outcome(fold_dir))
