"""A copy of a video with each face's mouth and id, the words and the audio's weight drawn on it."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.io.encode import write_video
from avfuse.io.media import probe, read_frames, sound_blocks
from avfuse.recogniser.transcript import Transcript
from avfuse.vision.tracker import MOUTH_HEIGHT, MOUTH_WIDTH

_RATE = 16000
_WIDTH, _PANEL = 640, 110  # pixels
_HISTORY = 4.0  # seconds of weight shown
_GREEN, _GREY = (90, 220, 120), (150, 150, 150)


def _panel(transcript: Transcript, weights: Array, now: float) -> Array:
    image = Image.new("RGB", (_WIDTH, _PANEL))
    draw = ImageDraw.Draw(image)
    segment = next((each for each in transcript.segments if each.start <= now < each.end), None)
    said = [word.text for word in segment.words if word.start <= now] if segment else []
    draw.text((_WIDTH / 2, 20), " ".join(said[-8:]), "white", ImageFont.load_default(24), "mm")
    top, bottom, left = 48, _PANEL - 10, 50
    for label, y in (("audio", top), ("video", bottom)):
        draw.text((6, y), label, _GREY, ImageFont.load_default(13), "lm")
        draw.line((left, y, _WIDTH, y), _GREY)
    recent = weights[(weights[:, 0] > now - _HISTORY) & (weights[:, 0] <= now)]
    points = [
        (_WIDTH - (now - time) / _HISTORY * (_WIDTH - left), bottom - share * (bottom - top)) for time, share in recent
    ]
    draw.line(points, _GREEN, 2)
    return np.asarray(image)


def _speaker(transcript: Transcript, now: float) -> int | None:
    """The face that said the latest word, while its segment lasts."""
    segment = next((each for each in transcript.segments if each.start <= now < each.end and each.words), None)
    if not segment:
        return None
    return next((word for word in reversed(segment.words) if word.start <= now), segment.words[0]).face


def _mark(image: Array, face: int, middle: Array, width: float, colour: tuple[int, int, int]) -> None:
    half = np.array([1, MOUTH_HEIGHT / MOUTH_WIDTH]) * width / 2
    first, last = (np.rint(corner).astype(int).tolist() for corner in (middle - half, middle + half))
    cv2.rectangle(image, first, last, colour, 2)
    cv2.putText(image, str(face), (last[0] + 4, last[1]), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 2)


def render(video: Path, transcript: Transcript, target: Path) -> None:
    if not probe(video).frame_rate:
        raise AvfuseError(f"{video} has no pictures to draw on")
    weights = np.array(transcript.audio_weight).reshape(-1, 2)
    boxes: dict[float, list[tuple[int, complex, float]]] = {}
    for face in transcript.faces:
        for time, centre, width in face.mouths:
            boxes.setdefault(time, []).append((face.id, centre, width))

    def pictures() -> Iterator[tuple[float, Array]]:
        for frame in read_frames(video, colour=True):
            zoom = _WIDTH / frame.image.shape[1]
            image = cv2.resize(frame.image, (_WIDTH, round(len(frame.image) * zoom)), interpolation=cv2.INTER_AREA)
            speaker = _speaker(transcript, frame.time)
            for face, centre, width in boxes.get(frame.time, ()):
                middle = zoom * np.array([centre.real, centre.imag]) * frame.stretch
                _mark(image, face, middle, zoom * width, _GREEN if face == speaker else _GREY)
            yield frame.time, np.vstack([image, _panel(transcript, weights, frame.time)])

    write_video(target, pictures(), sound_blocks(video, _RATE), _RATE)
