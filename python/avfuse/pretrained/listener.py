"""An adapted encoder and its head as a front end: from samples to features that a perceptron stream reads."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import batched, chain, islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from avfuse.arrays import Array
from avfuse.devices import clips_at_once, device, may_load_before_forking
from avfuse.io.text import read_json, write_json
from avfuse.pretrained import SETTINGS, pieces_in
from avfuse.pretrained.head import Head
from avfuse.pretrained.hub import load_network
from avfuse.pretrained.network import HOP, Network, levelled

_HEAD = "head.safetensors"


def save_listener(folder: Path, network: Network, head: Head, for_words: bool) -> None:
    network.save(folder)
    save_file(head.state_dict(), folder / _HEAD)
    write_json(folder / SETTINGS, {"for_words": for_words, "language": network.language})


def _pieces(samples: Array, frames: int) -> Array:
    count = pieces_in(frames)
    length = math.ceil(len(samples) / HOP / count) * HOP
    return np.pad(levelled(samples), (0, count * length - len(samples))).reshape(count, length)


class Listener:
    def __init__(self, folder: Path) -> None:
        self.network, settings, weights = load_network(folder), read_json(folder / SETTINGS), load_file(folder / _HEAD)
        self.network.language, self._for_words = settings["language"], settings["for_words"]
        self.network.speed_up()
        self._head = Head(len(weights["mean"])).eval().to(device())
        self._head.load_state_dict(weights)

    @torch.inference_mode()
    def hear(self, clips: Sequence[tuple[Array, int]]) -> Iterator[tuple[Array, Array | None]]:
        """Each clip's features for so many frames of 10 ms; and, if words are used, the memory of each equal piece."""
        pieces = ((piece, self._for_words) for clip in clips for piece in _pieces(*clip))
        outputs = chain.from_iterable(map(self.network.encode_together, batched(pieces, clips_at_once(), strict=False)))
        for _, frames in clips:
            encoded, memories = zip(*islice(outputs, pieces_in(frames)), strict=True)
            features = self._head(torch.cat(encoded).float()[None])[0, :frames].cpu().numpy()
            yield features, torch.cat(memories).float().cpu().numpy() if self._for_words else None


@lru_cache(maxsize=1)
def _loaded(folder: Path, _changed: int) -> Listener:
    return Listener(folder)


def listener_in(folder: Path) -> Listener:
    return _loaded(folder, (folder / _HEAD).stat().st_mtime_ns)


def load_for_jobs(folder: Path) -> None:
    """Once, for all the jobs that this process will fork."""
    if may_load_before_forking():
        listener_in(folder)
