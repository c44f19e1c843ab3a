"""Adding the faces to a finished transcript: who there is, and who says each word."""

from dataclasses import replace

import numpy as np

from avfuse.recogniser.follower import Follower
from avfuse.recogniser.recording import Recording
from avfuse.recogniser.transcript import Face, Transcript


def _faces(recording: Recording) -> dict[int, Face]:
    """By the tracker's numbers."""
    faces = {}
    for rank, (number, place) in enumerate(recording.cast.faces().items(), 1):
        mouths = tuple((time, *boxes[number]) for time, boxes in recording.boxes if number in boxes)
        faces[number] = Face(rank, round(place.real, 1), round(place.imag, 1), mouths)
    return faces


def with_faces(transcript: Transcript, recording: Recording, follower: Follower) -> Transcript:
    """Where one face is wanted, what others say is left out."""
    faces = _faces(recording)
    ids = {number: face.id for number, face in faces.items()}
    ids |= {number: ids[own] for number, own in recording.cast.mistaken.items() if own in ids}

    def is_wanted(start: float, end: float) -> bool:
        return not follower.wanted or follower.speaker(start, end) == follower.wanted

    segments = []
    for segment in transcript.segments:
        words = [word for word in segment.words if is_wanted(word.start, word.end)]
        if words or not segment.words:
            said = tuple(replace(word, face=ids.get(follower.speaker(word.start, word.end))) for word in words)
            segments.append(replace(segment, words=said))
    shown = follower.shown_at(np.array([time for time, _ in recording.boxes]) + (follower.offset or 0)).tolist()
    return replace(
        transcript,
        segments=tuple(segments),
        mouths=tuple((time, *own.get(n, (0j, 0.0))) for (time, own), n in zip(recording.boxes, shown, strict=True)),
        unrecognised=tuple(each for each in transcript.unrecognised if is_wanted(each.start, each.end)),
        faces=tuple(faces.values()),
        offset=follower.offset,
    )
