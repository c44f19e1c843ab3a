"""The encoder, on a clip of any length, and the decoder, on many hypotheses at once. The names are Hugging Face's."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

WINDOW = 1500  # frames in 30 s
STAND_INS = 96  # frames, evenly spread, that stand for the rest of the silence up to 30 s
_STAND_IN_WEIGHT = 0.7  # in attention, each counts as the number of frames that it stands for, to this power
_QUERIES = 448  # attended at once: the longest text, and few enough for their scores to stay in the cache
Embedded = tuple[Tensor, Tensor | None]  # a clip's rows, and the bias of attention to them


class _Unset:
    """Without the random start, for which PyTorch would load its compiler."""

    def reset_parameters(self) -> None:
        return


class _Linear(_Unset, nn.Linear): ...


class _Conv(_Unset, nn.Conv1d): ...


class _Table(_Unset, nn.Embedding): ...


def _bias_for(memory: Tensor) -> Tensor | None:
    """In attention to (frames, width) that end in stand-ins."""
    if len(memory) == WINDOW:
        return None
    bias = memory.new_zeros(1, len(memory))
    bias[:, -STAND_INS:] = _STAND_IN_WEIGHT * math.log((WINDOW - len(memory)) / STAND_INS + 1)
    return bias


def _is_fused(rows: Tensor) -> bool:
    """Whether to use PyTorch's attention kernel. In bfloat16 on a processor, plain products are over twice as fast."""
    return not (rows.is_cpu and rows.dtype == torch.bfloat16)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    parts = []
    for block in torch.split(queries * queries.shape[-1] ** -0.5, _QUERIES, 2):
        scores = block @ keys.mT
        parts.append((scores if bias is None else scores + bias).softmax(-1) @ values)
    return torch.cat(parts, 2) if len(parts) > 1 else parts[0]


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.k_proj = _Linear(width, width, bias=False)
        self.v_proj, self.q_proj, self.out_proj = (_Linear(width, width) for _ in range(3))
        self._heads = heads

    def _split(self, rows: Tensor) -> Tensor:
        """(batch, length, width) to (batch, heads, length, width per head)."""
        return rows.view(*rows.shape[:-1], self._heads, -1).transpose(1, 2)

    def keys_and_values(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Laid out in memory as `forward` reads them."""
        keys, values = self._split(self.k_proj(rows)), self._split(self.v_proj(rows))
        return (keys, values) if _is_fused(rows) else (keys.mT.contiguous().mT, values.contiguous())

    def forward(self, rows: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
        attend = functional.scaled_dot_product_attention if _is_fused(rows) else _attend
        mixed = attend(self._split(self.q_proj(rows)), keys, values, bias)
        result: Tensor = self.out_proj(mixed.transpose(1, 2).flatten(2))
        return result


class _Layer(nn.Module):
    def __init__(self, config: Mapping[str, Any], side: str) -> None:
        super().__init__()
        width, heads, units = config["d_model"], config[f"{side}_attention_heads"], config[f"{side}_ffn_dim"]
        self.self_attn, self.self_attn_layer_norm = _Attention(width, heads), nn.LayerNorm(width)
        if side == "decoder":
            self.encoder_attn, self.encoder_attn_layer_norm = _Attention(width, heads), nn.LayerNorm(width)
        self.fc1, self.fc2 = _Linear(width, units), _Linear(units, width)
        self.final_layer_norm = nn.LayerNorm(width)

    def feed_forward(self, hidden: Tensor) -> Tensor:
        result: Tensor = self.fc2(functional.gelu(self.fc1(self.final_layer_norm(hidden))))
        return result


class Encoder(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width = config["d_model"]
        self.conv1 = _Conv(config["num_mel_bins"], width, 3, padding=1)
        self.conv2 = _Conv(width, width, 3, 2, padding=1)
        self.embed_positions, self.layer_norm = _Table(WINDOW, width), nn.LayerNorm(width)
        self.layers: Any = nn.ModuleList(_Layer(config, "encoder") for _ in range(config["encoder_layers"]))

    def embed(self, mel: Tensor, computed: int, stand_ins: int) -> Embedded:
        """The first `computed` frames of the padded clip, and then the stand-ins."""
        places = self.embed_positions.weight
        hidden = functional.gelu(self.conv2(functional.gelu(self.conv1(mel.to(places)[None]))))[0].T
        rows = hidden[:computed] + places[:computed]
        if not stand_ins:
            return rows, None
        spread = computed + (np.arange(stand_ins) + 0.5) * (WINDOW - computed) / stand_ins
        rows = torch.cat([rows, hidden[-2] + places[spread.astype(int)]])
        return rows, _bias_for(rows)

    def forward(self, clips: Sequence[Embedded]) -> list[tuple[Tensor, Tensor]]:
        """A middle layer's output and the last layer's, for each clip."""
        hidden, bias = pad_sequence([rows for rows, _ in clips], batch_first=True), clips[0][1]
        if len(clips) > 1:
            biases = [rows.new_zeros(len(rows)) if own is None else own[0] for rows, own in clips]
            bias = pad_sequence(biases, batch_first=True, padding_value=-math.inf)[:, None, None]
        middle = hidden
        for number, layer in enumerate(self.layers, 1):
            rows = layer.self_attn_layer_norm(hidden)
            hidden = hidden + layer.self_attn(rows, *layer.self_attn.keys_and_values(rows), bias)
            hidden = hidden + layer.feed_forward(hidden)
            if number == 2 * len(self.layers) // 3:
                middle = hidden
        last = self.layer_norm(hidden)
        return [(middle[n, : len(rows)], last[n, : len(rows)]) for n, (rows, _) in enumerate(clips)]


class Decoder(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width = config["d_model"]
        self.embed_tokens = _Table(config["vocab_size"], width)
        self.embed_positions, self.layer_norm = _Table(config["max_target_positions"], width), nn.LayerNorm(width)
        self.layers: Any = nn.ModuleList(_Layer(config, "decoder") for _ in range(config["decoder_layers"]))
        self.proj_out = _Linear(width, config["vocab_size"], bias=False)  # its weights are those of the tokens


class Decoding:
    """The decoder's state for a set of hypotheses about one clip, which share its keys and values."""

    def __init__(self, decoder: Decoder, memory: Tensor) -> None:
        self._decoder, memory = decoder, memory.to(decoder.embed_positions.weight)
        self._memory = [layer.encoder_attn.keys_and_values(memory[None]) for layer in decoder.layers]
        self._bias = _bias_for(memory)
        self._past: list[Tensor] = []  # each layer's keys and values

    def advance(self, parents: Sequence[int], tokens: Sequence[Sequence[int]], last: int = 1) -> Tensor:
        """Logits (hypotheses, the `last` new tokens, vocabulary). Only the first call may bring several tokens each."""
        past, self._past, decoder = self._past, [], self._decoder
        done, count, places = past[0].shape[3] if past else 0, len(tokens[0]), decoder.embed_positions.weight
        hidden = decoder.embed_tokens(torch.tensor(tokens, device=places.device)) + places[done : done + count]
        causal = None if past else hidden.new_full((count, count), -math.inf).triu(1)
        order = torch.tensor(parents, dtype=torch.long, device=places.device)
        for number, layer in enumerate(decoder.layers):
            rows = layer.self_attn_layer_norm(hidden)
            both = torch.stack(layer.self_attn.keys_and_values(rows))
            if past:
                both = torch.cat([past[number].index_select(1, order), both], 3)
            self._past.append(both)
            hidden = hidden + layer.self_attn(rows, both[0], both[1], causal)
            rows = layer.encoder_attn_layer_norm(hidden).flatten(0, 1)[None]
            hidden = hidden + layer.encoder_attn(rows, *self._memory[number], self._bias).view_as(hidden)
            hidden = hidden + layer.feed_forward(hidden)
        logits: Tensor = decoder.proj_out(decoder.layer_norm(hidden[:, -last:]))
        return logits.float()
