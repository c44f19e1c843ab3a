"""From a lattice or an alignment to timed words and phones with confidences."""

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from avfuse.arrays import Array
from avfuse.lang.lang import Lang, bare
from avfuse.models.mdl import Transitions
from avfuse.recogniser.transcript import Phone, Word

_END = -1
_SHARPNESS = 0.4  # scales path costs for posteriors: HMM scores are overconfident


class _Arc(NamedTuple):
    source: int
    target: int
    word: int
    cost: float
    frames: Array  # transition ids


def _arcs(lattice: bytes, acoustic_scale: float) -> list[_Arc]:
    """The arcs of a compact lattice in text form, in topological order. A final weight is an arc to _END."""
    arcs = []
    for fields in filter(None, map(bytes.split, lattice.splitlines())):
        state, *rest = fields
        graph, acoustic, frames = rest.pop().split(b",") if len(rest) in (1, 3) else (b"0", b"0", b"")
        target, word = map(int, rest) if rest else (_END, 0)
        ids = np.array(frames.split(b"_") if frames else [], int)
        arcs.append(_Arc(int(state), target, word, float(graph) + acoustic_scale * float(acoustic), ids))
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for arc in arcs:
        sorter.add(arc.target, arc.source)
    rank = {state: number for number, state in enumerate(sorter.static_order())}
    return sorted(arcs, key=lambda arc: rank[arc.source])


def read_best_path(lattice: bytes, acoustic_scale: float, phone_of: Array) -> tuple[list[int], Array, Array]:
    """The best path's words and alignment, and at each frame the posterior of that path's phone.

    `phone_of` gives each transition id's phone.
    """
    arcs = _arcs(lattice, acoustic_scale)
    start = arcs[0].source
    forward, backward, time, best = {start: 0.0}, {_END: 0.0}, {start: 0}, {start: (0.0, arcs[0])}
    for arc in arcs:
        forward[arc.target] = np.logaddexp(
            forward.get(arc.target, -math.inf), forward[arc.source] - _SHARPNESS * arc.cost
        )
        time[arc.target] = time[arc.source] + len(arc.frames)
        if (cost := best[arc.source][0] + arc.cost) < best.get(arc.target, (math.inf,))[0]:
            best[arc.target] = cost, arc
    path = [best[_END][1]]
    while path[-1].source != start:
        path.append(best[path[-1].source][1])
    alignment = np.concatenate([arc.frames for arc in reversed(path)])
    phones, agreement = phone_of[alignment], np.zeros(len(alignment))
    for arc in reversed(arcs):
        after = backward.get(arc.target, -math.inf) - _SHARPNESS * arc.cost
        backward[arc.source] = np.logaddexp(backward.get(arc.source, -math.inf), after)
        span = slice(time[arc.source], time[arc.source] + len(arc.frames))
        agreement[span] += math.exp(forward[arc.source] + after - forward[_END]) * (
            phone_of[arc.frames] == phones[span]
        )
    return [arc.word for arc in reversed(path) if arc.word], alignment, agreement.clip(0, 1)


def _word_spans(words: Sequence[str], phones: Sequence[str], lang: Lang) -> list[tuple[int, int]]:
    """Which of the phones each word covers: the first way to read them as its pronunciations and silences."""
    routes: dict[int, list[tuple[int, int]]] = {0: []}
    for word in words:
        reached: dict[int, list[tuple[int, int]]] = {}
        for position, route in routes.items():
            pause = position < len(phones) and phones[position] in lang.phones.silences
            for first in range(position, position + 1 + pause):
                for spelling in lang.lexicon[word]:
                    if tuple(phones[first : first + len(spelling)]) == spelling:
                        reached.setdefault(first + len(spelling), [*route, (first, first + len(spelling))])
        if not reached:  # a search that ran out of frames inside this word
            break
        routes = reached
    return routes[max(routes)]


def timed_words(
    words: Sequence[str],
    alignment: Array,
    agreement: Array,
    transitions: Transitions,
    lang: Lang,
    start: float,
    shift: float,
) -> tuple[Word, ...]:
    """`agreement` is each frame's confidence; frames are `shift` seconds long and begin at `start`."""
    names = {number: bare(name) for name, number in lang.phones.ids.items()}
    phones = [
        Phone(
            names[phone],
            round(start + first * shift, 3),
            round(start + last * shift, 3),
            round(float(agreement[first:last].max()), 3),
        )
        for phone, first, last in transitions.phone_spans(alignment)
    ]
    spans = _word_spans(words, [phone.text for phone in phones], lang)
    parts = [tuple(phones[first:last]) for first, last in spans]
    return tuple(
        Word(word, own[0].start, own[-1].end, min(phone.confidence for phone in own), own)
        for word, own in zip(words, parts, strict=False)
    )
