"""The visual half of a fused HMM (Kalantari et al., 3.5): a background GMM, MAP-adapted to each audio state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avfuse.data.source import Source
from avfuse.io.tables import ark_bytes
from avfuse.kaldi import programs
from avfuse.models.mdl import read_gmm, read_transitions, transition_bytes, write_model
from avfuse.models.streams import save_stream, views_of
from avfuse.models.views import View
from avfuse.training.gmm import state_classes
from avfuse.training.statistics import Pass

_BACKGROUND_FRAMES = 20_000  # to initialise on; the background is then re-estimated on every frame


@dataclass(frozen=True)
class Fusing:
    dimension: int = 60  # after LDA
    mixtures: int = 16
    relevance: float = 10.0  # MAP's tau, in frames
    update: str = "mw"  # which of means, variances and weights are adapted
    iterations: int = 2
    shrinkage: float = 0.0
    mllt: int = 0  # updates of the MLLT rotation


def map_adapt(stream: Path, prior: Path, statistics: bytes, relevance: float, update: str) -> None:
    """Replace the stream's model by `prior` moved towards the statistics. A state without frames stays as it is."""
    options = [f"--update-flags={update}", *(f"--{part}-tau={relevance}" for part in ("mean", "variance", "weight"))]
    (stream / "final.mdl").write_bytes(programs.run("gmm-est-map", *options, prior, "-", "-", feed=[statistics]))


def project_view(
    folder: Path, hmm: Path, lang: Path, alignments: Path, sources: Sequence[Source], view: View, fusing: Fusing
) -> None:
    """A stream's view alone: spliced features, projected by LDA on the aligned states."""
    data = Pass(sources, alignments)
    save_stream(folder, [data.with_lda(folder, view, *state_classes(hmm, lang), fusing.dimension, fusing.shrinkage)])


def _background(folder: Path, data: Pass, hmm: Path, mixtures: int) -> None:
    """`background.mdl`: the audio model's transitions, with one GMM of all visual frames in every state."""
    feed = ark_bytes([("frames", data.sample(views_of(folder), _BACKGROUND_FRAMES))])
    start = programs.run(
        "gmm-global-init-from-feats", f"--num-gauss={mixtures}", "--num-iters=12", "ark:-", "-", feed=feed
    )
    gmm = data.background(folder, start)
    write_model(
        folder / "background.mdl",
        transition_bytes(hmm / "final.mdl"),
        [read_gmm(gmm)] * read_transitions(hmm / "final.mdl").pdfs,
    )


def train_visual(
    folder: Path, hmm: Path, alignments: Path, sources: Sequence[Source], projection: Path, fusing: Fusing
) -> None:
    """`final.mdl`: a Kaldi model with the audio model's transitions and pdf ids, over visual features."""
    data = Pass(sources, alignments)
    save_stream(folder, views_of(projection))

    def adapt(mixtures: int, update: str, iterations: int) -> None:
        _background(folder, data, hmm, mixtures)
        (folder / "final.mdl").write_bytes((folder / "background.mdl").read_bytes())
        for iteration in range(iterations):
            statistics = data.statistics(folder, f"map.{mixtures}.{iteration}")
            map_adapt(folder, folder / "background.mdl", statistics, fusing.relevance, update)

    for iteration in range(fusing.mllt):  # on single Gaussians, which are cheap
        adapt(1, "mv", 1)
        data.update_mllt(folder, f"mllt.{iteration}")
    adapt(fusing.mixtures, fusing.update, fusing.iterations)
    (folder / "background.mdl").unlink()
