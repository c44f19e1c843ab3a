"""Scoring Kaldi's word lattices: expansion to phones with the structure kept, best paths and oracle paths."""

import gzip
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from avfuse.errors import AvfuseError
from avfuse.io.tables import read_stream
from avfuse.io.text import write_json, write_lines, write_table
from avfuse.kaldi import programs
from avfuse.lang.lang import compile_fst, write_symbols
from avfuse.lang.lexicon import Lexicon
from avfuse.scoring.counts import Counts, Tokens, align_each, count_all, count_each
from avfuse.scoring.words import interval, word_errors

Text = Mapping[str, Tokens]
GAP = "***"


@dataclass(frozen=True)
class Scales:
    grammar: float = 10.0  # the language model's weight against the log-likelihoods
    penalty: float = 0.0  # per word, in the language model's units


def read_lattices(folder: Path) -> bytes:
    """The archives `lat.*.gz` of a decode folder, joined."""
    files = sorted(folder.glob("lat.*.gz"))
    if not files:
        raise AvfuseError(f"{folder} holds no lat.*.gz")
    try:
        return b"".join(gzip.decompress(file.read_bytes()) for file in files)
    except (EOFError, gzip.BadGzipFile) as error:
        raise AvfuseError(f"{folder}: a lattice file is truncated or damaged ({error})") from None


def _rescale(scales: Scales) -> list[list[str]]:
    scale = ["lattice-scale", f"--inv-acoustic-scale={scales.grammar}", "ark:-", "ark:-"]
    return [
        scale,
        *[["lattice-add-penalty", f"--word-ins-penalty={scales.penalty}", "ark:-", "ark:-"]] * bool(scales.penalty),
    ]


def _paths(names: Mapping[int, str], lattices: bytes, *commands: Sequence[object]) -> dict[str, Tokens]:
    if not lattices:
        return {}
    with programs.stream(*commands, feed=[lattices], tolerate=True) as output:
        try:
            return {key: [names[label] for label in path.tolist()] for key, path in read_stream(output, "lattices")}
        except KeyError as error:
            raise AvfuseError(f"the lattices hold the word id {error}, which words.txt lacks") from None


def best_words(lattices: bytes, names: Mapping[int, str], scales: Scales) -> dict[str, Tokens]:
    return _paths(names, lattices, *_rescale(scales), ["lattice-best-path", "ark:-", "ark:-"])


def oracle_paths(lattices: bytes, names: Mapping[int, str], references: Text) -> dict[str, Tokens]:
    """Each lattice's path with the fewest edits from the reference."""
    ids = {name: number for number, name in names.items()}
    with programs.scratch() as folder:
        absent = max(names) + 1
        write_table(
            folder / "ref", {key: " ".join(str(ids.get(t, absent)) for t in said) for key, said in references.items()}
        )
        return _paths(names, lattices, ["lattice-oracle", "ark:-", f"ark:{folder / 'ref'}", "ark:-"])


def spell(words: Tokens, lexicon: Lexicon) -> list[str]:
    """Each word's first pronunciation. A word that has none counts as one phone, itself."""
    return [phone for word in words for phone in (lexicon[word][0] if word in lexicon else [word])]


def expand_to_phones(lattices: bytes, names: Mapping[int, str], lexicon: Lexicon) -> tuple[bytes, dict[int, str]]:
    """Lattices in which each word arc has become a chain of phone arcs, and the names of their labels."""
    spellings = {number: spell([word], lexicon) for number, word in names.items() if number}
    ids = {phone: number for number, phone in enumerate(["<eps>", *sorted({p for s in spellings.values() for p in s})])}

    def arcs() -> Iterator[str]:
        free = 0
        for word, phones in spellings.items():
            states = [0, *range(free + 1, free + len(phones)), 0]
            free += len(phones) - 1
            yield from (
                f"{states[n]} {states[n + 1]} {0 if n else word} {ids[phone]}" for n, phone in enumerate(phones)
            )
        yield "0"

    with programs.scratch() as folder:
        (folder / "spell.fst").write_bytes(compile_fst(arcs(), "ilabel"))
        expanded = lattices and programs.run("lattice-compose", "ark:-", folder / "spell.fst", "ark:-", feed=[lattices])
    return expanded, {number: phone for phone, number in ids.items()}


