"""Writing a video file with sound."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.outputs import MARK
from avfuse.io.text import replacing

_TICK = Fraction(1, 1000)
# With its macroblock tree on, x264 gives other pictures at each run on some processors.
_X264 = {"preset": "veryfast", "crf": "20", "threads": "1", "mbtree": "0"}


def write_video(path: Path, pictures: Iterable[tuple[float, Array]], sound: Iterable[Array], rate: int) -> None:
    """H.264 and AAC, from (seconds, grey or RGB image) pairs and blocks of mono samples.

    Colour is for drawing on a recording: such a video is marked as one that a later command may replace.
    """
    if path.suffix.lower() not in (".mp4", ".mkv", ".mov"):
        raise AvfuseError(f"{path}: name the video .mp4, .mkv or .mov")
    with replacing(path) as partial, av.open(str(partial.absolute()), "w") as container:
        video = container.add_stream("libx264", 25, _X264)
        video.cctx.time_base = _TICK
        audio = container.add_stream("aac", rate, layout="mono")
        blocks, written = iter(sound), 0

        def sound_until(seconds: float) -> None:
            nonlocal written
            while written <= seconds * rate and (block := next(blocks, None)) is not None:
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[None], np.float32), "flt", "mono")
                frame.rate, frame.pts = rate, written
                written += len(block)
                container.mux(audio.encode(frame))

        for number, (seconds, image) in enumerate(pictures):
            even = np.ascontiguousarray(image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2])
            if number == 0:
                video.cctx.height, video.cctx.width = even.shape[:2]
                if even.ndim == 3:
                    container.metadata["comment"] = MARK
            picture = av.VideoFrame.from_ndarray(even, "gray" if even.ndim == 2 else "rgb24")
            picture.pts, picture.time_base = round(seconds / _TICK), _TICK
            container.mux(video.encode(picture))
            sound_until(seconds)
        sound_until(np.inf)
        container.mux(video.encode(None))
        container.mux(audio.encode(None))
