"""From several channels to one, without losing what they hold in opposite phase."""

import re

import av
import numpy as np

from avfuse.arrays import Array

_OPPOSED, _IN_PHASE = -0.4, 0.1  # correlations; between the two, a channel keeps the sign that it had
_LOUDSPEAKERS = re.compile(r"stereo|2 channels|quad.*|[2-7]\.[01](\(.*\))?")  # the layouts that FFmpeg mixes down


class Mixer:
    """Takes blocks of (samples, channels) float32 in one layout, and gives mono samples at `new_rate`."""

    def __init__(self, layout: str, rate: int, new_rate: int) -> None:
        self._layout = layout if _LOUDSPEAKERS.fullmatch(layout) else "mono"
        self._rate = rate
        self._signs = np.ones(av.AudioLayout(layout).nb_channels, np.float32)
        idle = self._layout == "mono" and rate == new_rate
        self._resampler = None if idle else av.AudioResampler("flt", "mono", new_rate, threads=1)

    def _in_phase(self, block: Array) -> Array:
        """Each channel is turned over where it opposes the louder channel that is most like it."""
        centred = np.ascontiguousarray(block.T)
        centred = centred - centred.mean(axis=1, keepdims=True)
        products = (centred @ centred.T).astype(np.float64)
        levels = np.sqrt(products.diagonal())
        correlations = products / (np.outer(levels, levels) + 1e-30)
        loudest_first = np.argsort(-levels, kind="stable")
        for rank, channel in enumerate(loudest_first[1:], 1):
            louder = loudest_first[:rank]
            likest = louder[np.abs(correlations[channel, louder]).argmax()]
            if correlations[channel, likest] < _OPPOSED:
                self._signs[channel] = -self._signs[likest]
            elif correlations[channel, likest] > _IN_PHASE:
                self._signs[channel] = self._signs[likest]
        return block if self._signs.min() > 0 else block * self._signs

    def mix(self, block: Array) -> list[Array]:
        if block.shape[1] > 1:
            block = self._in_phase(block)
            if self._layout == "mono":
                block = block.mean(axis=1)
        if self._resampler is None:
            return [block.reshape(-1)]
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block).reshape(1, -1), "flt", self._layout)
        frame.rate = self._rate
        return [each.to_ndarray()[0] for each in self._resampler.resample(frame)]

    def finish(self) -> list[Array]:
        return [each.to_ndarray()[0] for each in self._resampler.resample(None)] if self._resampler else []
