"""The visual half of a fused HMM (Kalantari et al., 3.5): a background GMM, MAP-adapted to each audio state."""

from dataclasses import dataclass
from pathlib import Path

from avfuse.io.tables import ark_bytes
from avfuse.kaldi import programs
from avfuse.models.mdl import read_gmm, read_transitions, state_classes, transition_bytes, write_model
from avfuse.models.streams import save_stream, views_of
from avfuse.models.views import View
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


def map_adapted(prior: Path, statistics: bytes, relevance: float, update: str) -> bytes:
    """The model `prior`, moved towards the statistics. A state without frames stays as it is."""
    taus = (f"--{part}-tau={max(relevance, 1e-3)}" for part in ("mean", "variance", "weight"))
    return programs.run("gmm-est-map", f"--update-flags={update}", *taus, prior, "-", "-", feed=[statistics])


def projected(folder: Path, hmm: Path, lang: Path, data: Pass, view: View, fusing: Fusing) -> View:
    """The view, projected by LDA on the aligned states. Jobs log into `folder`."""
    return data.with_lda(folder, view, *state_classes(hmm, lang), fusing.dimension, fusing.shrinkage)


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


def train_visual_gmms(folder: Path, hmm: Path, data: Pass, view: View, fusing: Fusing) -> None:
    """`final.mdl`: a Kaldi model with the audio model's transitions and pdf ids, over visual features."""
    save_stream(folder, [view])

    def adapt(mixtures: int, update: str, iterations: int) -> None:
        _background(folder, data, hmm, mixtures)
        (folder / "final.mdl").write_bytes((folder / "background.mdl").read_bytes())
        for iteration in range(iterations):
            statistics = data.statistics(folder, f"map.{mixtures}.{iteration}")
            (folder / "final.mdl").write_bytes(
                map_adapted(folder / "background.mdl", statistics, fusing.relevance, update)
            )

    for iteration in range(fusing.mllt):  # on single Gaussians, which are cheap
        adapt(1, "mv", 1)
        data.update_mllt(folder, f"mllt.{iteration}")
    adapt(fusing.mixtures, fusing.update, fusing.iterations)
    (folder / "background.mdl").unlink()
