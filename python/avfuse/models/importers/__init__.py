"""Other people's audio models, recognised from their contents and copied into the form of a stream."""

import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_json, write_json
from avfuse.kaldi import programs
from avfuse.lang.graph import tree_info
from avfuse.lang.lang import PhoneSet
from avfuse.models.importers.htk import definition_files, import_htk
from avfuse.models.importers.kaldi import import_kaldi, inherited_alignment_models
from avfuse.models.importers.kaldi_features import nearby_folders
from avfuse.models.importers.mfa import import_mfa, unpack
from avfuse.models.importers.model import Imported
from avfuse.models.mdl import read_transitions
from avfuse.models.streams import save_front_end, save_stream


def _recognise(folder: Path, source: Path) -> Imported:
    if source.is_file() and (source.suffix == ".zip" or zipfile.is_zipfile(source)):
        with programs.scratch() as unpacked:
            return _recognise(folder, unpack(source, unpacked))
    if (source / "acoustic" / "final.mdl").exists():  # MFA 3.4 keeps a dictionary beside the model
        source = source / "acoustic"
    if (source / "meta.json").exists() or (source / "meta.yaml").exists():
        return import_mfa(folder, source)
    if source.suffix == ".mdl" or (source / "final.mdl").exists():
        return import_kaldi(folder, source if source.is_file() else source / "final.mdl")
    if files := definition_files(source):
        return import_htk(folder, files)
    raise AvfuseError(
        "expected a Kaldi folder with final.mdl, a Montreal Forced Aligner archive or HTK model definitions"
    )


def model_files(source: Path) -> list[Path]:
    """The files outside `source` that an import may read, so that a change to one is noticed."""
    home = source if source.is_dir() else source.parent
    beside = [] if source.is_dir() or source.suffix == ".zip" else [path for path in home.iterdir() if path.is_file()]
    folders = [folder for folder in nearby_folders(home)[1:] if folder.is_dir()]
    return sorted(beside) + folders + inherited_alignment_models(home)


def import_model(folder: Path, source: Path, _depends_on: Sequence[Path] = ()) -> None:
    """A stream with its `tree`, `frontend.json` and `phones.json`. `source` is only read."""
    try:
        imported = _recognise(folder, source)
        transitions, leaves = read_transitions(folder / "final.mdl"), tree_info(folder / "tree")["num-pdfs"]
        if transitions.pdfs != leaves:
            raise AvfuseError(
                f"the tree has {leaves} pdfs and the model {transitions.pdfs}: they are not from one system"
            )
        if set(imported.phones.ids.values()) != set(transitions.phone[1:].tolist()):
            raise AvfuseError(
                f"phones.txt lists {len(imported.phones.ids)} phones "
                f"and the model has {len(set(transitions.phone)) - 1}"
            )
    except (AvfuseError, ValueError) as error:  # the second from a number in the model's option files
        raise AvfuseError(f"{source}: {error}") from None
    save_stream(folder, [imported.view], imported.kind, **imported.details)
    save_front_end(folder, imported.front)
    write_json(folder / "phones.json", asdict(imported.phones))


def phones_of(folder: Path) -> PhoneSet:
    return PhoneSet(**read_json(folder / "phones.json"))
