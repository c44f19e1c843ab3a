"""Whisper (Radford et al. 2023): its encoder on a clip of any length, and its decoder on many hypotheses at once.

The layers are those that `transformers` loads. They are run here because its own forward pass insists on 30 s of
sound, and copies the encoder's keys for every hypothesis at every step.
"""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avfuse.arrays import Array
from avfuse.pretrained import RATE
from avfuse.pretrained.network import HOP, Network, Stepper

_WINDOW = 1500  # frames in 30 s
_ENGLISH_ONLY_TOKENS = 51864  # a multilingual model has more
_BEAM, _MOST_COMPRESSION = 5, 2.4  # OpenAI's
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_QUERIES = 448  # attended at once: the longest text, and few enough for their scores to stay in the cache
_EDGE = 8  # frames of silence after a clip that are computed one by one
_STAND_INS = 96  # frames, evenly spread, that stand for the rest of the silence up to 30 s
_STAND_IN_WEIGHT = 0.7  # in attention, each counts as the number of frames that it stands for, to this power


def _heads(attention: Any, rows: Tensor) -> Tensor:
    """(batch, length, width) to (batch, heads, length, width per head)."""
    return rows.view(*rows.shape[:-1], attention.num_heads, -1).transpose(1, 2)


def _keys_and_values(attention: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Laid out in memory as `_attend` reads them."""
    keys, values = _heads(attention, attention.k_proj(rows)), _heads(attention, attention.v_proj(rows))
    return keys.mT.contiguous().mT, values.contiguous()


def _attend(attention: Any, rows: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """On a processor, this is over twice as fast as PyTorch's fused kernel."""
    parts = []
    for queries in (_heads(attention, attention.q_proj(rows)) * attention.scaling).split(_QUERIES, 2):
        scores = queries @ keys.mT
        parts.append((scores if bias is None else scores + bias).softmax(-1) @ values)
    mixed = torch.cat(parts, 2) if len(parts) > 1 else parts[0]
    result: Tensor = attention.out_proj(mixed.transpose(1, 2).flatten(2))
    return result


def _feed_forward(layer: Any, hidden: Tensor) -> Tensor:
    result: Tensor = layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
    return result


def _attention_bias(rows: int, dtype: torch.dtype) -> Tensor | None:
    """For a memory that ends in stand-ins."""
    if rows == _WINDOW:
        return None
    bias = torch.zeros(1, rows, dtype=dtype)
    bias[:, -_STAND_INS:] = _STAND_IN_WEIGHT * math.log((_WINDOW - rows) / _STAND_INS + 1)
    return bias


def _is_circling(text: str) -> bool:
    return len(text.encode()) > _MOST_COMPRESSION * len(zlib.compress(text.encode()))


class _Decoder:
    """The decoder's state for a set of hypotheses about one clip."""

    def __init__(self, model: Any, memory: Tensor) -> None:
        self._model, self._own = model, model.model.decoder
        self._memory = [_keys_and_values(layer.encoder_attn, memory[None]) for layer in self._own.layers]
        self._bias = _attention_bias(len(memory), memory.dtype)
        self._past: list[Tensor] = []  # each layer's keys and values

    def advance(self, parents: Sequence[int], tokens: Tensor) -> Tensor:
        """Logits (hypotheses, new tokens, vocabulary). Only the first call may bring several tokens each."""
        past, self._past = self._past, []
        done, count = past[0].shape[3] if past else 0, tokens.shape[1]
        hidden = self._own.embed_tokens(tokens) + self._own.embed_positions.weight[done : done + count]
        causal = None if past else torch.full((count, count), -math.inf, dtype=hidden.dtype).triu(1)
        for number, layer in enumerate(self._own.layers):
            rows = layer.self_attn_layer_norm(hidden)
            both = torch.stack(_keys_and_values(layer.self_attn, rows))
            if past:
                both = torch.cat([past[number][:, parents], both], 3)
            self._past.append(both)
            hidden = hidden + _attend(layer.self_attn, rows, both[0], both[1], causal)
            rows = layer.encoder_attn_layer_norm(hidden).flatten(0, 1)[None]  # all hypotheses share the one memory
            hidden = hidden + _attend(layer.encoder_attn, rows, *self._memory[number], self._bias).view_as(hidden)
            hidden = hidden + _feed_forward(layer, hidden)
        logits: Tensor = self._model.proj_out(self._own.layer_norm(hidden))
        return logits.float()


class Whisper(Network):
    spells = False
    tokens_per_second = 10

    def __init__(self, model: Any, extractor: Any, tokenizer: Any) -> None:
        super().__init__(model, extractor, tokenizer)
        self.end, self._settings = tokenizer.eos_token_id, model.generation_config
        self._barred = torch.zeros(model.config.vocab_size)
        self._barred[self._settings.suppress_tokens or []] = -math.inf
        self._barred[self.end + 1 :] = -math.inf  # time stamps and other marks

    @property
    def layers(self) -> nn.ModuleList:
        layers: nn.ModuleList = self.model.model.encoder.layers
        return layers

    @property
    def _prompt(self) -> list[int]:
        marks = ["startoftranscript", "notimestamps"]
        if self.model.config.vocab_size > _ENGLISH_ONLY_TOKENS:
            marks[1:1] = [self.language, "transcribe"]
        return list(self.tokenizer.convert_tokens_to_ids([f"<|{mark}|>" for mark in marks]))

    def _run_encoder(self, samples: Array, computed: int, stand_ins: int) -> list[Tensor]:
        """Each layer's output for the first `computed` frames of the padded clip, and then the stand-ins."""
        encoder = self.model.model.encoder
        mel = self.extractor(samples, sampling_rate=RATE, max_length=(computed + 4 * bool(stand_ins)) * HOP)
        hidden = torch.from_numpy(mel.input_features).to(self.model.dtype)
        hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(hidden))))[0].T
        places, bias = encoder.embed_positions.weight, None
        rows = hidden[:computed] + places[:computed]
        if stand_ins:
            spread = computed + (np.arange(stand_ins) + 0.5) * (_WINDOW - computed) / stand_ins
            rows = torch.cat([rows, hidden[-2] + places[spread.astype(int)]])
            bias = _attention_bias(len(rows), rows.dtype)
        hidden, outputs = rows[None], []
        for layer in encoder.layers:
            rows = layer.self_attn_layer_norm(hidden)
            hidden = hidden + _attend(layer.self_attn, rows, *_keys_and_values(layer.self_attn, rows), bias)
            hidden = hidden + _feed_forward(layer, hidden)
            outputs.append(hidden[0])
        return [*outputs[:-1], encoder.layer_norm(outputs[-1])]

    def encode(self, samples: Array, for_words: bool) -> tuple[Tensor, Tensor]:
        frames = len(samples) // HOP
        if not for_words:
            outputs = self._run_encoder(samples, frames, 0)
        elif frames + _EDGE + _STAND_INS < _WINDOW:
            outputs = self._run_encoder(samples, frames + _EDGE, _STAND_INS)
        else:
            outputs = self._run_encoder(samples, _WINDOW, 0)
        return torch.cat([outputs[2 * len(outputs) // 3 - 1], outputs[-1]], 1)[:frames], outputs[-1]

    def stepper(self, memory: Tensor) -> Stepper:
        decoder = _Decoder(self.model, memory.to(self.model.dtype))

        def step(parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
            fed = torch.tensor(tokens)[:, None] if tokens else torch.tensor([self._prompt])
            return (decoder.advance(parents, fed)[:, -1] + self._barred).log_softmax(-1)

        return step

    def loss(self, memory: Tensor, text: str) -> Tensor:
        tokens = self.tokenizer.encode(f" {text}".rstrip(), add_special_tokens=False)
        logits = _Decoder(self.model, memory).advance([], torch.tensor([self._prompt + tokens]))
        wanted = torch.tensor([*tokens, self.end])
        return functional.cross_entropy(logits[0, -len(wanted) :], wanted, reduction="sum")

    def language_of(self, samples: Array) -> str:
        if self.model.config.vocab_size <= _ENGLISH_ONLY_TOKENS:
            return "en"
        logits = _Decoder(self.model, self.encode(samples, True)[1]).advance([], torch.tensor([self._prompt[:1]]))
        marks: dict[str, int] = self._settings.lang_to_id
        return max(marks, key=lambda mark: float(logits[0, 0, marks[mark]])).strip("<|>")

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.backend_tokenizer.decode(list(tokens)))

    def spellings(self, word: str) -> list[tuple[int, ...]]:
        forms = [f" {word}", f" {word.capitalize()}"] if word else [",", ".", "?", "!"]
        if word in _DIGITS:
            forms += [str(_DIGITS.index(word)), f" {_DIGITS.index(word)}"]
        if len(word) == 1:
            forms.append(word.upper())
        encode = self.tokenizer.backend_tokenizer.encode
        return [tuple(encode(form, add_special_tokens=False).ids) for form in dict.fromkeys(forms)]

    def transcribe(self, samples: Array, quickly: bool = False) -> str:
        """OpenAI's beam search, ranked by the score per token. A text that goes round in circles is the last resort."""
        memory = self.encode(samples, True)[1] if quickly else self._run_encoder(samples, _WINDOW, 0)[-1]
        step, beam = self.stepper(memory), 1 if quickly else _BEAM
        paths: list[tuple[float, int, list[int]]] = [(0.0, 0, [])]  # score, parent and tokens
        ended: list[tuple[float, int, list[int]]] = []
        for length in range(self.most_tokens(len(samples) / RATE)):
            logs = step([parent for _, parent, _ in paths], [tokens[-1] for *_, tokens in paths if tokens])
            if not length:
                logs[:, self._settings.begin_suppress_tokens or []] = -math.inf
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
