"""Recognition in a pretrained model's own vocabulary: it proposes sentences, and the fused HMM has its say."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from avfuse.arrays import Array, moving_average
from avfuse.fusion.agreement import Agreement, advanced, measure_agreement
from avfuse.fusion.evidence import Evidence
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.system import System
from avfuse.io.tables import read_ark
from avfuse.lang.lang import Lang
from avfuse.lang.lexicon import is_arpabet
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.models.views import Observation
from avfuse.pretrained import pieces_in
from avfuse.pretrained.listener import listener_in
from avfuse.pretrained.phones import Phones
from avfuse.pretrained.prefixes import Prefixes
from avfuse.pretrained.rescoring import terms_of
from avfuse.pretrained.search import Hypothesis, search

_BEAM = 8
_AUDIO_SCALE, _VIDEO_SCALE = 0.012, 0.025  # of the streams' log-likelihoods in the search, beside the model's 1
_SYLLABLE = 7  # frames on either side


@dataclass(frozen=True)
class Streams:
    """An utterance's (frames, states) scores, against those of any speech. Lips that don't count score 0."""

    audio: Array
    video: Array
    trust: Array  # (frames,) the part of their weight that the lips have kept

    def __getitem__(self, frames: slice) -> Streams:
        return Streams(self.audio[frames], self.video[frames], self.trust[frames])


@dataclass(frozen=True)
class Proposals:
    """For one piece of an utterance."""

    sentences: list[Hypothesis]
    terms: Array  # (sentences, terms), as `rescoring` weighs them
    prefixes: Prefixes


class Proposer:
    """`skill` is the lip reader's, as `Agreement.trust` takes it."""

    def __init__(self, system: System, encoder: Path, skill: float, vocabulary: Vocabulary | None = None) -> None:
        self.fuser, self._network, self._skill = (
            Fuser(replace(system, guard=False)),
            listener_in(encoder).network,
            skill,
        )
        tables = dict(read_ark(system.audio[0][0] / "final.net"))
        states = tables["state_of_pdf"]
        self.phones = Phones(system.hmm, system.lang, np.exp(tables["log_prior"])[states] * (states >= 0))
        english = Vocabulary(english=is_arpabet(Lang(system.lang).lexicon))
        self.to_words = partial(spoken_words, vocabulary=vocabulary or english)

    def _likes(
        self, observation: Observation, evidence: Evidence | None
    ) -> tuple[Array, Array | None, Agreement | None]:
        evidence = evidence or next(self.fuser.evidence([observation]))
        audio, video = evidence.likes
        assert audio is not None
        if video is None or not evidence.present.all(axis=1).any():
            return audio, None, None
        return audio, video, measure_agreement(observation, audio, video, self.fuser.silent)

    def agreement(self, observation: Observation) -> Array:
        """How far the lips agree with the sound, and how far good lips would: two sums over the frames."""
        agreement = self._likes(observation, None)[2]
        return np.asarray(agreement.against_good_lips().sum(axis=0)) if agreement else np.zeros(2)

    def streams(self, observation: Observation, evidence: Evidence | None = None) -> Streams:
        audio, video, agreement = self._likes(observation, evidence)
        heard = self.phones.pooled(audio)
        heard[~observation.heard] = self.phones.nothing
        if video is None or not agreement:
            return Streams(heard, np.zeros_like(heard), np.zeros(len(heard)))
        trust = agreement.trust(self._skill) * advanced(observation.seen > 0, agreement.lag)
        seen = self.phones.pooled(advanced(video, agreement.lag)) * trust[:, None].astype(np.float32)
        return Streams(heard, seen, trust)

    def speech_lead(self, streams: Streams) -> Array:
        """(frames,) by how much the sound favours speech over silence, for about a syllable."""
        pause = self.phones.pause
        return moving_average(np.delete(streams.audio, pause, axis=1).max(axis=1) - streams.audio[:, pause], _SYLLABLE)

    def propose(self, streams: Streams, memory: Array) -> list[Proposals]:
        """For each piece in which the encoder took the utterance."""
        frames = len(streams.audio)
        count = pieces_in(frames)
        return [
            self._propose(streams[frames * number // count : frames * (number + 1) // count], own)
            for number, own in enumerate(np.split(memory, count))
        ]

    @torch.inference_mode()
    def _propose(self, streams: Streams, memory: Array) -> Proposals:
        prefixes = self.phones.prefixes(_AUDIO_SCALE * streams.audio + _VIDEO_SCALE * streams.video)
        found = []
        if self.speech_lead(streams).max() > 0:
            longest = self._network.most_tokens(len(streams.audio) / 100)
            found = search(self._network, torch.tensor(memory), prefixes, self.to_words, _BEAM, longest)
        sentences = [each for each in found if prefixes.can_be_said(each.words)] or [Hypothesis("", (), 0.0)]
        terms = []
        for each in sentences:
            states, starts, _ = prefixes.alignment(each.words)
            both = (streams.audio, streams.video)
            counted = 0 if self._network.spells else len(each.words)  # else a missing space would save a word's cost
            terms.append(terms_of(each.score, counted, both, states, starts, self.phones.pause))
        return Proposals(
            [each if each.words else replace(each, text="") for each in sentences], np.array(terms), prefixes
        )
