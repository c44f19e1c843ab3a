"""Learning blind stream weights."""

from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.decoding.tuned import write_tuned
from avfuse.errors import AvfuseError
from avfuse.jobs.staging import output, scratch_in
from avfuse.models.streams import ARCHIVE, details_of, is_speaker_adapted
from avfuse.training.adapt import speaker_adapted
from avfuse.training.alignments import align_all
from avfuse.training.stress import stressed_lips, stressed_sound
from avfuse.training.weights import BLIND_AUDIO_WEIGHT, learn_weights

_ALIGNING_WEIGHT = 0.7


def train_weights(
    lang_dir: Path,
    graph_dir: Path,
    data_dir: Path,
    model_dir: Path,
    exp_dir: Path,
    *,
    noise_dir: Path | None,
    seed: int,
) -> None:
    """Learn to weigh sound and lips frame by frame, on degraded copies of the tune set.

    Noise can be added only to avfuse's own features. Of others, give a folder of noisy data directories.
    """
    out, tuned = output(exp_dir), inputs.tuned(model_dir, inputs.lang(lang_dir))
    system, lang = replace(tuned.system, gate=None, guard=False), lang_dir
    if not (system.audio and system.video):
        raise AvfuseError(f"{model_dir} is not a system with both sound and lips")
    sources, alignments = inputs.scorable_sources(data_dir, system), scratch_in(out, "alignments")
    clean = sources[0]
    align_all(alignments, replace(system, guard=True), clean, _ALIGNING_WEIGHT)
    if clean.is_ours and details_of(system.hmm)["kind"] != ARCHIVE:
        utterances, noises = inputs.utterances(clean.data), inputs.noises(noise_dir)
        sources = [clean, *stressed_sound(scratch_in(out, "sound"), clean, utterances, noises, seed)]
    if is_speaker_adapted(system.hmm):
        sources = speaker_adapted(out, lang, sources, system.hmm, alignments)
    sources += stressed_lips(scratch_in(out, "lips"), sources, seed)
    learn_weights(out, system, inputs.graph(graph_dir), sources, alignments)
    write_tuned(out, replace(tuned, system=replace(system, gate=out), audio_weight=BLIND_AUDIO_WEIGHT))
