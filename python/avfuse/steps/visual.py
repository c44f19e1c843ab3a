"""Training the streams that join an audio model, on its alignments."""

import shutil
from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.data.conditions import noisy_copies
from avfuse.data.lips import frame_period
from avfuse.data.sound import noisy_sources
from avfuse.decoding.tuned import SYSTEM_FILE, as_fields, untuned
from avfuse.errors import AvfuseError
from avfuse.fusion.system import System, equal_shares
from avfuse.io.text import read_table, write_json, write_table
from avfuse.jobs.cache import reads
from avfuse.jobs.staging import adopt, output, scratch_in
from avfuse.models.neural import require_torch
from avfuse.models.streams import GMM, copy_stream, details_of, is_visual
from avfuse.models.views import AUDIO, VIDEO, View
from avfuse.training.lip_plan import lda_size, picture_offset, tied_pdfs, wants_motion
from avfuse.training.perceptron import fit_stream
from avfuse.training.statistics import Pass
from avfuse.training.sync import find_offsets
from avfuse.training.visual_gmm import Fusing, projected, share_gmms, tied_data, train_visual_gmms


def sync_lips(
    data_dir: Path, lang_dir: Path, ali_dir: Path, sync_dir: Path, *, lip_features: str, visual_offset: float | None
) -> None:
    """Write <sync-dir>/offsets: the seconds by which each utterance's sound is late, found for each recording.

    Lips that do not go with the sound at all have `nan` there, and are not trained on. With --visual-offset, nothing
    is looked for.
    """
    out, lang, hmm = output(sync_dir), inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    table: dict[str, str] = {}
    if visual_offset is None:
        clean = inputs.sources(data_dir, hmm, seen=True)[0]
        reads(clean.data / "segments")
        segments = read_table(clean.data / "segments") if (clean.data / "segments").exists() else {}
        recordings = {key: segments.get(key, key).split()[0] for key in clean.talkers}
        data = Pass([clean], inputs.alignments(ali_dir, clean, out))
        offsets, disagreeing = find_offsets(out, hmm, lang, data, recordings, wants_motion(lip_features, clean))
        table = {key: f"{seconds:.2f}" for key, seconds in offsets.items()} | dict.fromkeys(disagreeing, "nan")
    write_table(out / inputs.OFFSETS, table)


def train_visual(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    exp_dir: Path,
    *,
    lip_copies: Path | None,
    sync: Path | None,
    lip_features: str,
    visual_context: int,
    visual_step: float,
    visual_offset: float | None,
    nearest_frame: bool,
    visual_lda: int | None,
    visual_mllt: int,
    visual_mixtures: tuple[int, ...],
    visual_relevance: float,
    tune_data: Path | None,
    grammar: str,
    tune_for: str,
    pronunciations: Path | None,
) -> None:
    """Train one visual GMM for each state of the model in <ali-dir>. final.mdl is a Kaldi model over the lips."""
    out, lang, hmm = output(exp_dir), inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    clean = inputs.in_step(inputs.sources(data_dir, hmm, seen=True), sync)[0]
    data = Pass(inputs.lip_copies(clean, lip_copies), inputs.alignments(ali_dir, clean, out))
    step, motion = visual_step or frame_period(clean), wants_motion(lip_features, clean)
    view = View(VIDEO, left=visual_context, right=visual_context, step=step, nearest=nearest_frame, motion=motion)
    view = replace(view, offset=picture_offset(hmm, lang, data, view) if visual_offset is None else visual_offset)
    tied = tied_pdfs(hmm, lang, data, motion)
    is_tied = len(set(tied)) < len(tied)
    if is_tied:
        data = tied_data(scratch_in(out, "tied"), hmm, data, tied)
    dimension, shrinkage = lda_size(hmm, lang, data, view)
    view = projected(out, hmm, lang, data, view, visual_lda or dimension, shrinkage)
    several = len(visual_mixtures) > 1
    candidates = {count: scratch_in(out, str(count)) if several else out for count in visual_mixtures}
    for count, folder in candidates.items():
        train_visual_gmms(folder, hmm, data, view, Fusing(count, visual_relevance, mllt=visual_mllt))
        if is_tied:
            share_gmms(folder / "final.mdl", tied)
        for path in (hmm / "tree", lang / "phones.txt", *hmm.glob("cmvn_opts")):
            shutil.copyfile(path, folder / path.name)
    if several:
        from avfuse.decoding.candidates import best_model

        adopt(out, candidates[best_model(out, lang, grammar, tune_data, tune_for, pronunciations, candidates)])


def train_perceptron(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    visual_dir: Path,
    exp_dir: Path,
    *,
    lip_copies: Path | None,
    sync: Path | None,
    visual_units: int,
    seed: int,
) -> None:
    """Train a perceptron to tell the states apart, on the features of the visual GMMs in <visual-dir>."""
    out = output(exp_dir)
    if visual_units:
        lang, hmm = inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
        clean = inputs.in_step(inputs.sources(data_dir, hmm, seen=True), sync)[0]
        alignments, sources = inputs.alignments(ali_dir, clean, out), inputs.lip_copies(clean, lip_copies)
        fit_stream(out, hmm, lang, alignments, sources, inputs.stream(visual_dir), visual_units, seed)


def train_networks(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    exp_dir: Path,
    *,
    sync: Path | None,
    neural_epochs: int,
    neural_audio_epochs: int,
    neural_copies: int,
    noise_dir: Path | None,
    seed: int,
) -> None:
    """Train a lip-reading network in <exp-dir>/video and one on noisy audio in <exp-dir>/audio, with PyTorch."""
    out = output(exp_dir)
    if not neural_epochs and not neural_audio_epochs:
        return
    require_torch()
    from avfuse.training.networks import fit_streams

    lang, hmm = inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    if neural_audio_epochs and details_of(hmm)["kind"] != GMM:
        raise AvfuseError("an audio network can stand only beside a GMM; set --neural-audio-epochs 0")
    sources = inputs.in_step(inputs.sources(data_dir, hmm, seen=True), sync)
    clean = sources[0]
    if neural_audio_epochs and clean.is_ours:
        copies = noisy_copies(inputs.noises(noise_dir), neural_copies, seed)
        sources = [clean, *noisy_sources(scratch_in(out, "noisy"), clean, inputs.utterances(clean.data), copies)]
    epochs = {VIDEO: neural_epochs, AUDIO: neural_audio_epochs}
    fit_streams(out, hmm, lang, inputs.alignments(ali_dir, clean, out), sources, epochs, seed)


def fuse(model_dir: Path, stream_dir: list[Path], exp_dir: Path) -> None:
    """Make a system of an audio model, copied to <exp-dir>/audio, and further streams over its states.

    The streams of each modality have equal shares. A <stream-dir> that holds no stream is passed over.
    """
    out = output(exp_dir)
    copy_stream(out / AUDIO, inputs.model(model_dir))
    streams = [each for each in map(inputs.stream, stream_dir) if (each / "stream.json").exists()]
    audio = equal_shares([exp_dir / AUDIO, *(each for each in streams if not is_visual(each))])
    video = equal_shares([each for each in streams if is_visual(each)])
    write_json(
        out / SYSTEM_FILE, as_fields(untuned(System(exp_dir / AUDIO, exp_dir, audio, video, guard=True)), exp_dir)
    )
