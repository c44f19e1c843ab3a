"""The future work of Kalantari et al.: adapting an external model to the corpus, and re-estimating the fused HMM."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.align import ACOUSTIC_SCALE, training_graphs, transitions_of
from avfuse.decoding.speakers import estimate_fmllr, known_alignments, with_transforms
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import ark_bytes
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.staging import scratch_in
from avfuse.kaldi import programs
from avfuse.kaldi.alignments import alignment_path
from avfuse.lang.lang import Lang
from avfuse.models.mdl import replace_transitions
from avfuse.models.streams import copy_stream, is_speaker_adapted, loop_scale_of, save_stream, views_of
from avfuse.models.views import AUDIO, VIDEO, composed
from avfuse.training.alignments import align_all, align_shards, scores_within
from avfuse.training.gmm import trained_system
from avfuse.training.phone_shifts import shift_phones
from avfuse.training.statistics import AMPLE, Pass, aligned
from avfuse.training.visual_gmm import map_adapted

_SHIFT_ITERATIONS, _MAP_ITERATIONS = 3, 3
_AUDIO_WEIGHT = 0.5  # in the fused model's alignments
_FMLLR_UTTERANCES = 400
_SAT_SPEAKERS, _SAT_UTTERANCES = 10, 5
_POSTERIOR_SCALE = 0.5  # of the fused log-likelihoods, whose neighbouring frames repeat each other's evidence


def _global_fmllr(folder: Path, data: Pass) -> None:
    """One feature transform for the whole corpus, which becomes part of the stream's view."""
    (view,) = views_of(folder)
    shards = data.sources[0].shards
    pairs: list[tuple[Array, Array]] = []
    for shard in shards:
        items = list(aligned([view], data.sources, data.alignments, shard))
        pairs += [
            (view(each), alignment) for each, alignment in items[:: 1 + len(items) * len(shards) // _FMLLR_UTTERANCES]
        ]
    first = view.transform
    if first is not None and first.shape[1] == replace(view, transform=None)(data.sources[0].read(1)[0]).shape[1]:
        first = np.pad(first, ((0, 0), (0, 1)))
    rows, alignment = (np.concatenate(column) for column in zip(*pairs, strict=True))
    transform = estimate_fmllr(folder / "final.mdl", {"all": (rows, alignment)}, folder / "final.mdl")["all"]
    save_stream(folder, [replace(view, transform=composed(transform, first))])


def wants_sat(choice: str, source: Source) -> bool:
    """For `--sat`: true, false, or auto, which goes by the number of speakers that have enough speech."""
    if choice != "auto":
        return choice == "true"
    utterances = Counter(source.talkers.values())
    return sum(count >= _SAT_UTTERANCES for count in utterances.values()) >= _SAT_SPEAKERS


def speaker_adapted(folder: Path, lang: Path, sources: Sequence[Source], hmm: Path, alignments: Path) -> list[Source]:
    """The sources with transforms towards `hmm`, by their known alignments. The transforms are not kept."""
    homes = [source.fmllr or scratch_in(folder, "fmllr") for source in sources]
    return with_transforms(folder, homes, hmm, lang, partial(known_alignments, alignments), sources)


def _update_first_pass_model(folder: Path, prior: Path, data: Pass, relevance: float) -> None:
    (folder / "final.alimdl").write_bytes(map_adapted(prior, data.unadapted_statistics(folder), relevance, "mvw"))


def adapt_model(
    folder: Path, system: System, sources: Sequence[Source], fmllr: bool, relevance: float | None, sat: bool
) -> None:
    """The system's GMM stream after fMLLR, then MAP with this `relevance`, realigning as it goes.

    With both, and little speech, phone shifts come between them. A speaker-adapted model stays one, and with `sat`
    any model becomes one.
    """
    copy_stream(folder, system.hmm)
    own, priors = trained_system(folder, system.lang), scratch_in(folder, "priors")
    align_all(folder, own, sources[0])
    if fmllr and not is_speaker_adapted(folder):
        _global_fmllr(folder, Pass(sources, folder))
    if sat and not is_speaker_adapted(folder):
        shutil.copyfile(folder / "final.mdl", folder / "final.alimdl")
    if relevance is None:
        return
    if fmllr and not is_speaker_adapted(folder) and sources[0].size < AMPLE:
        for iteration in range(_SHIFT_ITERATIONS):
            if iteration:  # after the last shift, MAP realigns
                align_all(folder, own, sources[0])
            shift_phones(folder, system.lang, Pass(sources, folder))
    copy_stream(priors, folder)
    for iteration in range(_MAP_ITERATIONS):
        if is_speaker_adapted(folder):
            sources = speaker_adapted(folder, system.lang, sources, folder, folder)
        realign = partial(align_shards, folder, own, sources[0])
        statistics = Pass(sources, folder).statistics(folder, f"map.{iteration}", before=realign)
        (folder / "final.mdl").write_bytes(map_adapted(priors / "final.mdl", statistics, relevance, "mvw"))
    if is_speaker_adapted(folder):
        _update_first_pass_model(folder, priors / "final.alimdl", Pass(sources, folder), relevance)


def _posteriors(folder: Path, system: System, source: Source, shard: int, weight: float) -> None:
    """Forward-backward state posteriors of the fused model, over a wide lattice of each transcript's alignments."""
    fuser, text = Fuser(system), source.text
    observations = [each for each in source.read(shard, fuser.needs_crops) if each.heard.any() or each.seen.any()]
    scales = ["--transition-scale=1", f"--self-loop-scale={loop_scale_of(system.hmm)}"]
    with programs.scratch() as tmp:
        (tmp / "graphs").write_bytes(
            training_graphs(system.hmm, Lang(system.lang), {o.key: text[o.key] for o in observations}, *scales)
        )
        search = [f"--acoustic-scale={ACOUSTIC_SCALE}", "--beam=40", "--lattice-beam=4", "--determinize-lattice=false"]
        posteriors = programs.pipeline(
            ["latgen-faster-mapped", *search, system.hmm / "final.mdl", f"ark:{tmp / 'graphs'}", "ark:-", "ark:-"],
            ["lattice-to-post", f"--acoustic-scale={_POSTERIOR_SCALE}", "ark:-", "ark:-"],
            feed=ark_bytes(scores_within(transitions_of(tmp / "graphs"), fuser, observations, weight)),
        )
    (folder / f"post.{shard}.ark").write_bytes(posteriors)


def reestimate_fused(
    folder: Path, system: System, sources: Sequence[Source], update: Sequence[str], relevance: float
) -> None:
    """A fused HMM of two GMM streams with new transitions, after a Baum-Welch pass over the modalities in `update`.

    The visual stream goes into the subfolder `video`. Every update is MAP-smoothed, as the corpus is small.
    """
    homes, shards = {AUDIO: folder, VIDEO: folder / VIDEO}, sources[0].shards
    copy_stream(folder, system.audio[0][0])
    copy_stream(homes[VIDEO], system.video[0][0])
    align_all(folder, system, sources[0], _AUDIO_WEIGHT)
    if is_speaker_adapted(folder):
        sources = speaker_adapted(folder, system.lang, sources, folder, folder)
        align_all(folder, system, sources[0], _AUDIO_WEIGHT)
    if update:
        tasks = [partial(_posteriors, folder, system, sources[0], shard, _AUDIO_WEIGHT) for shard in shards]
        run_tasks(folder, "posteriors", tasks, sources[0].size)
    for modality in update:
        model = homes[modality] / "final.mdl"
        statistics = Pass(sources, folder).statistics(homes[modality], "baum_welch", soft=True)
        model.write_bytes(map_adapted(model, statistics, relevance, "mvw" if modality == AUDIO else "mw"))
    for path in folder.glob("post.*.ark"):
        path.unlink()
    alignments = b"".join(alignment_path(folder, shard).read_bytes() for shard in shards)
    trained = programs.run("train-transitions", homes[VIDEO] / "final.mdl", "ark:-", "-", feed=[alignments])
    for stream in homes.values():
        replace_transitions(stream / "final.mdl", trained)
