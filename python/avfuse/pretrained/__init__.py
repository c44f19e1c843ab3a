"""Pretrained speech models from Hugging Face. Most of this package needs PyTorch and `transformers`."""

import math
import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from avfuse.errors import AvfuseError

RATE = 16000
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
FILES = ("*.json", "*.txt", *WEIGHTS)  # all that is taken from a model's folder
FEATURES = 96  # that the head gives for each HMM frame
ENCODER = "encoder"  # the folder of an adapted model, within that of a stream or in model/
SETTINGS = "avfuse.json"  # in an adapted model's folder
LONGEST = 2700  # frames of 10 ms that an encoder takes at once


def is_hub_name(text: str) -> bool:
    """Such as `openai/whisper-base`. Where the first part is a folder here, it is a path, be it mistyped."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text)) and not os.path.lexists(text.partition("/")[0])


def _is_installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def preload_for(model: Path | None) -> None:
    """The libraries take seconds to load, so a run with a Hugging Face model loads them before its steps fork."""
    if model and (not model.is_absolute() or (model / "preprocessor_config.json").exists()) and _is_installed():
        import_module("avfuse.pretrained.hub" if "whisper" in model.name else "avfuse.pretrained.ctc")


def require_transformers() -> None:
    if not _is_installed():
        raise AvfuseError("Hugging Face models need PyTorch and transformers: run `pip install 'avfuse[pretrained]'`")


def pieces_in(frames: int) -> int:
    return max(1, math.ceil(frames / LONGEST))
