"""What tuning chose for recognition in a pretrained model's own vocabulary, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path

from avfuse.io.text import read_json, write_json

WEIGHTS_FILE = "words.json"


@dataclass(frozen=True)
class WordWeights:
    terms: tuple[float, ...]  # one weight for each term of `rescoring`
    skill: float  # the lip reader's, as `Agreement.trust` takes it

    def save(self, folder: Path) -> None:
        write_json(folder / WEIGHTS_FILE, asdict(self))


def word_weights_in(folder: Path) -> WordWeights | None:
    """None for a system that decodes with a graph."""
    if not (folder / WEIGHTS_FILE).exists():
        return None
    stored = read_json(folder / WEIGHTS_FILE)
    return WordWeights(tuple(stored["terms"]), stored["skill"])
