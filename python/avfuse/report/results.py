"""A run's results, as TSV files and as the closing table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from statistics import mean
from typing import Any

from avfuse.errors import AvfuseError
from avfuse.io.text import read_text, write_text, write_tsv
from avfuse.report.tables import as_text
from avfuse.scoring.scores import FIELDS, TEXT_FIELDS, Rows

COLUMNS = ("system", "set", "noise", "snr", "weight", "words", "wer", "phones", "phone_acc")
_DETAILS = (
    "H",
    "D",
    "S",
    "I",
    "wer_low",
    "wer_high",
    "phone_acc_low",
    "phone_acc_high",
    "oracle_wer",
    "oracle_phone_acc",
    "streams",
)
PHONE_BIGRAM = "_phone_bigram"  # ends the name of a system that decodes phones
UNLIKE_LABELS = "Words (%) that differ from the audio model's own labels of the clean sound. This is not accuracy."
UTTERANCES = "utterances.tsv"
UTTERANCE_COLUMNS = ("system", "set", "condition", "utterance", *FIELDS)


@dataclass(frozen=True)
class Result:
    system: str
    set: str
    noise: str
    snr: str
    weight: float  # of the audio; with blind weights, its mean share
    scores: Mapping[str, Any]  # as in scores.json
    streams: str = ""  # such as "audio: gmm 1.00; video: gmm 0.20, perceptron 0.80"

    @property
    def condition(self) -> str:
        return "clean" if self.noise == "clean" else f"{self.noise} {self.snr}"

    def value(self, measure: str) -> float | None:
        """`wer` or `phone_acc`. A system that decodes phones has no `wer`."""
        return self.scores.get("wer") if measure == "wer" else float(self.scores["phones"]["accuracy"])

    def row(self) -> list[object]:
        scores = self.scores
        head = [self.system, self.set, self.noise, self.snr, f"{self.weight:.2f}", scores.get("words", "")]
        return [*head, rate(self.value("wer")), scores["phones"]["N"], rate(self.value("phone_acc"))]

    def details(self) -> list[object]:
        scores = self.scores
        rates = [
            *(scores.get("wer_interval") or [None, None]),
            *(scores["phone_acc_interval"] or [None, None]),
            scores.get("oracle_wer"),
            scores.get("oracle_phone_acc"),
        ]
        return [*self.row(), *(scores["phones"][name] for name in "HDSI"), *map(rate, rates), self.streams]

    def utterances(self) -> Iterator[list[object]]:
        head = [self.system, self.set, self.condition]
        for key, row in self.scores["utterances"].items():
            yield [*head, key, *[row.get(name, "") for name in FIELDS]]


@dataclass(frozen=True)
class SweepPoint:
    system: str
    set: str
    noise: str
    snr: str
    weight: float
    wer: float | None
    phone_acc: float


@dataclass(frozen=True)
class Outcome:
    results: Sequence[Result]
    comparisons: Sequence[Result] = ()  # variants of the systems, kept out of results.tsv
    sweeps: Sequence[SweepPoint] = ()
    missing: Sequence[tuple[str, str, str]] = ()  # set, utterance, reason
    letters: bool = False
    notes: Sequence[str] = field(default_factory=tuple)
    model_labelled: Sequence[Result] = ()  # scored against an audio model's own labels, and so not accuracies

    @property
    def everything(self) -> list[Result]:
        return [*self.results, *self.comparisons]

    def streams(self) -> list[list[str]]:
        """Each system's name and streams. Where they vary, each description names its conditions."""
        rows = []
        for system, own in by_system(self.everything).items():
            conditions: dict[str, list[str]] = {}
            for condition, result in own.items():
                conditions.setdefault(result.streams, []).append(condition)
            for streams, names in conditions.items():
                if streams:
                    rows.append([system, streams if len(conditions) == 1 else f"{streams} ({', '.join(names)})"])
        return rows

    def irregular(self) -> list[tuple[str, str, str]]:
        """Every utterance that lacked a stream, or failed to align or to decode."""
        failed = [
            (r.set, key, f"not decoded by {r.system} ({r.condition})")
            for r in self.results
            for key in r.scores.get("undecoded", ())
        ]
        return [*self.missing, *failed]


