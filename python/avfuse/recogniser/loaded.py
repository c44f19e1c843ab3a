"""A model in use: what transcribing and aligning share, each part made when it is first needed."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from avfuse.decoding.search import Search
from avfuse.decoding.speakers import LEAST_FRAMES, speaker_transforms
from avfuse.fusion.fuser import Fuser
from avfuse.lang.lang import Lang
from avfuse.models.streams import front_end_of, is_speaker_adapted, loop_scale_of
from avfuse.models.views import Observation
from avfuse.pretrained import ENCODER, require_transformers
from avfuse.recogniser.confidence import Calibration
from avfuse.recogniser.folder import damage_reported, load_model
from avfuse.recogniser.reader import Reader, Streams, systems_of
from avfuse.recogniser.slots import Slots, slots_of

if TYPE_CHECKING:
    from avfuse.pretrained.proposer import Proposer


class Loaded:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with damage_reported(folder):
            self.model = load_model(folder)
            self.front, self.lang = front_end_of(folder), Lang(self.model.system.lang)
        if self.front.encoder:
            self.front = replace(self.front, encoder=str(folder.absolute() / ENCODER))
        self.shift = self.front.shift * self.front.subsampling
        self.loop_scale: float = loop_scale_of(self.model.system.hmm)
        self._readers: dict[tuple[Streams, bool], Reader] = {}
        self._proposers: dict[Streams, Proposer] = {}

    def reader(self, streams: Streams, any_words: bool = False) -> Reader:
        """It scores only the pdfs of the model's graphs, unless it is for `any_words`."""
        if (streams, any_words) not in self._readers:
            with damage_reported(self._folder):
                fuser = Fuser(systems_of(self.model.system)[streams], None if any_words else self.model.loose)
            self._readers[streams, any_words] = Reader(fuser, self.lang, self.model.use.audio_weight, self.shift)
        return self._readers[streams, any_words]

    def proposer(self, streams: Streams, skill: float) -> Proposer:
        """For a model that uses a pretrained model's own vocabulary."""
        require_transformers()
        from avfuse.pretrained.proposer import Proposer

        if streams not in self._proposers:
            system = systems_of(self.model.system)[streams]
            self._proposers[streams] = Proposer(system, Path(str(self.front.encoder)), skill)
        return self._proposers[streams]

    def calibration(self, streams: Streams) -> Calibration:
        return self.model.calibrations.get(streams, Calibration())

    @cached_property
    def slots(self) -> Slots:
        """Empty with an n-gram."""
        return slots_of(self.model.search.fst, self.lang) if self.model.use.slots else ()

    @cached_property
    def loose(self) -> Search:
        """A search that allows silence, several sentences and parts of them. Format 1 has no graph for it."""
        if self.model.loose:
            return replace(self.model.search, graph=self.model.loose)
        from avfuse.lang.grammar import Grammar, grammar_fst
        from avfuse.lang.graph import make_graph
        from avfuse.lang.loose import loosened

        self._scratch = tempfile.TemporaryDirectory(prefix="avfuse-")
        graph, grammar = Path(self._scratch.name), loosened(grammar_fst(Grammar(self.slots), self.lang))
        make_graph(graph, self.model.system.hmm, self.lang.folder, grammar, self.loop_scale, pushed=False)
        return replace(self.model.search, graph=graph)

    def adapted(self, observations: Sequence[Observation], streams: Streams) -> Sequence[Observation]:
        """With their talker's transform from a first pass, if the model is speaker-adapted and they are enough."""
        hmm = self.model.system.hmm
        if streams == "video" or not is_speaker_adapted(hmm):
            return observations
        if sum(len(each.times) for each in observations) <= LEAST_FRAMES:
            return observations
        reader = self.reader("audio")
        keyed = [replace(each, key=str(number)) for number, each in enumerate(observations)]
        likes = [each.likes for each in reader.score_all(keyed)]
        known = {
            each.key: ids for each, ids in zip(keyed, reader.alignments(likes, self.loose), strict=True) if len(ids)
        }
        transforms = speaker_transforms(hmm, self.lang.folder, dict.fromkeys(known, "talker"), keyed, known)
        return [replace(each, fmllr=transforms.get("talker")) for each in observations]
