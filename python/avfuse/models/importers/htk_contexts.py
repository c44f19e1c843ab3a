"""Which of an HTK set's models stands for a phone between two others (The HTK Book, 10.5 and 12.8)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_lines
from avfuse.models.importers.mmf import Hmm, ModelSet

_NAME = re.compile(r"(?:([^-+]+)-)?(.+?)(?:\+([^-+]+))?")
_WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,]+""")


def parts(name: str) -> tuple[str, str, str]:
    """Left context, phone and right context of `l-p+r`. A context that the name lacks is empty."""
    match = _NAME.fullmatch(name)
    left, phone, right = match.groups("") if match else ("", name, "")
    return left, phone, right


def _words(line: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", word[1:-1] if word[0] in "'\"" else word) for word in _WORD.findall(line)]


def read_tied_lists(files: Sequence[Path], models: ModelSet) -> dict[str, Hmm]:
    """The model of each logical name, from those files that list this set's models."""
    logical: dict[str, Hmm] = {}
    for path in files:
        rows = [_words(line) for _, line in read_lines(path)]
        absent = [row for row in rows if not 0 < len(row) <= 2 or row[-1] not in models.hmms]
        if not absent:
            logical |= {row[0]: models.hmms[row[-1]] for row in rows}
        elif path.name.lower().startswith("tied"):
            raise AvfuseError(f"{path} lists {' '.join(absent[0])}, which the model definitions lack")
    return logical


@dataclass(frozen=True)
class _Node:
    question: re.Pattern[str]
    no: str  # a node's number, or a macro's name
    yes: str


class Trees:
    """The decision trees that HHEd's ST command saves: one for each state, such as `aa[2]`, or for a whole model."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._trees: dict[str, dict[str, _Node] | str] = {}
        questions: dict[str, re.Pattern[str]] = {}
        name, nodes = "", None
        for number, line in read_lines(path):
            words = _words(line)
            if len(words) > 4 and words[0] == "QS":
                patterns = (re.escape(each).replace(r"\*", ".*").replace(r"\?", ".") for each in words[3:-1])
                questions[words[1]] = re.compile("|".join(patterns))
            elif words == ["{"]:
                nodes = self._trees[name] = {}
            elif words == ["}"]:
                name, nodes = "", None
            elif nodes is not None and len(words) == 4 and words[1] in questions:
                nodes[words[0]] = _Node(questions[words[1]], words[2], words[3])
            elif nodes is not None or len(words) != 1:
                raise AvfuseError(f"{path}:{number}: not a line of the trees that HHEd's ST command writes")
            elif name:  # a tree of one leaf
                self._trees[name], name = words[0], ""
            else:
                name = words[0]

    def _leaf(self, tree: str, name: str) -> str:
        nodes, place = self._trees[tree], "0"
        if isinstance(nodes, str):
            return nodes
        for _ in nodes:  # no path is longer, unless the file is damaged
            if place not in nodes:
                break
            node = nodes[place]
            place = node.yes if node.question.fullmatch(name) else node.no
        return place

    def synthesise(self, name: str, like: Hmm, models: ModelSet) -> Hmm | None:
        """The model for `name`, with the transitions of `like`; None if its phone has no trees."""
        phone = parts(name)[1]
        trees = [f"{phone}[{state}]" for state in range(2, len(like.states) + 2)]
        try:
            if phone in self._trees:
                return models.hmms[self._leaf(phone, name)]
            if all(tree in self._trees for tree in trees):
                return Hmm([models.shared[self._leaf(tree, name)] for tree in trees], like.transitions)
        except KeyError as error:
            raise AvfuseError(f"{self._path} names {error}, which the model definitions lack") from None
        return None


class Contexts:
    """A set's models by phone and context."""

    def __init__(self, models: ModelSet, logical: Mapping[str, Hmm], trees: Trees | None) -> None:
        self._models, self._trees = models, trees
        self._hmms = {parts(name): hmm for name, hmm in sorted({**models.hmms, **logical}.items())}
        self.lefts = {left for left, _, _ in self._hmms if left}
        self.rights = {right for _, _, right in self._hmms if right}
        self._any = {phone: hmm for (_, phone, _), hmm in self._hmms.items()}
        self._after = {(left, phone): hmm for (left, phone, _), hmm in self._hmms.items()}
        self._before = {(phone, right): hmm for (_, phone, right), hmm in self._hmms.items()}
        self.phones = sorted(self._any)
        self.dependent = {phone for left, phone, right in self._hmms if left or right}

    def model(self, left: str, phone: str, right: str) -> Hmm:
        """As HTK finds it: by its name, by the trees, or as the monophone.

        Where HTK would stop, a model that shares one of the contexts stands in.
        """
        if phone not in self.dependent:
            return self._any[phone]
        found = self._hmms.get((left, phone, right))
        if not found and self._trees:
            name = (f"{left}-" if left else "") + phone + (f"+{right}" if right else "")
            found = self._trees.synthesise(name, self._any[phone], self._models)
        found = found or self._hmms.get(("", phone, ""))
        return found or self._after.get((left, phone)) or self._before.get((phone, right)) or self._any[phone]
