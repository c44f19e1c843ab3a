"""95% intervals and p-values by resampling utterances and talkers (Bisani and Ney 2004; Liu and Peng 2020).

Percentiles of a few talkers' resamples are far too close together. So those resamples give a standard error, which
is used with Student's t (Cameron, Gelbach and Miller 2008), and the result is never bolder than that by utterance.
"""

from collections.abc import Sequence

import numpy as np

from avfuse.arrays import Array, generator

Interval = tuple[float, float]
FEWEST_UTTERANCES = 10
_BATCH = 200  # resamples drawn at once


def _resampled_sums(rows: Array, resamples: int) -> Array:
    """(resamples, columns): the sums of as many rows as there are, drawn with replacement."""
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    random = generator("bootstrap")
    draws = (random.multinomial(len(rows), counts / len(rows), _BATCH) for _ in range(resamples // _BATCH))
    return np.vstack([each @ kinds for each in draws])


def sums_by(labels: Sequence[str], rows: Array) -> Array:
    """The sum of each label's rows."""
    names, places = np.unique(labels, return_inverse=True)
    sums = np.zeros((len(names), rows.shape[1]), int)
    np.add.at(sums, places, rows)
    return sums


class Bootstrap:
    """Resamples of counts (utterances, columns). A statistic is a ratio of two weighted sums of the columns."""

    def __init__(self, counts: Array, talkers: Sequence[str], resamples: int = 1000) -> None:
        self._total = counts.sum(axis=0)
        self.enough = len(counts) >= FEWEST_UTTERANCES
        self.talkers = len(set(talkers))
        self.by_talker = 1 < self.talkers < len(counts)
        self._utterance_sums = _resampled_sums(counts, resamples)
        if self.by_talker:
            self._talker_sums = _resampled_sums(sums_by(talkers, counts), resamples)

    def percent(self, above: Sequence[int], below: Sequence[int]) -> float | None:
        divisor = self._total @ below
        return float(100 * (self._total @ above) / divisor) if divisor > 0 else None

    def _talker_error(self, above: Sequence[int], below: Sequence[int]) -> float:
        values = 100 * (self._talker_sums @ above) / np.maximum(self._talker_sums @ below, 1)
        return float(values.std() * np.sqrt(self.talkers / (self.talkers - 1)))

    def interval(self, above: Sequence[int], below: Sequence[int]) -> Interval | None:
        """None for too few utterances, a divisor that can vanish, or resamples that are all alike."""
        estimate, divisors = self.percent(above, below), self._utterance_sums @ below
        if not self.enough or estimate is None or divisors.min() <= 0:
            return None
        low, high = np.percentile(100 * (self._utterance_sums @ above) / divisors, [2.5, 97.5])
        if self.by_talker:
            from scipy.special import stdtrit

            if (self._talker_sums @ below).min() <= 0:
                return None
            reach = stdtrit(self.talkers - 1, 0.975) * self._talker_error(above, below)
            low, high = min(low, estimate - reach), max(high, estimate + reach)
        return (float(low), float(high)) if high - low > 1e-9 else None

    def p_value(self, above: Sequence[int], below: Sequence[int]) -> float | None:
        """Two-sided, against a true value of zero."""
        estimate, values = self.percent(above, below), self._utterance_sums @ above
        if not self.enough or estimate is None:
            return None
        p = 2 * (1 + min((values <= 0).sum(), (values >= 0).sum())) / (1 + len(values))
        if self.by_talker and (error := self._talker_error(above, below)):
            from scipy.special import stdtr

            p = max(p, 2 * stdtr(self.talkers - 1, -abs(estimate) / error))
        return float(min(p, 1))


def error_interval(errors: Sequence[int], totals: Sequence[int], talkers: Sequence[str]) -> Interval | None:
    """The interval of 100 x sum(errors) / sum(totals)."""
    span = Bootstrap(np.column_stack([errors, totals]), talkers).interval([1, 0], [0, 1])
    return (max(span[0], 0.0), span[1]) if span else None
