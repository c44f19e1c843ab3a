"""An open media file: the tracks that a player would choose, and their frames on the file's clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from avfuse.errors import AvfuseError
from avfuse.io.media.clock import Clock
from avfuse.io.media.sources import MediaSource, ffmpeg_input

MAX_SECONDS = 4 * 3600
MAX_PIXELS = 4096 * 4096
_SHORTFALL = 0.5  # seconds by which a file may end before its header says
_LATE_START = 0.25  # seconds, from which it matters whether a header's duration counts from zero
_KEY_FRAME_GAP = 12.0  # seconds: a seek in an MPEG stream may land this long before a key frame
_STATE_DURATION = ("mov", "matroska", "flac", "nist")  # for other formats, FFmpeg estimates it
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails


@dataclass(frozen=True)
class Contents:
    seconds: float
    sample_rate: int  # 0 without sound
    frame_rate: float  # 0 without pictures


def _preferred(tracks: list[Any]) -> Any:
    """The first track that is marked as the default, or else the first."""
    return max(tracks, key=lambda track: bool(track.disposition & Disposition.default), default=None)


def _is_mistimed(packet: Any, frame: av.AudioFrame) -> bool:
    """MPEG streams stamp only some packets. FFmpeg counts on from those at the first sample rate, changed or not."""
    if packet.pos is not None or not packet.duration:
        return False
    seconds: float = packet.duration * float(packet.time_base)
    return abs(seconds * frame.rate / frame.samples - 1) > 0.01


class Media:
    """`sound` and `video` are the tracks to play, or None. A track that FFmpeg cannot decode is passed over."""

    def __init__(self, source: MediaSource, container: InputContainer, big_endian: bool) -> None:
        self.source, self._container, self._big_endian = source, container, big_endian
        sounds = list(container.streams.audio)
        videos = [track for track in container.streams.video if not track.disposition & _STILLS]
        self.sound = _preferred([track for track in sounds if track.cctx and track.cctx.rate])
        self.video = _preferred([track for track in videos if track.cctx])
        if (sounds or videos) and not (self.sound or self.video):
            raise AvfuseError(f"{source}: not a readable sound or video file: FFmpeg can decode none of its tracks")
        if self.video and not 0 < self.video.cctx.width * self.video.cctx.height <= MAX_PIXELS:
            raise AvfuseError(f"{source}: the picture is unreadable, or past the limit of 4096 x 4096 pixels")
        flags: Any = container.format.flags
        self._may_leap = bool(flags & Flags.ts_discont.value)
        self._seekable = not flags & Flags.no_timestamps.value
        # Bare sound, such as MP3 or WAV, holds no timestamps: FFmpeg makes them up from the first sample rate.
        self.timed = bool(self.video or self._may_leap or not flags & Flags.generic_index.value)
        self.origin = (container.start_time or 0) / av.time_base
        self._stated = (container.duration or 0) / av.time_base if isinstance(source, Path) else 0.0
        self._clock, self._reached = Clock(self._may_leap), self.origin
        if not self._may_leap:
            self._check_length(self._stated - self.origin)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise AvfuseError(f"{self.source}: longer than the limit of {MAX_SECONDS // 3600} hours")

    def _packets(self) -> Iterator[Any]:
        """Those of every track. A file that ends early is an error."""
        for packet in self._container.demux():
            played = packet.stream is self.sound or packet.stream is self.video
            if played:
                self._clock.place(packet)
            stamp = packet.pts if packet.pts is not None else packet.dts
            if packet.time_base and (played or not self._may_leap):
                tick = float(packet.time_base)
                begins = self._reached if stamp is None else stamp * tick
                self._reached = max(self._reached, begins + (packet.duration or 0) * tick)
                self._check_length(self._reached - self.origin)
            yield packet
        if self._container.format.name.startswith(_STATE_DURATION) and self._reached < self._stated - _SHORTFALL:
            raise AvfuseError(f"{self.source}: truncated: it ends at {self._reached:.2f} s of {self._stated:.2f} s")

    def _from_key_frame(self, packets: Iterator[Any], seconds: float) -> Iterator[Any]:
        """The packets from the last key frame before that time."""
        held: list[Any] = []
        for packet in packets:
            if self._reached - self.origin > seconds:
                held.append(packet)
                break
            if packet.is_keyframe:
                held.clear()
            held.append(packet)
        yield from held
        yield from packets

    def _decoder(self, track: Any) -> Callable[[Any], list[Any]]:
        track.cctx.thread_count = 1
        codec = track.cctx.name
        if not (self._big_endian and codec.endswith("le")):
            return av.Packet.decode
        # FFmpeg takes the samples of a big-endian WAV file, which Kaldi reads, for little-endian ones.
        swapped: Any = av.CodecContext.create(codec.removesuffix("le") + "be", "r")
        swapped.sample_rate, swapped.layout = track.cctx.rate, track.cctx.layout
        return lambda packet: swapped.decode(packet if packet.size else None)

    def frames(self, track: Any, start: float = 0.0) -> Iterator[Any]:
        """A track's frames, from some time before `start` seconds. A damaged packet is skipped."""
        decoder = self._decoder(track)
        packets: Iterator[Any] = (packet for packet in self._packets() if packet.stream is track)
        if start > 2 and self._may_leap:
            assert isinstance(self.source, Path)
            if start > _KEY_FRAME_GAP and not _has_joins(self.source, self.source.stat().st_mtime_ns):
                self._container.seek(int((self.origin + start - _KEY_FRAME_GAP) * av.time_base))
            packets = self._from_key_frame(packets, start - 1)
        elif start > 2 and self._seekable:
            self._container.seek(int((self.origin + start - 1) * av.time_base))
        for packet in packets:
            try:
                frames = decoder(packet)
            except av.InvalidDataError:
                continue
            for frame in frames:
                if track is self.sound and _is_mistimed(packet, frame):
                    frame.pts = None
                yield frame

    def read_through(self) -> bool:
        """Read to the end, and decode only the first picture. Returns whether the timestamps had a join."""
        unseen = self.video is not None
        if self.video:
            self.video.cctx.thread_count = 1
        for packet in self._packets():
            if unseen and packet.stream is self.video:
                try:
                    unseen = not packet.decode()
                except av.InvalidDataError:
                    continue
        if unseen:
            raise AvfuseError(f"{self.source}: none of its pictures can be decoded")
        return self._clock.moved

    def seconds(self, whole: bool) -> float:
        """The header's duration where that can be believed, and else the measured one."""
        doubtful = not self._stated or (self.origin > _LATE_START and not self._may_leap)
        joined = (whole or doubtful or self._may_leap) and self.read_through()
        measured = self._reached - self.origin
        estimated_badly = self._may_leap and abs(measured - self._stated) > _SHORTFALL
        return measured if doubtful or joined or estimated_badly else self._stated


@contextmanager
def open_media(source: MediaSource) -> Iterator[Media]:
    target, signature = ffmpeg_input(source)
    options = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
    try:
        with av.open(target, "r", options=options) as container:
            yield Media(source, container, big_endian=signature == b"RIFX")
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise AvfuseError(f"{source}: not a readable sound or video file, or truncated ({cause})") from None


@lru_cache(maxsize=8)
def _has_joins(path: Path, _changed: int) -> bool:
    """If so, a timestamp does not name one place in the file, and seeking is of no use."""
    with open_media(path) as media:
        return media.read_through()


def probe(source: MediaSource, whole: bool = False) -> Contents:
    """What a file holds. `whole` also finds truncation, and video without a picture that decodes."""
    with open_media(source) as media:
        frame_rate = float(media.video.guessed_rate or media.video.average_rate or 25) if media.video else 0.0
        return Contents(media.seconds(whole), media.sound.cctx.rate if media.sound else 0, frame_rate)
