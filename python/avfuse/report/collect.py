"""Gathering a run's outcome from its work folder, pooling those of folds, and writing the results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mean

from avfuse.io.text import read_entries, read_json, read_lines, write_json
from avfuse.jobs.run import current_run
from avfuse.jobs.staging import claim
from avfuse.kaldi.datadir import MODEL_LABELLED
from avfuse.report.page import write_report
from avfuse.report.results import COLUMNS, Outcome, Result, SweepPoint, closing_table, write_results
from avfuse.scoring.scores import pooled

OUTCOME = "exp/outcome.json"
_EVALUATED = ("tune", "test")
_SYNTHETIC = "demo: SYNTHETIC talkers, so these figures say nothing about accuracy"


def results_of(system: Path) -> Iterator[Result]:
    for name in _EVALUATED:
        scored = system / f"score_{name}"
        if name == "tune" and not scored.exists():
            continue
        listing = read_json(scored / "conditions.json")
        for row in listing["conditions"]:
            scores = read_json(scored / row["folder"] / "scores.json")
            yield Result(system.name, name, row["noise"], row["snr"], row["weight"], scores, listing["streams"])


def sweeps_of(system: Path, test_sweep: bool) -> Iterator[SweepPoint]:
    for name in _EVALUATED if test_sweep else _EVALUATED[:1]:
        if (path := system / f"sweep_{name}" / "sweep.json").exists():
            conditions = {row["name"]: row for row in read_json(system / f"score_{name}/conditions.json")["conditions"]}
            for row in read_json(path):
                noise, snr = (conditions[row["condition"]][field] for field in ("noise", "snr"))
                yield SweepPoint(system.name, name, noise, snr, row["weight"], row.get("wer"), row["phone_acc"])


def irregular_of(work: Path, alignments: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Set, utterance and reason, for all that was left out, lacks a stream, or was not aligned.

    `alignments` gives the set that each folder `exp/ali_NAME` aligns.
    """
    rows = [line.split("\t") for number, line in read_lines(work / "data/local/irregular.tsv") if number > 1]
    found = [(name, key, reason) for name, key, reason in rows]
    places = [
        (name, f"exp/ali_{model}/missing.txt", "not aligned" if model == name else f"not aligned by {model}")
        for model, name in alignments.items()
    ]
    for name in ("train", *_EVALUATED):
        places.append((name, f"data/{name}/left_out.txt", "left out: "))
        places.append((name, f"data/plp/{name}/clean/missing.txt", "no sound"))
        places.append((name, f"data/video/{name}/missing.txt", "no face"))
    for name, table, reason in places:
        if (work / table).exists():
            found += [(name, key, reason + detail) for _, key, detail in read_entries(work / table)]
    return found


def set_apart(work: Path, outcome: Outcome) -> Outcome:
    """The outcome with the scores of model-labelled sets taken from its results."""
    marked = [name for name in ("train", *_EVALUATED) if (work / "data" / name / MODEL_LABELLED).exists()]
    if not marked:
        return outcome
    note = f"Model-labelled sets: {', '.join(marked)}. Only a set with transcripts has error rates."
    return replace(
        outcome,
        results=[each for each in outcome.results if each.set not in marked],
        comparisons=[each for each in outcome.comparisons if each.set not in marked],
        sweeps=[each for each in outcome.sweeps if each.set not in marked],
        model_labelled=[each for each in outcome.everything if each.set in marked],
        notes=[*outcome.notes, note],
    )


def _pooled(folds: Sequence[Sequence[Result]]) -> list[Result]:
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in (result for fold in folds for result in fold):
        groups.setdefault((result.system, result.set, result.noise, result.snr), []).append(result)
    results = []
    for group in groups.values():
        streams = list(dict.fromkeys(each.streams for each in group))
        described = streams[0] if len(streams) == 1 else " | ".join(each.streams for each in group)
        scores = pooled([each.scores for each in group])
        results.append(replace(group[0], weight=mean(each.weight for each in group), scores=scores, streams=described))
    return results


def pooled_outcome(works: Sequence[Path]) -> Outcome:
    """The folds' results as those of one run. Sweeps stay with their folds."""
    stored = [read_json(work / OUTCOME) for work in works]
    parts = ("results", "comparisons", "model_labelled")
    results, comparisons, labelled = (
        _pooled([[Result(**fields) for fields in each[part]] for each in stored]) for part in parts
    )
    missing = sorted({tuple(row) for each in stored for row in each["missing"]})
    notes = [
        *stored[0]["notes"],
        f"Pooled over {len(works)} folds, whose talkers never trained the systems that they test.",
    ]
    return Outcome(results, comparisons, (), missing, stored[0]["letters"], notes, labelled)


def _claim_unlisted(work: Path) -> None:
    """avfuse 0.1 kept no list of its result files, so they are known by the header of results.tsv."""
    results = work / "results.tsv"
    if (
        results.is_file()
        and not any(work.glob(".done.*"))
        and results.read_bytes().startswith("\t".join(COLUMNS).encode())
    ):
        claim(work, ["results.tsv", "details.tsv", "sweep.tsv", "irregular.tsv", "report.html", "SYNTHETIC.txt"])


def write_outcome(out: Path, work: Path, corpus: str, outcome: Outcome, is_fold: bool = False) -> None:
    """The tables and the report go into `out`, on their way to `work`. The closing table is printed."""
    title = _SYNTHETIC if corpus == "demo" else "grid letters" if corpus == "grid" and outcome.letters else corpus
    run = current_run()
    _claim_unlisted(work)
    write_results(out, outcome, synthetic=corpus == "demo")
    if is_fold:
        write_json(out / OUTCOME, asdict(replace(outcome, sweeps=())))
        return
    write_report(out / "report.html", title, run.settings if run else {}, outcome)
    print(closing_table(title, outcome))
    print(f"Results: {work / 'results.tsv'}\nReport:  {work / 'report.html'}")
