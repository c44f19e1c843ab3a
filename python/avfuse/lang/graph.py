"""Kaldi's decoding graph, HCLG."""

from pathlib import Path

from avfuse.io.text import write_lines
from avfuse.kaldi import programs
from avfuse.lang.grammar import Grammar, grammar_fst
from avfuse.lang.lang import Lang, compile_fst
from avfuse.lang.loose import loosened

GRAPH = "HCLG.fst"


def tree_info(tree: Path) -> dict[str, int]:
    """`num-pdfs`, `context-width` and `central-position`."""
    return {name: int(value) for name, value in map(str.split, programs.run("tree-info", tree).decode().splitlines())}


def _penalised(grammar: bytes, penalty: float) -> bytes:
    rows = [line.split() for line in programs.run("fstprint", feed=[grammar]).decode().splitlines()]
    for row in rows:
        if len(row) >= 4 and row[3] != "0":
            row[4:] = [str(sum(map(float, row[4:])) + penalty)]
    return compile_fst(map(" ".join, rows), "ilabel")


def make_graph(
    folder: Path, hmm: Path, lang: Path, grammar: Grammar, loop_scale: float, penalty: float = 0.0, looped: bool = False
) -> None:
    """`HCLG.fst`, `words.txt`, and `transitions.int`, which lists the transition ids that the graph uses."""
    info, model = tree_info(hmm / "tree"), hmm / "final.mdl"
    context = [f"--context-size={info['context-width']}", f"--central-position={info['central-position']}"]
    words = grammar_fst(grammar, Lang(lang))
    if looped:
        words = loosened(words)
    with programs.scratch() as tmp:
        symbols = [f"--read-disambig-syms={lang / 'disambig.int'}", f"--write-disambig-syms={tmp / 'context.int'}"]
        clg = programs.pipeline(
            ["fsttablecompose", lang / "L_disambig.fst", "-"],
            ["fstdeterminizestar", "--use-log=true"],
            ["fstminimizeencoded"],
            *([] if grammar.slots else [["fstpushspecial"]]),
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
    (folder / GRAPH).write_bytes(graph)
    (folder / "words.txt").write_bytes((lang / "words.txt").read_bytes())
    write_lines(folder / "transitions.int", map(str, transitions_in(folder / GRAPH)))


def transitions_in(graph: Path) -> list[int]:
    """The transition ids that a graph uses."""
    with programs.stream(["fstprint", "--numeric", graph]) as arcs:
        used = {row[2] for row in map(bytes.split, arcs) if len(row) >= 4}
    return sorted({int(label) for label in used} - {0})
