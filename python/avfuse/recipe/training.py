"""Training each of the recipe's systems. Where a setting lists several values, the tune set chooses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.fusion.system import System, alone
from avfuse.jobs.work import Work
from avfuse.models.streams import GMM, details_of, views_of
from avfuse.models.views import AUDIO, VIDEO, View
from avfuse.recipe.data import OUTSIDE, OWN, Data
from avfuse.recipe.evaluation import Entry, Evaluator
from avfuse.recipe.settings import Settings
from avfuse.training.adapt import adapt_audio, reestimate
from avfuse.training.alignments import align
from avfuse.training.gmm import Schedule, train_monophones, train_triphones, trained_system
from avfuse.training.perceptron import train_perceptron
from avfuse.training.visual_gmm import Fusing, project_view, train_visual

DELTAS = View(deltas=2)
_JOINT_WEIGHT = 0.7  # of the audio, while the two-stream HMM realigns its training data


class Trainer:
    def __init__(self, work: Work, settings: Settings, data: Data, evaluator: Evaluator) -> None:
        self._step, self._settings, self._data, self._evaluator = work.step, settings, data, evaluator

    def _monophones(self, name: str, lang: Path, sources: Sequence[Source], streams: Sequence[Sequence[View]]) -> Entry:
        """The number of states is chosen first, and then the number of Gaussians."""
        settings = self._settings

        def train(states: int, mixtures: int) -> Entry:
            schedule = Schedule(mixtures, settings.iterations, weight=_JOINT_WEIGHT)
            several = len(settings.states) * len(settings.mixtures) > 1
            place = f"exp/mono_{name}" + f"_{states}x{mixtures}" * several
            folder = self._step(place, train_monophones, lang, sources, streams, states, schedule)
            return Entry(name, trained_system(folder, lang), OWN, visual=all(v.modality == VIDEO for v in streams[0]))

        def best(label: str, values: Sequence[int], make: Callable[[int], Entry]) -> int:
            candidates = {str(value): make(value) for value in values}
            chosen = self._evaluator.choose(f"exp/tune/{name}_{label}", candidates, _JOINT_WEIGHT)
            return next(int(value) for value, entry in candidates.items() if entry is chosen)

        states = best("states", settings.states, lambda count: train(count, settings.mixtures[0]))
        return train(states, best("mixtures", settings.mixtures, lambda count: train(states, count)))

    def _triphones(self, name: str, lang: Path, sources: Sequence[Source], previous: Path) -> Path:
        settings = self._settings
        view = View(left=4, right=4) if settings.audio_lda else DELTAS
        rounds = settings.iterations
        schedule = Schedule(settings.triphone_mixtures, rounds, 4, mllt=(2, 4) if settings.audio_lda else ())
        return self._step(
            f"exp/tri_{name}",
            train_triphones,
            lang,
            sources,
            previous,
            view,
            settings.audio_lda,
            settings.leaves,
            schedule,
        )

    def audio(self, lang: Path) -> Entry:
        """Monophones start on clean speech where triphones follow, since only their alignments are used."""
        sources = self._data.training()
        if not self._settings.leaves:
            return self._monophones("audio", lang, sources, [[DELTAS]])
        mono = self._monophones("audio", lang, sources[:1], [[DELTAS]])
        return replace(mono, system=trained_system(self._triphones("audio", lang, sources, mono.system.hmm), lang))

    def from_external_data(self, lang: Path) -> Entry:
        """Long, varied sentences need more iterations from a flat start than a small corpus does."""
        settings, sources = self._settings, [self._data.source(OUTSIDE)]
        schedule = Schedule(settings.external_mixtures, 2 * settings.iterations, 2, even=not settings.leaves)
        folder = self._step("exp/mono_external", train_monophones, lang, sources, [[DELTAS]], 3, schedule)
        if settings.leaves:
            folder = self._triphones("external", lang, sources, folder)
        return Entry("external_audio", trained_system(folder, lang), OWN)

    def adapted(self, entry: Entry) -> Entry:
        """Only a GMM can be adapted."""
        settings = self._settings
        if settings.adapt == "none" or details_of(entry.system.hmm)["kind"] != GMM:
            return entry
        relevance = settings.adapt_relevance if "map" in settings.adapt else None
        sources = self._data.training(entry.front)
        folder = self._step(
            "exp/external_adapted", adapt_audio, entry.system, sources, "fmllr" in settings.adapt, relevance
        )
        return replace(entry, system=trained_system(folder, entry.system.lang))

    def alignments(self, entry: Entry) -> Path:
        (source,) = self._evaluator.prepared(entry, "train", [self._data.source("train", front=entry.front)])
        return self._step(f"exp/ali_{entry.name}", align, entry.system, replace(source, lips=None))

    def _fusing(self, mixtures: int = 1) -> Fusing:
        settings = self._settings
        return Fusing(settings.visual_lda, mixtures, settings.visual_relevance, mllt=settings.visual_mllt)

    def _projection(self, entry: Entry) -> Path:
        settings, context = self._settings, self._settings.visual_context
        step = settings.visual_step or self._data.frame_period
        view = View(
            VIDEO, left=context, right=context, step=step, nearest=settings.nearest_frame, offset=settings.visual_offset
        )
        inputs = (entry.system.hmm, entry.system.lang, self.alignments(entry), self._data.visual_training(entry.front))
        return self._step(f"exp/lda_{entry.name}", project_view, *inputs, view, self._fusing())

    def fused(self, name: str, audio: Entry) -> Entry:
        """The audio model with a visual GMM appended to each state."""
        inputs = (
            audio.system.hmm,
            self.alignments(audio),
            self._data.visual_training(audio.front),
            self._projection(audio),
        )
        candidates = {}
        for mixtures in self._settings.visual_mixtures:
            place = f"exp/visual_{name}" + f"_{mixtures}" * (len(self._settings.visual_mixtures) > 1)
            stream = self._step(place, train_visual, *inputs, self._fusing(mixtures))
            candidates[str(mixtures)] = replace(
                audio, system=replace(audio.system.video_only, video=alone(stream)), visual=True
            )
        video = self._evaluator.choose(f"exp/tune/{name}_visual_mixtures", candidates).system.video
        return replace(audio, name=name, system=replace(audio.system, video=video))

    def reestimated(self, entry: Entry) -> Entry:
        settings = self._settings
        if settings.reestimate == "none":
            return entry
        sources = self._evaluator.prepared(entry, "train", self._data.training(entry.front))
        adaptable = "map" in settings.adapt and details_of(entry.system.hmm)["kind"] == GMM  # else it stays as it came
        update = [AUDIO] * adaptable + [VIDEO] if settings.reestimate == "baum-welch" else []
        folder = self._step("exp/reestimated", reestimate, entry.system, sources, update, settings.adapt_relevance)
        return replace(entry, system=trained_system(folder, entry.system.lang))

    def with_perceptron(self, entry: Entry, audio: Entry) -> Entry:
        """The fused system with a discriminative classifier beside its visual GMMs."""
        settings, system = self._settings, entry.system
        if not settings.visual_units:
            return entry
        inputs = (system.hmm, system.lang, self.alignments(audio), self._data.visual_training(entry.front))
        stream = self._step(
            f"exp/perceptron_{entry.name}",
            train_perceptron,
            *inputs,
            system.video[0][0],
            settings.visual_units,
            settings.seed,
        )
        video = self._evaluator.blend(replace(entry, visual=True), system.video, stream)
        return replace(entry, system=replace(system, video=video))

    def with_networks(self, entry: Entry, audio: Entry) -> Entry:
        """The fused system with a network added to each modality that the settings ask one for."""
        settings, system = self._settings, entry.system
        if not settings.neural_epochs and not settings.neural_audio_epochs:
            return entry
        from avfuse.training.networks import train_networks

        epochs = {VIDEO: settings.neural_epochs, AUDIO: settings.neural_audio_epochs}
        if epochs[AUDIO] and details_of(system.hmm)["kind"] != GMM:
            raise AvfuseError("an audio network can stand only beside a GMM; set --neural-audio-epochs 0")
        sources = self._data.training(entry.front, settings.neural_copies if epochs[AUDIO] else 0)
        folder = self._step(
            f"exp/networks_{entry.name}",
            train_networks,
            system.hmm,
            system.lang,
            self.alignments(audio),
            sources,
            epochs,
            settings.seed,
        )
        if epochs[VIDEO]:
            system = replace(
                system, video=self._evaluator.blend(replace(entry, visual=True), system.video, folder / VIDEO)
            )
        if epochs[AUDIO]:
            system = replace(system, audio=self._evaluator.blend(entry, system.audio, folder / AUDIO))
        return replace(entry, system=system)

    def baseline(self, name: str, audio: Entry) -> Entry:
        """A system trained from a flat start on the paper's features: `video`, `joint` or `early`."""
        (lips,) = views_of(self._projection(audio))
        streams = {"video": [[lips]], "joint": [[DELTAS], [lips]], "early": [[DELTAS, lips]]}[name]
        return self._monophones(name, audio.system.lang, self._data.training(), streams)


def single_stream(entry: Entry, name: str, modality: str) -> Entry:
    system: System = entry.system.audio_only if modality == AUDIO else entry.system.video_only
    return replace(entry, name=name, system=system, visual=modality == VIDEO)
