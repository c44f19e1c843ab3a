"""From a recording to its words."""

from collections.abc import Sequence

from avfuse.recogniser.job import Job
from avfuse.recogniser.reader import Reading, Scored
from avfuse.recogniser.slots import sentences_in
from avfuse.recogniser.splitting import WINDOW, Span, rests, split
from avfuse.recogniser.transcript import Segment, Transcript, Unrecognised
from avfuse.recogniser.verdict import is_snug, judge, likelier

_ONE_UTTERANCE = 1.5  # times the longest training utterance


class Transcriber:
    """For one recording."""

    def __init__(self, job: Job) -> None:
        self._job, self._loaded, self._reader = job, job.loaded, job.loaded.reader(job.streams)
        self._slots = job.loaded.model.use.slots
        self._segments: list[Segment] = []
        self._unrecognised: list[Unrecognised] = []

    def run(self) -> Transcript:
        job = self._job
        end = job.recording.read_until(WINDOW)
        if end < WINDOW and end <= _ONE_UTTERANCE * self._loaded.model.use.longest:
            self._read_short(end)
            return job.finish(end, self._segments, self._unrecognised)
        start = 0.0
        while True:
            end = job.recording.read_until(start + WINDOW)
            (window,) = self._reader.read([job.score_new(self._reader, (start, end))], self._loaded.loose)
            ended = end < start + WINDOW
            start = self._read_parts(window, (start, end), ended)
            if ended:
                break
            job.recording.forget_before(start)
        spoken = [segment for segment in self._segments if segment.words]
        return job.finish(end, spoken, sorted(self._unrecognised, key=lambda each: each.start))

    def _read_short(self, end: float) -> None:
        """As the recipe reads an utterance, unless the recording proves to hold several sentences."""
        scored = self._job.score_new(self._reader, (0.0, end))
        if not (scored.voiced or scored.mouthed):
            self._segments.append(Segment(0.0, round(end, 3), ()))
            return
        (reading,) = self._best_readings([scored])
        sentences = self._sentences(reading)
        if sentences and sentences[0] > 1:
            self._read_parts(reading, (0.0, end), ended=True)
        else:
            self._keep(scored, end, reading)

    def _read_parts(self, first_pass: Reading, window: Span, ended: bool) -> float:
        """Read each utterance of a window on its own, and return where the next window starts."""
        spans, following = split(first_pass.words, self._loaded.slots, window, ended)
        between = rests(spans, window[0], following)
        scored = self._job.score_parts(self._reader, [*spans, *between])
        spoken = {span: each for span, each in zip(spans, scored, strict=False) if each.voiced or each.mouthed}
        for (span, each), reading in zip(spoken.items(), self._best_readings(list(spoken.values())), strict=True):
            self._keep(each, span[1], reading)
        for (start, end), each in zip(between, scored[len(spans) :], strict=True):
            if each.voiced:
                self._unrecognised.append(Unrecognised(round(start, 3), round(end, 3), "", False))
        return following

    def _best_readings(self, utterances: Sequence[Scored]) -> list[Reading]:
        """By the graph that was scored. Where a fixed grammar fits badly, its loosened form gets a try."""
        readings = self._reader.read(utterances, self._loaded.model.search)
        if not self._slots:
            return readings
        unfinished = {n for n, each in enumerate(readings) if len(each.words) < self._slots}
        doubted = [n for n, each in enumerate(readings) if n in unfinished or not is_snug(each, self._loaded.shift)]
        if doubted:
            others = self._reader.read([utterances[n] for n in doubted], self._loaded.loose)
            for number, other in zip(doubted, others, strict=True):
                readings[number] = (
                    other if number in unfinished else likelier(readings[number], other, self._loaded.slots)
                )
        return readings

    def _sentences(self, reading: Reading) -> tuple[int, int] | None:
        """How many whole and how many broken sentences of a fixed grammar there are."""
        if not self._slots:
            return None
        if reading.graph == self._loaded.model.search.graph:
            return 1, 0
        parts = sentences_in([word.text for word in reading.words], self._loaded.slots)
        whole = sum(len(part) == self._slots for part in parts)
        return whole, len(parts) - whole

    def _keep(self, scored: Scored, end: float, reading: Reading) -> None:
        calibration = self._loaded.calibration(self._job.streams)
        segment, unrecognised = judge(scored, end, reading, calibration, self._sentences(reading))
        self._segments.append(segment)
        self._unrecognised += unrecognised
