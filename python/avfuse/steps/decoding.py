"""Decoding to lattices."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from avfuse import inputs
from avfuse.decoding import decode
from avfuse.decoding.search import search_for
from avfuse.decoding.speakers import first_pass, with_transforms
from avfuse.io.text import write_json
from avfuse.jobs.staging import output, scratch_in
from avfuse.kaldi.decodes import link_model
from avfuse.lang.graph import make_graph
from avfuse.models.streams import is_speaker_adapted, loop_scale_of


def adapt_speakers(graph_dir: Path, data_dir: Path, model_dir: Path, transform_dir: Path) -> None:
    """Estimate each speaker's fMLLR transform from a first decoding pass. Only a SAT model needs, or gets, any."""
    out, tuned = output(transform_dir), inputs.tuned(model_dir, inputs.graph(graph_dir))
    hmm = tuned.system.hmm
    if is_speaker_adapted(hmm):
        sources = inputs.sources(data_dir, hmm)
        homes = [inputs.home_of(out, data_dir, source) for source in sources]
        with_transforms(out, homes, hmm, graph_dir, partial(first_pass, hmm, search_for(graph_dir)), sources)


def decode_fused(
    graph_dir: Path,
    data_dir: Path,
    decode_dir: Path,
    *,
    model: Path | None,
    transform_dir: Path | None,
    rescore: Path | None,
    weight: float | None,
    beam: float | None,
    lattice_beam: float | None,
    max_active: int | None,
    acwt: float | None,
) -> None:
    """Decode with the system in the parent of <decode-dir>, to lat.N.gz with the stream weights baked in.

    If <data-dir> is a folder of noise conditions, each gets a subfolder.
    """
    out, tuned = output(decode_dir), inputs.tuned(model or decode_dir.parent, inputs.graph(graph_dir))
    system = tuned.system
    if weight is not None:
        system = system.at_fixed_weight(weight)
        tuned = replace(tuned, audio_weight=weight, condition_weights={})
    given = {"beam": beam, "lattice_beam": lattice_beam, "max_active": max_active, "acoustic_scale": acwt}
    search = replace(tuned.search, **{name: value for name, value in given.items() if value})  # type: ignore[arg-type]
    sources = inputs.within(inputs.scorable_sources(data_dir, system, transform_dir), data_dir, rescore, graph_dir)
    homes = [inputs.home_of(out, data_dir, source) for source in sources]
    if is_speaker_adapted(system.hmm) and not transform_dir and not system.is_visual:
        places = [scratch_in(out, "transforms") for _ in sources]
        sources = with_transforms(out, places, system.hmm, graph_dir, partial(first_pass, system.hmm, search), sources)
    decode.decode(out, homes, system, search, [(source, [tuned.weight_in(source.condition)]) for source in sources])
    if not inputs.is_single(data_dir):
        link_model(out, system.hmm)


def sweep(
    lang_dir: Path,
    data_dir: Path,
    model_dir: Path,
    exp_dir: Path,
    *,
    transform_dir: Path | None,
    pronunciations: Path | None,
) -> None:
    """Write sweep.json: a tuned system's error rates at the audio weights 0, 0.1 ... 1 (Kalantari et al., Figure 3)."""
    out, graph = output(exp_dir), scratch_in(output(exp_dir), "graph")
    tuned = inputs.tuned(model_dir, inputs.lang(lang_dir))
    system = tuned.system.at_fixed_weight(0.5)
    if system.audio and system.video:
        make_graph(
            graph, system.hmm, lang_dir, inputs.grammar(lang_dir), loop_scale_of(system.hmm), tuned.scales.penalty
        )
        sources = inputs.scorable_sources(data_dir, system, transform_dir)
        trials = [(source, [n / 10 for n in range(11)]) for source in sources]
        lexicon = inputs.phone_lexicon(pronunciations, lang_dir)
        write_json(out / "sweep.json", decode.sweep(out, system, tuned.search_at_scales(graph), trials, lexicon))
