"""Training audio models, and aligning with them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from avfuse import inputs
from avfuse.decoding.candidates import best_model
from avfuse.decoding.speakers import known_alignments, with_transforms
from avfuse.decoding.tuned import untuned, write_tuned
from avfuse.errors import AvfuseError
from avfuse.io.text import read_text, write_lines
from avfuse.jobs.staging import adopt, output, scratch_in
from avfuse.lang.lang import Lang
from avfuse.lang.prepare import topology
from avfuse.models.mdl import state_classes
from avfuse.models.streams import copy_stream, is_speaker_adapted, views_of
from avfuse.models.views import DELTAS, View
from avfuse.settings import Settings
from avfuse.training.adapt import speaker_adapted, wants_sat
from avfuse.training.alignments import align_all
from avfuse.training.finish import finish_model
from avfuse.training.gmm import (
    JOINT_WEIGHT,
    Schedule,
    add_first_pass_model,
    train_monophones,
    train_triphones,
    trained_system,
)
from avfuse.training.statistics import Pass


def train_mono(
    data_dir: Path,
    lang_dir: Path,
    exp_dir: Path,
    *,
    states: tuple[int, ...],
    mixtures: tuple[int, ...],
    iterations: int,
    slow_start: bool,
    even: bool,
    modelled: str,
    visual_model: Path | None,
    tune_data: Path | None,
    grammar: str,
    tune_for: str,
    pronunciations: Path | None,
) -> None:
    """Train monophones from a flat start. <data-dir> may be a folder of noisy copies.

    The default number of states leaves the lang's own topology. A joint HMM has its lips in <exp-dir>/video.
    """
    out, lang = output(exp_dir), inputs.lang(lang_dir)
    streams = [[DELTAS]]
    if modelled != "audio":
        if not visual_model:
            raise AvfuseError(f"--modelled {modelled} needs --visual-model")
        (lips,) = views_of(inputs.stream(visual_model))
        streams = {"video": [[lips]], "joint": [[DELTAS], [lips]], "early": [[DELTAS, lips]]}[modelled]
    sources = inputs.sources(data_dir, seen=modelled != "audio")

    def train(folder: Path, state_count: int, mixture_count: int) -> None:
        topo = read_text(lang / "topo")
        if states != Settings.states:
            topo = topology(Lang(lang).phones.ids.values(), Lang(lang).quiet, state_count)
        rounds = Schedule(mixture_count, iterations, even=even, weight=JOINT_WEIGHT)
        schedule = replace(rounds, iterations=2 * iterations, realign_every=2) if slow_start else rounds
        train_monophones(folder, lang, sources, streams, topo, schedule)
        finish_model(folder, lang, sources[0])
        if modelled == "joint":
            write_tuned(folder, untuned(trained_system(folder, lang)))

    if len(states) * len(mixtures) == 1:
        train(out, states[0], mixtures[0])
        return
    choose = partial(best_model, out, lang, grammar, tune_data, tune_for, pronunciations)
    by_states = {count: scratch_in(out, f"{count}x{mixtures[0]}") for count in states}
    for count, folder in by_states.items():
        train(folder, count, mixtures[0])
    best = choose(by_states)
    by_mixtures = {mixtures[0]: by_states[best]} | {count: scratch_in(out, f"{best}x{count}") for count in mixtures[1:]}
    for count in mixtures[1:]:
        train(by_mixtures[count], best, count)
    adopt(out, by_mixtures[choose(by_mixtures)])


def train_lda_mllt(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    exp_dir: Path,
    *,
    leaves: int,
    triphone_mixtures: int,
    audio_lda: int,
    iterations: int,
) -> None:
    """Train triphones on LDA+MLLT features. <data-dir> may be a folder of noisy copies, which share the alignments."""
    out, lang, previous = output(exp_dir), inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    sources = inputs.sources(data_dir, previous)
    data, view = Pass(sources, inputs.alignments(ali_dir, sources[0], out)), DELTAS
    if audio_lda:
        view = data.with_lda(out, View(left=4, right=4), *state_classes(previous, lang), audio_lda)
    schedule = Schedule(triphone_mixtures, iterations, 4, mllt=(2, 4) if audio_lda else ())
    train_triphones(out, lang, previous, data, view, leaves, schedule)
    finish_model(out, lang, sources[0])


def train_sat(
    data_dir: Path,
    lang_dir: Path,
    ali_dir: Path,
    exp_dir: Path,
    *,
    sat: str,
    leaves: int,
    triphone_mixtures: int,
    iterations: int,
) -> None:
    """Train triphones on features that fMLLR has adapted to each speaker, in each noisy copy.

    With --sat auto and too few speakers for that to pay, nothing is written.
    """
    out, lang, previous = output(exp_dir), inputs.lang(lang_dir), inputs.model(ali_dir, lang_dir)
    sources = inputs.sources(data_dir, previous)
    if not wants_sat(sat, sources[0]):
        return
    alignments = inputs.alignments(ali_dir, sources[0], out)
    sources = speaker_adapted(out, lang, sources, previous, alignments)
    (view,), schedule = views_of(previous), Schedule(triphone_mixtures, iterations, 4, fmllr=(3, 6))
    train_triphones(out, lang, previous, Pass(sources, alignments), view, leaves, schedule)
    add_first_pass_model(out, sources)
    with_transforms(out, [out], out, lang, partial(known_alignments, out), sources[:1])
    finish_model(out, lang, sources[0])


def align(data_dir: Path, lang_dir: Path, model_dir: Path, ali_dir: Path) -> None:
    """Align with an audio model, in two passes if it is speaker-adapted. missing.txt lists what did not align."""
    out, lang = output(ali_dir), inputs.lang(lang_dir)
    system = inputs.tuned(model_dir, lang).system.audio_only
    source = inputs.sources(data_dir, system.hmm)[0]
    copy_stream(out, system.hmm)
    failed = align_all(out, system, source)
    if is_speaker_adapted(system.hmm):
        (source,) = with_transforms(out, [out], system.hmm, lang, partial(known_alignments, out), [source])
        failed = align_all(out, system, source)
    write_lines(out / "missing.txt", failed)
    finish_model(out, lang, source)
