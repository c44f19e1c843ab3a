"""An nnet3 or chain network, with its i-vector extractor and the chunks in which its recipe decodes."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError, some
from avfuse.io.objects import read_matrix
from avfuse.io.text import read_text
from avfuse.kaldi import programs
from avfuse.kaldi.options import read_options, write_options
from avfuse.models.importers.kaldi_features import find_pipeline
from avfuse.models.importers.layout import distinct, extractor_folders, is_vosk, nearest
from avfuse.models.importers.model import copy_file, static_dimension
from avfuse.models.mdl import transition_bytes
from avfuse.models.nnet3 import EXTRACTOR_FILES, IVECTOR_PERIOD, ivectors
from avfuse.models.views import View

DECODE_LOGS = "decode*/log/decode.1.log"
_CHUNK_OPTIONS = (
    "frames-per-chunk",
    "extra-left-context",
    "extra-left-context-initial",
    "extra-right-context",
    "extra-right-context-final",
)
_EXTRACTOR_OPTIONS = (
    "ivector-period",
    "max-count",
    "min-post",
    "num-gselect",
    "online-cmvn-iextractor",
    "posterior-scale",
)
# How Kaldi's recipes decode their recurrent networks, for a release that has no log of it.
_FORWARD = {"frames-per-chunk": "140", "extra-left-context": "50", "extra-left-context-initial": "0"}
_BACKWARD = {"frames-per-chunk": "140", "extra-right-context": "50", "extra-right-context-final": "0"}
_MAX_COUNT = "100"  # Vosk's, and that of Kaldi's i-vectors per speaker


def decoder_options(source: Path) -> dict[str, str]:
    """The options in Vosk's `model.conf`, or else those in the log of a decode."""
    if confs := nearest(source, "model.conf"):
        return read_options(confs[0])
    for log in sorted(source.glob(DECODE_LOGS)):
        if command := re.search(r"nnet3-latgen-faster(?!-looped)(.*)", log.read_text("latin-1")):
            return dict(re.findall(r"--([\w-]+)=(\S+)", command[1]))
    return {}


def _only(options: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: options[name] for name in names if name in options}


def _chunks(description: str, decoder: Mapping[str, str]) -> dict[str, str]:
    """A recurrent layer shows in the network's description as `IfDefined(Offset(layer, delay))`."""
    delays = [int(delay) for delay in re.findall(r"IfDefined\(Offset\((?:\w+\([^()]*\)|[^(),]+), (-?\d+)", description)]
    usual: dict[str, str] = {}
    if any(delay < 0 for delay in delays):
        usual |= _FORWARD
    if any(delay > 0 for delay in delays):
        usual |= _BACKWARD
    return usual | _only(decoder, _CHUNK_OPTIONS)


def _extractor_id(folder: Path) -> str:
    path = folder / "final.ie.id"
    return read_text(path).strip() if path.exists() else ""


def _find_extractor(source: Path) -> Path:
    """Kaldi's scripts leave the same `final.ie.id` with a network and with the extractor that it was trained on."""
    folders = extractor_folders(source)
    if not folders:
        raise AvfuseError(
            "the model takes i-vectors, and its extractor (final.ie) is missing; "
            f"unpack it into the same release, or copy its folder to {source / 'ivector_extractor'}"
        )
    if wanted := _extractor_id(source):
        same = [folder for folder in folders if _extractor_id(folder) == wanted]
        folders = same or [folder for folder in folders if not _extractor_id(folder)]
        if not folders:
            raise AvfuseError("the model was trained with another i-vector extractor: their final.ie.id files differ")
    found = [path.parent for path in distinct(folder / "final.ie" for folder in folders)]
    if len(found) > 1:
        raise AvfuseError(
            f"there are several i-vector extractors ({some(map(str, found))}); "
            f"copy the model's own to {source / 'ivector_extractor'}"
        )
    return found[0]


