"""Sound and pictures from any container, on one timeline whose zero is the container's start."""

import io
import os
import re
import wave
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.tables import pipe

MAX_SECONDS = 4 * 3600
MAX_PIXELS = 4096 * 4096
_SHORTFALL = 0.5  # seconds by which a file may end before its header says
_PLANAR_8_BIT = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"})
_STATE_DURATION = ("mov", "matroska", "flac", "nist")  # for other formats, FFmpeg estimates it
_STREAMED_SIZE = 0x7FFF0000  # RIFF sizes from here up mean "unknown", as programs write to pipes


@dataclass(frozen=True)
class Command:
    """A shell pipeline, from a user's `wav.scp`, that prints a sound file."""

    text: str

    def __str__(self) -> str:
        return f"{self.text} |"

    def files(self) -> list[Path]:
        """The files that the command names, so that a change to one is noticed."""
        words = (word.strip("'\"") for word in re.findall(r"""'[^']*'|"[^"]*"|[^\s|<>]+""", self.text))
        return [Path(word) for word in words if os.path.isfile(word)]


@dataclass(frozen=True)
class Frame:
    time: float  # seconds
    image: Array  # (height, width) grey bytes, upright, with square pixels
    stretch: tuple[float, float] = (1.0, 1.0)  # image pixels per source pixel, in x and y


@dataclass(frozen=True)
class Contents:
    seconds: float
    sample_rate: int  # 0 without sound
    frame_rate: float  # 0 without pictures


def _video(container: InputContainer) -> Any:
    moving = (s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic)
    return next(moving, None)


@contextmanager
def _open(source: Path | Command) -> Iterator[InputContainer]:
    target: str | io.BytesIO
    if isinstance(source, Command):
        with pipe(source.text) as stream:
            target = io.BytesIO(stream.read())
    else:
        target = str(source.absolute())
        with source.open("rb") as file:
            head = file.read(8)
        if head[:4] == b"RIFF" and source.stat().st_size < int.from_bytes(head[4:], "little") < _STREAMED_SIZE:
            raise AvfuseError(f"{source}: truncated: the file is shorter than its header says")
    try:
        options = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
        with av.open(target, "r", options=options, metadata_errors="replace") as container:
            video = _video(container)
            if video and not 0 < video.width * video.height <= MAX_PIXELS:
                raise AvfuseError(f"{source}: the picture is unreadable, or past the limit of 4096 x 4096 pixels")
            if isinstance(source, Path) and (container.duration or 0) / av.time_base > MAX_SECONDS:
                raise AvfuseError(f"{source}: longer than the limit of {MAX_SECONDS // 3600} hours")
            yield container
    except (av.FFmpegError, ValueError) as error:  # the second where a stream changes its format midway
        cause = getattr(error, "strerror", error)
        raise AvfuseError(f"{source}: not a readable sound or video file, or truncated ({cause})") from None


