"""Other people's audio models, recognised from their contents and copied into the form of a stream."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.media import probe
from avfuse.io.tables import index_table
from avfuse.io.text import read_json, read_table, write_json, write_lines
from avfuse.jobs.cache import reads, reads_in
from avfuse.kaldi import programs
from avfuse.kaldi.datadir import Utterance
from avfuse.kaldi.options import write_normalisation
from avfuse.lang.graph import tree_info
from avfuse.lang.lang import PhoneSet
from avfuse.models.importers.htk import definition_files, import_htk
from avfuse.models.importers.kaldi import import_kaldi, inherited_alignment_models
from avfuse.models.importers.layout import extractor_folders, model_folder, nearby_folders
from avfuse.models.importers.mfa import dictionaries_of, import_mfa, unpack
from avfuse.models.importers.model import Imported
from avfuse.models.importers.nnet3 import DECODE_LOGS
from avfuse.models.mdl import read_transitions
from avfuse.models.streams import ARCHIVE, details_of, front_end_of, save_front_end, save_stream

_KALDI_FILES = (
    "final.*",
    "*.mdl",
    "*.mat",
    "tree",
    "*_opts",
    "*.conf",
    "*.json",
    "meta.*",
    "phones.txt",
    "phones/*",
    "likes*",
    "*cmvn*",
    "frame_subsampling_factor",
    "*.fst",
    "words.txt",
    "word_boundary.int",
    DECODE_LOGS,
)


def _home(source: Path) -> Path:
    """The folder of the model itself, which in a release lies some way down."""
    if not source.is_dir():
        return source.parent
    return source if definition_files(source) else model_folder(source)


def _recognise(folder: Path, source: Path) -> Imported:
    if source.is_file() and (source.suffix == ".zip" or zipfile.is_zipfile(source)):
        with programs.scratch() as unpacked:
            unpack(source, unpacked)
            return _recognise(folder, unpacked)
    if source.is_dir():
        source = _home(source)
    if (source / "meta.json").exists() or (source / "meta.yaml").exists():
        return import_mfa(folder, source)
    if source.suffix == ".mdl" or (source / "final.mdl").exists():
        return import_kaldi(folder, source if source.is_file() else source / "final.mdl")
    if files := definition_files(source):
        return import_htk(folder, files)
    raise AvfuseError(
        "expected a Kaldi or Vosk folder with final.mdl, a Montreal Forced Aligner archive or HTK model definitions"
    )


def note_inputs(source: Path) -> None:
    """Tell the cache which files an import may read. Notes and decodes beside a Kaldi model are not among them."""
    home = _home(source)
    reads(source, *inherited_alignment_models(home), *dictionaries_of(home))
    if source.suffix != ".zip":
        for folder in nearby_folders(home):
            reads_in(folder, *_KALDI_FILES)
        for folder in extractor_folders(home):
            reads_in(folder, *_KALDI_FILES, "../ivectors*/conf/*", "../ivectors*/ivectors_spk.*")
        if not any(home.glob("*.mdl")):
            reads_in(home, "*")
    for table in home.glob("likes*.scp"):
        reads(*{place.rpartition(":")[0] for place in index_table(table).values()})


def import_model(folder: Path, source: Path) -> None:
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
    write_normalisation(folder, imported.front.normalise)
    if imported.front.subsampling > 1:
        write_lines(folder / "frame_subsampling_factor", [str(imported.front.subsampling)])
    write_json(folder / "phones.json", asdict(imported.phones))


def phones_of(folder: Path) -> PhoneSet:
    return PhoneSet(**read_json(folder / "phones.json"))


def check_corpus(model: Path, utterances: Sequence[Utterance], trains: bool) -> None:
    """Stop where a set cannot give what an imported model needs. A training set needs no scores in noise."""
    if details_of(model)["kind"] == ARCHIVE:
        if not (model / "likes.clean.scp").exists():
            raise AvfuseError("the log-likelihoods of clean speech must be in likes.ark or likes.scp")
        for table in model.glob("likes.clean.scp" if trains else "likes.*.scp"):
            if absent := sorted({each.key for each in utterances} - read_table(table).keys()):
                raise AvfuseError(f"the log-likelihoods for {table.stem.removeprefix('likes.')} lack {some(absent)}")
        return
    needed, sounds, best = front_end_of(model).rate, [each.sound for each in utterances if each.sound], 0
    for sound in sounds[:: 1 + len(sounds) // 20]:
        with suppress(AvfuseError):  # a bad clip is left out later
            best = max(best, probe(sound).sample_rate)
    if 0 < best < needed:
        raise AvfuseError(f"the audio model needs a sample rate of {needed} Hz, and the corpus has only {best} Hz")
