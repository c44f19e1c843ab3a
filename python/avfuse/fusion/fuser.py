"""A loaded system, which turns utterances into evidence."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.fusion.agreement import advanced, in_step, measure_agreement
from avfuse.fusion.cues import reliability_cues
from avfuse.fusion.evidence import Evidence, weighted_sum
from avfuse.fusion.gate import Gate
from avfuse.fusion.system import System
from avfuse.io.tables import read_ark
from avfuse.lang.graph import transitions_in
from avfuse.lang.lang import Lang, bare
from avfuse.models.mdl import Routing, read_transitions
from avfuse.models.scorers import load_stream
from avfuse.models.streams import is_visual, needs_crops
from avfuse.models.views import Observation
from avfuse.vision.likeness import is_stranger


class Fuser:
    """A loaded system. With a `graph`, only the pdfs that the graph uses are computed.

    Blind weights are always guarded against lips that disagree with the sound, and fixed ones if the system says so.
    """

    def __init__(self, system: System, graph: Path | None = None) -> None:
        self.transitions = transitions = read_transitions(system.hmm / "final.mdl")
        used = transitions.pdfs_in(transitions_in(graph), graph) if graph else np.arange(transitions.pdfs)
        self._gate = Gate.load(system.gate / "gate.ark") if system.gate else None
        learned = dict(read_ark(system.gate / "pdfs.ark")) if system.gate else {}
        gated, self._skill = learned.get("pdfs", np.zeros(0, int)), float(learned.get("skill", [1])[0])
        self._faces = learned.get("faces")
        self.pdfs = np.union1d(used, gated)
        self._gated = slice(None) if len(gated) in (0, len(self.pdfs)) else np.searchsorted(self.pdfs, gated)
        phones = Lang(system.lang).phones
        quiet = [number for name, number in phones.ids.items() if bare(name) in phones.silences]
        self.silent = np.isin(self.pdfs, transitions.pdf[np.isin(transitions.phone, quiet)])
        sides = (system.audio, system.video)
        self._sides = [[(load_stream(stream, self.pdfs), share) for stream, share in side] for side in sides]
        self.sighted = [bool(side) and all(is_visual(stream) for stream, _ in side) for side in sides]
        self.is_guarded = system.guard or bool(self._gate)
        self.is_visual = system.is_visual
        self.needs_crops = self._faces is not None or any(needs_crops(stream) for side in sides for stream, _ in side)

    @cached_property
    def routing(self) -> Routing:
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
        return (self.weigh(each, *likes) for each, likes in zip(observations, sides, strict=True))

    def _present(self, observation: Observation) -> Array:
        return np.column_stack([observation.seen > 0 if sighted else observation.heard for sighted in self.sighted])

    def weigh(self, observation: Observation, audio: Array | None, video: Array | None) -> Evidence:
        """From each side's log-likelihoods."""
        present = self._present(observation) & [audio is not None, video is not None]
        exponents = np.ones(present.shape, np.float32)
        if audio is None or video is None or not self.is_guarded or not present.all(axis=1).any():
            return Evidence((audio, video), present, exponents)
        ear, eye = audio[:, self._gated], video[:, self._gated]
        agreement = measure_agreement(observation, ear, eye, self.silent[self._gated])
        observation = in_step(observation, agreement.lag)
        if self._gate:
            exponents = self._gate(reliability_cues(observation, ear, advanced(eye, agreement.lag), agreement))
        is_strange = self._faces is not None and is_stranger(observation.lips, self._faces)
        trust = agreement.proven(self._skill) if is_strange else agreement.trust(self._skill)
        return Evidence((audio, video), self._present(observation), exponents, trust, agreement.lag)

    def fuse(self, evidence: Evidence, audio_weight: float) -> Array:
        """(frames, pdfs), for Kaldi's decoders."""
        return evidence.fused(audio_weight, self.silent)
