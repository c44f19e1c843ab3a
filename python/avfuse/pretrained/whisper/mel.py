"""Whisper's input: a log-mel spectrogram, 100 frames a second."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from avfuse.arrays import Array
from avfuse.pretrained import RATE

_WINDOW, _HOP = 400, 160
_KNEE, _KNEE_MELS, _MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)  # Slaney's scale is linear up to the knee, in hertz
_RANGE = 8  # powers of ten below the loudest value


@cache
def _filters(count: int) -> Array:
    """(count, frequencies): triangles of equal area (Slaney 1998)."""
    mels = np.linspace(0, _KNEE_MELS + _MELS_PER_LOG * np.log(RATE / 2 / _KNEE), count + 2)
    edges = _KNEE * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, own, (0, 2 / (own[2] - own[0]), 0)) for own in corners], np.float32)


def log_mel(samples: Array, length: int, count: int) -> Tensor:
    """(count, frames), of the samples cut or padded with silence to that length."""
    padded = torch.tensor(np.pad(samples[:length], (0, max(length - len(samples), 0))), dtype=torch.float32)
    spectra = torch.stft(padded, _WINDOW, _HOP, window=torch.hann_window(_WINDOW), return_complex=True)
    logs = (torch.from_numpy(_filters(count)) @ spectra[:, :-1].abs().square()).clamp(min=1e-10).log10()
    return (logs.maximum(logs.max() - _RANGE) + 4) / 4
