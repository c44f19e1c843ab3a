"""A Whisper's files, its tokens, and its makers' way to decode."""

import math
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from avfuse.arrays import Array
from avfuse.devices import pack
from avfuse.errors import AvfuseError
from avfuse.io.text import read_json
from avfuse.pretrained import RATE, WEIGHTS
from avfuse.pretrained.network import HOP, Network, Stepper, check_tokens, check_whole
from avfuse.pretrained.whisper.layers import STAND_INS, WINDOW, Decoder, Decoding, Embedded, Encoder
from avfuse.pretrained.whisper.mel import log_mel

_ENGLISH_ONLY_TOKENS = 51864  # a multilingual model has more
_BEAM, _MOST_COMPRESSION = 5, 2.4  # OpenAI's
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_EDGE = 8  # frames of silence after a clip that are computed one by one
_OUTPUT, _TOKENS = "decoder.proj_out.weight", "decoder.embed_tokens.weight"  # one matrix, which is stored once


def _is_circling(text: str) -> bool:
    return len(text.encode()) > _MOST_COMPRESSION * len(zlib.compress(text.encode()))


def _tokenizer(folder: Path) -> Any:
    if (folder / "tokenizer.json").exists():
        try:
            return Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # it raises nothing narrower
            raise AvfuseError(f"{folder / 'tokenizer.json'} could not be loaded: {error}") from None
    from transformers import WhisperTokenizer

    return WhisperTokenizer.from_pretrained(folder, local_files_only=True).backend_tokenizer


