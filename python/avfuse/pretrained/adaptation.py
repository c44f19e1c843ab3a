"""Adapting a pretrained encoder to a corpus and its noise, together with a head that predicts the HMM's states.

Only the encoder changes, by low-rank updates (Hu et al. 2022). The decoder stays as it came, so that it keeps its
knowledge of the language and does not learn the corpus's sentences.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avfuse.arrays import Array
from avfuse.devices import clips_at_once, fastest_type
from avfuse.jobs.runner import launcher
from avfuse.kaldi.programs import log
from avfuse.pretrained.head import Classifier, Head
from avfuse.pretrained.network import Network

_BATCH = 4  # clips per update
_RANK = 16
_ENCODER_RATE, _HEAD_RATE, _DECAY, _SMOOTHING = 1e-3, 2e-3, 0.05, 0.05
_WORD_WEIGHT = 0.1  # of a clip's loss for its text, against that for one frame's state
_KEPT, _REPLAYED, _EXCERPT = 1000, 12, 64  # encoded clips kept; and excerpts of them, of so many frames, per update


@dataclass(frozen=True)
class Example:
    samples: Array
    states: Array  # two for each encoder frame
    text: str | None  # as the model should write it; None where its words are not wanted


class _LowRank(nn.Module):
    """An update to a linear layer, which is added to its output until it is merged into its weights."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(layer.in_features, _RANK) / math.sqrt(3 * layer.in_features))
        self.up = nn.Parameter(torch.zeros(_RANK, layer.out_features))
        self.to(layer.weight.device)
        self._hook = layer.register_forward_hook(self._add)

    def _add(self, _: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        rows = inputs[0].flatten(0, -2) @ self.down.to(output.dtype)
        return torch.addmm(output.flatten(0, -2), rows, self.up.to(output.dtype)).view_as(output)

    def merge(self, layer: nn.Linear, share: float) -> None:
        self._hook.remove()
        layer.weight += share * (self.down @ self.up).T.detach()


def _excerpts(kept: deque[tuple[Tensor, Tensor]], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The head learns more slowly than the encoder, and costs far less. So it sees each encoded clip again."""
    rows, states = [], []
    for number in random.integers(len(kept), size=_REPLAYED):
        encoded, wanted = kept[number]
        start = int(random.integers(max(len(encoded) - _EXCERPT, 0) + 1))
        places = torch.arange(start, start + _EXCERPT).clamp(max=len(encoded) - 1)
        rows.append(encoded[places])
        states.append(wanted.view(-1, 2)[places].flatten())
    return torch.stack(rows), torch.stack(states)


class _Training:
    def __init__(self, network: Network, first: Sequence[Example], states: int, random: np.random.Generator) -> None:
        self._network, self._random = network, random
        rows = torch.cat([network.encode(each.samples, each.text is not None)[0] for each in first]).float()
        self.head, self.classifier = Head(rows.shape[1]).to(rows.device), Classifier(states).to(rows.device)
        self.head.mean, self.head.spread = rows.mean(0), rows.std(0) + 0.1 * rows.std(0).median()
        self._updates = {layer: _LowRank(layer) for layer in network.layers.modules() if isinstance(layer, nn.Linear)}
        of_encoder = [weights for update in self._updates.values() for weights in update.parameters()]
        groups = [{"params": of_encoder}, {"params": [*self.head.parameters(), *self.classifier.parameters()]}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
        self._kept: deque[tuple[Tensor, Tensor]] = deque(maxlen=_KEPT)

    def _state_loss(self, encoded: Tensor, wanted: Tensor) -> Tensor:
        with torch.autocast(encoded.device.type, enabled=encoded.dtype == torch.bfloat16):
            logits = self.classifier(self.head(encoded)).flatten(0, 1)
        return functional.cross_entropy(logits.float(), wanted.flatten(), label_smoothing=_SMOOTHING)

    def _text_loss(self, memory: Tensor, text: str | None) -> Tensor | float:
        return 0.0 if text is None or not self._updates else _WORD_WEIGHT * self._network.loss(memory, text)

    def _hear(self, group: Sequence[Example]) -> list[tuple[Example, Tensor, Tensor | float]]:
        """Each example, with the encoder's rows and the loss for its text."""
        outputs = self._network.encode_together([(each.samples, each.text is not None) for each in group])
        return [
            (each, encoded, self._text_loss(memory, each.text))
            for each, (encoded, memory) in zip(group, outputs, strict=True)
        ]

    def _loss(self, example: Example, encoded: Tensor, for_text: Tensor | float) -> Tensor:
        wanted = torch.from_numpy(example.states).to(encoded.device)
        self._kept.append((encoded.detach().to(torch.bfloat16, copy=True), wanted))
        return self._state_loss(encoded[None], wanted) + for_text

    def _learn(self, pool: Executor, examples: Sequence[Example], batch: int, replay: bool) -> list[float]:
        """Add their gradients. Dropout and sums go in order, so that nothing depends on the number of threads."""
        heard = pool.map(self._hear, batched(examples, clips_at_once(), strict=False))
        if replay and self._kept:  # while the pool encodes
            rows, wanted = _excerpts(self._kept, self._random)
            torch.autograd.backward(self._state_loss(rows.to(fastest_type()), wanted))
        losses = [torch.stack([self._loss(*each) for each in group]) for group in heard]
        learning = [weights for group in self._optimiser.param_groups for weights in group["params"]]
        slopes_of = partial(torch.autograd.grad, inputs=learning, allow_unused=True)
        for slopes in pool.map(slopes_of, [group.sum() / batch for group in losses]):
            for weights, slope in zip(learning, slopes, strict=True):
                weights.grad = slope if weights.grad is None else weights.grad + slope
        return torch.cat(losses).tolist()

    def run(self, pool: Executor, examples: Iterator[Example], steps: int, batch: int, pace: float) -> None:
        """The learning rate rises to `pace` times its highest, and then falls."""
        losses, at_once = [], launcher.nj * clips_at_once()
        for step in range(1, steps + 1):
            for number, together in enumerate(batched(list(islice(examples, batch)), at_once, strict=False)):
                losses += self._learn(pool, together, batch, replay=not number)
            share = pace * min(10 * step / steps, 0.51 + 0.5 * math.cos(math.pi * step / steps))
            for group, rate in zip(self._optimiser.param_groups, (_ENCODER_RATE, _HEAD_RATE), strict=True):
                group["lr"] = share * rate
                nn.utils.clip_grad_norm_(group["params"], 1.0)
            self._optimiser.step()
            self._optimiser.zero_grad()
            if step % 25 == 0:
                log.info("update %d of %d: loss %.2f", step, steps, np.mean(losses[-25 * batch :]))

    def merge(self, share: float) -> None:
        """Make that share of the updates part of the encoder, which then stays as it is."""
        for layer, update in self._updates.items():
            update.merge(layer, share)
        self._updates = {}
        self._kept.clear()


def adapt(
    network: Network, examples: Iterator[Example], count: int, states: int, random: np.random.Generator
) -> tuple[Head, Classifier]:
    """Train on `count` examples. The network is changed in place.

    For its words, a model halfway between the adapted and the original one does far better than either (Wortsman et
    al. 2022). The head then gets used to that model.
    """
    first = list(islice(examples, _BATCH))
    training, steps = _Training(network, first, states, random), math.ceil(count / _BATCH)
    with ThreadPoolExecutor(launcher.nj) as pool:
        training.run(pool, chain(first, examples), steps, _BATCH, 1.0)
        if first[0].text is None:
            training.merge(1.0)
        else:
            training.merge(0.5)
            training.run(pool, examples, steps, 1, 0.3)
    return training.head.eval(), training.classifier
