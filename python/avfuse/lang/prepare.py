"""Writing a `lang/` folder that Kaldi's scripts accept: symbols, `phones/`, the topology and the lexicon's FSTs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from avfuse.io.text import write_lines, write_text
from avfuse.lang.lang import BACKOFF, POSITIONS, PhoneSet, bare, compile_fst, phone_families, write_symbols
from avfuse.lang.lexicon import UNKNOWN, Lexicon, fit_to_phones, phones_in

_BOUNDARIES = dict(zip(POSITIONS, ("begin", "end", "internal", "singleton"), strict=True))


def _disambiguated(entries: Sequence[tuple[int, list[int]]], first: int) -> list[tuple[int, list[int]]]:
    """Give homophones, and pronunciations that begin another, a distinct final symbol from `first` up."""
    counts = Counter(tuple(phones) for _, phones in entries)
    prefixes = {phones[:length] for phones in counts for length in range(1, len(phones))}
    used: Counter[tuple[int, ...]] = Counter()
    result = []
    for word, phones in entries:
        key = tuple(phones)
        result.append((word, [*phones, first + used[key]] if counts[key] > 1 or key in prefixes else phones))
        used[key] += 1
    return result


def _lexicon_arcs(entries: Sequence[tuple[int, list[int]]], phones: PhoneSet, mark: int = 0) -> Iterator[str]:
    """L: words leave state 1, and end there or go through a silence. `mark` is a symbol to follow silence."""
    silent = sum(phones.silences.values())
    direct = -math.log(1 - silent)
    yield f"0 1 0 0 {direct}"
    for name, probability in phones.silences.items():
        yield f"2 3 {phones.ids[name]} 0 {-math.log(probability / silent)}"
    if silent:
        yield f"0 2 0 0 {-math.log(silent)}\n3 1 {mark} 0"
    free = 4
    for word, spelling in entries:
        state, label = 1, word
        for phone in spelling[:-1]:
            yield f"{state} {free} {phone} {label}"
            state, label, free = free, 0, free + 1
        yield f"{state} 1 {spelling[-1]} {label} {direct}"
        if silent:
            yield f"{state} 2 {spelling[-1]} {label} {-math.log(silent)}"
    yield "1"


def topology(phones: Iterable[int], quiet: Sequence[int], states: int = 3, silence_states: int = 3) -> str:
    """Left-to-right phones. Silence can also go back to its start."""

    def entry(members: Sequence[int], count: int, circular: bool) -> list[str]:
        lines = ["<TopologyEntry>", "<ForPhones>", " ".join(map(str, members)), "</ForPhones>"]
        for state in range(count):
            back = circular and 0 < state == count - 1
            arcs = {0: 0.1, state: 0.7, count: 0.2} if back else {state: 0.75, state + 1: 0.25}
            transitions = " ".join(f"<Transition> {to} {p}" for to, p in arcs.items())
            lines.append(f"<State> {state} <PdfClass> {state} {transitions} </State>")
        return [*lines, f"<State> {count} </State>", "</TopologyEntry>"]

    speech = [number for number in phones if number not in quiet]
    return "\n".join(
        ["<Topology>", *entry(speech, states, False), *entry(quiet, silence_states, True), "</Topology>\n"]
    )


def _write_lists(folder: Path, name: str, rows: Sequence[Sequence[str]], ids: Mapping[str, int], skip: int = 0) -> None:
    """NAME.txt, and NAME.int with each line's symbols after the first `skip` as numbers."""
    write_lines(folder / f"{name}.txt", map(" ".join, rows))
    write_lines(folder / f"{name}.int", (" ".join([*row[:skip], *(str(ids[x]) for x in row[skip:])]) for row in rows))


def _write_phone_classes(folder: Path, phones: PhoneSet, ids: Mapping[str, int]) -> None:
    quiet = [name for name, number in phones.ids.items() if number in phones.quiet]
    classes = {
        "silence": quiet,
        "context_indep": quiet,
        "optional_silence": [*phones.silences, *quiet][:1],
        "nonsilence": [name for name in phones.ids if name not in quiet],
        "disambig": [name for name in ids if name.startswith("#")],
    }
    for name, members in classes.items():
        _write_lists(folder, name, [[member] for member in members], ids)
        write_lines(folder / f"{name}.csl", [":".join(str(ids[member]) for member in members)])
    families = phone_families(phones)
    _write_lists(folder, "sets", families, ids)
    _write_lists(folder, "roots", [["shared", "split", *family] for family in families], ids, skip=2)
    positions = ([name for name in phones.ids if name.endswith(mark)] for mark in POSITIONS)
    _write_lists(folder, "extra_questions", [names for names in positions if names], ids)