class Whisper(Network):
    spells = False
    tokens_per_second = 10

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        self._folder, config = folder, read_json(folder / "config.json")
        if config.get("activation_function", "gelu") != "gelu" or not config.get("tie_word_embeddings", True):
            raise AvfuseError(f"{folder} is not built as OpenAI's Whispers are, with GELU and tied embeddings")
        with torch.device("meta"):
            self._encoder, self._decoder = Encoder(config), Decoder(config)
        model = nn.ModuleDict({"encoder": self._encoder, "decoder": self._decoder})
        stored = (item for pattern in WEIGHTS for path in folder.glob(pattern) for item in load_file(path).items())
        weights = {name.removeprefix("model."): tensor.to(dtype) for name, tensor in stored}
        check_whole(folder, model.state_dict().keys() - weights.keys() - {_OUTPUT})
        model.load_state_dict(weights | {_OUTPUT: weights[_TOKENS]}, strict=False, assign=True)
        super().__init__(model)
        self._tokenizer, self._size = _tokenizer(folder), config["vocab_size"]
        check_tokens(folder, self._tokenizer.get_vocab_size(), self._size)
        generation = folder / "generation_config.json"
        self._settings = config | (read_json(generation) if generation.exists() else {})
        self.end = self._tokenizer.token_to_id("<|endoftext|>")
        self._barred = torch.zeros(self._size)
        self._barred[self._settings.get("suppress_tokens") or []] = -math.inf
        self._barred[self.end + 1 :] = -math.inf  # time stamps and other marks

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {f"model.{name}": own for name, own in self.model.state_dict().items() if name != _OUTPUT}
        save_file(weights, folder / WEIGHTS[0], {"format": "pt"})
        for path in self._folder.glob("*config.json"):
            shutil.copyfile(path, folder / path.name)
        self._tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    def speed_up(self) -> None:
        pack(self.model)

    @property
    def layers(self) -> nn.ModuleList:
        layers: nn.ModuleList = self._encoder.layers
        return layers

    @property
    def _prompt(self) -> list[int]:
        marks = ["startoftranscript", "notimestamps"]
        if self._size > _ENGLISH_ONLY_TOKENS:
            marks[1:1] = [self.language, "transcribe"]
        return [self._tokenizer.token_to_id(f"<|{mark}|>") for mark in marks]

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _embed(self, samples: Array, computed: int, stand_ins: int) -> Embedded:
        mel = log_mel(samples, (computed + 4 * bool(stand_ins)) * HOP, self._settings["num_mel_bins"])
        return self._encoder.embed(mel, computed, stand_ins)

    def _embed_briefly(self, samples: Array, for_words: bool) -> Embedded:
        """With no more of the padding up to 30 s than is needed."""
        frames = len(samples) // HOP
        if not for_words:
            return self._embed(samples, frames, 0)
        if frames + _EDGE + STAND_INS < WINDOW:
            return self._embed(samples, frames + _EDGE, STAND_INS)
        return self._embed(samples, WINDOW, 0)

    def encode(self, samples: Array, for_words: bool) -> tuple[Tensor, Tensor]:
        return self.encode_together([(samples, for_words)])[0]

    def encode_together(self, clips: Sequence[tuple[Array, bool]]) -> list[tuple[Tensor, Tensor]]:
        outputs = self._encoder([self._embed_briefly(*clip) for clip in clips])
        return [
            (torch.cat([middle, last], 1)[: len(samples) // HOP], last)
            for (samples, _), (middle, last) in zip(clips, outputs, strict=True)
        ]

    def stepper(self, memory: Tensor) -> Stepper:
        decoding = Decoding(self._decoder, memory)

        def step(parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
            logits = decoding.advance(parents, [[token] for token in tokens] or [self._prompt])
            return (logits[:, 0].cpu() + self._barred).log_softmax(-1)

        return step

    def loss(self, memory: Tensor, text: str) -> Tensor:
        tokens = self._tokens(f" {text}".rstrip())
        logits = Decoding(self._decoder, memory).advance([], [self._prompt + tokens], len(tokens) + 1)
        wanted = torch.tensor([*tokens, self.end], device=logits.device)
        return functional.cross_entropy(logits[0], wanted, reduction="sum")

    def language_of(self, samples: Array) -> str:
        if self._size <= _ENGLISH_ONLY_TOKENS:
            return "en"
        logits = Decoding(self._decoder, self.encode(samples, True)[1]).advance([], [self._prompt[:1]])[0, 0]
        first, last = self._prompt[0] + 1, self._tokenizer.token_to_id("<|translate|>")  # the languages lie between
        return str(self._tokenizer.id_to_token(first + int(logits[first:last].argmax())).strip("<|>"))

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def spellings(self, word: str) -> list[tuple[int, ...]]:
        forms = [f" {word}", f" {word.capitalize()}"] if word else [",", ".", "?", "!"]
        if word in _DIGITS:
            forms += [str(_DIGITS.index(word)), f" {_DIGITS.index(word)}"]
        if len(word) == 1:
            forms.append(word.upper())
        return [tuple(self._tokens(form)) for form in dict.fromkeys(forms)]

    def transcribe(self, samples: Array, quickly: bool = False) -> str:
        """OpenAI's beam search, ranked by the score per token. A text that goes round in circles is the last resort."""
        ((_, memory),) = self._encoder(
            [self._embed_briefly(samples, True) if quickly else self._embed(samples, WINDOW, 0)]
        )
        step, beam = self.stepper(memory), 1 if quickly else _BEAM
        paths: list[tuple[float, int, list[int]]] = [(0.0, 0, [])]  # score, parent and tokens
        ended: list[tuple[float, int, list[int]]] = []
        for length in range(self.most_tokens(len(samples) / RATE)):
            logs = step([parent for _, parent, _ in paths], [tokens[-1] for *_, tokens in paths if tokens])
            if not length:
                logs[:, self._settings.get("begin_suppress_tokens") or []] = -math.inf
            top = (logs + torch.tensor([score for score, *_ in paths])[:, None]).flatten().topk(2 * beam)
            steps = [divmod(place, logs.shape[1]) for place in top.indices.tolist()]
            grown = [
                (score, parent, [*paths[parent][2], token])
                for score, (parent, token) in zip(top.values.tolist(), steps, strict=True)
            ]
            ended += [path for path in grown[:beam] if path[2][-1] == self.end]
            paths = [path for path in grown if path[2][-1] != self.end][:beam]
            if len(ended) >= beam:
                break
        ranked = sorted(ended or paths, key=lambda path: -path[0] / len(path[2]))
        return min((self.text(tokens).strip() for *_, tokens in ranked), key=_is_circling)
