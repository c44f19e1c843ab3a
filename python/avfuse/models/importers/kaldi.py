"""Kaldi model folders: GMMs (deltas, LDA+MLLT, SAT), nnet3 and chain models, and ready log-likelihood archives."""

import filecmp
import re
from dataclasses import replace
from pathlib import Path

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError
from avfuse.io.tables import index_table
from avfuse.io.text import read_text, write_table
from avfuse.kaldi import programs
from avfuse.models.importers.kaldi_features import find_pipeline
from avfuse.models.importers.kaldi_lang import import_lang
from avfuse.models.importers.model import Imported
from avfuse.models.importers.nnet3 import decoder_options, import_network
from avfuse.models.mdl import read_gmms, read_transitions, transition_bytes
from avfuse.models.streams import ARCHIVE, NNET3
from avfuse.models.views import View

_CHAIN_SCALE = 10.0  # chain models decode at acoustic scale 1, and every other stream at 0.1


def gmm_dimension(model: Path) -> int:
    return int(read_gmms(model)[0].inv_vars.shape[1])


def copy_gmm(folder: Path, model: Path, first_pass: Path | None) -> None:
    """The model in binary form, with the speaker-independent twin that marks it as speaker-adapted (SAT)."""
    for source, name in ((model, "final.mdl"), (first_pass, "final.alimdl")):
        if source and source.exists():
            (folder / name).write_bytes(programs.run("gmm-copy", source, "-"))


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return filecmp.cmp(first, second, shallow=False)
    return first.exists() == second.exists()


def inherited_alignment_models(source: Path) -> list[Path]:
    """The `final.alimdl` of each folder beside `source` that has its tree and its feature transform."""
    return [
        path
        for path in sorted(source.absolute().parent.glob("*/final.alimdl"))
        if _same(path.with_name("tree"), source / "tree") and _same(path.with_name("final.mat"), source / "final.mat")
    ]


def _first_pass_model(model: Path) -> Path | None:
    """MMI and MPE training leave a SAT system's `final.alimdl` in the folder that they started from."""
    source = model.parent
    for own in (model.with_suffix(".alimdl"), source / "final.alimdl"):
        if own.exists():
            return own
    log = next(source.glob("log/acc.*.log"), None)
    used_fmllr = bool(log and re.search(rb"transform-feats +--utt2spk", log.read_bytes()))
    if (log and not used_fmllr) or (source / "frontend.json").exists():
        return None
    found = inherited_alignment_models(source)
    if not used_fmllr and (not found or any(_same(model, path) for path in found)):
        return None
    if not found or not all(_same(found[0], path) for path in found):
        raise AvfuseError(
            "the model was trained on speaker-adapted features; "
            "copy final.alimdl beside it from the SAT system that its training started from"
        )
    return found[0]


def _subsampling(source: Path) -> int:
    path = source / "frame_subsampling_factor"
    return int(read_text(path) if path.exists() else decoder_options(source).get("frame-subsampling-factor", 0))


def archives_in(source: Path) -> dict[str, Path]:
    """Each condition's table: `likes.ark` or `likes.scp` for clean speech, `likes.NOISE_SNR.ark` for the rest."""
    paths = [*sorted(source.glob("likes*.ark")), *sorted(source.glob("likes*.scp"))]
    return {path.stem.removeprefix("likes").lstrip(".") or "clean": path for path in paths}


def import_kaldi(folder: Path, model: Path) -> Imported:
    source, phones = model.parent, import_lang(folder, model)
    data, archives = model.read_bytes(), archives_in(source)
    if not archives and b"<Nnet3>" not in data:
        if b"<Nnet>" in data or any(source.glob("*.fmpe")):
            kinds = "nnet1 and nnet2" if b"<Nnet>" in data else "fMMI (final.fmpe)"
            raise AvfuseError(
                f"{kinds} models are not supported; give their log-likelihoods as likes.ark beside the model"
            )
        front, view = find_pipeline(source, gmm_dimension(model), neural=False)
        copy_gmm(folder, model, _first_pass_model(model))
        return Imported(phones, front, view)
    chain = b"<SelfLoopPdfClass>" in data or b"<Tuples>" in data or _subsampling(source) > 1
    subsampling = _subsampling(source) or (3 if chain else 1)
    details: dict[str, object] = {"scale": _CHAIN_SCALE if chain else 1.0, "loop_scale": 1.0 if chain else 0.1}
    if not archives:
        front, view, scoring = import_network(folder, model, chain)
        return Imported(phones, replace(front, subsampling=subsampling), view, NNET3, details | scoring)
    (folder / "final.mdl").write_bytes(transition_bytes(model))
    for condition, table in archives.items():
        write_table(folder / f"likes.{condition}.scp", index_table(table))
    details["pdfs"] = read_transitions(model).pdfs
    return Imported(phones, FrontEnd(subsampling=subsampling), View(), ARCHIVE, details)
