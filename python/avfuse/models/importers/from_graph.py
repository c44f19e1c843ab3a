"""What Vosk's models leave out, read back from their decoding graph: the tree, the dictionary and the phones' names.

A chain model has one state per phone, so each forward transition in its graph is one phone in one context.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.text import read_table
from avfuse.lang.lang import POSITIONS, read_symbols
from avfuse.models.importers.fst import Fst, read_fst, read_header
from avfuse.models.importers.layout import nearest
from avfuse.models.importers.trees import by_phone, leaves, write_tree
from avfuse.models.mdl import Transitions

GRAPHS = ("HCLr.fst", "HCLG.fst")
_LOOP, _NO_PHONE = -1, 0
_LONGEST_WORD = 64  # arcs
_MARKS = dict(zip(("begin", "end", "internal", "singleton"), POSITIONS, strict=True))


class Graph:
    """The graph near the model in `source`."""

    def __init__(self, source: Path, transitions: Transitions) -> None:
        self._source = source
        self.path = nearest(source, *GRAPHS)[-1]  # HCLr.fst, the smaller, if there are both
        self._phones = np.append(np.where(transitions.is_loop, _LOOP, transitions.phone), _NO_PHONE)

    @cached_property
    def _fst(self) -> Fst:
        return read_fst(self.path)

    def _phone(self, arcs: Array) -> Array:
        """The phone that each arc begins. Labels above the model's are disambiguation symbols."""
        return np.asarray(self._phones[np.minimum(arcs["input"], len(self._phones) - 1)])

    def _closure(self, states: Array, tags: Array) -> tuple[Array, Array]:
        """The distinct pairs of state and tag, and those that they reach without a phone."""
        known = new = np.unique(states.astype(np.int64) << 16 | tags)
        while len(new):
            arcs, places = self._fst.leaving(new >> 16)
            silent = self._phone(arcs) == _NO_PHONE
            reached = arcs["target"][silent].astype(np.int64) << 16 | new[places[silent]] & 0xFFFF
            new = np.setdiff1d(reached, known)
            known = np.concatenate([known, new])
        return known >> 16, known & 0xFFFF

    def contexts(self) -> Array:
        """(phones + 1, phones + 1): the forward transition of each phone after each phone; 0 where there is none."""
        phones = self._phone(self._fst.arcs)
        forward = phones > 0
        states, lefts = self._closure(
            np.append(self._fst.arcs["target"][forward], self._fst.start), np.append(phones[forward], 0)
        )
        arcs, places = self._fst.leaving(states)
        phones = self._phone(arcs)
        forward = phones > 0
        table = np.zeros((self._phones.max() + 1,) * 2, np.int32)
        cells, ids = (phones[forward], lefts[places[forward]]), arcs["input"][forward]
        table[cells] = ids
        if (table[cells] != ids).any():
            raise AvfuseError(
                f"the model has no tree, and none can be read from {self.path.name}: its phones depend on more than "
                "the phone before them, or it was made for another model. Put the file `tree` beside final.mdl"
            )
        return table

    def _words(self) -> dict[int, str]:
        """By output label. Those of HCLr.fst are the input labels of Gr.fst, which may have been renumbered."""
        labelled = self.path.with_name("Gr.fst") if self.path.name == "HCLr.fst" else self.path
        if not labelled.exists():
            return {}
        header = read_header(labelled)
        words = header.outputs
        if not words and (tables := nearest(self._source, "words.txt")):
            words = {number: word for word, number in read_symbols(tables[0]).items()}
        if labelled == self.path or header.kind == "ngram":
            return words
        arcs = read_fst(labelled).arcs
        labels, first = np.unique(arcs["input"], return_index=True)
        pairs = zip(labels.tolist(), arcs["output"][first].tolist(), strict=True)
        return {label: words[word] for label, word in pairs if word and word in words}

    def pronunciations(self, marks: Mapping[int, str]) -> Iterator[tuple[str, list[int]]]:
        """Each word that can come first, which in an n-gram is any word, with its phone ids.

        All paths from the start are followed at once, until each has had its word's label and last phone.
        """
        words = self._words()
        in_words, ends = np.zeros((2, self._phones.max() + 1), bool)
        in_words[[phone for phone, mark in marks.items() if mark]] = True
        ends[[phone for phone, mark in marks.items() if mark in ("_E", "_S")]] = True
        states, _ = self._closure(np.array([self._fst.start]), np.zeros(1, np.int64))
        labels, ended = np.zeros(len(states), np.int32), np.zeros(len(states), bool)
        spelled = np.zeros((len(states), 0), np.int16)
        for step in range(_LONGEST_WORD if words else 0):
            arcs, places = self._fst.leaving(states)
            phones = self._phone(arcs)
            silent, past = phones == _NO_PHONE, ended[places]
            follows = np.where(past, arcs["output"] > 0, (phones > 0) & in_words[phones]) | (silent & (step > 0))
            arcs, places, phones = arcs[follows], places[follows], np.where(past, 0, phones)[follows]
            labels = np.where(labels[places] > 0, labels[places], arcs["output"])
            ended = ended[places] | ends[phones]
            spelled = np.column_stack([spelled[places], phones.astype(np.int16)])
            done = ended & (labels > 0)
            for label, row in zip(labels[done].tolist(), spelled[done].tolist(), strict=True):
                if label in words:
                    yield words[label], [phone for phone in row if phone]
            states, labels, ended, spelled = arcs["target"][~done], labels[~done], ended[~done], spelled[~done]


