"""Cutting a long recording into utterances at its pauses, by its level alone."""

from itertools import pairwise

import numpy as np

from avfuse.arrays import Array, moving_average

_HOP = 0.01  # seconds
_CONTEXT = 1000  # hops on either side, over which the floor and the voice's level are judged
_QUIET = 0.45  # of the way from the floor to the voice, in dB
_LEAST_RANGE = 4.0  # dB, below which nobody speaks
_PAUSE, _MARGIN, _SHORTEST, _LONGEST = 35, 100, 30, 1400  # hops
_DEPTH, _NEAR_FLOOR = 7.0, 0.3  # of a clear pause: dB below the voice, and the part of the way up from the floor


def _levels(samples: Array, rate: int) -> Array:
    hop = round(_HOP * rate)
    power = moving_average(samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1), 2)
    return np.asarray(10 * np.log10(power.clip(0) + power.max() * 1e-7 + 1e-20))


def _heights(levels: Array) -> Array:
    """Each level's place between the floor (0) and the voice (1) nearby."""
    middles = np.arange(0, len(levels), _CONTEXT // 2)
    around = [np.percentile(levels[max(middle - _CONTEXT, 0) : middle + _CONTEXT], [5, 95]) for middle in middles]
    floor, voice = (np.interp(np.arange(len(levels)), middles, column) for column in np.transpose(around))
    return np.asarray((levels - floor) / np.maximum(voice - floor, 2 * _LEAST_RANGE))


def _short_enough(heights: Array, first: int, last: int) -> list[tuple[int, int]]:
    """A stretch without a pause is cut where it is quietest."""
    parts = []
    while last - first > _LONGEST:
        earliest = first + _LONGEST // 3
        cut = earliest + int(moving_average(heights[earliest : min(first + _LONGEST, last - _MARGIN)], 8).argmin())
        parts.append((first, cut))
        first = cut
    return [*parts, (first, last)]


def clear_pause(samples: Array, rate: int, earliest: float, latest: float) -> float | None:
    """The time of the deepest pause between those times, unless noise or fluent speech leaves a doubt about it."""
    first, last = round(earliest / _HOP), round(latest / _HOP)
    levels = _levels(samples, rate)
    floor, voice = np.percentile(levels, [5, 95])
    peaks = np.lib.stride_tricks.sliding_window_view(levels[first:last], _PAUSE).max(axis=1)
    if peaks.min() > min(voice - _DEPTH, floor + _NEAR_FLOOR * (voice - floor)):
        return None
    return _HOP * (first + int(peaks.argmin()) + _PAUSE // 2)


def utterance_spans(samples: Array, rate: int) -> list[tuple[float, float]]:
    """The start and end of each, in seconds, with up to a second of the silence on either side."""
    if len(samples) < _SHORTEST * _HOP * rate:
        return []
    heights = _heights(_levels(samples, rate))
    loud = np.flatnonzero(heights > _QUIET)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE) + 1)
    spoken = [part for run in runs if len(run) >= _SHORTEST for part in _short_enough(heights, run[0], run[-1] + 1)]
    edges = [0, *((before[1] + after[0]) // 2 for before, after in pairwise(spoken)), len(heights)]
    return [
        (float(_HOP * max(low, first - _MARGIN)), float(_HOP * min(high, last + _MARGIN)))
        for (first, last), (low, high) in zip(spoken, pairwise(edges), strict=False)
    ]
