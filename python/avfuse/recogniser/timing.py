"""From an alignment to timed words and phones."""

from collections.abc import Sequence

from avfuse.arrays import Array
from avfuse.lang.lang import Lang, bare
from avfuse.models.mdl import Transitions
from avfuse.recogniser.transcript import Phone, Word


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
