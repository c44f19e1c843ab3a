"""Montreal Forced Aligner acoustic models, as a zip archive or unpacked."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix
from avfuse.io.text import read_json, read_text
from avfuse.lang.lang import POSITIONS, read_symbols
from avfuse.lang.lexicon import Lexicon, read_user_lexicon
from avfuse.models.importers.kaldi import copy_gmm, gmm_dimension
from avfuse.models.importers.kaldi_features import kaldi_front_end
from avfuse.models.importers.model import (
    Imported,
    check_dimension,
    copy_file,
    fits,
    phone_set,
    save_lexicon,
    static_dimension,
)
from avfuse.models.mdl import read_transitions
from avfuse.models.views import View

MAX_UNPACKED = 2 << 30
_LAST_EARLY_PITCH = (2, 0, 6)
_MFCC_OPTIONS = {
    "use_energy": "use-energy", "frame_shift": "frame-shift", "frame_length": "frame-length",
    "snip_edges": "snip-edges", "low_frequency": "low-freq", "high_frequency": "high-freq",
    "sample_frequency": "sample-frequency", "energy_floor": "energy-floor", "num_coefficients": "num-ceps",
    "num_mel_bins": "num-mel-bins", "cepstral_lifter": "cepstral-lifter",
    "preemphasis_coefficient": "preemphasis-coefficient",
}  # fmt: skip
_PITCH_OPTIONS = ("min_f0", "max_f0", "delta_pitch", "penalty_factor", "frame_shift", "frame_length", "snip_edges")


def unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as file:
            for name in file.namelist():
                path = PurePosixPath(name.replace("\\", "/"))
                if path.is_absolute() or ".." in path.parts:
                    raise AvfuseError(f"the archive's entry {name} would leave its folder")
            if sum(entry.file_size for entry in file.infolist()) > MAX_UNPACKED:
                raise AvfuseError(f"the archive unpacks to more than the limit of {MAX_UNPACKED >> 30} GB; unpack it")
            file.extractall(folder)
    except (zipfile.BadZipFile, EOFError) as error:
        raise AvfuseError(f"the archive is truncated or damaged ({error})") from None


def _meta(source: Path) -> dict[str, Any]:
    if (source / "meta.json").exists():
        return dict(read_json(source / "meta.json"))
    try:
        return dict(yaml.load(read_text(source / "meta.yaml"), yaml.BaseLoader))  # every value stays text
    except yaml.YAMLError as error:
        raise AvfuseError(f"meta.yaml is not valid YAML: {error}") from None


def _symbols(source: Path, meta: dict[str, Any]) -> dict[str, int]:
    """Older archives have no phones.txt, so the aligner's own numbering is rebuilt and checked against the model."""
    if (source / "phones.txt").exists():
        return read_symbols(source / "phones.txt")
    count = read_transitions(source / "final.mdl").phone.max()
    for silences in (("sil", "sp", "spn"), ("sil", "spn")):
        for marks in (POSITIONS, ()):
            names = [phone + mark for phone in silences for mark in ("", *marks)]
            names += [phone + mark for phone in sorted(meta["phones"]) for mark in marks or ("",)]
            if len(names) == count:
                return {name: number for number, name in enumerate(names, 1)}
    raise AvfuseError(
        f"the archive has no phones.txt, and its phone list does not account for the model's {count} phones"
    )


def _with_pitch(front: FrontEnd, features: dict[str, str], is_early: bool, delta: bool) -> FrontEnd:
    """Early versions always added voicing, and normalised pitch with the cepstra. Later ones append it afterwards."""
    relative = features.get("normalize_pitch") != "false"
    added = {
        "add-pov-feature": features.get("use_voicing", str(is_early).lower()) == "true",
        "add-normalized-log-pitch": relative,
        "add-delta-pitch": delta,
        "add-raw-log-pitch": not relative,
    }
    pitch = {name.replace("_", "-"): features[name] for name in _PITCH_OPTIONS if name in features}
    pitch |= {name: str(wanted).lower() for name, wanted in added.items()}
    return replace(front, pitch=pitch, unnormalised=0 if is_early else sum(added.values()))


def dictionaries_of(source: Path) -> list[Path]:
    """MFA 3.4 keeps them beside the model, one for each dialect."""
    return sorted(source.absolute().parent.glob("dictionary/*.dict")) if source.absolute().name == "acoustic" else []


def _dictionary(source: Path, meta: dict[str, Any]) -> Lexicon:
    """That of the default dialect."""
    stated, files = meta.get("dictionaries"), dictionaries_of(source)
    default = str(stated.get("default", "")) if isinstance(stated, dict) else ""
    files = [path for path in files if path.stem.startswith(default)] or files
    return read_user_lexicon(min(files, key=lambda path: path.stem != default)) if files else {}


def import_mfa(folder: Path, source: Path) -> Imported:
    meta = _meta(source)
    stated = meta.get("features")
    features = {k: str(v).lower() for k, v in stated.items()} if isinstance(stated, dict) else {}
    options = {"use-energy": "false", "low-freq": "20", "high-freq": "7800"}
    options |= {option: features[name] for name, option in _MFCC_OPTIONS.items() if name in features}
    front = kaldi_front_end("mfcc", options, "none" if features.get("uses_cmvn") == "false" else "mean")
    view = View(deltas=2)
    if (source / "lda.mat").exists():  # whatever the flags say
        contexts = (features.get(f"splice_{side}_context", "") for side in ("left", "right"))
        left, right = (int(context) if context.isdigit() else 3 for context in contexts)
        view = View(left=left, right=right, transform=read_matrix(source / "lda.mat"))
    dimension = gmm_dimension(source / "final.mdl")
    if "true" in (features.get("use_pitch"), features.get("pitch")):
        is_early = tuple(map(int, re.findall(r"\d+", str(meta.get("version", "")))[:3])) <= _LAST_EARLY_PITCH
        front = _with_pitch(front, features, is_early, delta=features.get("use_delta_pitch") == "true")
        if "use_delta_pitch" not in features and not fits(static_dimension(front), view, dimension):
            front = _with_pitch(front, features, is_early, delta=True)  # the aligner does not write that key
    check_dimension(front, view, dimension)
    copy_file(source / "tree", folder / "tree")
    copy_gmm(folder, source / "final.mdl", source / "final.alimdl")
    phones = phone_set(_symbols(source, meta), meta.get("optional_silence_phone"), meta.get("oov_phone"))
    save_lexicon(folder, _dictionary(source, meta), phones)
    return Imported(phones, front, view)
