"""A Kaldi model's tree, phones and dictionary: from their own files, or else from its decoding graph."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_lines, read_text, words_of
from avfuse.lang.graph import tree_info
from avfuse.lang.lang import PhoneSet, bare, read_symbols
from avfuse.lang.lexicon import Lexicon, respelled, unstressed
from avfuse.lang.model_lexicon import learn_phone_map
from avfuse.models.importers.from_graph import GRAPHS, Graph, has_one_state, position_marks, recover_tree
from avfuse.models.importers.layout import nearest
from avfuse.models.importers.model import copy_file, phone_set, save_lexicon
from avfuse.models.mdl import Transitions, read_transitions


def _lexicon(entries: Iterable[tuple[str, Sequence[str]]]) -> Lexicon:
    lexicon: Lexicon = {}
    for word, phones in entries:
        variants = lexicon.setdefault("".join(words_of(word)), [])
        if tuple(phones) not in variants:
            variants.append(tuple(phones))
    return lexicon


def _listed_lexicon(path: Path) -> Lexicon:
    """From an `align_lexicon.txt`, whose lines have their word twice."""
    rows = (line.split() for _, line in read_lines(path))
    return _lexicon((row[0], [bare(phone) for phone in row[2:]]) for row in rows if row[2:])


def _graph_lexicon(graph: Graph, marks: Mapping[int, str], names: Mapping[int, str]) -> Lexicon:
    return _lexicon((word, [names[n] for n in phones]) for word, phones in graph.pronunciations(marks))


def _provisional_names(marks: Mapping[int, str]) -> dict[int, str]:
    """Kaldi numbers a phone's positions in a row, `_B` first. Pauses come first of all, and also have a plain form."""
    names: dict[int, str] = {}
    pauses, name = iter(("sil", "spn")), ""
    for phone in sorted(marks):
        if not marks[phone]:
            name = next(pauses, f"noise{phone}")
        elif marks[phone] == "_B" and marks.get(phone - 1) != "":
            name = f"phone{phone}"
        names[phone] = name
    return names


def _named_phones(graph: Graph, marks: Mapping[int, str]) -> tuple[dict[str, int], Lexicon]:
    """Phone symbols and the dictionary from the graph alone. An English model's phones get CMUdict's names."""
    names = _provisional_names(marks)
    lexicon = _graph_lexicon(graph, marks, names)
    better: dict[str, str] = {}
    for theirs, ours in learn_phone_map(lexicon).items():
        if unused := [name for name in (unstressed(theirs), theirs) if name not in better.values()]:
            better.setdefault(ours, unused[0])
    spelling = {name: (better.get(name, name),) for name in names.values()}
    return {spelling[name][0] + marks[phone]: phone for phone, name in names.items()}, respelled(lexicon, spelling)


def _symbols_and_lexicon(source: Path, transitions: Transitions, tree: Path) -> tuple[dict[str, int], Lexicon]:
    """Vosk never reads `phones.txt`, so some of its models have none, and some have another model's."""
    tables, listed = nearest(source, "phones.txt"), nearest(source, "phones/align_lexicon.txt")
    symbols = read_symbols(tables[0]) if tables else {}
    names = {number: bare(name) for name, number in symbols.items() if number and not name.startswith("#")}
    ids, marks = set(transitions.phone[1:].tolist()), position_marks(source)
    if listed and names.keys() == ids:
        return symbols, _listed_lexicon(listed[0])
    context = tree_info(tree)
    looks_ahead = context["central-position"] < context["context-width"] - 1  # its words' labels then come early
    if nearest(source, *GRAPHS) and marks.keys() == ids and has_one_state(transitions) and not looks_ahead:
        graph = Graph(source, transitions)
        return (symbols, _graph_lexicon(graph, marks, names)) if names.keys() == ids else _named_phones(graph, marks)
    if not tables:
        raise AvfuseError(f"{source} has no phones.txt; copy it from the lang folder that the model was trained with")
    return symbols, {}


def import_lang(folder: Path, model: Path) -> PhoneSet:
    """Write the model's `tree`, and its dictionary if it has one."""
    source, transitions = model.parent, read_transitions(model)
    if not (source / "tree").exists() and nearest(source, *GRAPHS):
        recover_tree(folder / "tree", source, transitions)
    else:
        copy_file(source / "tree", folder / "tree")
    symbols, lexicon = _symbols_and_lexicon(source, transitions, folder / "tree")
    optional = nearest(source, "phones/optional_silence.txt")
    phones = phone_set(symbols, read_text(optional[0]).strip() if optional else None)
    save_lexicon(folder, lexicon, phones)
    return phones
