"""Recognising and aligning whole recordings with a `model/` folder."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.align import force_align, training_graphs
from avfuse.decoding.search import lattices
from avfuse.errors import AvfuseError, some
from avfuse.fusion.fuser import Fuser
from avfuse.io.media import sound_blocks
from avfuse.io.tables import Keyed, finite_matrix
from avfuse.kaldi import programs
from avfuse.lang.lang import Lang, bare, make_lang
from avfuse.lang.lexicon import fit_to_phones, is_arpabet, look_up
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.models.streams import details_of, front_end_of
from avfuse.models.views import Observation
from avfuse.recogniser.folder import load_model
from avfuse.recogniser.recording import Recording
from avfuse.recogniser.timing import read_best_path, timed_words
from avfuse.recogniser.transcript import Segment, Transcript, Word
from avfuse.vision.features import Lips

Streams = Literal["both", "audio", "video"]
Span = tuple[float, float]
MAX_ALIGN_SECONDS = 900
_WINDOW = 20.0  # seconds held in memory
_PAUSE = 0.3  # seconds of silence at which free speech is split
_MARGIN = 1.0  # seconds of silence kept around a segment
_UNSETTLED = 2.0  # seconds at a window's end whose words may be cut off


class _Job:
    """One recording on its way through a recogniser."""

    def __init__(self, path: Path, recording: Recording, streams: Streams) -> None:
        self.path, self.recording, self.streams = path, recording, streams
        self.weights: dict[float, float] = {}
        self.found: set[str] = set()

    def finish(self, duration: float, segments: Sequence[Segment]) -> Transcript:
        wanted = {"both": ("sound", "face"), "audio": ("sound",), "video": ("face",)}[self.streams]
        missing = tuple(name for name in wanted if name not in self.found)
        if missing == wanted:
            raise AvfuseError(f"{self.path}: found no {' and no '.join(wanted)}")
        weights = tuple(sorted(self.weights.items()))
        return Transcript(
            self.path.stem, round(duration, 3), tuple(segments), missing, weights, tuple(self.recording.boxes)
        )


class Recogniser:
    """A loaded model. `avfuse.load` makes one."""

    def __init__(self, folder: Path) -> None:
        self.model = load_model(folder)
        self._front, self._lang = front_end_of(folder), Lang(self.model.system.lang)
        self._shift = self._front.shift * self._front.subsampling
        self._fusers: dict[tuple[str, Path | None], Fuser] = {}

    def _fuser(self, streams: Streams, graph: Path | None) -> Fuser:
        if (streams, graph) not in self._fusers:
            whole = self.model.system
            self._fusers[streams, graph] = Fuser(
                {"both": whole, "audio": whole.audio_only, "video": whole.video_only}[streams], graph
            )
        return self._fusers[streams, graph]

    def _open(self, video: str | PathLike[str], streams: Streams, features: Array | None) -> _Job:
        if streams not in ("both", "audio", "video"):
            raise AvfuseError(f"streams must be both, audio or video, not {streams}")
        path, rate, lips = Path(video), self.model.use.visual_rate, None
        if streams != "audio" and bool(rate) != (features is not None):
            need = (
                "was trained on visual features from elsewhere: give them, or use the audio alone"
                if rate
                else "computes its own visual features"
            )
            raise AvfuseError(f"{path}: this model {need}")
        if features is not None and streams != "audio":
            lips = Lips(
                np.arange(len(features)) / rate,
                np.ones(len(features)),
                finite_matrix(features, f"{path}: the visual features"),
            )
        sound = sound_blocks(path, self._front.rate) if streams != "video" else iter(())
        mouths = self.model.finder.mouths(path) if streams != "audio" and not lips else iter(())
        return _Job(path, Recording(self._front, sound, mouths, lips), streams)

    def _scores(self, job: _Job, fuser: Fuser, spans: list[Span]) -> list[Array]:
        """Each span's fused log-likelihoods."""
        observations, weight = job.recording.observe(spans), self.model.use.audio_weight
        scores: list[Array] = []
        for (start, _), each, evidence in zip(spans, observations, fuser.evidence(observations), strict=True):
            job.found |= {name for side, name in enumerate(("sound", "face")) if evidence.present[:, side].any()}
            self._note_weights(job, each, evidence.weights(weight), start)
            scores.append(fuser.fuse(evidence, weight))
        return scores

    @staticmethod
    def _note_weights(job: _Job, observation: Observation, weights: Array, start: float) -> None:
        """Keep the audio's share of the weight ten times a second."""
        ticks, frames = np.unique(np.round(start + observation.times, 1), return_index=True)
        shares = weights[frames, 0] / np.maximum(weights[frames].sum(axis=1), 1e-9)
        job.weights |= zip(ticks.tolist(), shares.astype(float).round(3).tolist(), strict=True)

    def _decode(self, job: _Job, spans: list[Span], looped: bool) -> list[Segment]:
        search = replace(self.model.search, graph=self.model.looped) if looped else self.model.search
        fuser = self._fuser(job.streams, search.graph)
        likes = self._scores(job, fuser, spans)

        def scores(keys: Collection[str] | None) -> Iterator[Keyed]:
            return ((str(n), each) for n, each in enumerate(likes) if keys is None or str(n) in keys)

        found = lattices(fuser.routing, search, scores, text=True)
        names = {number: bare(name) for name, number in self._lang.phones.ids.items()}
        phone_of = np.unique([names.get(n, "") for n in range(max(names) + 1)], return_inverse=True)[1][
            fuser.transitions.phone
        ]
        segments = []
        for number, (start, end) in enumerate(spans):
            if not (lattice := found.get(str(number))):
                raise AvfuseError(f"{job.path}: nothing from {start:.1f} s to {end:.1f} s could be decoded")
            ids, alignment, agreement = read_best_path(lattice, search.acoustic_scale, phone_of)
            said = [self._lang.word_names[word] for word in ids]
            words = timed_words(said, alignment, agreement, fuser.transitions, self._lang, start, self._shift)
            segments.append(Segment(round(start, 3), round(end, 3), words, lattice))
        return segments

    def _split(self, words: Sequence[Word], start: float, end: float, ended: bool) -> tuple[list[Span], float]:
        """The spans of a window that hold whole sentences, and where the next window starts."""
        slots = self.model.use.slots
        gaps = {n: (before.end, after.start) for n, (before, after) in enumerate(pairwise(words), 1)}
        settled = {n: gap for n, gap in gaps.items() if ended or sum(gap) / 2 < end - _UNSETTLED}
        cuts = [n for n, (first, last) in settled.items() if (n % slots == 0 if slots else last - first >= _PAUSE)]
        if not ended and words and not cuts and words[0].start > start + _WINDOW / 4:
            return [], words[0].start - _MARGIN
        if ended or not words or words[-1].end < end - _UNSETTLED:
            cuts.append(len(words))
        elif not cuts:  # no pause at all: take the best place in the later half
            later = [n for n in settled if settled[n][0] > (start + end) / 2]
            cuts = [max(later, key=lambda n: settled[n][1] - settled[n][0], default=len(words))]
        closing = end if ended or (words and words[-1].end >= end - _UNSETTLED) else end - _UNSETTLED / 2
        edges = {0: start, len(words): closing} | {n: round(sum(gap) / 2, 2) for n, gap in gaps.items()}
        spans = [
            (max(edges[a], words[a].start - _MARGIN), min(edges[b], words[b - 1].end + _MARGIN))
            for a, b in pairwise([0, *cuts])
            if b > a
        ]
        return spans, edges[cuts[-1]]

    def transcribe(
        self, video: str | PathLike[str], streams: Streams = "both", visual_features: Array | None = None
    ) -> Transcript:
        """Recognise a video or sound file. A recording longer than the training utterances is split at pauses.

        `visual_features`, (frames, dimension), are for a model that was trained on features from elsewhere.
        """
        job, start = self._open(video, streams, visual_features), 0.0
        segments: list[Segment] = []
        while True:
            end = job.recording.read_until(start + _WINDOW)
            ended = end < start + _WINDOW
            if ended and not start and end <= 1.5 * self.model.use.longest:
                return job.finish(end, self._decode(job, [(0.0, end)], looped=False))
            (window,) = self._decode(job, [(start, end)], looped=True)
            spans, start = self._split(window.words, start, end, ended)
            segments += self._decode(job, spans, looped=True) if spans else []
            if ended:
                return job.finish(end, [segment for segment in segments if segment.words])
            job.recording.forget_before(start)

    def _lang_for(self, words: Sequence[str], folder: Path) -> Lang:
        """The model's own lang, or one with the words that it lacks added from CMUdict."""
        new = set(words) - self._lang.lexicon.keys()
        if not new:
            return self._lang
        found = look_up(new, {})
        if unknown := sorted(new - found.keys()):
            raise AvfuseError(f"neither the model's lexicon nor CMUdict has {some(unknown)}")
        fitted = fit_to_phones(found, map(bare, self._lang.phones.ids), {})
        make_lang(folder, {word: (self._lang.lexicon | fitted)[word] for word in set(words)}, self._lang.phones)
        return Lang(folder)

    def align(
        self, video: str | PathLike[str], text: str, streams: Streams = "both", visual_features: Array | None = None
    ) -> Transcript:
        """Time the words and phones of a known transcript. Every confidence is 1."""
        job, fuser, hmm = self._open(video, streams, visual_features), self._fuser(streams, None), self.model.system.hmm
        parts, start, window = [], 0.0, round(_WINDOW / 2 / self._shift) * self._shift
        while (end := job.recording.read_until(start + 2 * window)) > start:
            if end > MAX_ALIGN_SECONDS:
                raise AvfuseError(
                    f"{job.path}: longer than the limit of {MAX_ALIGN_SECONDS // 60} minutes for alignment"
                )
            end = end if end < start + 2 * window else start + window  # so that no piece is very short
            (likes,) = self._scores(job, fuser, [(start, end)])
            parts.append(np.pad(likes, ((0, max(0, round((end - start) / self._shift) - len(likes))), (0, 0)), "edge"))
            job.recording.forget_before(start := end)
        job.finish(start, [])
        said = spoken_words(text, Vocabulary.of(self._lang.lexicon, is_arpabet(self._lang.lexicon)))
        with programs.scratch() as folder:
            lang = self._lang_for(said, folder)
            (folder / "graph").write_bytes(training_graphs(hmm, lang, {"all": said}))
            found = force_align(
                hmm, folder / "graph", [("all", np.vstack(parts))], details_of(hmm).get("loop_scale", 0.1), beam=100
            )
            if "all" not in found:
                raise AvfuseError(f"{job.path}: the transcript does not fit the recording")
            words = timed_words(
                said, found["all"], np.ones(len(found["all"])), fuser.transitions, lang, 0.0, self._shift
            )
        return job.finish(start, [Segment(0.0, round(start, 3), words)])
