"""Training a network on state alignments, with the augmentation that a small corpus needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from avfuse.arrays import Array
from avfuse.devices import device
from avfuse.jobs.progress import advance
from avfuse.kaldi.programs import log
from avfuse.models.neural.network import Network, network_frames
from avfuse.models.views import AUDIO
from avfuse.vision.degrade import jitter

_LEAST_BATCH, _MOST_BATCH, _UPDATES = 8, 128, 200  # a batch grows once an epoch has so many updates
_LEAST_STEPS, _MOST_STEPS = 24, 100  # network frames per training excerpt
_RATE, _DECAY, _SMOOTHING = 3e-3, 0.1, 0.05
_MIXING = 0.15  # of the beta distribution that blends two excerpts and their targets (mixup, Zhang et al. 2018)


@dataclass(frozen=True)
class Example:
    rows: Array  # pictures or feature vectors
    stamps: Array  # their times
    times: Array  # of the HMM frames
    states: Array
    speech: tuple[int, int]  # the HMM frames from the first word to the last


@dataclass(frozen=True)
class Excerpts:
    modality: str
    steps: int  # network frames in each
    mirrored: bool  # whether half of them are: that makes new faces, but spoils the only one


def excerpt_steps(examples: Sequence[Example], spanned: int) -> int:
    """As long as the usual utterance's speech, so that an epoch covers the speech about once."""
    usual = np.median([last - first for first, last in (each.speech for each in examples)])
    return int(np.clip(usual / spanned, _LEAST_STEPS, _MOST_STEPS))


def _excerpt(example: Example, spanned: int, excerpts: Excerpts, random: np.random.Generator) -> tuple[Array, Array]:
    """A stretch around the speech, at a random speed, with a few frames blanked."""
    length, speed = excerpts.steps * spanned, math.exp(random.uniform(-0.18, 0.18))
    first, last = example.speech
    slack = max(last - first - length * speed, 0) / 2 + length / 6
    middle = (
        (first + last) / 2 + random.uniform(-slack, slack)
        if random.random() < 0.85
        else random.uniform(0, len(example.times))
    )
    places = middle + speed * (np.arange(length) - length / 2)
    times = np.interp(places, np.arange(len(example.times)), example.times)
    first, last = np.searchsorted(example.stamps, times[[0, -1]])
    near = slice(max(first - 1, 0), last + 1)
    rows = torch.from_numpy(example.rows[near]).float().numpy()  # NumPy widens float16 far more slowly
    frames = network_frames(rows, example.stamps[near], times, spanned, excerpts.modality)
    if frames.ndim == 3:
        if excerpts.mirrored and random.random() < 0.5:
            frames = frames[:, :, ::-1]
        frames = jitter(frames, random, 1.35) * np.float32(math.exp(random.normal(0, 0.15)))
    for _ in range(2):
        start = random.integers(excerpts.steps)
        frames[start : start + random.integers(2 if excerpts.modality == AUDIO else 3)] = 0
    return frames, example.states[np.rint(places).astype(int).clip(0, len(example.states) - 1)]


def fit(
    network: Network,
    epochs: Callable[[int], Iterator[Sequence[Example]]],
    count: int,
    total: int,
    excerpts: Excerpts,
    random: np.random.Generator,
) -> None:
    """Train for `count` epochs. `epochs(n)` gives epoch n's `total` examples, in groups that fit in memory."""
    network.to(device()).train()
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    size = min(max(total // _UPDATES, _LEAST_BATCH), _MOST_BATCH)
    for epoch in range(count):
        losses, done = [], 0
        for examples in epochs(epoch):
            for chosen in np.array_split(random.permutation(len(examples)), -(-len(examples) // size)):
                done += len(chosen)
                progress = (epoch + done / total) / count
                optimiser.param_groups[0]["lr"] = _RATE * min(
                    progress / 0.05, 0.51 + 0.5 * math.cos(math.pi * progress)
                )
                batch = [_excerpt(examples[n], network.spanned, excerpts, random) for n in chosen]
                frames, states = (
                    torch.from_numpy(np.array(column)).to(device()) for column in zip(*batch, strict=True)
                )
                share = float(random.beta(_MIXING, _MIXING))
                logs = network(torch.lerp(frames.roll(1, 0), frames, share)).flatten(0, 1).log_softmax(-1)
                own, other = (functional.nll_loss(logs, targets.flatten()) for targets in (states, states.roll(1, 0)))
                loss = (1 - _SMOOTHING) * (share * own + (1 - share) * other) - _SMOOTHING * logs.mean()
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()
                losses.append(loss.detach())  # to read it now would keep the next excerpts waiting for a GPU
                advance(len(chosen))
        log.info("epoch %d of %d: loss %.3f", epoch + 1, count, torch.stack(losses).mean().item())
