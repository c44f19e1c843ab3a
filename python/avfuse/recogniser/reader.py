"""Scoring and decoding utterances with one choice of streams."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.search import Scores, Search, best_paths, lattices
from avfuse.errors import AvfuseError
from avfuse.fusion.evidence import Evidence
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import Keyed
from avfuse.lang.lang import Lang, bare
from avfuse.models.views import Observation
from avfuse.recogniser import signs
from avfuse.recogniser.confidence import predictors
from avfuse.recogniser.lattice import best_paths_of
from avfuse.recogniser.timing import timed_words
from avfuse.recogniser.transcript import Word

Streams = Literal["both", "audio", "video"]


def systems_of(system: System) -> dict[Streams, System]:
    return {"both": system, "audio": system.audio_only, "video": system.video_only}


@dataclass(frozen=True)
class Scored:
    """An utterance as the streams judge it."""

    start: float  # seconds
    likes: Array  # (frames, pdfs), fused
    weights: Array  # (frames, 2) of the audio and the video
    loud: Array  # (frames,) where the sound is used and loud
    voiced: bool  # the sound is used, and changes as speech would
    buried: bool  # it does, but under loud noise, and no still face says that it is all noise
    mouthed: bool  # the lips are used, and move as in speech


@dataclass(frozen=True)
class Reading:
    """The best path through one graph. Its words' confidences are still posteriors."""

    words: tuple[Word, ...]
    predictors: tuple[Array, ...]  # of whether each word is right
    unknown: tuple[Word, ...]  # where the path took the unknown word
    fit: signs.Fit
    cut: bool  # whether it starts or ends in speech
    lattice: bytes
    graph: Path


def _scores(likes: Sequence[Array]) -> Scores[str]:
    def scores(keys: Collection[str] | None) -> Iterator[Keyed]:
        return ((str(number), each) for number, each in enumerate(likes) if keys is None or str(number) in keys)

    return scores


class Reader:
    """`shift` is the seconds between HMM frames."""

    def __init__(self, fuser: Fuser, lang: Lang, audio_weight: float, shift: float) -> None:
        self.fuser, self.shift, self._lang, self._audio_weight = fuser, shift, lang, audio_weight
        names = {number: bare(name) for name, number in lang.phones.ids.items()}
        self._phone_of = np.unique([names.get(n, "") for n in fuser.transitions.phone], return_inverse=True)[1]
        self._column_of = np.searchsorted(fuser.pdfs, fuser.transitions.pdf)

    def score(self, observation: Observation, evidence: Evidence, start: float = 0.0) -> Scored:
        fuser, sound, video = self.fuser, observation.sound, evidence.likes[1]
        assert sound
        step = self.shift * len(observation.times) / len(sound.levels)
        voiced = evidence.likes[0] is not None and signs.sound_changes(sound, step)
        mouthed = video is not None and signs.lips_move(video, observation.seen > 0, fuser.silent, self.shift)
        still = evidence.present[:, 1].mean() > 0.5 and not mouthed
        buried = voiced and not still and signs.is_buried(sound, step)
        loud = signs.loud_frames(observation.levels, self.shift) & voiced
        likes, weights = fuser.fuse(evidence, self._audio_weight), evidence.weights(self._audio_weight)
        return Scored(start, likes, weights, loud, voiced, buried, mouthed)

    def score_all(self, observations: Sequence[Observation]) -> list[Scored]:
        return [self.score(*pair) for pair in zip(observations, self.fuser.evidence(observations), strict=True)]

    def fit(self, scored: Scored, alignment: Array) -> signs.Fit:
        moves = ~self.fuser.transitions.is_loop[alignment]
        return signs.fit_of(scored.likes, scored.loud, self._column_of[alignment], moves, self.fuser.silent, self.shift)

    def is_speech(self, alignment: Array) -> Array:
        return np.asarray(~self.fuser.silent[self._column_of[alignment]])

    def alignments(self, likes: Sequence[Array], search: Search) -> list[Array]:
        """Each best path's transition ids. This is faster than `read`."""
        found = best_paths(self.fuser.routing, search, _scores(likes), alignments=True)
        return [found.get(str(number), np.zeros(0, int)) for number in range(len(likes))]

    def _is_made_of(self, word: Word, phones: Collection[str]) -> bool:
        return all(phone.text in phones for phone in word.phones)

    def read(self, utterances: Sequence[Scored], search: Search) -> list[Reading]:
        if not utterances:
            return []
        search = search.bounded() if self.fuser.is_visual else search
        found = lattices(self.fuser.routing, search, _scores([each.likes for each in utterances]), text=True)
        if len(found) < len(utterances):
            raise AvfuseError("the search found no path through the model's graph")
        paths, lang, readings = best_paths_of(found, search.acoustic_scale, self._phone_of), self._lang, []
        for number, each in enumerate(utterances):
            path = paths[str(number)]
            said = [lang.word_names[word] for word in path.words]
            timed = timed_words(
                said, path.alignment, path.posteriors, self.fuser.transitions, lang, each.start, self.shift
            )
            audible = [word for word in timed if not self._is_made_of(word, lang.phones.silences)]
            unknown = tuple(word for word in audible if self._is_made_of(word, [lang.phones.garbage]))
            words = tuple(word for word in audible if word not in unknown)
            fit = self.fit(each, path.alignment)
            rows = tuple(predictors(w.confidence, self._misfit(w, fit, each.start), fit.misfit) for w in words)
            cut = bool(self.is_speech(path.alignment[[0, -1]]).any())
            readings.append(Reading(words, rows, unknown, fit, cut, found[str(number)], search.graph))
        return readings

    def _misfit(self, word: Word, fit: signs.Fit, start: float) -> float:
        first, last = (round((time - start) / self.shift) for time in (word.start, word.end))
        return float(fit.ranks[first:last].mean())