def rate(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def write_results(folder: Path, outcome: Outcome, synthetic: bool) -> None:
    write_tsv(folder / "details.tsv", COLUMNS + _DETAILS, (each.details() for each in outcome.everything))
    write_tsv(folder / UTTERANCES, UTTERANCE_COLUMNS, (row for each in outcome.everything for row in each.utterances()))
    points = ((*astuple(point)[:-2], rate(point.wer), rate(point.phone_acc)) for point in outcome.sweeps)
    write_tsv(folder / "sweep.tsv", [each.name for each in fields(SweepPoint)], points)
    write_tsv(folder / "irregular.tsv", ("set", "utterance", "reason"), outcome.irregular())
    if outcome.model_labelled:
        rows = (
            (each.system, each.set, each.noise, each.snr, rate(each.value("wer"))) for each in outcome.model_labelled
        )
        write_tsv(folder / "model_labelled.tsv", (*COLUMNS[:4], "words_unlike_the_labels"), rows)
    if synthetic:
        write_text(
            folder / "SYNTHETIC.txt",
            "These results come from synthetic talkers. They say nothing about accuracy on people.\n",
        )
    write_tsv(folder / "results.tsv", COLUMNS, (each.row() for each in outcome.results))


def _utterance_row(values: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in zip(FIELDS, values, strict=True):
        if name in TEXT_FIELDS:
            row[name] = value
        elif value or name in "HDSI":
            row[name] = int(value)
    return row


def read_utterances(folder: Path, name: str) -> dict[str, dict[str, Rows]]:
    """The rows that `write_results` kept of one set, by system and then by condition."""
    path = folder / UTTERANCES
    if not path.is_file():
        raise AvfuseError(f"{folder} has no {UTTERANCES}: give the --work folder of a run that has reached its end")
    table: dict[str, dict[str, Rows]] = {}
    for number, line in enumerate(read_text(path).rstrip("\n").split("\n")[1:], 2):
        try:
            system, part, condition, key, *values = line.split("\t")
            if part == name:
                table.setdefault(system, {}).setdefault(condition, {})[key] = _utterance_row(values)
        except ValueError:
            raise AvfuseError(f"{path}:{number}: not as avfuse wrote it; run the recipe again") from None
    return table


def by_system(results: Iterable[Result], name: str = "test") -> dict[str, dict[str, Result]]:
    """The results on one set, by system and then by condition."""
    table: dict[str, dict[str, Result]] = {}
    for result in results:
        if result.set == name:
            table.setdefault(result.system, {})[result.condition] = result
    return table


def grid_of(results: Iterable[Result], measure: str, name: str = "test") -> list[list[str]]:
    """A header and one row per system, with the mean over the conditions last."""
    table = by_system(results, name)
    conditions = list(dict.fromkeys(condition for own in table.values() for condition in own))
    rows = [["system", *conditions, "mean"]]
    for system, own in table.items():
        values = [own[condition].value(measure) if condition in own else None for condition in conditions]
        known = [value for value in values if value is not None]
        if known:
            average = mean(known) if len(known) == len(values) else None
            rows.append([system, *("-" if value is None else f"{value:.1f}" for value in [*values, average])])
    return rows


def closing_table(title: str, outcome: Outcome) -> str:
    """Word error rates, and the phone accuracy of the systems that decode phones."""
    of_phones = [each for each in outcome.everything if each.value("wer") is None]
    grids = {"Word error rate": grid_of(outcome.everything, "wer"), "Phone accuracy": grid_of(of_phones, "phone_acc")}
    lines = []
    for name, rows in grids.items():
        if len(rows) > 1:
            lines += ["", f"{name} (%) on the test set, {title}", *as_text(rows)]
    if len(rows := grid_of(outcome.model_labelled, "wer")) > 1:
        lines += ["", UNLIKE_LABELS, *as_text(rows)]
    if streams := outcome.streams():
        lines += ["", "Streams and their shares", *as_text(streams, left=2)]
    if irregular := {(name, key) for name, key, _ in outcome.irregular()}:
        lines.append(f"{len(irregular)} utterances lacked a stream, or failed to align or decode: see irregular.tsv")
    return "\n".join([*lines, *outcome.notes, ""])
