"""How well the start of a sentence fits an HMM's log-likelihoods, whatever follows it.

This is the prefix score of joint CTC and attention decoding (Watanabe et al. 2017, section III-B), on an HMM.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numba import njit

from avfuse.arrays import Array
from avfuse.pretrained.writing import Words

_PHONE_COST = 1.0  # of each phone in the unknown rest of a sentence
_WORD_COST = 0.7  # since a free choice among more states fits noise better too
_IMPOSSIBLE = -1e9


@njit(cache=True)
def _through(entering: Array, likes: Array, states: Array) -> Array:
    """Viterbi through a chain of states. Both `entering` and the result hold a score for each gap between frames."""
    for state in states:
        leaving, row = np.empty_like(entering), likes[state]
        leaving[0] = best = _IMPOSSIBLE
        for frame in range(len(row)):
            leaving[frame + 1] = best = max(best, entering[frame]) + row[frame]
        entering = leaving
    return entering


@njit(cache=True)
def _starts(entering: Array, likes: Array, states: Array, end: int) -> tuple[float, Array]:
    """The best way through a chain that leaves it at `end`: its score, and the frame at which each state begins."""
    scores = [entering]
    for place in range(len(states)):
        scores.append(_through(scores[-1], likes, states[place : place + 1]))
    best, starts = scores[-1][end], np.zeros(len(states), np.int64)
    for place in range(len(states) - 1, -1, -1):
        if end:
            lasting = np.cumsum(likes[states[place], :end][::-1])[::-1]
            starts[place] = end = int(np.argmax(scores[place][:end] + lasting))
    return best, starts


@njit(cache=True)
def _rest(likes: Array, first: Array, last: Array, cost: float) -> Array:
    """The best score of any phones from each frame to the end. Phone n has the states `first[n]` to `last[n]`."""
    frames = likes.shape[1]
    rest, inside = np.zeros(frames + 1), np.full(len(likes), _IMPOSSIBLE)
    for frame in range(frames - 1, -1, -1):
        best = _IMPOSSIBLE
        for phone in range(len(first)):
            for state in range(first[phone], last[phone] + 1):
                onward = rest[frame + 1] if state == last[phone] else inside[state + 1]
                inside[state] = likes[state, frame] + max(inside[state], onward)
            best = max(best, inside[first[phone]] - cost)
        rest[frame] = best
    return rest


class Prefixes:
    """Scores for one utterance, of which 0 is about the best."""

    def __init__(
        self, likes: Array, phones: Sequence[Array], pause: Array, pronounce: Callable[[str], Sequence[Array]]
    ) -> None:
        """`likes` is (frames, states). `phones`, `pause` and each pronunciation are chains of those states."""
        self._likes, self._pause, self._pronounce = np.ascontiguousarray(likes.T), pause, pronounce
        first, last = (np.array([states[place] for states in phones]) for place in (0, -1))
        self._rest = _rest(self._likes, first, last, _PHONE_COST)
        start = np.full(len(likes) + 1, _IMPOSSIBLE)
        start[0] = -self._rest[0]
        self._ends: dict[Words, Array] = {(): self._paused(start)}

    def _paused(self, scores: Array) -> Array:
        return np.asarray(np.maximum(scores, _through(scores, self._likes, self._pause)))

    def _end(self, words: Words) -> Array:
        if words not in self._ends:
            before = self._end(words[:-1])
            ways = [_through(before, self._likes, states) for states in self._pronounce(words[-1])]
            self._ends[words] = self._paused(np.maximum.reduce(ways)) - _WORD_COST
        return self._ends[words]

    def begun(self, words: Words) -> float:
        return float((self._end(words) + self._rest).max())

    def whole(self, words: Words) -> float:
        return float(self._end(words)[-1])

    def can_be_said(self, words: Words) -> bool:
        """Whether there are frames enough."""
        return self.whole(words) > _IMPOSSIBLE / 2

    def alignment(self, words: Words) -> tuple[Array, Array, Array]:
        """The best path's states, the frame at which each begins, and its word's place, or -1 for a pause."""
        parts, end = [], self._likes.shape[1]
        for place in reversed(range(len(words))):
            before, spoken = self._end(words[:place]), self._pronounce(words[place])
            ways = [(states, len(states)) for states in spoken]
            ways += [(np.r_[states, self._pause], len(states)) for states in spoken]
            traced = [_starts(before, self._likes, states, end) for states, _ in ways]
            best = max(range(len(ways)), key=lambda way: traced[way][0])
            (states, length), starts = ways[best], traced[best][1]
            parts.append((states, starts, np.where(np.arange(len(states)) < length, place, -1)))
            end = starts[0]
        if end:
            parts.append((self._pause, np.array([0]), np.array([-1])))
        states, starts, places = map(np.concatenate, zip(*reversed(parts), strict=True))
        return states, starts, places