def _ordered(references: Text, found: Text) -> tuple[list[Tokens], list[Tokens]]:
    """An utterance that did not decode has an empty hypothesis, so all of it counts as deleted."""
    return list(references.values()), [found.get(key, ()) for key in references]


def write_alignments(path: Path, references: Text, found: Text) -> Counter[tuple[str, str]]:
    """Save each utterance's alignment, and count the pairs in it."""
    pairs = [[(a or GAP, b or GAP) for a, b in each] for each in align_each(*_ordered(references, found))]
    lines = []
    for key, each in zip(references, pairs, strict=True):
        for side, label in enumerate(("ref", "hyp")):
            lines.append(f"{key} {label} " + " ".join(pair[side].ljust(max(map(len, pair))) for pair in each).rstrip())
    write_lines(path, lines)
    return Counter(pair for each in pairs for pair in each)


def score_phones(said: Text, found: Text) -> dict[str, Any]:
    each = count_each(*_ordered(said, found))
    low, high = interval(each[:, 1:].sum(axis=1), each[:, :3].sum(axis=1))
    return {"phones": Counts(*each.sum(axis=0).tolist()).summary(), "phone_acc_interval": [100 - high, 100 - low]}


def _spelled(text: Text, lexicon: Lexicon) -> Text:
    return {key: spell(words, lexicon) for key, words in text.items()}


def word_error_rate(text: Text, found: Text) -> float:
    return 100 * int(word_errors(*_ordered(text, found)).sum()) / max(sum(map(len, text.values())), 1)


def measure(text: Text, found: Text, lexicon: Lexicon) -> dict[str, float]:
    """Word error rate and phone accuracy alone, in percent, for tuning."""
    phones = count_all(*_ordered(_spelled(text, lexicon), _spelled(found, lexicon)))
    return {"wer": word_error_rate(text, found), "phone_acc": phones.accuracy}


def score_hypotheses(text: Text, found: Text, lexicon: Lexicon) -> dict[str, Any]:
    """Word error rate and phone counts, each with its confidence interval."""
    errors, lengths = word_errors(*_ordered(text, found)), np.array([len(each) for each in text.values()])
    words = {
        "words": int(lengths.sum()),
        "wer": word_error_rate(text, found),
        "wer_interval": interval(errors, lengths),
    }
    return words | score_phones(_spelled(text, lexicon), _spelled(found, lexicon))


def score_lattices(
    folder: Path,
    lattices: bytes,
    names: Mapping[int, str],
    text: Text,
    lexicon: Lexicon,
    scales: Scales,
    of_phones: bool = False,
) -> dict[str, Any]:
    """Write hypotheses, alignments, phone lattices and `scores.json`, and return the last.

    With `of_phones` the lattices' labels are phones already, and there are no word scores.
    """
    said, found = _spelled(text, lexicon), best_words(lattices, names, scales)
    if found and not found.keys() & text.keys():
        raise AvfuseError("no utterance of the lattices is in the reference text")
    write_table(folder / "hyp.txt", {key: " ".join(found.get(key, ())) for key in text})
    scaled = lattices and programs.pipeline(*_rescale(scales), feed=[lattices])
    phone_lattices, phone_names = (scaled, dict(names)) if of_phones else expand_to_phones(scaled, names, lexicon)
    (folder / "phone_lat.gz").write_bytes(gzip.compress(phone_lattices, 1, mtime=0))
    write_symbols(folder / "phones.txt", {name: number for number, name in phone_names.items()})
    confusions = write_alignments(folder / "phones.ali", said, found if of_phones else _spelled(found, lexicon))
    if of_phones:
        scores = score_phones(said, found)
    else:
        write_alignments(folder / "words.ali", text, found)
        oracle = word_error_rate(text, oracle_paths(lattices, names, text))
        scores = score_hypotheses(text, found, lexicon) | {"oracle_wer": oracle}
    scores |= {
        "oracle_phone_acc": count_all(*_ordered(said, oracle_paths(phone_lattices, phone_names, said))).accuracy,
        "undecoded": sorted(text.keys() - found.keys()),
        "confusions": [[*pair, count] for pair, count in sorted(confusions.items())],
    }
    write_json(folder / "scores.json", scores)
    return scores
