"""What avfuse asks of a pretrained network, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from avfuse.arrays import Array
from avfuse.devices import device
from avfuse.errors import AvfuseError, some

_RMS = 0.05
HOP = 320  # samples per encoder frame
# Given each hypothesis's parent in the last call and its new token, the log probabilities (hypotheses, tokens) of
# what follows. The first call has no tokens, and gives one row.
Stepper = Callable[[Sequence[int], Sequence[int]], Tensor]


def levelled(samples: Array) -> Array:
    """At one loudness, so that nothing depends on a recording's gain."""
    return np.asarray(samples * (_RMS / max(float(samples.std()), 1e-9)), np.float32)


def check_whole(folder: Path, missing: Collection[str]) -> None:
    if missing:
        raise AvfuseError(f"{folder} is not a whole speech recogniser: it lacks the weights {some(sorted(missing))}")


def check_tokens(folder: Path, known: int, outputs: int) -> None:
    if 2 * known < outputs:
        raise AvfuseError(f"{folder} lacks its tokenizer's files, such as tokenizer.json or vocab.json")


class Network(ABC):
    end: int  # the token that ends a hypothesis
    spells: bool  # whether its tokens are too short for an unfinished word to have a pronunciation
    tokens_per_second: int  # more than anyone says
    language = "en"  # what a model that knows several is asked to write

    def __init__(self, model: nn.Module) -> None:
        self.model: Any = model.eval().requires_grad_(False).to(device())

    @property
    @abstractmethod
    def layers(self) -> nn.ModuleList:
        """The encoder's transformer layers."""

    @abstractmethod
    def encode(self, samples: Array, for_words: bool) -> tuple[Tensor, Tensor]:
        """A middle and the last layer side by side, one row per `HOP`; and the memory that words are read from."""

    def encode_together(self, clips: Sequence[tuple[Array, bool]]) -> list[tuple[Tensor, Tensor]]:
        """`encode` of each, as one batch if padding does not change this family's results."""
        return [self.encode(*clip) for clip in clips]

    @abstractmethod
    def stepper(self, memory: Tensor) -> Stepper: ...

    @abstractmethod
    def loss(self, memory: Tensor, text: str) -> Tensor:
        """Minus the log probability of a text."""

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str: ...

    @abstractmethod
    def spellings(self, word: str) -> list[tuple[int, ...]]:
        """The tokens of each way to write a word after another; for no word, those of punctuation."""

    @abstractmethod
    def transcribe(self, samples: Array, quickly: bool = False) -> str:
        """As the model's makers decode it, or `quickly` and a little worse."""

    def speed_up(self) -> None:
        """For a model that will be neither trained nor saved."""
        return

    def language_of(self, samples: Array) -> str:
        return self.language

    def most_tokens(self, seconds: float) -> int:
        return 10 + round(self.tokens_per_second * seconds)

    @abstractmethod
    def save(self, folder: Path) -> None: ...
