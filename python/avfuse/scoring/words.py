"""Word error rates, by jiwer, and their confidence intervals."""

from collections.abc import Sequence

import jiwer
import numpy as np

from avfuse.arrays import Array, generator
from avfuse.scoring.counts import Tokens

_RESAMPLES = 1000


def word_errors(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> Array:
    """The least number of word edits for each utterance."""
    output = jiwer.process_words([" ".join(each) for each in references], [" ".join(each) for each in hypotheses])
    return np.array(
        [
            sum(
                max(c.ref_end_idx - c.ref_start_idx, c.hyp_end_idx - c.hyp_start_idx)
                for c in chunks
                if c.type != "equal"
            )
            for chunks in output.alignments
        ]
    )


def interval(errors: Array, totals: Array) -> tuple[float, float]:
    """The 95% bootstrap interval, over utterances, of 100 x sum(errors) / sum(totals)."""
    kinds, counts = np.unique(np.column_stack([errors, totals]), axis=0, return_counts=True)
    sums = generator("bootstrap").multinomial(len(errors), counts / len(errors), _RESAMPLES) @ kinds
    low, high = np.percentile(100 * sums[:, 0] / np.maximum(sums[:, 1], 1), [2.5, 97.5])
    return float(low), float(high)
