"""Following the speaker through a recording: whose lips to read at each moment, and how far they are out of step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from avfuse.arrays import Array, moving_average
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.sync import Sync, best_lag, measure_sync
from avfuse.models.views import Observation
from avfuse.recogniser.recording import Recording
from avfuse.recogniser.signs import speech_lead
from avfuse.recogniser.splitting import Span
from avfuse.recogniser.turns import CHANCE, NOBODY, SURE, likeliest, speakers
from avfuse.vision.features import Lips
from avfuse.vision.motion import motion_of

_CELL = 0.1  # seconds for which a decision holds
_UNSEEN = -0.1  # a face's gain in a cell that does not show it
_SHORTEST_TURN, _BLINK = 0.5, 0.3  # seconds; the second is how long a face may be out of sight, and still speak
_BORNE = 0.05  # seconds of offset that are left to the weights' own guard


def _cell(time: float | Array) -> Array:
    return np.asarray(np.floor(np.asarray(time) / _CELL + 1e-6).clip(0), int)


def _spliced(faces: Mapping[int, Lips], shown: Array) -> Lips:
    """In each picture, the lips of the face that `shown` names."""
    rows = (shown[:, None] == list(faces)).argmax(axis=1), np.arange(len(shown))
    parts = [(lips.confidence, lips.features, lips.crops, motion_of(lips)) for lips in faces.values()]
    return Lips(next(iter(faces.values())).times, *(np.stack(column)[rows] for column in zip(*parts, strict=True)))


class Follower:
    """Times are on the sound's clock. With a `wanted` face, no other's lips are read."""

    def __init__(self, recording: Recording, wanted: int | None, usual: float) -> None:
        """`usual` is the `Sync.strength` of lips that say what is heard."""
        self._recording, self.wanted, self._usual = recording, wanted, usual
        self.offset: float | None = None  # seconds by which the sound is late, once sound and lips have been compared
        self._removed = 0.0  # the part of it that is undone here
        self._totals: dict[int, float] = {}  # the sync's score so far, by the blocks that the picture is late
        self._variance = 0.0
        self._shown: list[int] = []  # for each cell, the face whose lips are read
        self._speakers: list[int] = []

    def _lips_of(self, face: int, span: Span) -> Lips:
        return self._recording.lips(face, span[0] - self._removed, span[1] - self._removed)

    def shown_at(self, times: Array) -> Array:
        return np.asarray(np.array(self._shown or [NOBODY]).take(_cell(times), mode="clip"))

    def lips(self, span: Span) -> Lips:
        """Those to read in a span that has been surveyed."""
        cells = self._shown[int(_cell(span[0])) : int(_cell(span[1] - _CELL / 2)) + 1] or [NOBODY]
        faces = {face: self._lips_of(face, span) for face in dict.fromkeys(cells)}
        first, *others = faces.values()
        return _spliced(faces, self.shown_at(span[0] + first.times)) if others else first

    def speaker(self, start: float, end: float) -> int:
        """The face that speaks for most of that time, or NOBODY."""
        cells = self._speakers[int(_cell(start)) : int(_cell(end)) + 1] or self._speakers[-1:] or [NOBODY]
        face = max(cells, key=cells.count)
        return face if self._in_sight(face, start, end) else NOBODY

    def turns(self, span: Span) -> list[Span]:
        """The span, cut where the speaker changes. A short turn stays with its neighbour."""
        cuts = [span[0]]
        for cell in range(int(_cell(span[0])) + 1, min(int(_cell(span[1] - _SHORTEST_TURN)), len(self._speakers))):
            if self._speakers[cell] != self._speakers[cell - 1] and cell * _CELL - cuts[-1] >= _SHORTEST_TURN:
                cuts.append(round(cell * _CELL, 2))
        return list(zip(cuts, [*cuts[1:], span[1]], strict=True))

    def _decide(self, span: Span, shown: Array, speaking: Array) -> None:
        first = int(_cell(span[0]))
        for decisions, new in ((self._shown, shown), (self._speakers, speaking)):
            decisions += [NOBODY] * (first - len(decisions))
            decisions[first:] = new.tolist()

    def _update_offset(self, syncs: Mapping[int, Sync], step: float) -> int:
        """Add the evidence of the face that fits best at each lag. Returns the column of the syncs that is in step."""
        reach, removed = next(iter(syncs.values())).reach, round(self._removed / step)
        totals = np.max([sync.scores.sum(axis=0) for sync in syncs.values()], axis=0)
        for lag, total in enumerate(totals.tolist(), -reach - removed):
            self._totals[lag] = self._totals.get(lag, 0.0) + total
        self._variance += max(float(sync.variances.sum()) for sync in syncs.values())
        lag = best_lag(np.array([self._totals.get(n, 0.0) for n in range(-reach, reach + 1)]), self._variance, reach)
        self.offset = round(-lag * step, 3) + 0.0
        return int(np.clip(reach + lag + removed, 0, 2 * reach))

    def _attribute(self, span: Span, observation: Observation, lead: Array, syncs: Mapping[int, Sync]) -> None:
        size = next(iter(syncs.values())).size
        column = self._update_offset(syncs, size * observation.shift)
        blocks = _cell(span[0] + observation.times[::size][: len(lead) // size]) - _cell(span[0])
        counts = np.bincount(blocks).clip(1)
        usual = {face: self._usual * np.bincount(blocks, sync.variances) for face, sync in syncs.items()}
        gains = {}
        for face, sync in syncs.items():
            gain = np.bincount(blocks, sync.scores[:, column]) - CHANCE * usual[face]
            gains[face] = np.where(usual[face] > 0, gain, _UNSEEN)
        speech = moving_average(np.bincount(blocks, lead[::size][: len(blocks)]) / counts, 2)
        margin = (SURE - CHANCE) * usual.get(self.wanted or NOBODY, np.zeros(1))
        speaking = speakers(gains, speech, self.wanted, margin)
        shown = np.full(len(speech), self.wanted) if self.wanted else likeliest(gains, speech)
        self._decide(span, self._visible(span, shown, list(syncs)), speaking)

    def _in_sight(self, face: int, start: float, end: float) -> bool:
        return self._recording.cast.shows(face, start - self._removed - _BLINK, end - self._removed + _BLINK)

    def _visible(self, span: Span, shown: Array, faces: Sequence[int]) -> Array:
        """Where a face to be shown is long out of sight, the first of `faces` that is in sight takes its place."""
        if self.wanted or len(faces) < 2:
            return shown
        times = span[0] + _CELL * np.arange(len(shown))
        pairs = zip(shown.tolist(), times.tolist(), strict=True)
        return np.array([next((n for n in (own, *faces) if self._in_sight(n, t, t)), own) for own, t in pairs])

    def survey(self, fuser: Fuser, span: Span, heard: Observation, audio: Array | None) -> tuple[Lips, Array | None]:
        """Decide on a new stretch, from its sound's log-likelihoods. Returns its lips, and theirs if they are known."""
        faces = self._recording.faces_in(*span)
        seen = {face: replace(heard, lips=self._lips_of(face, span)) for face in faces}
        videos = dict(zip(faces, fuser.side(1, list(seen.values())), strict=True))
        if audio is None or not heard.heard.any() or not faces:
            liveliest = np.full(int(_cell(span[1]) - _cell(span[0])) + 1, self.wanted or (faces or [NOBODY])[0])
            shown = self._visible(span, liveliest, faces)
            self._decide(span, shown, shown)
        else:
            syncs = {
                face: measure_sync(seen[face], audio, video) for face, video in videos.items() if video is not None
            }
            self._attribute(span, heard, speech_lead(audio, fuser.silent), syncs)
        if abs((self.offset or 0.0) - self._removed) > _BORNE:
            self._removed = self.offset or 0.0
        elif len(shown_faces := set(self._shown[int(_cell(span[0])) :])) == 1 and (face := shown_faces.pop()) in seen:
            return seen[face].lips or self.lips(span), videos[face]
        return self.lips(span), None
