"""A file's sound on its clock: gaps are silent, and sound whose time has already passed is dropped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby

import av
import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.media.container import Media, open_media
from avfuse.io.media.mixing import Mixer
from avfuse.io.media.sources import MediaSource

# Seconds by which timestamps may disagree with the count of samples: containers round them, and recorders jitter.
_GAP, _OVERLAP, _LATE_START = 0.06, 0.04, 0.002


@dataclass(frozen=True)
class _Run:
    """Frames of one form that follow each other without a break."""

    number: int
    form: tuple[str, str, int]  # sample format, layout and rate
    gap: float  # seconds after the end of the run before; negative where they overlap


def _runs(media: Media) -> Iterator[tuple[_Run, av.AudioFrame]]:
    run, clock = None, media.origin
    for frame in media.frames(media.sound):
        if run is None and not media.video and frame.time is not None:
            clock = frame.time
        gap = frame.time - clock if media.timed and frame.time is not None else 0.0
        if -_OVERLAP <= gap <= (_GAP if run else _LATE_START):
            gap = 0.0
        seconds = frame.samples / frame.rate
        if gap + seconds <= 0:
            continue
        form = frame.format.name, frame.layout.name, frame.rate
        if run is None or gap or form != run.form:
            run = _Run(run.number + 1 if run else 0, form, gap)
        clock += gap + seconds
        frame.pts = None
        yield run, frame


def _samples(run: _Run, frames: Iterable[av.AudioFrame]) -> Iterator[Array]:
    """A run as (samples, channels) blocks of up to a second, after its gap or without its overlap."""
    _, layout, rate = run.form
    channels, gap = av.AudioLayout(layout).nb_channels, round(run.gap * rate)
    for done in range(0, gap, rate):
        yield np.zeros((min(rate, gap - done), channels), np.float32)
    skip, packer = max(-gap, 0), av.AudioResampler("flt", frame_size=rate, threads=1)
    for frame in chain(frames, [None]):
        for packed in packer.resample(frame):
            block = packed.to_ndarray().reshape(-1, channels)
            if len(block) > skip:
                yield block[skip:]
            skip = max(skip - len(block), 0)


def sound_blocks(source: MediaSource, rate: int, channel: int | None = None) -> Iterator[Array]:
    """Mono float32 samples in [-1, 1]: the mix, or one `channel`, counted from 0. Exact zeros stand in gaps."""
    with open_media(source) as media:
        if not media.sound:
            return
        for run, pairs in groupby(_runs(media), key=lambda pair: pair[0]):
            _, layout, own_rate = run.form
            mixer = Mixer(layout if channel is None else "mono", own_rate, rate)
            for block in _samples(run, (frame for _, frame in pairs)):
                if not np.isfinite(block).all():
                    raise AvfuseError(f"{source}: the sound holds NaN or infinite samples")
                if channel is not None and channel >= block.shape[1]:
                    raise AvfuseError(f"{source}: there is no channel {channel}: it has {block.shape[1]}, from 0")
                yield from mixer.mix(block if channel is None else block[:, [channel]])
            yield from mixer.finish()


def read_sound(source: MediaSource, rate: int, channel: int | None = None) -> Array:
    """The whole sound track; empty where there is none."""
    return np.concatenate([np.zeros(0, np.float32), *sound_blocks(source, rate, channel)])
