"""Finding and loading a Hugging Face model. Only safetensors are read, and no code that comes with a model is run."""

import math
from functools import lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError

from avfuse.devices import fastest_type, keep_kernels
from avfuse.errors import AvfuseError
from avfuse.io.text import read_json
from avfuse.pretrained import FILES, WEIGHTS
from avfuse.pretrained.network import HOP, Network
from avfuse.pretrained.whisper.network import Whisper


def fetch(name: str) -> Path:
    """The folder in Hugging Face's cache, which serves without a network once it is filled."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES), ignore_patterns=["*/*"]))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise AvfuseError(f"{name} is no file or folder here, and Hugging Face did not give it: {cause}") from None


def _is_whisper(folder: Path) -> bool:
    """Else it is a CTC model. Anything that cannot be used is refused."""
    if not (folder / "config.json").exists():
        raise AvfuseError(f"{folder} is not a Hugging Face model: it has no config.json")
    config = read_json(folder / "config.json")
    if not any(path for pattern in WEIGHTS for path in folder.glob(pattern)):
        raise AvfuseError(f"{folder} has no model.safetensors. Other forms of weights can hold code, and are not read")
    if config.get("model_type") == "whisper":
        return True
    if math.prod(config.get("conv_stride", ())) != HOP or config.get("add_adapter"):
        raise AvfuseError(
            f"{folder} holds a model of the type {config.get('model_type')}. Give a Whisper, or a CTC model of the "
            "wav2vec 2.0 family, such as facebook/wav2vec2-base-960h"
        )
    return False


def load_network(folder: Path) -> Network:
    torch.set_num_threads(1)  # so that results do not depend on the number of cores
    try:
        if _is_whisper(folder):
            keep_kernels(256)  # its decoder comes back to many shapes
            return Whisper(folder, fastest_type())
        from avfuse.pretrained.ctc import Ctc  # here, as `transformers` takes seconds to load

        keep_kernels(32)
        return Ctc(folder, fastest_type())
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise AvfuseError(f"{folder} could not be loaded: {str(error).strip().splitlines()[0]}") from None


@lru_cache(maxsize=1)
def cached_network(folder: Path) -> Network:
    """For one that stays as it came."""
    network = load_network(folder)
    network.speed_up()
    return network
