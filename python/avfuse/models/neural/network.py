"""Compact networks that predict the audio model's states, from mouth crops or from feature vectors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from avfuse.arrays import Array, resample
from avfuse.io.tables import read_ark, write_ark
from avfuse.models.hybrid import scaled_likelihoods
from avfuse.models.streams import Scorer, details_of, views_of
from avfuse.models.views import AUDIO, Observation
from avfuse.vision.features import moving_part
from avfuse.vision.tracker import MOUTH_HEIGHT, MOUTH_WIDTH

STEP = 0.04  # seconds per network frame; each predicts every HMM frame that it spans


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


class Network(nn.Module):
    """An encoder of single frames, then residual dilated convolutions over time. `inputs` is 0 for mouth crops."""

    def __init__(self, inputs: int, states: int, spanned: int, width: int = 192, dropout: float = 0.2) -> None:
        super().__init__()
        self.spanned, self.pictures = spanned, not inputs
        if self.pictures:
            layers = [*_convolution(3, 16, 5, 2), *_convolution(16, 32, 3, 2), *_convolution(32, 64, 3, 2)]
            self.encoder = nn.Sequential(*layers, nn.Flatten())
            inputs = 64 * -(-MOUTH_HEIGHT // 8) * -(-MOUTH_WIDTH // 8)
        self.entry = nn.Sequential(nn.Dropout(dropout * self.pictures), nn.Linear(inputs, width))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width),
                nn.ReLU(),
                nn.Dropout(dropout),
                nn.Conv1d(width, width, 3, padding=gap, dilation=gap),
            )
            for gap in (1, 1, 2, 2, 4, 1)
        )
        self.norm = nn.Sequential(nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(width, spanned * states)

    def forward(self, frames: Tensor) -> Tensor:
        """(batch, steps, ...) to logits (batch, steps x spanned, states)."""
        batch, steps = frames.shape[:2]
        if self.pictures:  # each picture with the two beside it
            padded = torch.cat([frames[:, :1], frames, frames[:, -1:]], 1)
            stacked = torch.stack([padded[:, :-2], frames, padded[:, 2:]], -1).flatten(0, 1).permute(0, 3, 1, 2)
            frames = self.encoder(stacked).reshape(batch, steps, -1)
        hidden = self.entry(frames).transpose(1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        logits: Tensor = self.output(self.norm(hidden).transpose(1, 2))
        return logits.reshape(batch, steps * self.spanned, -1)


def static_input(observation: Observation, modality: str) -> tuple[Array, Array]:
    """What a network reads, before any resampling, and the times that it stands at."""
    if modality == AUDIO:
        assert observation.sound
        rows = observation.sound.features
        return rows, np.linspace(observation.times[0], observation.times[-1], len(rows))
    lips = observation.lips
    assert lips
    return (lips.features if lips.crops is None else moving_part(lips.crops, lips.confidence > 0)), lips.times


def network_frames(rows: Array, stamps: Array, times: Array, spanned: int, modality: str) -> Array:
    """One picture, or all the sound, for each run of `spanned` HMM frames at `times`."""
    runs = np.pad(times, (0, -len(times) % spanned), "edge").reshape(-1, spanned)
    return (
        resample(rows, stamps, runs).reshape(len(runs), -1)
        if modality == AUDIO
        else resample(rows, stamps, runs.mean(axis=1))
    )


def save_network(path: Path, network: Network, extras: dict[str, Array]) -> None:
    """A Kaldi archive of flat vectors, so that loading runs no code."""
    tensors = {
        name: tensor.cpu().numpy().astype(np.float32).reshape(-1) for name, tensor in network.state_dict().items()
    }
    write_ark(path, (tensors | extras).items())


def load_scorer(folder: Path, pdfs: Array) -> Scorer:
    details, stored, (view,) = details_of(folder), dict(read_ark(folder / "final.net")), views_of(folder)
    network = Network(**details["shape"])
    network.load_state_dict(
        {name: torch.tensor(stored[name]).reshape(own.shape) for name, own in network.state_dict().items()}
    )
    network.eval()
    torch.set_num_threads(1)

    def score(observations: Sequence[Observation]) -> Iterator[Array]:
        for each in observations:
            frames = (
                network_frames(*static_input(each, view.modality), each.times, network.spanned, view.modality)
                / stored["spread"]
            )
            with torch.inference_mode():
                posteriors = network(torch.from_numpy(frames)[None])[0, : len(each.times)].log_softmax(-1).numpy()
            yield scaled_likelihoods(posteriors, stored, pdfs)

    return score
