"""Letting the tune set choose among models that differ in size."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.decoding.search import search_for
from avfuse.decoding.tuned import UNTUNED_WEIGHT, read_tuned
from avfuse.decoding.tuning import Judge
from avfuse.errors import AvfuseError
from avfuse.jobs.staging import scratch_in
from avfuse.lang.graph import make_graph
from avfuse.models.streams import loop_scale_of


def best_model(
    out: Path,
    lang: Path,
    grammar: str,
    data_dir: Path | None,
    measure: str,
    pronunciations: Path | None,
    models: Mapping[int, Path],
) -> int:
    """The key of the model folder that recognises `data_dir` best. `out` is the running step's folder."""
    if len(models) == 1:
        return next(iter(models))
    if not data_dir:
        raise AvfuseError("choosing among several sizes needs --tune-data")
    if grammar == "phones":
        lang = lang.with_name(f"{lang.name}_phones")
    candidates = {}
    for size, folder in models.items():
        system, graph = read_tuned(folder, lang).system, scratch_in(out, "graph")
        make_graph(graph, system.hmm, lang, inputs.grammar(lang), loop_scale_of(system.hmm))
        candidates[size] = replace(system, lang=graph), search_for(graph)
    sources = inputs.sources(data_dir, system.hmm, system.sees)
    return Judge(out, sources, inputs.phone_lexicon(pronunciations, lang), measure).choose(candidates, UNTUNED_WEIGHT)
