"""NIST's matched-pairs sentence-segment word error test (Gillick and Cox 1989; Pallett, Fisher and Fiscus 1990)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from avfuse.scoring.counts import SCLITE, Tokens, align_each

_BOUNDARY = 2  # tokens in a row that both systems have right, which end a segment
_FEWEST_SEGMENTS = 20


class MatchedPairs(NamedTuple):
    segments: int
    z: float | None
    p: float | None


def _errors(alignment: Sequence[tuple[str | None, str | None]]) -> list[int]:
    """The errors in the gap before the first reference token, at that token, in the next gap, and so on."""
    errors = [0]
    for said, found in alignment:
        if said is None:
            errors[-1] += 1
        else:
            errors += [int(said != found), 0]
    return errors


def _segments(first: Sequence[int], second: Sequence[int]) -> list[int]:
    differences = []
    right = _BOUNDARY
    for place, (a, b) in enumerate(zip(first, second, strict=True)):
        if a or b:
            if right >= _BOUNDARY:
                differences.append(0)
            differences[-1] += b - a
            right = 0
        elif place % 2:
            right += 1
    return differences


def segment_differences(
    references: Sequence[Tokens], first: Sequence[Tokens], second: Sequence[Tokens]
) -> list[list[int]]:
    """For each utterance, the second system's errors less the first's in each stretch where either errs."""
    sides = [list(zip(map(tuple, references), map(tuple, hypotheses), strict=True)) for hypotheses in (first, second)]
    distinct = list({*sides[0], *sides[1]})  # conditions and systems repeat many hypotheses
    aligned = align_each([said for said, _ in distinct], [found for _, found in distinct], SCLITE)
    errors = dict(zip(distinct, map(_errors, aligned), strict=True))
    return [_segments(errors[a], errors[b]) for a, b in zip(*sides, strict=True)]


def sign_bound(changes: int) -> float:
    """The chance that so many changes all go one way. No p-value from them should be smaller."""
    return min(1.0, 2.0 ** (1 - changes))


def matched_pairs(differences: Sequence[int]) -> MatchedPairs:
    """Z, and its two-sided p-value from the normal distribution, which needs enough segments."""
    count = len(differences)
    spread = float(np.std(differences, ddof=1)) if count > 1 else 0.0
    z = sum(differences) / (spread * math.sqrt(count)) if spread else None
    if count < _FEWEST_SEGMENTS:
        return MatchedPairs(count, z, None)
    if z is None:
        return MatchedPairs(count, None, sign_bound(count) if any(differences) else 1.0)
    return MatchedPairs(count, z, math.erfc(abs(z) / math.sqrt(2)))