def _origin(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _decode(container: InputContainer, stream: Any, source: Path | Command) -> Iterator[Any]:
    """The stream's frames. A damaged packet is skipped; a file that ends early is an error."""
    if stream:
        stream.codec_context.thread_count = 1
    reached = 0.0
    for packet in container.demux():
        stamp = packet.pts if packet.pts is not None else packet.dts
        if stamp is not None and packet.time_base:
            reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
            if reached - _origin(container) > MAX_SECONDS:
                raise AvfuseError(f"{source}: longer than the limit of {MAX_SECONDS // 3600} hours")
        if packet.stream is stream:
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                continue
    promised = (container.duration or 0) / av.time_base
    if (
        isinstance(source, Path)
        and container.format.name.startswith(_STATE_DURATION)
        and reached < promised - _SHORTFALL
    ):
        raise AvfuseError(f"{source}: truncated: it ends at {reached:.2f} s of {promised:.2f} s")


def probe(source: Path | Command, whole: bool = False) -> Contents:
    """What the header says. With `whole`, the file is also read to its end, which finds truncation."""
    with _open(source) as container:
        for _ in _decode(container, None, source) if whole else ():
            pass
        video, sounds = _video(container), container.streams.audio
        frame_rate = float(video.guessed_rate or video.average_rate or 25) if video else 0.0
        return Contents((container.duration or 0) / av.time_base, sounds[0].rate if sounds else 0, frame_rate)


def sound_blocks(source: Path | Command, rate: int) -> Iterator[Array]:
    """Mono float32 samples in [-1, 1]. Exact zeros stand where the sound starts late or has a gap."""
    with _open(source) as container:
        if not container.streams.audio:
            return
        resampler = av.AudioResampler("flt", "mono", rate, frame_size=rate)
        timed, origin, clock = bool(_video(container)), _origin(container), 0.0
        for frame in chain(_decode(container, container.streams.audio[0], source), [None]):
            pieces = [frame]
            if frame is not None:
                gap = frame.time - origin - clock if timed and frame.time is not None else 0.0
                if gap > (0.06 if clock else 0.002):
                    pieces[:0] = _silence(frame, round(gap * frame.rate))
                    clock += gap
                clock += frame.samples / frame.rate
                frame.pts = None
            for block in chain.from_iterable(map(resampler.resample, pieces)):
                samples = block.to_ndarray()[0]
                if not np.isfinite(samples).all():
                    raise AvfuseError(f"{source}: the sound holds NaN or infinite samples")
                yield samples


def _silence(like: av.AudioFrame, samples: int) -> list[av.AudioFrame]:
    """Silent frames in the format of `like`: one of at most a second, repeated."""
    frames = []
    for count, repeats in ((like.rate, samples // like.rate), (samples % like.rate, 1)):
        if count and repeats:
            frame = av.AudioFrame(like.format.name, like.layout.name, count)
            frame.rate = like.rate
            for plane in frame.planes:
                plane.update((b"\x80" if like.format.name.startswith("u8") else b"\0") * plane.buffer_size)
            frames += [frame] * repeats
    return frames


def read_sound(source: Path | Command, rate: int) -> Array:
    """The whole sound track; empty where there is none."""
    return np.concatenate([np.zeros(0, np.float32), *sound_blocks(source, rate)])


def wav_bytes(samples: Array, rate: int) -> bytes:
    """A 16-bit WAV file. Sound that would clip is scaled down."""
    buffer = io.BytesIO()
    gain = 32768 / max(1.0, float(np.abs(samples).max(initial=0)))
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.rint(samples * gain).clip(-32768, 32767).astype("<i2").tobytes())
    return buffer.getvalue()


def read_wav(path: Path, rate: int, start: float = 0.0, end: float | None = None) -> Array:
    """A span, in seconds, of a file that `wav_bytes` wrote, without decoding the rest."""
    with wave.open(str(path)) as file:
        own, length = file.getframerate(), file.getnframes()
        file.setpos(min(round(start * own), length))
        count = length if end is None else round(end * own) - round(start * own)
        samples = np.frombuffer(file.readframes(count), "<i2") / np.float32(32768)
    return samples if own == rate else change_rate(samples, own, rate)


def change_rate(samples: Array, old: int, new: int) -> Array:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "flt", "mono")
    frame.rate = old
    resampler = av.AudioResampler("flt", "mono", new)
    return np.concatenate([block.to_ndarray()[0] for block in resampler.resample(frame) + resampler.resample(None)])


def _grey(frame: av.VideoFrame) -> Array:
    if frame.format.name not in _PLANAR_8_BIT:
        frame = frame.reformat(format="yuv420p")
    luma: Any = frame.planes[0]
    return np.frombuffer(luma, np.uint8).reshape(-1, luma.line_size)[: frame.height, : frame.width]


def read_frames(
    path: Path, start: float = 0.0, end: float | None = None, colour: bool = False
) -> Generator[Frame, None, None]:
    """The pictures from `start` to `end` seconds, timed from `start`; none where the file has no video."""
    import cv2

    with _open(path) as container:
        stream = _video(container)
        if stream is None:
            return
        origin, period = _origin(container), 1 / float(stream.guessed_rate or 25)
        aspect = float(stream.sample_aspect_ratio or Fraction(1))
        if start > 2:
            container.seek(int((origin + start - 1) * av.time_base))
        time, turns = -period, None
        for frame in _decode(container, stream, path):
            stamped = frame.time is not None and frame.time - origin > time
            time = frame.time - origin if stamped else time + period
            if end is not None and time >= end:
                return
            if time < start - period / 2:
                continue
            image = frame.to_ndarray(format="rgb24") if colour else _grey(frame)
            if aspect != 1:
                image = cv2.resize(image, None, fx=aspect, fy=1)
            turns = round(frame.rotation / 90) % 4 if turns is None else turns
            if turns:
                image = cv2.rotate(
                    image, (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)[turns - 1]
                )
            yield Frame(time - start, image, (1.0, aspect) if turns % 2 else (aspect, 1.0))
