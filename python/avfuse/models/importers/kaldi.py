"""Kaldi model folders: GMMs (deltas, LDA+MLLT, SAT), nnet3 and chain models, and ready log-likelihood archives."""

import re
from dataclasses import replace
from pathlib import Path

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix
from avfuse.io.tables import index_table
from avfuse.io.text import read_lines, read_text, write_table
from avfuse.kaldi import programs
from avfuse.lang.lang import read_symbols
from avfuse.models.importers.model import Imported, check_dimension, copy_file, feature_dimension, phone_set
from avfuse.models.mdl import read_gmms, read_transitions, transition_bytes
from avfuse.models.streams import ARCHIVE, NNET3
from avfuse.models.views import View

_CHAIN_SCALE = 10.0  # chain models decode at acoustic scale 1, and every other stream at 0.1
_RESAMPLING = ("allow-downsample", "allow-upsample", "sample-frequency")


def _options(path: Path | None) -> dict[str, str]:
    """A Kaldi configuration or `*_opts` file."""
    options = {}
    for number, line in read_lines(path) if path and path.is_file() else ():
        for word in line.partition("#")[0].split():
            if not word.startswith("--"):
                raise AvfuseError(f"{path}:{number}: expected --option=value, not {word}")
            name, _, value = word[2:].partition("=")
            options[name.replace("_", "-")] = value or "true"
    return options


def nearby_folders(source: Path) -> list[Path]:
    """Beside the model, and where a recipe that has the model under `exp/` keeps its configuration."""
    above = [parent.parent / "conf" for parent in source.parents if parent.name == "exp"][:1]
    return [source, source / "conf", source / "graph", source / "lang", *above]


def _nearby(source: Path, *names: str) -> Path | None:
    return next(
        (folder / name for folder in nearby_folders(source) for name in names if (folder / name).is_file()), None
    )


def _true(options: dict[str, str], name: str, default: bool = False) -> bool:
    return options.get(name, str(default)).lower() in ("true", "t", "1")


def kaldi_front_end(
    kind: str, options: dict[str, str], normalise: str, pitch: dict[str, str] | None = None
) -> FrontEnd:
    return FrontEnd(
        kind,
        {name: value for name, value in options.items() if name not in _RESAMPLING},
        round(float(options.get("sample-frequency", 16000))),
        float(options.get("frame-shift", 10)) / 1000,
        float(options.get("frame-length", 25)) / 1000,
        normalise,
        per_speaker=normalise != "none",
        pitch=pitch,
    )


def _front_end(source: Path, neural: bool) -> FrontEnd:
    names = ["mfcc_hires.conf"] * neural + ["mfcc.conf", "plp.conf", "fbank.conf"]
    conf = _nearby(source, *names)
    if conf is None:
        raise AvfuseError(
            f"{source} does not say how its features are made; copy its mfcc.conf, plp.conf or fbank.conf there"
        )
    cmvn = _options(source / "cmvn_opts")
    normalise = "variance" if _true(cmvn, "norm-vars") else "mean" if _true(cmvn, "norm-means", True) else "none"
    pitch = _options(source / "pitch.conf") if (source / "pitch.conf").exists() else None
    return kaldi_front_end(conf.stem.removesuffix("_hires"), _options(conf), normalise, pitch)


def _gmm_view(source: Path) -> View:
    if (source / "final.mat").exists():
        context = _options(source / "splice_opts")
        left, right = (int(context.get(f"{side}-context", 4)) for side in ("left", "right"))
        return View(left=left, right=right, transform=read_matrix(source / "final.mat"))
    deltas = _options(source / "delta_opts")
    return View(deltas=int(deltas.get("delta-order", 2)), delta_window=int(deltas.get("delta-window", 2)))


def copy_gmm(folder: Path, model: Path, front: FrontEnd, view: View) -> None:
    """The model in binary form, with the speaker-independent twin that marks it as speaker-adapted (SAT)."""
    check_dimension(front, view, read_gmms(model)[0].inv_vars.shape[1])
    for source, name in ((model, "final.mdl"), (model.with_suffix(".alimdl"), "final.alimdl")):
        if source.exists():
            (folder / name).write_bytes(programs.run("gmm-copy", source, "-"))


def _subsampling(source: Path) -> int:
    path = source / "frame_subsampling_factor"
    return int(read_text(path)) if path.exists() else 0


def _nnet3(folder: Path, model: Path, imported: Imported, chain: bool) -> Imported:
    info = dict(re.findall(r"^([\w-]+): (-?\d+)$", programs.run("nnet3-am-info", model).decode(), re.MULTILINE))
    if int(info.get("ivector-dim", -1)) > 0:
        raise AvfuseError(
            "nnet3 models with an i-vector input are not supported directly; "
            "run nnet3-compute yourself and give its output as likes.ark beside the model"
        )
    plain = feature_dimension(imported.front, View()) == int(info["input-dim"])
    view = View() if plain else _gmm_view(model.parent)
    check_dimension(imported.front, view, int(info["input-dim"]))
    priors = int(info.get("prior-dimension", 0)) > 0 and not chain
    whole = programs.run("nnet3-am-copy", f"--raw={str(not priors).lower()}", model, "-")
    (folder / "final.mdl").write_bytes(whole if priors else transition_bytes(model))
    if not priors:
        (folder / "final.raw").write_bytes(whole)
    return replace(imported, view=view, kind=NNET3, details=imported.details | {"priors": priors})


def archives_in(source: Path) -> dict[str, Path]:
    """Each condition's table: `likes.ark` or `likes.scp` for clean speech, `likes.NOISE_SNR.ark` for the rest."""
    paths = [*sorted(source.glob("likes*.ark")), *sorted(source.glob("likes*.scp"))]
    return {path.stem.removeprefix("likes").lstrip(".") or "clean": path for path in paths}


def import_kaldi(folder: Path, model: Path) -> Imported:
    source = model.parent
    symbols = _nearby(source, "phones.txt")
    if symbols is None:
        raise AvfuseError(f"{source} has no phones.txt; copy it from the lang folder that the model was trained with")
    optional = _nearby(source, "phones/optional_silence.txt")
    phones = phone_set(read_symbols(symbols), read_text(optional).strip() if optional else None)
    copy_file(source / "tree", folder / "tree")
    data, archives = model.read_bytes(), archives_in(source)
    if not archives and b"<Nnet3>" not in data:
        if b"<Nnet>" in data:
            raise AvfuseError(
                "nnet1 and nnet2 models are not supported; give their log-likelihoods as likes.ark beside the model"
            )
        front, view = _front_end(source, False), _gmm_view(source)
        copy_gmm(folder, model, front, view)
        return Imported(phones, front, view)
    chain = b"<SelfLoopPdfClass>" in data or b"<Tuples>" in data or _subsampling(source) > 1
    details: dict[str, object] = {"scale": _CHAIN_SCALE if chain else 1.0, "loop_scale": 1.0 if chain else 0.1}
    front = FrontEnd() if archives else _front_end(source, True)
    imported = Imported(
        phones, replace(front, subsampling=_subsampling(source) or (3 if chain else 1)), View(), ARCHIVE, details
    )
    if not archives:
        return _nnet3(folder, model, imported, chain)
    (folder / "final.mdl").write_bytes(transition_bytes(model))
    for condition, table in archives.items():
        write_table(folder / f"likes.{condition}.scp", index_table(table))
    return replace(imported, details=details | {"pdfs": read_transitions(model).pdfs})
