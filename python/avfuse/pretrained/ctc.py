"""CTC models of the wav2vec 2.0 family (Baevski et al. 2020), which spell what they hear."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.pretrained import RATE
from avfuse.pretrained.network import HOP, Network, Stepper, check_tokens, check_whole

_OVERHANG = 80  # samples by which a frame's window is longer than its hop
_NEVER = -1e4


def _running(entering: Tensor, staying: Tensor) -> Tensor:
    """In logs, x[t + 1] = (x[t] + entering[t]) * staying[t] from x[0] = 0, for each row."""
    sums = staying.cumsum(-1)
    return functional.pad(sums + (entering[:, :-1] - sums + staying).logcumsumexp(-1), (1, 0), value=_NEVER)


class _Speller:
    """Each next token's probability from CTC's prefix probabilities (Graves 2012, section 7.5.2)."""

    def __init__(self, logs: Tensor, blank: int, barred: Sequence[int]) -> None:
        self._logs, self._blank, self._barred = logs.double(), blank, list(barred)
        # For each hypothesis and each gap between frames: its probability if it ends in a blank, or in its last token.
        self._blanks = functional.pad(self._logs[:, blank].cumsum(0), (1, 0))[None]
        self._tokens = torch.full_like(self._blanks, _NEVER)
        self._last = torch.tensor([blank])

    def __call__(self, parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
        if tokens:
            rows, new = torch.tensor(parents), torch.tensor(tokens)
            unrepeated = self._tokens[rows].masked_fill((self._last[rows] == new)[:, None], _NEVER)
            self._tokens = _running(self._blanks[rows].logaddexp(unrepeated), self._logs[:, new].T)
            self._blanks, self._last = _running(self._tokens, self._logs[:, self._blank]), new
        either = self._blanks.logaddexp(self._tokens)
        top = either.max(1, keepdim=True).values
        scores = ((either[:, :-1] - top).exp() @ self._logs.exp() + 1e-300).log() + top
        scores[range(len(scores)), self._last] = (self._blanks[:, :-1] + self._logs[:, self._last].T).logsumexp(1)
        scores[:, self._barred] = _NEVER
        scores[:, self._blank] = either[:, -1]
        return scores.log_softmax(1).float()


class Ctc(Network):
    spells = True
    tokens_per_second = 30

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        safely = {"local_files_only": True, "trust_remote_code": False}
        model, report = transformers.AutoModelForCTC.from_pretrained(
            folder,
            use_safetensors=True,
            attn_implementation="eager",  # config.json could otherwise name a kernel to download
            dtype=dtype,
            output_loading_info=True,
            **safely,
        )
        super().__init__(model)
        self._extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
        self._tokenizer = tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        check_whole(folder, [name for name in report["missing_keys"] if not name.endswith("masked_spec_embed")])
        check_tokens(folder, len(tokenizer), model.config.vocab_size)
        if (rate := self._extractor.sampling_rate) != RATE:
            raise AvfuseError(f"{folder} takes sound at {rate} Hz, and only {RATE} Hz is supported")
        self.end = tokenizer.pad_token_id  # the blank
        symbols = tokenizer.convert_ids_to_tokens(range(model.config.vocab_size))
        marks = dict.fromkeys(tokenizer.all_special_tokens, "") | {tokenizer.word_delimiter_token: " "}
        self._letters: list[str] = [marks.get(symbol, symbol or "") for symbol in symbols]
        self._token_of = {letter.lower(): token for token, letter in enumerate(self._letters)}

    def save(self, folder: Path) -> None:
        for part in (self.model, self._extractor, self._tokenizer):
            part.save_pretrained(folder)

    @property
    def layers(self) -> nn.ModuleList:
        layers: nn.ModuleList = self.model.base_model.encoder.layers
        return layers

    def encode(self, samples: Array, for_words: bool) -> tuple[Tensor, Tensor]:
        values = self._extractor(np.pad(samples, _OVERHANG // 2), sampling_rate=RATE, return_tensors="pt").input_values
        output = self.model(values.to(self.model.device, self.model.dtype), output_hidden_states=True)
        middle, last = output.hidden_states[2 * len(self.layers) // 3], output.hidden_states[-1]
        return torch.cat([middle[0], last[0]], 1)[: len(samples) // HOP], output.logits[0].float().log_softmax(1)

    def stepper(self, memory: Tensor) -> Stepper:
        return _Speller(memory.cpu(), self.end, [token for token, letter in enumerate(self._letters) if not letter])

    def _tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self._token_of[letter] for letter in text.lower() if letter in self._token_of)

    def spellings(self, word: str) -> list[tuple[int, ...]]:
        return [self._tokens(f"{word} ")] if self._tokens(word) else []

    def loss(self, memory: Tensor, text: str) -> Tensor:
        wanted = torch.tensor(self._tokens(text), dtype=torch.long)
        return functional.ctc_loss(
            memory.cpu(), wanted, torch.tensor(len(memory)), torch.tensor(len(wanted)), self.end, "sum", True
        )

    def text(self, tokens: Sequence[int]) -> str:
        return "".join(self._letters[token] for token in tokens)

    def transcribe(self, samples: Array, quickly: bool = False) -> str:
        best = self.encode(samples, True)[1].argmax(1).tolist()
        return " ".join(self.text([token for token, _ in groupby(best)]).split())
