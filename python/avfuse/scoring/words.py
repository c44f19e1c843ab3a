"""Word errors, by jiwer. Letter case makes no difference, and a recogniser's mark for an unknown word is no word."""

from collections.abc import Mapping, Sequence

import numpy as np

from avfuse.arrays import Array
from avfuse.io.text import words_of
from avfuse.lang.lexicon import UNKNOWN
from avfuse.scoring.counts import Tokens

Text = Mapping[str, Tokens]


def folded(words: Tokens) -> Tokens:
    return words_of(" ".join(words))


def known(words: Tokens) -> list[str]:
    return [word for word in words if word.lower() != UNKNOWN]


def ordered(text: Text, found: Text) -> tuple[list[Tokens], list[Tokens]]:
    """References and hypotheses. An utterance that did not decode has an empty one, so all of it counts as deleted."""
    return list(text.values()), [known(found.get(key, ())) for key in text]


def word_errors(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> Array:
    """The least number of word edits for each utterance."""
    import jiwer  # the report reads stored counts, and need not wait for it

    said, found = ([" ".join(folded(each)) for each in side] for side in (references, hypotheses))
    return np.array(
        [
            sum(
                max(c.ref_end_idx - c.ref_start_idx, c.hyp_end_idx - c.hyp_start_idx)
                for c in chunks
                if c.type != "equal"
            )
            for chunks in jiwer.process_words(said, found).alignments
        ]
    )


def word_error_rate(text: Text, found: Text) -> float:
    return 100 * int(word_errors(*ordered(text, found)).sum()) / max(sum(map(len, text.values())), 1)
