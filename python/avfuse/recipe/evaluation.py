"""Tuning a system on the tune set, and decoding and scoring it on the tune and test sets."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from avfuse.data.source import Source
from avfuse.decoding.decode import decode, sweep
from avfuse.decoding.scales import score, try_scales
from avfuse.decoding.search import Search
from avfuse.decoding.speakers import estimate_speakers
from avfuse.fusion.system import Side, System, alone
from avfuse.io.text import read_json
from avfuse.jobs.work import Work
from avfuse.lang.grammar import Grammar
from avfuse.lang.graph import make_graph
from avfuse.models.streams import ARCHIVE, details_of, is_speaker_adapted
from avfuse.recipe.data import Data
from avfuse.recipe.language import Language
from avfuse.recipe.settings import Settings
from avfuse.report.results import Result, SweepPoint
from avfuse.scoring.lattices import Scales
from avfuse.training.alignments import align
from avfuse.training.weights import BLIND_AUDIO_WEIGHT, learn_weights

K = TypeVar("K", bound=Hashable)
Rows = Iterable[Mapping[str, Any]]
_SHARES = (0.0, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0)  # of the streams that a classifier joins


@dataclass(frozen=True)
class Entry:
    """A system on its way to the results."""

    name: str
    system: System
    front: str
    visual: bool = False  # it never hears the audio, so one decoding serves every noise condition
    phone_grammar: Grammar | None = None  # set where the system's words are phones
    search: Search = field(default_factory=lambda: Search(Path()))
    weights: Mapping[str, float] = field(default_factory=dict)  # by condition
    overall_weight: float = 1.0
    scales: Scales = field(default_factory=Scales)


class Evaluator:
    def __init__(self, work: Work, settings: Settings, data: Data, language: Language) -> None:
        self._step, self._settings, self._data, self._language = work.step, settings, data, language
        self._root = work.root
        self.sweeps: list[SweepPoint] = []

    def graph(self, system: System, grammar: Grammar | None = None, penalty: float = 0.0, looped: bool = False) -> Path:
        name = (
            "_".join(system.hmm.relative_to(self._root / "exp").parts) + "_phones" * bool(grammar) + "_looped" * looped
        )
        loop_scale = details_of(system.hmm).get("loop_scale", 0.1)
        place = f"exp/graph/{name}" + (f"_penalty{penalty:g}" if penalty else "")
        return self._step(
            place, make_graph, system.hmm, system.lang, grammar or self._language.grammar, loop_scale, penalty, looped
        )

    def _search(self, entry: Entry) -> Search:
        beams = self._settings.beams
        return Search(
            self.graph(entry.system, entry.phone_grammar), sorted(beams)[len(beams) // 2], self._settings.lattice_beam
        )

    def prepared(self, entry: Entry, name: str, sources: Sequence[Source]) -> list[Source]:
        """Those of set `name`'s sources that the system can score, with speaker transforms if it needs them."""
        hmm = entry.system.hmm
        if entry.visual or entry.phone_grammar:  # the phone bigram is compared in clean speech
            sources = sources[:1]
        if entry.visual:
            return list(sources)
        if details_of(hmm)["kind"] == ARCHIVE:
            return [source for source in sources if (hmm / f"likes.{source.condition}.scp").exists()]
        if not is_speaker_adapted(hmm):
            return list(sources)
        first = replace(entry, system=entry.system.audio_only)
        search = None if name == "train" else self._search(first)
        place = f"exp/speakers/{hmm.name}{'_phones' * bool(entry.phone_grammar)}/{name}"
        return [
            replace(
                each,
                fmllr=self._step(
                    f"{place}/{each.condition}", estimate_speakers, first.system, search, replace(each, lips=None)
                ),
            )
            for each in sources
        ]

    def _sources(self, entry: Entry, name: str) -> list[Source]:
        return self.prepared(entry, name, self._data.evaluation(name, entry.front))

    def _errors(self, rows: Rows, by: Callable[[Mapping[str, Any]], K]) -> dict[K, float]:
        """The mean error of the rows that share each value of `by`."""
        errors = defaultdict(list)
        for row in rows:
            errors[by(row)].append(
                row["wer"] if self._settings.tune_for == "wer" and "wer" in row else 100 - row["phone_acc"]
            )
        return {key: round(float(np.mean(values)), 9) for key, values in errors.items()}

    def _best_weight(self, rows: Rows) -> float:
        """Neighbouring weights have a vote, as a small tune set gives a ragged curve."""
        errors = self._errors(rows, lambda row: float(row["weight"]))
        weights = sorted(errors)
        smooth = np.convolve(np.pad([errors[weight] for weight in weights], 1, "edge"), [1, 6, 1], "valid")
        return weights[int(smooth.argmin())]

    def _sweep(
        self, place: str, entry: Entry, sources: Sequence[Source], weights: Sequence[float]
    ) -> list[dict[str, Any]]:
        trials = [(source, weights) for source in sources]
        return list(
            read_json(
                self._step(place, sweep, entry.system, entry.search, trials, self._language.lexicon) / "sweep.json"
            )
        )

    def choose(self, place: str, candidates: Mapping[str, Entry], weight: float = 1.0) -> Entry:
        """The candidate that does best on the tune set; the first of equals."""
        if len(candidates) == 1:
            return next(iter(candidates.values()))
        rows = []
        for label, entry in candidates.items():
            ready = entry if entry.search.graph != Path() else replace(entry, search=self._search(entry))
            sources = self._sources(ready, "tune")
            rows += [row | {"label": label} for row in self._sweep(f"{place}/{label}", ready, sources[::2], [weight])]
        errors = self._errors(rows, lambda row: str(row["label"]))
        return candidates[min(errors, key=errors.__getitem__)]

    def blend(self, entry: Entry, side: Side, classifier: Path) -> Side:
        """One modality's streams and a further one, with the share that tunes best."""
        pair = replace(entry, system=replace(entry.system, audio=side, video=alone(classifier)))
        pair = replace(pair, search=self._search(pair))
        place = "exp/tune/" + "_".join(classifier.relative_to(self._root / "exp").parts) + "_share"
        share = self._best_weight(self._sweep(place, pair, self._sources(pair, "tune")[::2], _SHARES))
        members = [*((stream, share * own) for stream, own in side), (classifier, 1 - share)]
        return tuple((stream, each) for stream, each in members if each)

    def _note(self, entry: Entry, name: str, rows: Rows) -> None:
        labels = {condition.name: condition.label for condition in self._data.conditions(name)}
        self.sweeps += [
            SweepPoint(entry.name, name, *labels[r["condition"]], r["weight"], r["wer"], r["phone_acc"]) for r in rows
        ]

    def _weigh(self, entry: Entry, blind: bool) -> Entry:
        """Learn blind weights, or find the best fixed weight for each condition."""
        place, sources = f"exp/{entry.name}", self._sources(entry, "tune")
        if blind:
            alignments = self._step(f"{place}/tune_ali", align, entry.system, sources[0], 0.7)
            stressed = self.prepared(entry, "tune", self._data.stressed(entry.front))
            stressed += [source for source in sources[1:] if len(stressed) < 3]  # ready archives exist only for these
            gate = self._step(f"{place}/gate", learn_weights, entry.system, entry.search.graph, stressed, alignments)
            return replace(entry, system=replace(entry.system, gate=gate), overall_weight=BLIND_AUDIO_WEIGHT)
        rows = self._sweep(f"{place}/sweep_tune", entry, sources, self._settings.weights)
        self._note(entry, "tune", rows)
        weights = {
            s.condition: self._best_weight(row for row in rows if row["condition"] == s.condition) for s in sources
        }
        return replace(entry, weights=weights, overall_weight=self._best_weight(rows))

    def _decode(self, entry: Entry, name: str) -> Path:
        sources = self._sources(entry, name)
        weights = [entry.weights.get(source.condition, entry.overall_weight) for source in sources]
        return self._step(f"exp/{entry.name}/decode_{name}", decode, entry.system, entry.search, sources, weights)

    def tune(self, entry: Entry, blind: bool = False) -> Entry:
        """Choose the stream weights, the beam, and then on lattices the grammar scale and insertion penalty."""
        settings = self._settings
        entry = replace(entry, search=self._search(entry))
        if not entry.phone_grammar:
            if entry.system.audio and entry.system.video:
                entry = self._weigh(entry, blind)
            beams = {
                f"{beam:g}": replace(entry, search=replace(entry.search, beam=beam)) for beam in sorted(settings.beams)
            }
            entry = self.choose(f"exp/{entry.name}/beam", beams, entry.overall_weight)
        penalties = (
            settings.penalties if entry.phone_grammar or not self._language.grammar.slots else (0.0,)
        )  # slots fix the word count
        inputs = (self._decode(entry, "tune"), self._data.folders["tune"], entry.system.lang, self._language.lexicon)
        tried = self._step(
            f"exp/{entry.name}/scales",
            try_scales,
            *inputs,
            settings.grammar_scales,
            penalties,
            bool(entry.phone_grammar),
        )
        errors = self._errors(read_json(tried / "scales.json"), lambda row: Scales(row["grammar"], row["penalty"]))
        return replace(
            entry, scales=min(errors, key=lambda s: (errors[s], abs(s.grammar - Scales().grammar), abs(s.penalty)))
        )

    def tuned_search(self, entry: Entry) -> Search:
        """A search whose best path is the tuned one, with no rescoring afterwards."""
        graph = self.graph(entry.system, penalty=entry.scales.penalty)
        scale = 1 / entry.scales.grammar
        return replace(
            entry.search,
            graph=graph,
            acoustic_scale=scale,
            beam=entry.search.beam * max(1, scale / entry.search.acoustic_scale),
        )

    def sweep_test(self, entry: Entry) -> None:
        """Accuracy against the audio weight (Kalantari et al., Figure 3). Nothing is chosen from it."""
        ready = replace(entry, system=replace(entry.system, gate=None), search=self.tuned_search(entry))
        rows = self._sweep(
            f"exp/{entry.name}/sweep_test", ready, self._sources(entry, "test"), [n / 10 for n in range(11)]
        )
        self._note(entry, "test", rows)

    def results(self, entry: Entry, name: str) -> list[Result]:
        decoded = self._decode(entry, name)
        inputs = (decoded, self._data.folders[name], entry.system.lang, self._language.lexicon)
        scored = self._step(f"exp/{entry.name}/score_{name}", score, *inputs, entry.scales, bool(entry.phone_grammar))
        shares = read_json(decoded / "weights.json")
        results = []
        for condition in self._data.conditions(name):
            own = "clean" if entry.visual else condition.name
            if own in shares:
                weight = 0.0 if entry.visual else entry.weights.get(own, shares[own] if entry.system.video else 1.0)
                results.append(
                    Result(entry.name, name, *condition.label, weight, read_json(scored / own / "scores.json"))
                )
        return results
