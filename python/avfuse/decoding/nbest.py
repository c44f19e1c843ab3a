"""N-best lists from lattices, and late fusion of two of them."""

from dataclasses import dataclass

import numpy as np

from avfuse.fusion.late import Rule
from avfuse.io.tables import read_ark
from avfuse.io.text import read_table
from avfuse.kaldi import programs

_BELOW_WORST = 1.0  # how far below a list's last sentence an absent one scores
Sentence = tuple[int, ...]


@dataclass(frozen=True)
class Hypothesis:
    score: float  # minus the graph cost and the scaled acoustic cost
    frames: int


def read_nbest(lattices: bytes, count: int, acoustic_scale: float) -> dict[str, dict[Sentence, Hypothesis]]:
    lists: dict[str, dict[Sentence, Hypothesis]] = {}
    with programs.scratch() as folder:
        outputs = [
            f"ark:{folder / 'ali'}",
            f"ark:{folder / 'words'}",
            f"ark,t:{folder / 'graph'}",
            f"ark,t:{folder / 'acoustic'}",
        ]
        programs.pipeline(
            ["lattice-to-nbest", f"--n={count}", f"--acoustic-scale={acoustic_scale}", "ark:-", "ark:-"],
            ["nbest-to-linear", "ark:-", *outputs],
            feed=[lattices],
        )
        graph, acoustic = read_table(folder / "graph"), read_table(folder / "acoustic")
        for (key, words), (_, alignment) in zip(read_ark(folder / "words"), read_ark(folder / "ali"), strict=True):
            path = Hypothesis(-float(graph[key]) - acoustic_scale * float(acoustic[key]), len(alignment))
            lists.setdefault(key.rpartition("-")[0], {}).setdefault(tuple(words.tolist()), path)
    return lists


def best_sentence(rule: Rule, audio: dict[Sentence, Hypothesis], video: dict[Sentence, Hypothesis]) -> Sentence:
    """The rule's choice among the sentences of both lists. An empty list has no opinion."""
    sentences = list(audio | video)
    scores = []
    for own in (audio, video):
        absent = min((path.score for path in own.values()), default=0) - _BELOW_WORST
        scores.append(np.array([own[sentence].score if sentence in own else absent for sentence in sentences]))
    return sentences[int(rule(*scores).argmax())]