def _copy_extractor(folder: Path, source: Path, extractor: Path) -> None:
    for option, name in (
        ("ivector-extractor", "final.ie"),
        ("diag-ubm", "final.dubm"),
        ("lda-matrix", "final.mat"),
        ("global-cmvn-stats", "global_cmvn.stats"),
    ):
        copy_file(extractor / name, folder / EXTRACTOR_FILES[option])
    splices = nearest(extractor, "splice.conf", "splice_opts") or nearest(source, "splice.conf")
    if not splices:
        raise AvfuseError(f"{extractor} has neither splice_opts nor splice.conf")
    cmvns = nearest(extractor, "online_cmvn.conf") or nearest(source, "online_cmvn.conf")
    write_options(folder / EXTRACTOR_FILES["splice-config"], read_options(splices[0]))
    write_options(folder / EXTRACTOR_FILES["cmvn-config"], read_options(cmvns[0] if cmvns else None))


def _ivector_details(folder: Path, source: Path, decoder: Mapping[str, str]) -> dict[str, object]:
    """Copy the extractor, and say how it is run. Its recipe keeps the i-vectors that it made beside it."""
    extractor = _find_extractor(source)
    _copy_extractor(folder, source, extractor)
    confs = nearest(source, "ivector_extractor.conf")
    confs = confs or sorted(extractor.parent.glob("ivectors*/conf/ivector_extractor.conf"))
    per_speaker = "ivectors" in decoder or (not confs and any(extractor.parent.glob("ivectors*/ivectors_spk.*")))
    options = {"ivector-period": IVECTOR_PERIOD}
    if per_speaker or is_vosk(source):
        options["max-count"] = _MAX_COUNT
    if (extractor / "online_cmvn_iextractor").exists():
        options["online-cmvn-iextractor"] = "true"
    if confs and not is_vosk(source):
        options |= _only(read_options(confs[0]), _EXTRACTOR_OPTIONS)
    return {"ivectors": options, "one_ivector": per_speaker}


def _check_extractor(folder: Path, front: FrontEnd, dimension: int) -> None:
    """It runs on a few frames, and gives what the network takes."""
    statistics = read_matrix(folder / EXTRACTOR_FILES["global-cmvn-stats"])
    taken, given = statistics.shape[1] - 1, static_dimension(replace(front, pitch=None))
    if taken not in (given, static_dimension(front)):
        raise AvfuseError(f"the i-vector extractor takes features of dimension {taken}, and the network {given}")
    (rows,) = ivectors(folder, {}, [statistics[[0] * 20] / statistics[0, -1]])
    if rows.shape[1] != dimension:
        raise AvfuseError(
            f"the network takes i-vectors of dimension {dimension}, not the {rows.shape[1]} of its extractor"
        )


def import_network(folder: Path, model: Path, chain: bool) -> tuple[FrontEnd, View, dict[str, object]]:
    """The network's input, and the details by which its stream scores."""
    source, description = model.parent, programs.run("nnet3-am-info", model).decode()
    info = dict(re.findall(r"^([\w-]+): (-?\d+)$", description, re.MULTILINE))
    front, view = find_pipeline(source, int(info["input-dim"]), neural=True)
    priors, decoder = int(info.get("prior-dimension", 0)) > 0 and not chain, decoder_options(source)
    whole = programs.run("nnet3-am-copy", f"--raw={str(not priors).lower()}", model, "-")
    (folder / "final.mdl").write_bytes(whole if priors else transition_bytes(model))
    if not priors:
        (folder / "final.raw").write_bytes(whole)
    details: dict[str, object] = {"priors": priors, "chunks": _chunks(description, decoder)}
    if (dimension := int(info.get("ivector-dim", -1))) > 0:
        details |= _ivector_details(folder, source, decoder) | {"network_front_end": asdict(front)}
        front = replace(front, normalise="none", online_cmvn=None, global_cmvn=None)
        _check_extractor(folder, front, dimension)
    return front, view, details
