"""Writing `model/`."""

from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.data.lips import origin_of
from avfuse.errors import AvfuseError
from avfuse.io.text import read_json
from avfuse.jobs.cache import reads
from avfuse.jobs.staging import output, scratch_in
from avfuse.lang.graph import is_fixed, make_graph
from avfuse.lang.lang import Lang
from avfuse.lang.loose import loosened
from avfuse.models.importers.kaldi_features import recorded_front_end
from avfuse.models.streams import ARCHIVE, details_of, loop_scale_of
from avfuse.pretrained.weights import WEIGHTS_FILE, word_weights_in
from avfuse.recogniser.calibrate import calibrate, sync_strength
from avfuse.recogniser.confidence import calibrations_in
from avfuse.recogniser.folder import Model, Use, save_model
from avfuse.recogniser.slots import slots_of


def export(
    train_dir: Path,
    tune_dir: Path,
    lang_dir: Path,
    system_dir: Path,
    model_dir: Path,
    *,
    corpus: str,
    transform_dir: Path | None,
) -> None:
    """Write a model folder for `avfuse transcribe`, with its confidences calibrated on <tune-dir>."""
    out, words, tuned = output(model_dir), inputs.grammar(lang_dir), inputs.tuned(system_dir, lang_dir)
    system, hmm, work = tuned.system, tuned.system.hmm, scratch_in(output(model_dir), "export")
    if not (system.audio and system.video) or details_of(hmm)["kind"] == ARCHIVE:
        raise AvfuseError(f"{system_dir} must be a fused system whose audio model can score new recordings")
    reads(lang_dir / "G.carpa")
    make_graph(work / "graph", hmm, lang_dir, words, loop_scale_of(hmm), tuned.scales.penalty)
    search, loose, slots = tuned.search_at_scales(work / "graph"), None, 0
    if is_fixed(words):
        loose, slots = work / "loose", len(slots_of(search.fst, Lang(lang_dir)))
        make_graph(loose, hmm, lang_dir, loosened(words), loop_scale_of(hmm), pushed=False)

    training = inputs.sources(train_dir, hmm, seen=True)[0]
    assert training.lips
    finder, visual_rate = origin_of(training.lips)
    heard = replace(training, lips=None)
    longest = max(len(each.sound.features) for n in heard.shards for each in heard.read(n) if each.sound)
    front = training.front if training.is_ours else recorded_front_end(hmm)
    tuning = inputs.sources(tune_dir, hmm, True, transform_dir)
    sync = sync_strength(system, tuning[0])
    use = Use(system_dir.name, tuned.audio_weight, longest * front.shift, slots, visual_rate, corpus == "demo", sync)
    reads(system_dir / WEIGHTS_FILE)
    model = Model(system, search, loose, finder, use, word_weights=word_weights_in(system_dir))
    if not model.word_weights:
        calibrate(work, system, search, tuned.audio_weight, tuning)
        model = replace(model, calibrations=calibrations_in(read_json(work / "calibration.json")))
    save_model(out, model, front)
