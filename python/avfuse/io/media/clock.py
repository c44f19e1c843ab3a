"""One clock for a file whose timestamps start again or leap midway, as those of joined MPEG streams do."""

import math
from typing import Any

_STEP_BACK = 0.25  # seconds by which a track's timestamps may fall without having started again
_LEAP = 10.0  # seconds: the longest gap that FFmpeg believes of a format that allows leaps
_APART = 2.0  # seconds by which two tracks may differ at one join


class Clock:
    """Every track is moved by the same amount at a join, so that sound and pictures stay together."""

    def __init__(self, may_leap: bool) -> None:
        self.moved = False
        self._longest_gap = _LEAP if may_leap else math.inf
        self._shift = 0.0  # seconds added since the latest join
        self._end = -math.inf  # how far any track has come
        self._tracks: dict[int, tuple[float, float]] = {}  # each track's latest decoding time, and its shift

    def place(self, packet: Any) -> None:
        """Put a packet's timestamps on the clock. Packets must come in the file's order."""
        if packet.dts is None:
            return
        tick = float(packet.time_base)
        decoded = packet.dts * tick
        if packet.pts is not None and not -_STEP_BACK <= packet.pts * tick - decoded <= self._longest_gap:
            packet.pts = packet.dts + (packet.duration or 0)  # FFmpeg guessed it from a packet beyond the join
        shown = decoded if packet.pts is None else packet.pts * tick
        latest, shift = self._tracks.get(packet.stream_index, (None, self._shift))
        if latest is not None and not latest - _STEP_BACK <= decoded + shift <= self._end + self._longest_gap:
            joined_by_another = shift != self._shift and abs(shown + self._shift - self._end) < _APART
            if not joined_by_another:
                self._shift, self.moved = self._end - shown, True
            shift = self._shift
            latest = None
        guessed = packet.pos is None and packet.stream.type == "audio"  # by FFmpeg, perhaps at an earlier sample rate
        if latest is None or not guessed:
            self._tracks[packet.stream_index] = decoded + shift, shift
        self._end = max(self._end, shown + shift + (packet.duration or 0) * tick)
        if shift:
            packet.dts += round(shift / tick)
            if packet.pts is not None:
                packet.pts += round(shift / tick)
