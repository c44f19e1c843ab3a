"""Between a corpus's plain words and a model's own way of writing them, with capitals, punctuation and digits."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

Words = tuple[str, ...]
ToWords = Callable[[str], Words]


def matches(first: Sequence[str], second: Sequence[str]) -> dict[int, int]:
    """For each place in `first` whose word `second` shares, its place there."""
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return {start + step: other + step for start, other, size in blocks for step in range(size)}


def written_words(text: str, to_words: ToWords) -> list[tuple[str, range]]:
    """Each written word, with the places of the spoken words that it stands for. Lone marks join a neighbour."""
    written: list[tuple[str, range]] = []
    tokens, start, done = text.split(), 0, 0
    for end in range(1, len(tokens) + 1):
        said = len(to_words(" ".join(tokens[:end])))
        if said > done:
            written.append((" ".join(tokens[start:end]), range(done, said)))
            start, done = end, said
        elif written:
            written[-1], start = (f"{written[-1][0]} {tokens[end - 1]}", written[-1][1]), end
    return written


def in_style_of(guess: str, words: Words, to_words: ToWords) -> str:
    """The right words, written as in the model's own guess at them.

    Trained on plain words, a model would unlearn its capitals and punctuation.
    """
    right, forms = matches(to_words(guess), words), list(words)
    for text, places in written_words(guess, to_words):
        first = right.get(places.start)
        if first is not None and all(right.get(place) == first + step for step, place in enumerate(places)):
            forms[first : first + len(places)] = [text, *[""] * (len(places) - 1)]
    text = " ".join(filter(None, forms))
    if guess[:1].isupper():
        text = text[:1].upper() + text[1:]
    if (stop := re.search(r"[.?!]$", guess)) and text[-1:].isalnum():
        text += stop[0]
    return text
