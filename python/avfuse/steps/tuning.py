"""Choosing on the tune set. Each step reads a system's folder, and writes the system with one more choice made."""

from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.decoding.scales import best_scales, try_scales
from avfuse.decoding.search import Search, search_for
from avfuse.decoding.tuned import scorable, write_tuned
from avfuse.decoding.tuning import Judge
from avfuse.io.text import write_json
from avfuse.jobs.staging import output, scratch_in
from avfuse.kaldi.decodes import link_model
from avfuse.lang.lang import Lang
from avfuse.training.alignments import align_all
from avfuse.training.shares import best_shares


def tune_shares(lang_dir: Path, data_dir: Path, model_dir: Path, exp_dir: Path, *, transform_dir: Path | None) -> None:
    """Choose each stream's share within its modality, to predict the aligned states best. One with none is dropped."""
    out, tuned = output(exp_dir), inputs.tuned(model_dir, inputs.lang(lang_dir))
    system = tuned.system
    if max(len(system.audio), len(system.video)) > 1:
        sources = inputs.scorable_sources(data_dir, system, transform_dir)
        alignments = scratch_in(out, "alignments")
        align_all(alignments, system.audio_only, sources[0])
        audio = best_shares(out, system, system.audio, sources, alignments)
        system = replace(system, audio=audio, video=best_shares(out, system, system.video, sources[:1], alignments))
    write_tuned(out, replace(tuned, system=system))


def tune_weights(
    graph_dir: Path,
    data_dir: Path,
    model_dir: Path,
    exp_dir: Path,
    *,
    streams: str,
    weights: tuple[float, ...],
    beams: tuple[float, ...],
    lattice_beam: float | None,
    rescore: Path | None,
    transform_dir: Path | None,
    tune_for: str,
    pronunciations: Path | None,
) -> None:
    """Choose the audio's weight in each condition, unless the system has blind weights, and then the beam.

    sweep.json has the error rates at each weight.
    """
    out, tuned = output(exp_dir), inputs.tuned(model_dir, inputs.graph(graph_dir))
    system = replace(tuned.system.with_streams(streams), guard=False)
    search = search_for(graph_dir)
    search = replace(search, beam=sorted(beams)[len(beams) // 2], lattice_beam=lattice_beam or search.lattice_beam)
    tuned = replace(tuned, system=system)
    sources = inputs.within(inputs.scorable_sources(data_dir, system, transform_dir), data_dir, rescore, graph_dir)
    judge = Judge(out, sources, inputs.phone_lexicon(pronunciations, graph_dir), tune_for)
    search = judge.enough_active(system, search, tuned.audio_weight)
    if system.audio and system.video and not system.gate:
        rows = judge.sweep(system, search, weights)
        write_json(out / "sweep.json", rows)
        conditions = dict.fromkeys(row["condition"] for row in rows)
        best = {name: judge.best_weight(row for row in rows if row["condition"] == name) for name in conditions}
        tuned = replace(tuned, audio_weight=judge.best_weight(rows), condition_weights=best)
    if replace(search, beam=min(beams)).lookahead:  # then every one of them gives the exact result
        beams = (min(beams),)
    beam = judge.choose({beam: (system, replace(search, beam=beam)) for beam in sorted(beams)}, tuned.audio_weight)
    write_tuned(out, replace(tuned, search=replace(search, beam=beam)))


def tune_scales(
    graph_dir: Path,
    data_dir: Path,
    model_dir: Path,
    decode_dir: Path,
    exp_dir: Path,
    *,
    grammar_scales: tuple[float, ...],
    penalties: tuple[float, ...],
    tune_for: str,
    pronunciations: Path | None,
) -> None:
    """Choose the grammar scale and insertion penalty on the lattices in <decode-dir>, and write the tuned system."""
    out, tuned = output(exp_dir), inputs.tuned(model_dir, inputs.graph(graph_dir))
    lang, lexicon = Lang(graph_dir), inputs.phone_lexicon(pronunciations, graph_dir)
    if (graph_dir / "fixed_grammar").exists():  # its sentences have one length, which no penalty changes
        penalties = (0.0,)
    decodes = inputs.decodes(decode_dir, data_dir, scorable(tuned.system, inputs.sources(data_dir, tuned.system.hmm)))
    scales = [scale * Search.acoustic_scale / tuned.search.acoustic_scale for scale in grammar_scales]
    rows = try_scales(out, decodes, lang, lexicon, scales, penalties)
    write_json(out / "scales.json", rows)
    write_tuned(out, replace(tuned, scales=best_scales(rows, tune_for)))
    link_model(out, tuned.system.hmm)
