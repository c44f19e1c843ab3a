"""Other people's audio models: importing, adapting, and re-estimating them with the lips."""

from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.decoding.tuned import write_tuned
from avfuse.fusion.system import alone
from avfuse.jobs.staging import output
from avfuse.models import importers
from avfuse.models.streams import GMM, details_of
from avfuse.models.views import AUDIO, VIDEO
from avfuse.training.adapt import adapt_model, reestimate_fused, wants_sat
from avfuse.training.finish import finish_model


def import_model(model: Path, exp_dir: Path) -> None:
    """Copy a Kaldi, Montreal Forced Aligner or HTK model, with all that is needed to make its features."""
    out = output(exp_dir)
    importers.note_inputs(model)
    importers.import_model(out, model)


def adapt_audio(
    data_dir: Path, lang_dir: Path, model_dir: Path, exp_dir: Path, *, adapt: str, adapt_relevance: float, sat: str
) -> None:
    """Adapt an audio model to a corpus and its noisy copies. Only a GMM can be: otherwise nothing is written."""
    out, lang = output(exp_dir), inputs.lang(lang_dir)
    system = inputs.tuned(model_dir, lang).system
    if adapt != "none" and details_of(system.hmm)["kind"] == GMM:
        sources = inputs.sources(data_dir, system.hmm)
        relevance = adapt_relevance if "map" in adapt else None
        adapt_model(out, system, sources, "fmllr" in adapt, relevance, "fmllr" in adapt and wants_sat(sat, sources[0]))
        finish_model(out, lang, sources[0])


def reestimate(
    data_dir: Path,
    lang_dir: Path,
    fused_dir: Path,
    exp_dir: Path,
    *,
    sync: Path | None,
    reestimate: str,
    adapt: str,
    adapt_relevance: float,
) -> None:
    """Re-estimate a fused HMM's transitions and GMMs. Its other streams stay as they are.

    The audio GMMs are updated only if --adapt includes MAP.
    """
    out, lang = output(exp_dir), inputs.lang(lang_dir)
    tuned = inputs.tuned(fused_dir, lang)
    whole = tuned.system
    sources = inputs.in_step(inputs.scorable_sources(data_dir, whole), sync)
    update = [VIDEO] if reestimate == "baum-welch" else []
    if update and "map" in adapt and details_of(whole.hmm)["kind"] == GMM:
        update.insert(0, AUDIO)
    gmms = replace(whole, audio=alone(whole.audio[0][0]), video=alone(whole.video[0][0]), guard=False)
    reestimate_fused(out, gmms, sources, update, adapt_relevance)
    finish_model(out, lang, sources[0])
    audio, video = ((out, whole.audio[0][1]), *whole.audio[1:]), ((out / VIDEO, whole.video[0][1]), *whole.video[1:])
    write_tuned(out, replace(tuned, system=replace(whole, hmm=out, audio=audio, video=video)))
