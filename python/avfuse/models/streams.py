"""A stream is a folder that turns utterances into (frames, pdfs) log-likelihoods. `stream.json` says how."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError
from avfuse.io.tables import ark_bytes, finite_matrix, read_ark, read_location, read_stream
from avfuse.io.text import read_json, read_table, write_json
from avfuse.kaldi import programs
from avfuse.models.hybrid import scaled_likelihoods
from avfuse.models.kernel import GmmKernel
from avfuse.models.mdl import read_gmms
from avfuse.models.perceptron import Perceptron
from avfuse.models.views import Observation, View, features, project, restore_views, store_views

GMM, NNET3, ARCHIVE, PERCEPTRON, NETWORK = "gmm", "nnet3", "archive", "perceptron", "network"
MAX_FRAME_MISMATCH = 3
Scorer = Callable[[Sequence[Observation]], Iterator[Array]]


def save_stream(folder: Path, views: Sequence[View], kind: str = GMM, **details: object) -> None:
    folder.mkdir(exist_ok=True)
    write_json(folder / "stream.json", {"kind": kind, "views": store_views(folder, views), **details})


def details_of(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / "stream.json"))


def views_of(folder: Path) -> tuple[View, ...]:
    return restore_views(folder, details_of(folder)["views"])


def is_speaker_adapted(folder: Path) -> bool:
    return (folder / "final.alimdl").exists()


def copy_stream(folder: Path, stream: Path) -> None:
    """A stream's own files, without what its training left beside them."""
    folder.mkdir(exist_ok=True)
    for path in stream.iterdir():
        if (
            path.name == "tree"
            or path.suffix in (".mdl", ".alimdl", ".raw", ".mat", ".json", ".net")
            or path.match("likes.*.scp")
        ):
            shutil.copyfile(path, folder / path.name)


def save_front_end(folder: Path, front: FrontEnd) -> None:
    write_json(folder / "frontend.json", asdict(front))


def front_end_of(folder: Path) -> FrontEnd:
    return FrontEnd(**read_json(folder / "frontend.json"))


def fit_length(likes: Array, frames: int, what: str) -> Array:
    """Trim or extend by the few frames that toolkits' framing differs by."""
    if abs(len(likes) - frames) > MAX_FRAME_MISMATCH or not len(likes):
        raise AvfuseError(
            f"{what} has {len(likes)} frames where {frames} are expected; at most {MAX_FRAME_MISMATCH} may differ"
        )
    return likes[:frames] if len(likes) >= frames else likes[[*range(len(likes)), *[-1] * (frames - len(likes))]]


def _gmm(folder: Path, pdfs: Array) -> Scorer:
    """A speaker-adapted model scores with `final.alimdl` until the speaker's transform is known."""
    views, adapted = views_of(folder), is_speaker_adapted(folder)

    def kernel(name: str) -> GmmKernel:
        gmms = read_gmms(folder / name)
        return GmmKernel([gmms[pdf] for pdf in pdfs])

    final = kernel("final.mdl")
    first = kernel("final.alimdl") if adapted else final

    def score(each: Observation) -> Array:
        rows = features(views, each)
        return final(project(rows, each.fmllr)) if adapted and each.fmllr is not None else first(rows)

    return lambda observations: map(score, observations)


def _nnet3(folder: Path, pdfs: Array) -> Scorer:
    views, details = views_of(folder), details_of(folder)
    subsampling = f"--frame-subsampling-factor={front_end_of(folder).subsampling}"
    priors = f"--use-priors={str(details['priors']).lower()}"
    model = folder / ("final.mdl" if details["priors"] else "final.raw")

    def score(observations: Sequence[Observation]) -> Iterator[Array]:
        feed = ark_bytes((each.key, features(views, each)) for each in observations)
        with programs.stream(
            ["nnet3-compute", "--use-gpu=no", subsampling, priors, model, "ark:-", "ark:-"], feed=feed
        ) as out:
            for each, (_, likes) in zip(observations, read_stream(out, "nnet3-compute"), strict=True):
                yield fit_length(likes[:, pdfs] * details["scale"], len(each.times), each.key)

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