def _write_word_boundaries(folder: Path, phones: PhoneSet, lexicon: Lexicon) -> None:
    """A phone without a mark of position is a pause, unless it is a whole word, as our garbage phone is."""
    words = phones_in(lexicon) - phones.silences.keys()
    kinds = {}
    for name in phones.ids:
        unmarked = "singleton" if name in words and f"{name}_S" not in phones.ids else "nonword"
        kinds[name] = _BOUNDARIES.get(name[-2:], unmarked)
    write_lines(folder / "word_boundary.txt", (f"{name} {kind}" for name, kind in kinds.items()))
    write_lines(folder / "word_boundary.int", (f"{phones.ids[name]} {kind}" for name, kind in kinds.items()))


def make_lang(folder: Path, lexicon: Lexicon, phones: PhoneSet, topo: str = "") -> None:
    """All but `G.fst`. `topo` is the topology of the model that the phones belong to, if there is one yet."""
    lexicon = lexicon | {UNKNOWN: [(phones.garbage,)]}
    words = {word: number for number, word in enumerate(["<eps>", *sorted(lexicon), BACKOFF, "<s>", "</s>"])}
    entries = [(words[word], phones.spell(variant)) for word in sorted(lexicon) for variant in lexicon[word]]
    backoff = max(phones.ids.values()) + 1
    marked = _disambiguated(entries, backoff + 2)
    symbols = range(backoff, max(backoff + 1, *(spelling[-1] for _, spelling in marked)) + 1)
    ids = {"<eps>": 0} | phones.ids | {f"#{n - backoff}": n for n in symbols}
    write_symbols(folder / "words.txt", words)
    write_symbols(folder / "phones.txt", ids)
    write_text(folder / "topo", topo or topology(phones.ids.values(), phones.quiet))
    _write_lists(folder, "oov", [[UNKNOWN]], words)
    (folder / "L.fst").write_bytes(compile_fst(_lexicon_arcs(entries, phones), "olabel"))
    loop = f"1 1 {backoff} {words[BACKOFF]}"
    (folder / "L_disambig.fst").write_bytes(compile_fst([*_lexicon_arcs(marked, phones, backoff + 1), loop], "olabel"))

    lists = folder / "phones"
    _write_phone_classes(lists, phones, ids)
    for name, value in (
        ("wdisambig.txt", BACKOFF),
        ("wdisambig_words.int", words[BACKOFF]),
        ("wdisambig_phones.int", backoff),
    ):
        write_lines(lists / name, [str(value)])
    rows = [*((0, [phones.ids[name]]) for name in phones.silences), *entries]
    word_names, phone_names = list(words), {number: name for name, number in ids.items()}
    write_lines(lists / "align_lexicon.int", (" ".join(map(str, [word, word, *spelling])) for word, spelling in rows))
    write_lines(
        lists / "align_lexicon.txt",
        (
            " ".join([word_names[word], word_names[word], *(phone_names[n] for n in spelling)])
            for word, spelling in rows
        ),
    )
    if phones.positional and all(phone == bare(phone) for phone in phones_in(lexicon)):
        _write_word_boundaries(lists, phones, lexicon)


def phones_as_words(lexicon: Lexicon, phones: PhoneSet, phone_map: Mapping[str, str]) -> Lexicon:
    """A lexicon whose words are the phones of `lexicon`.

    Each is the phone's word-internal form: with all four positions the graph is fourteen times as large.
    """
    singles: Lexicon = {phone: [(phone,)] for phone in sorted(phones_in(lexicon))}
    fitted = fit_to_phones(singles, map(bare, phones.ids), phone_map)
    mark = "_I" if phones.positional else ""
    return {word: [tuple(phone + mark for phone in variants[0])] for word, variants in fitted.items()}
