"""A stream is a folder that turns utterances into (frames, pdfs) log-likelihoods.

A Kaldi model folder is one as it stands. Any other kind says what it is in `stream.json`.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.io.text import read_json, write_json, write_lines
from avfuse.kaldi.options import read_options
from avfuse.models.views import AUDIO, VIDEO, Observation, View, restore_views, store_views

GMM, NNET3, ARCHIVE, PERCEPTRON, NETWORK = "gmm", "nnet3", "archive", "perceptron", "network"
Scorer = Callable[[Sequence[Observation]], Iterator[Array]]
_VIEW_FILES = ("stream.json", "audio.mat", "video.mat", "final.mat", "splice_opts", "delta_opts")
FILES = (
    *_VIEW_FILES,
    *("final.mdl", "final.alimdl", "final.raw", "final.net", "final.occs", "likes.*.scp", "tree", "topo", "phones.txt"),
    *("cmvn_opts", "frame_subsampling_factor", "frontend.json", "plp.conf", "mfcc.conf", "fbank.conf", "pitch.conf"),
    "ivector.*",
)


def kaldi_view(folder: Path) -> View:
    """The features that Kaldi's scripts give the model in `folder`: spliced and projected, or with deltas."""
    if (folder / "final.mat").exists():
        context = read_options(folder / "splice_opts")
        left, right = (int(context.get(f"{side}-context", 4)) for side in ("left", "right"))
        return View(left=left, right=right, transform=read_matrix(folder / "final.mat"))
    deltas = read_options(folder / "delta_opts")
    return View(deltas=int(deltas.get("delta-order", 2)), delta_window=int(deltas.get("delta-window", 2)))


def _kaldi_has(view: View) -> bool:
    if view.modality != AUDIO or view.htk_deltas or view.columns:
        return False
    return not (view.left or view.right) if view.transform is None else not view.deltas


def save_stream(folder: Path, views: Sequence[View], kind: str = GMM, **details: object) -> None:
    folder.mkdir(exist_ok=True)
    for name in _VIEW_FILES:
        (folder / name).unlink(missing_ok=True)
    view = views[0]
    if kind != GMM or details or len(views) > 1 or not _kaldi_has(view):
        write_json(folder / "stream.json", {"kind": kind, "views": store_views(folder, views), **details})
    elif view.transform is None:
        write_lines(folder / "delta_opts", [f"--delta-order={view.deltas} --delta-window={view.delta_window}"])
    else:
        write_matrix(folder / "final.mat", view.transform)
        write_lines(folder / "splice_opts", [f"--left-context={view.left} --right-context={view.right}"])


def details_of(folder: Path) -> dict[str, Any]:
    path = folder / "stream.json"
    return dict(read_json(path)) if path.exists() else {"kind": GMM, "views": [{"modality": AUDIO}]}


def views_of(folder: Path) -> tuple[View, ...]:
    if (folder / "stream.json").exists():
        return restore_views(folder, details_of(folder)["views"])
    return (kaldi_view(folder),)


def modalities(folder: Path) -> set[str]:
    return {view["modality"] for view in details_of(folder)["views"]}


def is_visual(folder: Path) -> bool:
    """Whether the stream reads the lips and nothing else."""
    return modalities(folder) == {VIDEO}


def reads_motion(folder: Path) -> bool:
    """Whether the stream has the lip features that carry over to new faces."""
    return any(view.get("motion") for view in details_of(folder)["views"])


def needs_crops(folder: Path) -> bool:
    """Whether the stream reads the pictures of the mouth, and not only the stored features."""
    return details_of(folder)["kind"] == NETWORK or reads_motion(folder)


def is_speaker_adapted(folder: Path) -> bool:
    return (folder / "final.alimdl").exists()


def copy_stream(folder: Path, stream: Path) -> None:
    """A stream's own files, without what its training, or its user, left beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in FILES:
        for path in stream.glob(pattern):
            shutil.copyfile(path, folder / path.name)


def save_front_end(folder: Path, front: FrontEnd) -> None:
    write_json(folder / "frontend.json", asdict(front))


def front_end_of(folder: Path) -> FrontEnd:
    fields = read_json(folder / "frontend.json")
    fields.pop("per_speaker", None)  # format 1 has it, and never used it to transcribe
    return FrontEnd(**fields)


def loop_scale_of(hmm: Path) -> float:
    """The scale of the self-loops' probabilities in its graphs."""
    return float(details_of(hmm).get("loop_scale", 0.1))
