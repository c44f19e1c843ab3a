"""Finding and loading a Hugging Face model. Only safetensors are read, and no code that comes with a model is run."""

import math
from functools import lru_cache
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from safetensors import SafetensorError

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_json
from avfuse.pretrained import FILES, RATE, WEIGHTS
from avfuse.pretrained.ctc import Ctc
from avfuse.pretrained.network import HOP, Network, fastest_type
from avfuse.pretrained.whisper import Whisper


def fetch(name: str) -> Path:
    """The folder in Hugging Face's cache, which serves without a network once it is filled."""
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
    is_whisper = _is_whisper(folder)
    torch.set_num_threads(1)  # so that results do not depend on the number of cores
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"local_files_only": True, "trust_remote_code": False}
    family = transformers.WhisperForConditionalGeneration if is_whisper else transformers.AutoModelForCTC
    try:
        model, report = family.from_pretrained(
            folder,
            use_safetensors=True,
            attn_implementation="eager",  # config.json could otherwise name a kernel to download
            dtype=fastest_type(),
            output_loading_info=True,
            **safely,
        )
        extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise AvfuseError(f"{folder} could not be loaded: {str(error).strip().splitlines()[0]}") from None
    if missing := sorted(name for name in report["missing_keys"] if not name.endswith("masked_spec_embed")):
        raise AvfuseError(f"{folder} is not a whole speech recogniser: it lacks the weights {some(missing)}")
    if 2 * len(tokenizer) < model.config.vocab_size:
        raise AvfuseError(f"{folder} lacks its tokenizer's files, such as tokenizer.json or vocab.json")
    if extractor.sampling_rate != RATE:
        raise AvfuseError(f"{folder} takes sound at {extractor.sampling_rate} Hz, and only {RATE} Hz is supported")
    return (Whisper if is_whisper else Ctc)(model, extractor, tokenizer)


cached_network = lru_cache(maxsize=1)(load_network)  # for one that stays as it came
