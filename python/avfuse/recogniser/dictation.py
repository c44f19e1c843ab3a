"""From a recording to its words, in a pretrained model's own vocabulary and spelling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from avfuse.arrays import Array, moving_average
from avfuse.fusion.evidence import Evidence
from avfuse.models.views import Observation
from avfuse.pretrained.proposer import Proposals, Proposer, Streams
from avfuse.pretrained.rescoring import audio_share, posteriors
from avfuse.pretrained.writing import matches, written_words
from avfuse.recogniser.job import Job
from avfuse.recogniser.signs import sound_changes
from avfuse.recogniser.transcript import Phone, Segment, Transcript, Word
from avfuse.threads import threaded_map

_WINDOW, _EARLIEST_CHANGE, _EARLIEST_CUT, _LATEST_CUT = 14.0, 2.0, 4.67, 13.0  # seconds
_PAUSE = 15  # frames on either side, over which the best place to cut a window is judged
_CAPTION_GAP = 1.0  # seconds without words that end a segment


@dataclass(frozen=True)
class _Utterance:
    start: float
    streams: Streams
    memory: Array


class Dictation:
    """For one recording."""

    def __init__(self, job: Job, proposer: Proposer, weights: Sequence[float]) -> None:
        self._job, self._proposer, self._weights, self._shift = job, proposer, weights, job.loaded.shift
        self._end = 0.0  # of what has been heard

    def run(self, threads: int) -> Transcript:
        """With several threads, utterances are searched while later ones are heard."""
        words = [word for own in threaded_map(self._read, self._utterances(), threads) for word in own]
        return self._job.finish(self._end, list(_segments(words)))

    def _utterances(self) -> Iterator[_Utterance]:
        job, fuser, start = self._job, self._proposer.fuser, 0.0
        while (end := job.recording.read_until(start + _WINDOW)) > start:
            has_turns = job.follower.wanted or job.recording.has_company(start, end)
            if end == start + _WINDOW and not has_turns:  # a window that ends in a pause is encoded only once
                end = job.recording.pause_in(start, end, _EARLIEST_CUT, _LATEST_CUT) or end
            window = job.survey(fuser, (start, end))
            cut = end
            if end == start + _WINDOW:
                cut = self._last_change(start, end) or self._pause_in(start, self._proposer.streams(*window))
            turns = job.follower.turns((start, cut))
            if job.follower.wanted:
                turns = [turn for turn in turns if job.follower.speaker(*turn) == job.follower.wanted]
            parts = [window] if turns == [(start, end)] else job.observe(fuser, turns)
            for turn, seen in zip(turns, parts, strict=True):
                if utterance := self._heard(turn[0], *seen):
                    yield utterance
            job.recording.forget_before(cut)
            start = self._end = cut

    def _last_change(self, start: float, end: float) -> float | None:
        """Of speaker. A window that is cut there splits nobody's sentence."""
        changes = [time for time, _ in self._job.follower.turns((start, end))]
        return max((time for time in changes if _EARLIEST_CHANGE <= time - start <= _LATEST_CUT), default=None)

    def _pause_in(self, start: float, streams: Streams) -> float:
        """The time that is least like speech, by the model."""
        lead = moving_average(self._proposer.speech_lead(streams), _PAUSE)
        first, last = round(_EARLIEST_CUT / self._shift), round(_LATEST_CUT / self._shift)
        return round(start + (first + int(lead[first:last].argmin())) * self._shift, 2)

    def _heard(self, start: float, observation: Observation, evidence: Evidence) -> _Utterance | None:
        streams, sound = self._proposer.streams(observation, evidence), observation.sound
        assert sound and sound.memory is not None
        lips = (1 - audio_share(self._weights)) * streams.trust
        self._job.note(start + observation.times, np.column_stack([1 - lips, lips]))
        return _Utterance(start, streams, sound.memory) if sound_changes(sound, self._shift) else None

    def _read(self, utterance: _Utterance) -> list[Word]:
        (proposals,) = self._proposer.propose(utterance.streams, utterance.memory)
        return list(self._words(proposals, utterance.start, len(utterance.streams.audio)))

    def _words(self, proposals: Proposals, start: float, frames: int) -> Iterator[Word]:
        """A word's confidence is the posterior of the sentences that have it."""
        odds = posteriors(proposals.terms, self._weights)
        best = proposals.sentences[int(odds.argmax())]
        sure = np.zeros(len(best.words))
        for other, share in zip(proposals.sentences, odds, strict=True):
            sure[list(matches(best.words, other.words))] += share
        states, firsts, places = proposals.prefixes.alignment(best.words)
        times = (start + self._shift * np.r_[firsts, frames]).round(3)
        for text, spoken in written_words(best.text, self._proposer.to_words):
            confidence = round(float(sure[list(spoken)].min()), 3)
            phones = self._phones(states, times, np.flatnonzero(np.isin(places, spoken)), confidence)
            yield Word(text, phones[0].start, phones[-1].end, confidence, phones)

    def _phones(self, states: Array, times: Array, steps: Array, confidence: float) -> tuple[Phone, ...]:
        """Those of these steps of an alignment."""
        labels = [self._proposer.phones.labels[state] for state in states[steps]]
        runs = np.split(np.arange(len(steps)), [n for n, (_, place) in enumerate(labels) if n and not place])
        return tuple(
            Phone(labels[run[0]][0], float(times[steps[run[0]]]), float(times[steps[run[-1]] + 1]), confidence)
            for run in runs
        )


def _segments(words: Sequence[Word]) -> Iterator[Segment]:
    """One for each sentence, or for each stretch between long pauses."""
    first = 0
    for number, word in enumerate(words, 1):
        if number == len(words) or word.text[-1] in ".?!" or words[number].start - word.end > _CAPTION_GAP:
            yield Segment(words[first].start, word.end, tuple(words[first:number]))
            first = number
