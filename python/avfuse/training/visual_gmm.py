"""The visual half of a fused HMM (Kalantari et al., 3.5): a background GMM, MAP-adapted to each audio state."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.io.tables import ark_bytes, write_ark
from avfuse.kaldi import programs
from avfuse.kaldi.alignments import alignment_path, read_alignments
from avfuse.models.mdl import read_gmm, read_gmms, read_transitions, state_classes, transition_bytes, write_model
from avfuse.models.streams import save_stream, views_of
from avfuse.models.views import View
from avfuse.training.statistics import Pass

_BACKGROUND_FRAMES = 20_000  # to initialise a mixture on; the background is then re-estimated on every frame


@dataclass(frozen=True)
class Fusing:
    mixtures: int = 16
    relevance: float = 10.0  # MAP's tau, in frames
    update: str = "mw"  # which of means, variances and weights are adapted
    iterations: int = 2
    mllt: int = 0  # updates of the MLLT rotation


def map_adapted(prior: Path, statistics: bytes, relevance: float, update: str) -> bytes:
    """The model `prior`, moved towards the statistics. A state without frames stays as it is."""
    taus = (f"--{part}-tau={max(relevance, 1e-3)}" for part in ("mean", "variance", "weight"))
    return programs.run("gmm-est-map", f"--update-flags={update}", *taus, prior, "-", "-", feed=[statistics])


def projected(folder: Path, hmm: Path, lang: Path, data: Pass, view: View, dimension: int, shrinkage: float) -> View:
    """The view, projected by LDA on the aligned states. Jobs log into `folder`."""
    return data.with_lda(folder, view, *state_classes(hmm, lang), dimension, shrinkage)


def tied_data(folder: Path, hmm: Path, data: Pass, tied: Array) -> Pass:
    """The data with each pdf's frames given to the pdf that `tied` names. The new alignments go into `folder`."""
    pdf_of = read_transitions(hmm / "final.mdl").pdf
    transition_of = np.zeros(len(tied), np.int32)
    transition_of[pdf_of[1:]] = np.arange(1, len(pdf_of))
    renamed = transition_of[tied[pdf_of]]
    for shard in data.sources[0].shards:
        alignments = read_alignments(data.alignments, shard)
        write_ark(alignment_path(folder, shard), ((key, renamed[each]) for key, each in alignments.items()))
    return Pass(data.sources, folder)


def share_gmms(model: Path, tied: Array) -> None:
    """Give each pdf the GMM of the pdf that `tied` names."""
    gmms = read_gmms(model)
    write_model(model, transition_bytes(model), [gmms[pdf] for pdf in tied])


def _background(folder: Path, data: Pass, hmm: Path, mixtures: int) -> None:
    """`background.mdl`: the audio model's transitions, with one GMM of all visual frames in every state."""
    feed = ark_bytes([("frames", data.sample(views_of(folder), _BACKGROUND_FRAMES))])
    iterations = 12 if mixtures > 1 else 2  # Kaldi takes no fewer
    start = programs.run(
        "gmm-global-init-from-feats", f"--num-gauss={mixtures}", f"--num-iters={iterations}", "ark:-", "-", feed=feed
    )
    gmm = data.background(folder, start)
    write_model(
        folder / "background.mdl",
        transition_bytes(hmm / "final.mdl"),
        [read_gmm(gmm)] * read_transitions(hmm / "final.mdl").pdfs,
    )


def train_visual_gmms(folder: Path, hmm: Path, data: Pass, view: View, fusing: Fusing) -> None:
    """`final.mdl`: a Kaldi model with the audio model's transitions and pdf ids, over visual features."""
    save_stream(folder, [view])

    def adapt(data: Pass, mixtures: int, update: str, iterations: int) -> None:
        _background(folder, data, hmm, mixtures)
        (folder / "final.mdl").write_bytes((folder / "background.mdl").read_bytes())
        for iteration in range(iterations):
            statistics = data.statistics(folder, f"map.{mixtures}.{iteration}")
            (folder / "final.mdl").write_bytes(
                map_adapted(folder / "background.mdl", statistics, fusing.relevance, update)
            )

    for iteration in range(fusing.mllt):  # on single Gaussians, which are cheap
        adapt(data.rough(iteration), 1, "mv", 1)
        data.rough(iteration).update_mllt(folder, f"mllt.{iteration}")
    adapt(data, fusing.mixtures, fusing.update, fusing.iterations)
    (folder / "background.mdl").unlink()
