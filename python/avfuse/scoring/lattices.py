"""Scoring Kaldi's word lattices: expansion to phones with the structure kept, best paths and oracle paths."""

import gzip
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.tables import read_stream
from avfuse.io.text import write_json, write_table
from avfuse.kaldi import programs
from avfuse.lang.lang import compile_fst, write_symbols
from avfuse.lang.lexicon import UNKNOWN, Lexicon
from avfuse.scoring.alignments import write_alignments
from avfuse.scoring.counts import Tokens, count_each
from avfuse.scoring.scores import Scores, confusion_rows, spell, spelled, summary, utterance_rows
from avfuse.scoring.words import Text, folded, known, ordered, word_errors

_SCORE_FILES = ("scores.json", "hyp.txt", "words.ali", "phones.ali", "phone_lat.gz", "phones.txt")
_NOTHING = "<eps>"
_FEW_WORDS = 2000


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


def _penalised(lattices: bytes, penalty: float) -> bytes:
    if not lattices or not penalty:
        return lattices
    return programs.run("lattice-add-penalty", f"--word-ins-penalty={penalty}", "ark:-", "ark:-", feed=[lattices])


def _paths(names: Mapping[int, str], archives: Sequence[bytes], *command: str) -> list[tuple[str, Tokens]]:
    if not any(archives):
        return []
    with programs.stream(command, feed=archives, tolerate=True) as output:
        try:
            return [(key, known([names[n] for n in path.tolist()])) for key, path in read_stream(output, "lattices")]
        except KeyError as error:
            raise AvfuseError(f"the lattices hold the word id {error}, which words.txt lacks") from None


def best_words_at(
    lattices: bytes, names: Mapping[int, str], grammar_scales: Sequence[float], penalties: Sequence[float]
) -> dict[Scales, dict[str, Tokens]]:
    """The best paths at every pair of a scale and a penalty, for one process a scale and one a penalty."""
    archives = [_penalised(lattices, penalty) for penalty in penalties]
    found = {}
    for scale in grammar_scales:
        paths = _paths(names, archives, "lattice-best-path", f"--acoustic-scale={1 / scale}", "ark:-", "ark:-")
        size = len(paths) // len(penalties)
        for number, penalty in enumerate(penalties):
            found[Scales(scale, penalty)] = dict(paths[number * size : (number + 1) * size])
    return found


def best_words(lattices: bytes, names: Mapping[int, str], scales: Scales) -> dict[str, Tokens]:
    return best_words_at(lattices, names, [scales.grammar], [scales.penalty])[scales]


def _words_in(lattices: bytes, names: Mapping[int, str]) -> Mapping[int, str]:
    """The names without most of those that no lattice has: a large vocabulary takes seconds to spell."""
    if len(names) <= _FEW_WORDS or not lattices:
        return names
    arcs = programs.run("lattice-copy", "ark:-", "ark,t:-", feed=[lattices])
    used = {0, *map(int, set(re.findall(rb"^\d+\t\d+\t(\d+)", arcs, re.MULTILINE)))}
    return {number: name for number, name in names.items() if number in used}


def oracle_paths(lattices: bytes, names: Mapping[int, str], references: Text) -> dict[str, Tokens]:
    """Each lattice's path with the fewest edits from the reference."""
    ids = {name: number for number, name in names.items() if name.lower() != UNKNOWN}
    free = ":".join(str(number) for number, name in names.items() if name not in ids)
    with programs.scratch() as folder:
        absent = max(names) + 1
        write_table(
            folder / "ref", {key: " ".join(str(ids.get(t, absent)) for t in said) for key, said in references.items()}
        )
        command = ["lattice-oracle", f"--wildcard-symbols={free}", "ark:-", f"ark:{folder / 'ref'}", "ark:-"]
        return dict(_paths(names, [lattices], *command))


def expand_to_phones(lattices: bytes, names: Mapping[int, str], lexicon: Lexicon) -> tuple[bytes, dict[int, str]]:
    """Lattices in which each word arc has become a chain of phone arcs, and the names of their labels."""
    spellings = {number: spell(known([word]), lexicon) or [_NOTHING] for number, word in names.items() if number}
    used = {phone for phones in spellings.values() for phone in phones}
    ids = {phone: number for number, phone in enumerate([_NOTHING, *sorted(used - {_NOTHING})])}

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


def claim_score_files(folder: Path) -> list[Path]:
    """The files that `score_lattices` writes in `folder`. Any that exist must be from an earlier scoring."""
    paths = [folder / name for name in _SCORE_FILES]
    scored = paths[0].is_file() and b'"phone_acc_interval"' in paths[0].read_bytes()
    for path in paths:
        if os.path.lexists(path) and (path.is_symlink() or not scored):
            raise AvfuseError(f"{path}: scoring would replace this file, which is not its own; name another OUT-DIR")
    return paths


def check_overlap(text: Text, found: Text) -> None:
    if found and not found.keys() & text.keys():
        raise AvfuseError("no utterance of the lattices is in the reference text")


def score_lattices(
    folder: Path,
    lattices: bytes,
    names: Mapping[int, str],
    text: Text,
    lexicon: Lexicon,
    scales: Scales,
    of_phones: bool = False,
    talkers: Mapping[str, str] | None = None,
) -> Scores:
    """Write hypotheses, alignments, phone lattices and `scores.json`, and return the last.

    With `of_phones` the lattices' labels are phones already, and there are no word scores. `talkers` is utt2spk.
    """
    scaled, names = _penalised(lattices, scales.penalty), _words_in(lattices, names)
    if scaled:
        scaled = programs.run(
            "lattice-scale", f"--inv-acoustic-scale={scales.grammar}", "ark:-", "ark:-", feed=[scaled]
        )
    found = best_words(scaled, names, Scales(1, 0))
    check_overlap(text, found)
    rows, said = utterance_rows(text, found, lexicon, of_phones, talkers), spelled(text, lexicon)

    phone_lattices, phone_names = (scaled, dict(names)) if of_phones else expand_to_phones(scaled, names, lexicon)
    nearest = count_each(*ordered(said, oracle_paths(phone_lattices, phone_names, said)))
    for key, errors in zip(text, nearest[:, 1:].sum(axis=1).tolist(), strict=True):
        rows[key]["oracle_phone_errors"] = errors
    if not of_phones:
        words, best = ({key: folded(each) for key, each in side.items()} for side in (text, found))
        oracle = oracle_paths(lattices, {number: "".join(folded([name])) for number, name in names.items()}, words)
        for key, errors in zip(text, word_errors(*ordered(words, oracle)).tolist(), strict=True):
            rows[key]["oracle_word_errors"] = errors
        write_alignments(folder / "words.ali", text, *ordered(words, best))

    write_table(folder / "hyp.txt", {key: " ".join(found.get(key, ())) for key in text})
    (folder / "phone_lat.gz").write_bytes(gzip.compress(phone_lattices, 1, mtime=0))
    write_symbols(folder / "phones.txt", {name: number for number, name in phone_names.items()})
    heard = found if of_phones else spelled(found, lexicon)
    confusions = write_alignments(folder / "phones.ali", text, *ordered(said, heard))
    scores = summary(rows) | {"undecoded": sorted(text.keys() - found.keys()), "confusions": confusion_rows(confusions)}
    write_json(folder / "scores.json", scores)
    return scores
