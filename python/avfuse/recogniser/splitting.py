"""Cutting a window of a long recording into utterances, from the words of a first pass."""

from collections.abc import Sequence
from itertools import pairwise

from avfuse.recogniser.slots import Slots, sentences_in
from avfuse.recogniser.transcript import Word

Span = tuple[float, float]
WINDOW = 20.0  # seconds held in memory
_PAUSE = 0.3  # seconds of silence at which speech is split
_MARGIN = 1.0  # seconds of silence kept around an utterance
_UNSETTLED = 2.0  # seconds at a window's end whose words may be cut off
_SHORTEST_REST = 1.0  # seconds without words that are worth a second look


def _breaks(words: Sequence[Word], slots: Slots) -> list[int]:
    """The places of the words that begin an utterance. Only a pause parts a scrap of a sentence from the rest."""
    pauses = [n for n in range(1, len(words)) if words[n].start - words[n - 1].end >= _PAUSE]
    if not slots:
        return pauses
    parts = pairwise(sentences_in([word.text for word in words], slots))
    return [after.start for before, after in parts if after.start in pauses or len(before) == len(after) == len(slots)]


def split(words: Sequence[Word], slots: Slots, window: Span, ended: bool) -> tuple[list[Span], float]:
    """The spans that hold whole utterances, and where the next window starts. `ended`: there is no next window."""
    start, end = window
    horizon = end if ended else end - _UNSETTLED
    middles = {n: round((before.end + after.start) / 2, 2) for n, (before, after) in enumerate(pairwise(words), 1)}
    cuts = [n for n in _breaks(words, slots) if middles[n] < horizon]
    if not ended and words and not cuts and words[0].start > start + WINDOW / 4:
        return [], words[0].start - _MARGIN
    closing = end
    if ended:
        cuts.append(len(words))
    elif not words or words[-1].end < horizon:
        cuts.append(len(words))
        closing = end - _UNSETTLED / 2
    elif not cuts:  # no pause at all: take the best place in the later half
        later = [n for n, middle in middles.items() if (start + end) / 2 < middle < horizon]
        cuts = [max(later, key=lambda n: words[n].start - words[n - 1].end, default=len(words))]
    edges = {0: start} | middles | {len(words): closing}
    spans = [
        (max(edges[first], words[first].start - _MARGIN), min(edges[last], words[last - 1].end + _MARGIN))
        for first, last in pairwise([0, *cuts])
        if last > first
    ]
    return spans, edges[cuts[-1]]


def rests(spans: Sequence[Span], start: float, end: float) -> list[Span]:
    """What lies between the spans."""
    edges = [start, *(time for span in spans for time in span), end]
    return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if last - first > _SHORTEST_REST]
