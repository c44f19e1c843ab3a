"""Loading a stream of any kind as a function from utterances to their log-likelihoods."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.tables import finite_matrix, read_ark, read_location
from avfuse.io.text import read_table
from avfuse.models.hybrid import scaled_likelihoods
from avfuse.models.kernel import GmmKernel
from avfuse.models.mdl import read_gmms
from avfuse.models.nnet3 import Network
from avfuse.models.perceptron import Perceptron
from avfuse.models.streams import (
    ARCHIVE,
    GMM,
    NETWORK,
    NNET3,
    PERCEPTRON,
    Scorer,
    details_of,
    is_speaker_adapted,
    views_of,
)
from avfuse.models.views import Observation, features

MAX_FRAME_MISMATCH = 3
_FEW = 0.6  # of the pdfs, for a kernel of their own to pay


def fit_length(likes: Array, frames: int, what: str) -> Array:
    """Trim or extend by the few frames that toolkits' framing differs by."""
    if abs(len(likes) - frames) > MAX_FRAME_MISMATCH or not len(likes):
        raise AvfuseError(
            f"{what} has {len(likes)} frames where {frames} are expected; at most {MAX_FRAME_MISMATCH} may differ"
        )
    return likes[:frames] if len(likes) >= frames else likes[[*range(len(likes)), *[-1] * (frames - len(likes))]]


def _gmm(folder: Path, pdfs: Array) -> Scorer:
    """A speaker-adapted model scores with `final.alimdl` until the speaker's transform is known."""
    views, first = views_of(folder), "final.alimdl" if is_speaker_adapted(folder) else "final.mdl"
    gmms = {name: read_gmms(folder / name) for name in {"final.mdl", first}}
    kernels = {name: GmmKernel([own[pdf] for pdf in pdfs]) for name, own in gmms.items()}

    def score(each: Observation) -> Array:
        name, rows = first if each.fmllr is None else "final.mdl", features(views, each)
        if each.needed is None or not 0 < len(each.needed) < _FEW * len(pdfs):
            return kernels[name](rows)
        likes = np.zeros((len(rows), len(pdfs)), np.float32)
        likes[:, np.searchsorted(pdfs, each.needed)] = GmmKernel([gmms[name][pdf] for pdf in each.needed])(rows)
        return likes

    return lambda observations: map(score, observations)


def _nnet3(folder: Path, pdfs: Array) -> Scorer:
    network, scale = Network(folder), details_of(folder)["scale"]

    def score(observations: Sequence[Observation]) -> Iterator[Array]:
        for each, likes in zip(observations, network(observations), strict=True):
            yield fit_length(likes[:, pdfs] * scale, len(each.times), each.key)

    return score


def _archive(folder: Path, pdfs: Array) -> Scorer:
    details = details_of(folder)

    def score(observations: Sequence[Observation]) -> Iterator[Array]:
        locations = read_table(folder / f"likes.{observations[0].condition}.scp")
        for each in observations:
            what = f"the log-likelihood matrix of {each.key} ({each.condition})"
            likes = finite_matrix(read_location(locations[each.key]), what)
            if likes.shape[1] != details["pdfs"]:
                raise AvfuseError(f"{what} has {likes.shape[1]} columns, but the model has {details['pdfs']} pdfs")
            yield fit_length(likes[:, pdfs] * details["scale"], len(each.times), what)

    return score


def _perceptron(folder: Path, pdfs: Array) -> Scorer:
    views, stored = views_of(folder), dict(read_ark(folder / "final.net"))
    perceptron = Perceptron(stored["hidden"], stored["output"])
    return lambda observations: (
        scaled_likelihoods(perceptron(features(views, each)), stored, pdfs) for each in observations
    )


def _network(folder: Path, pdfs: Array) -> Scorer:
    from avfuse.models.neural import require_torch

    require_torch()
    from avfuse.models.neural.network import load_scorer

    return load_scorer(folder, pdfs)


def load_stream(folder: Path, pdfs: Array) -> Scorer:
    """A function from utterances to their log-likelihoods for `pdfs`."""
    loaders = {GMM: _gmm, NNET3: _nnet3, ARCHIVE: _archive, PERCEPTRON: _perceptron, NETWORK: _network}
    return loaders[details_of(folder)["kind"]](folder, pdfs)
