"""HTK sets of monophones or tied-state triphones, converted to a Kaldi model and tree."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avfuse.audio.frontend import FrontEnd
from avfuse.errors import AvfuseError, some
from avfuse.io.files import is_litter
from avfuse.io.text import read_lines, read_text
from avfuse.kaldi import programs
from avfuse.lang.lang import POSITIONS, PhoneSet, bare
from avfuse.models.importers.htk_contexts import Contexts, Trees, parts, read_tied_lists
from avfuse.models.importers.mmf import Hmm, ModelSet, parse_mmf
from avfuse.models.importers.model import Imported, check_dimension, phone_set, static_dimension
from avfuse.models.importers.trees import by_phone, leaves, write_tree
from avfuse.models.mdl import write_model
from avfuse.models.views import View

Table = dict[str, dict[str, Hmm]]  # a phone's model by its left, then its right context


def _files_with(folder: Path, pattern: bytes) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir()):
        if path.is_file() and not is_litter(path.name):
            with path.open("rb") as file:
                if re.search(pattern, file.read(1 << 16), re.IGNORECASE | re.MULTILINE):
                    found.append(path)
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
    if base != "MFCC" or set(qualifiers) - set("0ENDATZCK"):
        raise AvfuseError(f"HTK features of kind {kind} are not supported: only MFCC with _0 _E _N _Z _D _A _T")
    windows = {
        config.get(name, "2")
        for name in ("DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW")[: len(set(qualifiers) & set("DAT"))]
    }
    unusual = [
        name for name in ("SIMPLEDIFFS", "V1COMPAT", "DOUBLEFFT") if config.get(name, "F").upper().startswith("T")
    ]
    if float(config.get("WARPFREQ", 1)) != 1:
        unusual.append("WARPFREQ")
    if len(windows) > 1:
        unusual.append("unequal delta windows")
    if unusual:
        raise AvfuseError(f"HTK features with {some(unusual)} are not supported")
    shift, window = float(config["TARGETRATE"]) * 1e-7, float(config.get("WINDOWSIZE", 256000)) * 1e-7
    front = FrontEnd(
        "htk", config | {"TARGETKIND": kind}, round(1e7 / float(config.get("SOURCERATE", 625))), shift, window, "none"
    )
    view = View(deltas=len(set(qualifiers) & set("DAT")), delta_window=int(min(windows, default=2)), htk_deltas=True)
    if "N" in qualifiers:  # the energy, which is the last static feature, is dropped once its deltas are made
        statics = static_dimension(front)
        size = statics * (1 + view.deltas)
        view = replace(view, transform=np.delete(np.eye(size, size + 1, dtype=np.float32), statics - 1, axis=0))
    return front, view


def _arcs(name: str, hmm: Hmm) -> list[dict[int, float]]:
    """Each emitting state's transitions, numbered as in Kaldi."""
    if np.flatnonzero(hmm.transitions[0, :-1]).tolist() != [1]:
        raise AvfuseError(f"HTK models that can be entered past their first state, as {name} can, are not supported")
    return [{int(to): row[to] / row.sum() for to in np.flatnonzero(row)} for row in hmm.transitions[1:-1, 1:]]


def _contexts(folder: Path, models: ModelSet) -> Contexts:
    """The list of models and the trees are known by their contents."""
    if not any(parts(name)[1] != name for name in models.hmms):
        return Contexts(models, {}, None)
    lists = _files_with(folder, rb"\A(?:[^\s\0]+(?:[ \t]+[^\s\0]+)?[ \t\r]*\n\s*){2}")
    logical = read_tied_lists(lists, models)
    trees = _files_with(folder, rb"\A(\xef\xbb\xbf)?\s*QS\s")
    trees = [path for path in trees if not re.search(rb"^\s*TB\s", path.read_bytes(), re.MULTILINE)]  # HHEd's script
    if len(trees) > 1:
        raise AvfuseError(f"{folder} has more than one file of trees ({some(path.name for path in trees)})")
    if not trees and all(parts(name)[1] == name for name in logical):
        raise AvfuseError(f"HTK triphones need their list of models (the tiedlist) or their trees in {folder}")
    return Contexts(models, logical, Trees(trees[0]) if trees else None)


def _phones(contexts: Contexts) -> PhoneSet:
    """Kaldi's HMMs cannot be skipped, so a tee model becomes an optional silence of the lexicon."""
    phones = phone_set({name: number for number, name in enumerate(contexts.phones, 1)})
    skips = {name: contexts.model("", name, "").transitions[0, -1] for name in contexts.phones}
    tees = {name: 1 - skip for name, skip in skips.items() if skip > 0}
    silences = {name: 0.5 * entered / len(tees) for name, entered in tees.items()}
    for name in phones.silences.keys() - tees.keys():
        silences[name] = 0.25 if tees else 0.5
    return PhoneSet(phones.ids, silences, phones.garbage)


def _with_positions(phones: PhoneSet) -> PhoneSet:
    """Marks of word position tell the tree where word-internal contexts end."""
    quiet = {phones.garbage, *phones.silences}
    names = [name + mark for name in phones.ids for mark in (("",) if name in quiet else POSITIONS)]
    return replace(phones, ids={name: number for number, name in enumerate(names, 1)})


