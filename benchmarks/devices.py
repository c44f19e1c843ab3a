"""Time the networks on the device that avfuse chooses. Weights and inputs are random, so nothing is downloaded.

python benchmarks/devices.py; CUDA_VISIBLE_DEVICES= python benchmarks/devices.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
import transformers
from avfuse.devices import device
from avfuse.models.neural import training
from avfuse.models.neural.network import Network
from avfuse.pretrained.adaptation import Example, adapt
from avfuse.pretrained.hub import load_network
from avfuse.pretrained.listener import listener_in, save_listener
from avfuse.vision.tracker import MOUTH_HEIGHT, MOUTH_WIDTH
from tokenizers import Tokenizer, models

_FRAMES, _STATES, _CLIPS, _TOKENS = 400, 500, 64, 20
_SIZES = {"base": (512, 6), "small": (768, 12)}  # width, and layers on each side


def _time(name: str, work: Callable[[], object], clips: int) -> None:
    work()  # the first pass loads kernels
    start = time.perf_counter()
    work()
    print(f"| {name} | {1000 * (time.perf_counter() - start) / clips:.1f} |", flush=True)


def _save_whisper(folder: Path, width: int, layers: int) -> None:
    side = {"layers": layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in side.items()}
    config = transformers.WhisperConfig.from_dict({"vocab_size": 51864, "d_model": width, **sizes})
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    tokens = [*map(chr, range(32, 50288)), "<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>"]
    Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [])).save(str(folder / "tokenizer.json"))


def _whisper(folder: Path, size: str, random: np.random.Generator) -> None:
    _save_whisper(folder, *_SIZES[size])
    example = Example(random.normal(0, 0.05, 160 * _FRAMES), random.integers(_STATES, size=_FRAMES), "a" * _TOKENS)
    network, clips = load_network(folder), _CLIPS // 4
    _time(f"Adapting Whisper-{size}", lambda: adapt(network, cycle([example]), clips, _STATES, random), clips)
    save_listener(folder / "adapted", network, adapt(network, cycle([example]), 1, _STATES, random)[0], True)
    listener = listener_in(folder / "adapted")
    clip = example.samples, _FRAMES
    _time("Its encoder, a clip at a time", lambda: [list(listener.hear([clip])) for _ in range(clips)], clips)
    _time("Its encoder, on a shard of clips", lambda: list(listener.hear([clip] * _CLIPS)), _CLIPS)
    memory = torch.from_numpy(next(listener.hear([clip]))[1])

    @torch.inference_mode()
    def decode() -> None:
        step = listener.network.stepper(memory)
        step([0], [])
        for _ in range(_TOKENS):
            step([0] * 5, range(5))

    _time(f"Its decoder, {_TOKENS} tokens in a beam of 5", decode, 1)


def _lip_network(random: np.random.Generator) -> None:
    times, crops = np.arange(_FRAMES) / 100, random.normal(size=(_FRAMES // 4, MOUTH_HEIGHT, MOUTH_WIDTH))
    crops = crops.astype(np.float16)
    examples = [training.Example(crops, times[::4], times, random.integers(_STATES, size=_FRAMES), (0, _FRAMES))]
    network, excerpts = Network(0, _STATES, 4), training.Excerpts("video", 48, mirrored=True)
    for corpus in (600, 100_000):  # which decides the size of a batch
        fit = partial(training.fit, network, lambda _: iter([examples * 4 * _CLIPS]), 1, corpus, excerpts, random)
        _time(f"Training the lip network, on a corpus of {corpus:,} clips", fit, 4 * _CLIPS)


def main() -> None:
    random = np.random.default_rng(0)
    print(f"| Work on {device()} | Milliseconds for each clip of {_FRAMES / 100:.0f} s |\n|---|---|")
    for size in _SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _whisper(Path(folder), size, random)
    _lip_network(random)


if __name__ == "__main__":
    main()
