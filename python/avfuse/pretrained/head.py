"""The small network between a pretrained encoder and the HMM's states."""

import torch
from torch import Tensor, nn

from avfuse.models.perceptron import Perceptron
from avfuse.pretrained import FEATURES

_WIDTH, _UNITS, _DROPOUT = 192, 192, 0.15


class Head(nn.Module):
    """Residual dilated convolutions, which give two frames of features for each of the encoder's."""

    mean: Tensor
    spread: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.entry = nn.Linear(inputs, _WIDTH)
        self.gaps = (1, 2, 4, 8, 1)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in self.gaps)
        self.taps = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in self.gaps)
        self.dropout = nn.Dropout(_DROPOUT)
        self.exit = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * FEATURES))

    def forward(self, encoded: Tensor) -> Tensor:
        """(batch, frames, inputs) to (batch, 2 x frames, FEATURES)."""
        hidden = self.entry((encoded - self.mean.to(encoded.dtype)) / self.spread.to(encoded.dtype))
        for gap, norm, taps in zip(self.gaps, self.norms, self.taps, strict=True):
            active = self.dropout(norm(hidden).relu())
            padded = nn.functional.pad(active, (0, 0, gap, gap))
            hidden = hidden + taps(torch.cat([padded[:, : -2 * gap], active, padded[:, 2 * gap :]], -1))
        features: Tensor = self.exit(self.dropout(hidden))
        return features.reshape(len(features), -1, FEATURES)


class Classifier(nn.Module):
    """From those features to states. It is stored as a perceptron stream, so that decoding needs no PyTorch."""

    def __init__(self, states: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(FEATURES, _UNITS), nn.Linear(_UNITS, states)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.hidden(features).relu())
        return logits

    def as_perceptron(self) -> Perceptron:
        layers = (self.hidden, self.output)
        return Perceptron(*(torch.vstack([layer.weight.T, layer.bias]).detach().cpu().numpy() for layer in layers))