def _neighbours(phones: PhoneSet, known: set[str], pause: str) -> dict[int, str]:
    """The context that each phone id gives. `pause` is that of any other phone, and of id 0, the utterance's edge."""
    other = pause if pause in known else ""
    return {0: other} | {number: bare(name) if bare(name) in known else other for name, number in phones.ids.items()}


def _transition_model(tables: Mapping[str, Table], pdfs: Mapping[int, int]) -> bytes:
    """Kaldi has one topology for each phone, and one set of probabilities for each of its states and pdfs."""
    topology, triples, log_probs = [], [], [0.0]
    for phone, (name, table) in enumerate(tables.items(), 1):
        hmms = {(*hmm.states, id(hmm.transitions)): hmm for row in table.values() for hmm in row.values()}
        matrices = {id(hmm.transitions): hmm for hmm in hmms.values()}
        arcs = {key: _arcs(bare(name), hmm) for key, hmm in matrices.items()}
        shape = next(iter(arcs.values()))
        if any(list(map(list, other)) != list(map(list, shape)) for other in arcs.values()):
            raise AvfuseError(f"the HTK models of {bare(name)} differ in topology, which is not supported")
        topology.append(f"<TopologyEntry> <ForPhones> {phone} </ForPhones>")
        for state, targets in enumerate(shape):
            moves = (f"<Transition> {to} {p}" for to, p in targets.items())
            topology += [f"<State> {state} <PdfClass> {state}", *moves, "</State>"]
            own = {pdfs[hmm.states[state]]: arcs[id(hmm.transitions)][state] for hmm in hmms.values()}
            for pdf in sorted(own):
                triples.append(f"{phone} {state} {pdf}")
                log_probs += map(math.log, own[pdf].values())
        topology.append(f"<State> {len(shape)} </State> </TopologyEntry>")
    text = [
        "<TransitionModel> <Topology>", *topology, "</Topology>",
        f"<Triples> {len(triples)}", *triples, "</Triples>",
        f"<LogProbs> [ {' '.join(map(str, log_probs))} ]", "</LogProbs> </TransitionModel>\n",
    ]  # fmt: skip
    return programs.run("copy-transition-model", "--binary=true", "-", "-", feed=["\n".join(text).encode()])


def _write_kaldi(folder: Path, models: ModelSet, contexts: Contexts, phones: PhoneSet, pause: str) -> None:
    lefts, rights = _neighbours(phones, contexts.lefts, pause), _neighbours(phones, contexts.rights, pause)
    tables: dict[str, Table] = {}
    for name in phones.ids:
        phone = name if name in contexts.phones else bare(name)
        before = [""] if name.endswith(("_B", "_S")) else sorted(set(lefts.values()))
        after = [""] if name.endswith(("_E", "_S")) else sorted(set(rights.values()))
        tables[name] = {left: {right: contexts.model(left, phone, right) for right in after} for left in before}
    rows = [row for table in tables.values() for row in table.values()]
    used = sorted({state for row in rows for hmm in row.values() for state in hmm.states})
    pdfs = {state: pdf for pdf, state in enumerate(used)}
    write_model(folder / "final.mdl", _transition_model(tables, pdfs), [models.gmms[state] for state in used])

    def asking(position: int, neighbours: Mapping[int, str], nodes: Mapping[str, str]) -> str:
        return by_phone(position, {number: nodes.get(name) or nodes[""] for number, name in neighbours.items()})

    def node(table: Table) -> str:
        by_left = {}
        for left, row in table.items():
            by_right = {right: leaves([pdfs[state] for state in hmm.states]) for right, hmm in row.items()}
            by_left[left] = asking(2, rights, by_right)
        return asking(0, lefts, by_left)

    width, centre = (3, 1) if contexts.dependent else (1, 0)
    write_tree(folder / "tree", width, centre, {phones.ids[name]: node(tables[name]) for name in tables}, len(used))


def import_htk(folder: Path, files: Sequence[Path]) -> Imported:
    if any(b"\0" in path.read_bytes() for path in files):
        raise AvfuseError("binary HTK model files are not supported; save the set as text with HHEd, without -B")
    models = parse_mmf("\n".join(map(read_text, files)))
    config, contexts = _config(files[0].parent), _contexts(files[0].parent, models)
    front, view = _pipeline(models.kind or config.get("TARGETKIND", "USER"), config)
    check_dimension(front, view, models.gmms[0].inv_vars.shape[1])
    phones = _phones(contexts)
    # Only a cross-word set has silence before a phone. A dictionary's closing `sil` can put it after one in any set.
    pauses = sorted(phones.silences.keys() & (contexts.lefts or contexts.rights))
    crosses_words = bool(pauses) and not config.get("ALLOWXWRDEXP", "T").upper().startswith("F")
    if contexts.dependent and not crosses_words:
        phones = _with_positions(phones)
    _write_kaldi(folder, models, contexts, phones, pauses[0] if crosses_words else "")
    return Imported(phones, front, view)
