"""HTK monophone sets, converted to a Kaldi model and tree."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError, some
from avfuse.io.files import is_litter
from avfuse.io.text import read_lines, read_text
from avfuse.kaldi import programs
from avfuse.lang.lang import PhoneSet
from avfuse.models.importers.mmf import Hmm, ModelSet, parse_mmf
from avfuse.models.importers.model import Imported, check_dimension, phone_set
from avfuse.models.mdl import write_model
from avfuse.models.views import View


def _files_with(folder: Path, pattern: bytes) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir()):
        if path.is_file() and not is_litter(path.name):
            with path.open("rb") as file:
                found += [path] * bool(re.search(pattern, file.read(1 << 16), re.IGNORECASE | re.MULTILINE))
    return found


def definition_files(source: Path) -> list[Path]:
    """The model files at `source`, shared macros first. One file brings along a `macros` file beside it."""
    files = _files_with(source if source.is_dir() else source.parent, rb"\A(\xef\xbb\xbf)?\s*~[a-z][\s\"<:]")
    if source.is_file():
        files = [path for path in files if path == source or path.name == "macros"] if source in files else []
    return sorted(files, key=lambda path: b"~h" in path.read_bytes())


def _config(folder: Path) -> dict[str, str]:
    """The HCopy configuration: the file that sets TARGETRATE."""
    files = _files_with(folder, rb"^[^#\n]*\bTARGETRATE\s*=")
    if len(files) != 1:
        raise AvfuseError(f"{folder} needs exactly one HCopy configuration (it sets TARGETRATE), and has {len(files)}")
    pairs = (line.partition("#")[0].partition("=") for _, line in read_lines(files[0]))
    return {name.split(":")[-1].strip().upper(): value.strip().strip('"') for name, _, value in pairs if value}


def _pipeline(kind: str, config: dict[str, str]) -> tuple[FrontEnd, View]:
    base, *qualifiers = kind.split("_")
    if base != "MFCC" or set(qualifiers) - set("0EDATZCK"):
        raise AvfuseError(f"HTK features of kind {kind} are not supported: only MFCC with _0, _E, _Z, _D, _A and _T")
    windows = {
        config.get(name, "2")
        for name in ("DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW")[: len(set(qualifiers) & set("DAT"))]
    }
    unusual = [
        name for name in ("SIMPLEDIFFS", "V1COMPAT", "DOUBLEFFT") if config.get(name, "F").upper().startswith("T")
    ]
    unusual += ["WARPFREQ"] * (float(config.get("WARPFREQ", 1)) != 1) + ["unequal delta windows"] * (len(windows) > 1)
    if unusual:
        raise AvfuseError(f"HTK features with {some(unusual)} are not supported")
    shift, window = float(config["TARGETRATE"]) * 1e-7, float(config.get("WINDOWSIZE", 256000)) * 1e-7
    front = FrontEnd(
        "htk", config | {"TARGETKIND": kind}, round(1e7 / float(config.get("SOURCERATE", 625))), shift, window, "none"
    )
    return front, View(
        deltas=len(set(qualifiers) & set("DAT")), delta_window=int(min(windows, default=2)), htk_deltas=True
    )


def _arcs(name: str, hmm: Hmm) -> list[dict[int, float]]:
    """Each emitting state's transitions, numbered as in Kaldi."""
    if np.flatnonzero(hmm.transitions[0, :-1]).tolist() != [1]:
        raise AvfuseError(f"HTK models that can be entered past their first state, as {name} can, are not supported")
    return [{int(to): row[to] / row.sum() for to in np.flatnonzero(row)} for row in hmm.transitions[1:-1, 1:]]


def _write_kaldi(folder: Path, models: ModelSet, names: Sequence[str]) -> None:
    used = sorted({state for name in names for state in models.hmms[name].states})
    topology, triples, log_probs, tables = [], [], [0.0], []
    for phone, name in enumerate(names, 1):
        pdfs, arcs = [used.index(state) for state in models.hmms[name].states], _arcs(name, models.hmms[name])
        topology.append(f"<TopologyEntry> <ForPhones> {phone} </ForPhones>")
        for state, targets in enumerate(arcs):
            topology += [
                f"<State> {state} <PdfClass> {state}",
                *(f"<Transition> {to} {p}" for to, p in targets.items()),
                "</State>",
            ]
            triples.append(f"{phone} {state} {pdfs[state]}")
            log_probs += map(math.log, targets.values())
        topology.append(f"<State> {len(arcs)} </State> </TopologyEntry>")
        tables.append(f"TE -1 {len(pdfs)} ( {' '.join(f'CE {pdf}' for pdf in pdfs)} )")
    text = [
        "<TransitionModel> <Topology>", *topology, "</Topology>",
        f"<Triples> {len(triples)}", *triples, "</Triples>",
        f"<LogProbs> [ {' '.join(map(str, log_probs))} ]", "</LogProbs> </TransitionModel>\n",
    ]  # fmt: skip
    transitions = programs.run("copy-transition-model", "--binary=true", "-", "-", feed=["\n".join(text).encode()])
    write_model(folder / "final.mdl", transitions, [models.gmms[state] for state in used])
    tree = f"ContextDependency 1 0 ToPdf TE 0 {len(names) + 1} ( NULL {' '.join(tables)} ) EndContextDependency\n"
    (folder / "tree").write_bytes(programs.run("copy-tree", "-", "-", feed=[tree.encode()]))


def _phones(models: ModelSet, names: Sequence[str]) -> PhoneSet:
    """Kaldi's HMMs cannot be skipped, so a tee model becomes an optional silence of the lexicon."""
    phones = phone_set({name: number for number, name in enumerate(names, 1)})
    tees = {
        name: 1 - models.hmms[name].transitions[0, -1] for name in names if models.hmms[name].transitions[0, -1] > 0
    }
    silences = {name: 0.5 * entered / len(tees) for name, entered in tees.items()}
    for name in phones.silences.keys() - tees.keys():
        silences[name] = 0.25 if tees else 0.5
    return PhoneSet(phones.ids, silences, phones.garbage)


def import_htk(folder: Path, files: Sequence[Path]) -> Imported:
    if any(b"\0" in path.read_bytes() for path in files):
        raise AvfuseError("binary HTK model files are not supported; save the set as text with HHEd, without -B")
    models = parse_mmf("\n".join(map(read_text, files)))
    names = sorted(models.hmms)
    if contextual := [name for name in names if re.search(r".[-+].", name)]:
        raise AvfuseError(f"context-dependent HTK models (triphones such as {contextual[0]}) are not supported")
    config = _config(files[0].parent)
    front, view = _pipeline(models.kind or config.get("TARGETKIND", "USER"), config)
    check_dimension(front, view, models.gmms[0].inv_vars.shape[1])
    _write_kaldi(folder, models, names)
    return Imported(_phones(models, names), front, view)
