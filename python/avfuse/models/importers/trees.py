"""Writing a Kaldi tree from a table of pdfs. A node is a string in Kaldi's text form."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from avfuse.kaldi import programs


def leaves(pdfs: Sequence[int]) -> str:
    """The pdf of each pdf class."""
    return f"TE -1 {len(pdfs)} ( {' '.join(f'CE {pdf}' for pdf in pdfs)} )"


def by_phone(position: int, nodes: Mapping[int, str]) -> str:
    """A node that asks for the phone at `position` of the context. Phones with the same answer share a branch."""
    phones: dict[str, list[int]] = {}
    for phone in sorted(nodes):
        phones.setdefault(nodes[phone], []).append(phone)
    *asked, rest = phones
    questions = [f"SE {position} [ {' '.join(map(str, phones[node]))} ] {{ {node}" for node in asked]
    return " ".join([*questions, rest, *"}" * len(asked)])


def write_tree(path: Path, width: int, centre: int, nodes: Mapping[int, str], pdfs: int) -> None:
    """`nodes` has each central phone's node.

    Kaldi counts a tree's pdfs by its highest, so that one is given to phone 0, which is never central.
    """
    table = [f"CE {pdfs - 1}", *(nodes.get(phone, "NULL") for phone in range(1, max(nodes) + 1))]
    text = f"ContextDependency {width} {centre} ToPdf TE {centre} {len(table)} ( {' '.join(table)} )"
    path.write_bytes(programs.run("copy-tree", "-", "-", feed=[f"{text} EndContextDependency\n".encode()]))
