"""Kaldi's decoding graph, HCLG."""

import re
import shutil
from pathlib import Path

from avfuse.io.text import read_text, write_lines
from avfuse.kaldi import programs
from avfuse.lang.lang import Lang, compile_fst

GRAPH = "HCLG.fst"
FIRST_PASS_GRAMMAR, WHOLE_GRAMMAR = "G.pruned.fst", "G.carpa"  # where the graph holds only part of the language model
_LANG_FILES = (
    "words.txt",
    "phones.txt",
    "oov.*",
    *(
        f"phones/{name}.*"
        for name in ("silence", "optional_silence", "disambig", "word_boundary", "align_lexicon", "words_are_phones")
    ),
)
_SMALL = 600_000  # bytes, for a few hundred words: a larger graph uses nearly every transition, and is dear to search


def tree_info(tree: Path) -> dict[str, int]:
    """`num-pdfs`, `context-width` and `central-position`."""
    return {name: int(value) for name, value in map(str.split, programs.run("tree-info", tree).decode().splitlines())}


def _penalised(grammar: bytes, penalty: float) -> bytes:
    rows = [line.split() for line in programs.run("fstprint", feed=[grammar]).decode().splitlines()]
    for row in rows:
        if len(row) >= 4 and row[3] != "0":
            row[4:] = [str(sum(map(float, row[4:])) + penalty)]
    return compile_fst(map(" ".join, rows), "ilabel")


def is_fixed(grammar: bytes) -> bool:
    """Whether a G.fst has no cycles, and so is a list of sentences instead of an n-gram."""
    return bool(re.search(rb"^cyclic +n$", programs.run("fstinfo", feed=[grammar]), re.MULTILINE))


def make_graph(
    folder: Path, hmm: Path, lang: Path, words: bytes, loop_scale: float, penalty: float = 0.0, pushed: bool = True
) -> None:
    """A graph folder as Kaldi's, for the G.fst `words`, and `transitions.int`: the transition ids that it uses.

    An n-gram's weights are `pushed`, as Kaldi does. The file `fixed_grammar` marks a grammar without cycles.
    """
    fixed = is_fixed(words)
    info, model = tree_info(hmm / "tree"), hmm / "final.mdl"
    context = [f"--context-size={info['context-width']}", f"--central-position={info['central-position']}"]
    with programs.scratch() as tmp:
        symbols = [f"--read-disambig-syms={Lang(lang).disambiguation}", f"--write-disambig-syms={tmp / 'context.int'}"]
        clg = programs.pipeline(
            ["fsttablecompose", lang / "L_disambig.fst", "-"],
            ["fstdeterminizestar", "--use-log=true"],
            ["fstminimizeencoded"],
            *([["fstpushspecial"]] if pushed and not fixed else []),
            ["fstcomposecontext", *context, *symbols, tmp / "ilabels"],
            ["fstarcsort", "--sort_type=ilabel"],
            feed=[_penalised(words, penalty) if penalty else words],
        )
        (tmp / "CLG.fst").write_bytes(clg)
        graph = programs.pipeline(
            ["make-h-transducer", f"--disambig-syms-out={tmp / 'h.int'}", tmp / "ilabels", hmm / "tree", model],
            ["fsttablecompose", "-", tmp / "CLG.fst"],
            ["fstdeterminizestar", "--use-log=true"],
            ["fstrmsymbols", tmp / "h.int"],
            ["fstrmepslocal"],
            ["fstminimizeencoded"],
            ["add-self-loops", f"--self-loop-scale={loop_scale}", "--reorder=true", model],
            ["fstconvert", "--fst_type=const"],
        )
    (folder / "phones").mkdir(parents=True, exist_ok=True)
    (folder / GRAPH).write_bytes(graph)
    for path in (path for pattern in _LANG_FILES for path in lang.glob(pattern)):
        shutil.copyfile(path, folder / path.relative_to(lang))
    write_lines(folder / "num_pdfs", [str(info["num-pdfs"])])
    if fixed:
        (folder / "fixed_grammar").touch()
    if (lang / WHOLE_GRAMMAR).exists():
        shutil.copyfile(lang / WHOLE_GRAMMAR, folder / WHOLE_GRAMMAR)
        acceptor = programs.pipeline(["fstproject", "--project_type=output"], ["fstarcsort"], feed=[words])
        (folder / FIRST_PASS_GRAMMAR).write_bytes(acceptor)
    if used := transitions_in(folder / GRAPH):
        write_lines(folder / "transitions.int", map(str, used))


def is_large(graph: Path) -> bool:
    """For a graph's folder or its FST."""
    return (graph / GRAPH if graph.is_dir() else graph).stat().st_size > _SMALL


def transitions_in(graph: Path) -> list[int]:
    """The transition ids that a graph, given as its folder or its FST, uses. None are listed for a large one."""
    if (graph / "transitions.int").exists():
        return list(map(int, read_text(graph / "transitions.int").split()))
    if is_large(graph):
        return []
    with programs.stream(["fstprint", "--numeric", graph / GRAPH if graph.is_dir() else graph]) as arcs:
        used = {row[2] for row in map(bytes.split, arcs) if len(row) >= 4}
    return sorted({int(label) for label in used} - {0})
