"""A loaded system, and the weighted sum of its streams' log-likelihoods."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError
from avfuse.fusion.agreement import advanced, in_step, measure_agreement
from avfuse.fusion.cues import reliability_cues
from avfuse.fusion.gate import Gate
from avfuse.fusion.system import System
from avfuse.io.tables import read_ark
from avfuse.io.text import read_text
from avfuse.lang.lang import Lang, bare
from avfuse.models.mdl import read_transitions
from avfuse.models.streams import NETWORK, details_of, load_stream
from avfuse.models.views import VIDEO, Observation

_SPEECH_WITHOUT_SIGNAL = -5.0  # the log-likelihood of speech, against silence, where nothing is heard or seen


def weighted_sum(terms: Iterable[tuple[Array, Array | float]]) -> Array:
    """The sum of (frames, pdfs) matrices, each times a number or a weight per frame."""
    (first, weight), *rest = terms
    total = first * np.asarray(weight, np.float32)[..., None]
    for likes, weight in rest:
        total += likes * np.asarray(weight, np.float32)[..., None]
    return np.asarray(total)


@dataclass(frozen=True)
class Evidence:
    """What a system's audio and video sides make of one utterance."""

    likes: tuple[Array | None, Array | None]  # (frames, pdfs)
    present: Array  # (frames, 2) whether each side has a signal
    exponents: Array  # (frames, 2) from the gate, or ones
    trust: Array | None = None  # (frames,) the part of their weight that the lips keep, if they are guarded
    lag: int = 0  # frames by which the video's `likes` are late. All else is on the sound's clock.

    def weights(self, audio_weight: float) -> Array:
        """(frames, 2). Where one side has no signal, the other takes the whole weight.

        What the lips lose for want of trust goes to the sound: with none, the scores are those of the sound alone.
        """
        shares = np.array([audio_weight, 1 - audio_weight] if all(x is not None for x in self.likes) else [1, 1])
        present = self.present & (shares > 0)
        both = present.all(axis=1, keepdims=True)
        weights = np.where(both, self.exponents * shares, present)
        if self.trust is not None and both.any():
            trust = self.trust[:, None]
            weights = trust * weights + (1 - trust) * (present & [True, False])
        return weights.astype(np.float32)


class Fuser:
    """A loaded system. With a `graph`, only the pdfs that the graph uses are computed.

    Blind weights are always guarded against lips that disagree with the sound, and fixed ones only with `guard`.
    """

    def __init__(self, system: System, graph: Path | None = None, guard: bool = False) -> None:
        self.transitions = transitions = read_transitions(system.hmm / "final.mdl")
        used = np.arange(transitions.pdfs)
        if graph:
            used = transitions.pdf[np.array(read_text(graph / "transitions.int").split(), int)]
        self._gate = Gate.load(system.gate / "gate.ark") if system.gate else None
        learned = dict(read_ark(system.gate / "pdfs.ark")) if system.gate else {}
        gated, self._skill = learned.get("pdfs", np.zeros(0, int)), float(learned.get("skill", [1])[0])
        self.pdfs = np.union1d(used, gated)
        self._gated = slice(None) if len(gated) in (0, len(self.pdfs)) else np.searchsorted(self.pdfs, gated)
        phones = Lang(system.lang).phones
        quiet = [number for name, number in phones.ids.items() if bare(name) in phones.silences]
        self.silent = np.isin(self.pdfs, transitions.pdf[np.isin(transitions.phone, quiet)])
        sides = (system.audio, system.video)
        self._sides = [[(load_stream(stream, self.pdfs), share) for stream, share in side] for side in sides]
        details = [[details_of(stream) for stream, _ in side] for side in sides]
        self.sighted = [{view["modality"] for each in side for view in each["views"]} == {VIDEO} for side in details]
        self._guarded = guard or bool(self._gate)
        self.needs_crops = any(each["kind"] == NETWORK for side in details for each in side)

    @cached_property
    def routing(self) -> bytes:
        return self.transitions.routing(self.pdfs)

    def side(self, number: int, observations: Sequence[Observation]) -> Iterator[Array | None]:
        """The log-likelihoods of the audio (0) or the video (1) side."""
        if not self._sides[number]:
            return (None for _ in observations)
        scorers, shares = zip(*self._sides[number], strict=True)
        if shares == (1.0,):
            return self._sides[number][0][0](observations)
        together = zip(*(score(observations) for score in scorers), strict=True)
        return (weighted_sum(zip(likes, shares, strict=True)) for likes in together)

    def evidence(
        self, observations: Sequence[Observation], video: Iterable[Array | None] | None = None
    ) -> Iterator[Evidence]:
        """`video` may give the video side's log-likelihoods, where they are already known."""
        sides = zip(self.side(0, observations), self.side(1, observations) if video is None else video, strict=True)
        return (self._evidence(each, *likes) for each, likes in zip(observations, sides, strict=True))

    def _present(self, observation: Observation) -> Array:
        return np.column_stack([observation.seen > 0 if sighted else observation.heard for sighted in self.sighted])

    def _evidence(self, observation: Observation, audio: Array | None, video: Array | None) -> Evidence:
        present = self._present(observation) & [audio is not None, video is not None]
        exponents = np.ones(present.shape, np.float32)
        if audio is None or video is None or not self._guarded or not present.all(axis=1).any():
            return Evidence((audio, video), present, exponents)
        ear, eye = audio[:, self._gated], video[:, self._gated]
        agreement = measure_agreement(observation, ear, eye, self.silent[self._gated])
        observation = in_step(observation, agreement.lag)
        if self._gate:
            exponents = self._gate(reliability_cues(observation, ear, advanced(eye, agreement.lag), agreement))
        trust = agreement.trust(self._skill)
        return Evidence((audio, video), self._present(observation), exponents, trust, agreement.lag)

    def fuse(self, evidence: Evidence, audio_weight: float) -> Array:
        """(frames, pdfs), for Kaldi's decoders."""
        weights = evidence.weights(audio_weight)
        sides = zip(evidence.likes, (0, evidence.lag), weights.T, strict=True)
        total = weighted_sum((advanced(likes, lag), weight) for likes, lag, weight in sides if likes is not None)
        total[~weights.any(axis=1)] = np.where(self.silent, 0, _SPEECH_WITHOUT_SIGNAL)
        if not np.isfinite(total[:, 0]).all():
            raise AvfuseError("the features or the model hold NaN or infinite values")
        return total