def position_marks(source: Path) -> dict[int, str]:
    """Each phone id's mark of word position, such as `_B`; empty for a pause."""
    tables = nearest(source, "phones/word_boundary.int", "word_boundary.int")
    kinds = read_table(tables[0]) if tables else {}
    return {int(phone): _MARKS.get(kind, "") for phone, kind in kinds.items()}


def _completed(table: Array, transitions: Transitions) -> Array:
    """Where the graph never has a phone after another, the left neighbour that most often acts alike stands in."""
    seen = table > 0
    both = seen[:, :, None] & seen[:, None, :]
    agree = both & (table[:, :, None] == table[:, None, :])
    likeness = (agree.sum(axis=0) + 1) / (both.sum(axis=0) + 2)
    full = table.copy()
    for phone in np.unique(transitions.phone[1:]):
        known = np.flatnonzero(seen[phone])
        if len(known):
            stand_ins = table[phone, known[likeness[:, known].argmax(axis=1)]]
        else:
            stand_ins = np.flatnonzero((transitions.phone == phone) & ~transitions.is_loop)[0]
        full[phone] = np.where(seen[phone], table[phone], stand_ins)
    return full


def has_one_state(transitions: Transitions) -> bool:
    """Whether every phone is one state with a self-loop, as in a chain model."""
    return not transitions.state.any() and 2 * transitions.is_loop.sum() == len(transitions.is_loop) - 1


def recover_tree(path: Path, source: Path, transitions: Transitions) -> None:
    """Write the left-biphone tree that gives every pair of phones in the graph the pdfs that it has there."""
    if not has_one_state(transitions):
        raise AvfuseError(
            "the model has no tree, which can be read from its graph only where each phone has one state, "
            "as in a chain model. Put the file `tree` beside final.mdl"
        )
    loops = transitions.is_loop[1:]
    forward, looping = (np.flatnonzero(kind) + 1 for kind in (~loops, loops))
    states = {a: leaves(transitions.pdf[[a, b]].tolist()) for a, b in zip(forward, looping, strict=True)}
    table = _completed(Graph(source, transitions).contexts(), transitions)
    nodes = {
        phone: by_phone(0, {left: states[number] for left, number in enumerate(table[phone])})
        for phone in np.unique(transitions.phone[1:]).tolist()
    }
    write_tree(path, 2, 1, nodes, transitions.pdfs)
