"""The future work of Kalantari et al.: adapting an external model to the corpus, and re-estimating the fused HMM."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.decoding.align import ACOUSTIC_SCALE, training_graphs
from avfuse.decoding.speakers import estimate_fmllr
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import ark_bytes
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from avfuse.kaldi.datadir import read_words
from avfuse.lang.lang import Lang
from avfuse.models.mdl import replace_transitions
from avfuse.models.streams import copy_stream, details_of, is_speaker_adapted, save_stream, views_of
from avfuse.models.views import AUDIO, VIDEO, composed
from avfuse.training.alignments import align_all, align_shards, alignment_path, fused_scores, tidy
from avfuse.training.gmm import trained_system
from avfuse.training.statistics import Pass, aligned
from avfuse.training.visual_gmm import map_adapt

_MAP_ITERATIONS = 3
_AUDIO_WEIGHT = 0.5  # in the fused model's alignments
_FMLLR_UTTERANCES = 400
_POSTERIOR_SCALE = 0.5  # of the fused log-likelihoods, whose neighbouring frames repeat each other's evidence


def _copy_for_training(folder: Path, stream: Path) -> None:
    """One adapted model serves all talkers, so of a speaker-adapted model the first-pass twin is the start."""
    copy_stream(folder, stream)
    if is_speaker_adapted(folder):
        (folder / "final.alimdl").replace(folder / "final.mdl")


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
    save_stream(folder, [replace(view, transform=composed(estimate_fmllr(folder / "final.mdl", pairs), first))])


def adapt_audio(folder: Path, system: System, sources: Sequence[Source], fmllr: bool, relevance: float | None) -> None:
    """The system's GMM stream after fMLLR, then MAP with this `relevance`, realigning as it goes."""
    _copy_for_training(folder, system.hmm)
    model, prior, data = folder / "final.mdl", folder / "prior", Pass(sources, folder)
    shutil.copyfile(model, prior)
    realign = partial(align_shards, folder, trained_system(folder, system.lang), sources[0])
    if fmllr:
        align_all(folder, trained_system(folder, system.lang), sources[0])
        _global_fmllr(folder, data)
    for iteration in range(_MAP_ITERATIONS if relevance is not None else 0):
        map_adapt(folder, prior, data.statistics(folder, f"map.{iteration}", before=realign), relevance or 1e-3, "mvw")
    prior.unlink()
    tidy(folder)


def _posteriors(folder: Path, system: System, source: Source, shard: int, weight: float) -> None:
    """Forward-backward state posteriors of the fused model, over a wide lattice of each transcript's alignments."""
    fuser, text = Fuser(system), read_words(source.data)
    observations = [each for each in source.read(shard, fuser.needs_crops) if each.heard.any() or each.seen.any()]
    scales = ["--transition-scale=1", f"--self-loop-scale={details_of(system.hmm).get('loop_scale', 0.1)}"]
    with programs.scratch() as tmp:
        (tmp / "graphs").write_bytes(
            training_graphs(system.hmm, Lang(system.lang), {o.key: text[o.key] for o in observations}, *scales)
        )
        search = [f"--acoustic-scale={ACOUSTIC_SCALE}", "--beam=40", "--lattice-beam=4", "--determinize-lattice=false"]
        posteriors = programs.pipeline(
            ["latgen-faster-mapped", *search, system.hmm / "final.mdl", f"ark:{tmp / 'graphs'}", "ark:-", "ark:-"],
            ["lattice-to-post", f"--acoustic-scale={_POSTERIOR_SCALE}", "ark:-", "ark:-"],
            feed=ark_bytes(fused_scores(fuser, observations, weight)),
        )
    (folder / f"post.{shard}.ark").write_bytes(posteriors)


def reestimate(
    folder: Path, system: System, sources: Sequence[Source], update: Sequence[str], relevance: float
) -> None:
    """The fused HMM with new transitions, after a Baum-Welch pass over the modalities in `update`.

    The visual stream goes into the subfolder `video`. Every update is MAP-smoothed, as the corpus is small.
    """
    homes, shards = {AUDIO: folder, VIDEO: folder / VIDEO}, sources[0].shards
    (_copy_for_training if AUDIO in update else copy_stream)(folder, system.audio[0][0])
    copy_stream(homes[VIDEO], system.video[0][0])
    align_all(folder, system, sources[0], _AUDIO_WEIGHT)
    if update:
        run_tasks(
            folder,
            "posteriors",
            [partial(_posteriors, folder, system, sources[0], shard, _AUDIO_WEIGHT) for shard in shards],
        )
    for modality in update:
        statistics = Pass(sources, folder).statistics(homes[modality], "baum_welch", soft=True)
        map_adapt(
            homes[modality], homes[modality] / "final.mdl", statistics, relevance, "mvw" if modality == AUDIO else "mw"
        )
    alignments = b"".join(alignment_path(folder, shard).read_bytes() for shard in shards)
    trained = programs.run("train-transitions", homes[VIDEO] / "final.mdl", "ark:-", "-", feed=[alignments])
    for stream in homes.values():
        replace_transitions(stream / "final.mdl", trained)
    tidy(folder)
