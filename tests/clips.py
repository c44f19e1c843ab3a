"""Test recordings in the forms that cameras and editors save."""

from fractions import Fraction

import av
import cv2
import numpy as np
from avfuse.arrays import generator
from avfuse.corpora import demo
from avfuse.io.media import change_rate

WORDS = ("save", "two", "boats")


def sentence(words=WORDS, talker=1, seed=0):
    """Pictures at 25 frames a second, and samples at 16 kHz."""
    return demo.synthesise(talker, words, generator("test", seed))


def write_clip(
    path, pictures, samples, *, fps=25, times=None, video="libx264", audio="aac", pixels="yuv420p", rate=16000,
    layout="mono", delay=0.0, aspect=None, rotation=0, options=None,
):  # fmt: skip
    """`pictures` (25 a second) are shown at `times` (default: `fps`). The sound starts `delay` late."""
    with av.open(str(path), "w", options=options or {}) as container:
        if pictures is not None:
            picture_stream = container.add_stream(video, Fraction(fps))
            picture_stream.cctx.height, picture_stream.cctx.width = pictures[0].shape
            picture_stream.cctx.pix_fmt, picture_stream.cctx.bit_rate = pixels, 40 * pictures[0].size
            picture_stream.cctx.options = {"preset": "ultrafast", "crf": "18"} if video == "libx264" else {}
            tick = Fraction(1, 1000) if times is not None else 1 / Fraction(fps)
            picture_stream.cctx.time_base = tick
            if aspect:
                picture_stream.cctx.sample_aspect_ratio = aspect
            if rotation:
                picture_stream.set_display_rotation(rotation)
        if samples is not None:
            sound_stream = container.add_stream(audio, rate, layout=layout)
        if pictures is not None:
            for time in np.arange(0, len(pictures) / 25 - 1e-6, 1 / float(fps)) if times is None else times:
                frame = av.VideoFrame.from_ndarray(
                    np.ascontiguousarray(pictures[min(round(time * 25), len(pictures) - 1)]), "gray"
                )
                frame.pts, frame.time_base = round(time / tick), tick
                container.mux(picture_stream.encode(frame))
            container.mux(picture_stream.encode(None))
        if samples is not None:
            channel = change_rate(samples, 16000, rate)[round(delay * rate) :]
            frame = av.AudioFrame.from_ndarray(np.tile(channel, (1 + (layout == "stereo"), 1)), "fltp", layout)
            frame.rate, frame.pts, frame.time_base = rate, round(delay * rate), Fraction(1, rate)
            container.mux(sound_stream.encode(frame))
            container.mux(sound_stream.encode(None))
    return path


def on_canvas(picture, width, height, zoom):
    canvas = np.full((height, width), picture[0, 0], np.uint8)
    large = cv2.resize(picture, None, fx=zoom, fy=zoom)
    top, left = (height - len(large)) // 2, (width - len(large)) // 2
    canvas[top : top + len(large), left : left + len(large)] = large
    return canvas
