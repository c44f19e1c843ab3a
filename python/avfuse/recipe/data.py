"""The recipe's data: the corpus, its data directories, and their features under each noise condition."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from avfuse.audio.frontend import FrontEnd
from avfuse.audio.noise import COLOURED, TONAL, WHITE, Condition, Noise, find_noises
from avfuse.corpora import avdbae, demo, folder, grid
from avfuse.corpora.corpus import Corpus, shuffled
from avfuse.data.extract import extract_sound, make_data
from avfuse.data.lips import alter_lips, import_lips, make_lips, make_template
from avfuse.data.sound import make_sound
from avfuse.data.source import Source
from avfuse.io.media import probe
from avfuse.io.objects import read_matrix
from avfuse.io.text import read_lines
from avfuse.jobs.runner import run_tasks
from avfuse.jobs.work import Work
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import Vocabulary
from avfuse.recipe.settings import Settings
from avfuse.vision.degrade import FAULTS, OBSTACLE
from avfuse.vision.regions import MouthFinder, boxes_beside

OWN = "plp"  # the name of our own front end
OUTSIDE = "external_data"  # the name of the audio-only set
_RECORDED = "recorded"
_GENERATED = {COLOURED: (COLOURED, COLOURED, WHITE), TONAL: (TONAL,)}
# Noise, SNR range and share of bursts. The first three are also paired with ruined video. No audio model trains on
# tonal noise, so it shows the weights what a noise that the model has never met looks like.
_STRESSES = (
    (_RECORDED, (0, 20), 0.2),
    (COLOURED, (-5, 10), 0.0),
    (_RECORDED, (-10, 5), 0.0),
    (_RECORDED, (-15, 5), 1.0),
    (COLOURED, (-15, 0), 0.5),
    (TONAL, (-15, -3), 0.0),
    (TONAL, (-8, 5), 0.2),
)


def _write_demo(out: Path) -> None:
    run_tasks(out, "draw", [partial(demo.write_talker, out, talker) for talker in range(demo.TALKERS)])


def load_corpus(work: Work, name: str, settings: Settings) -> Corpus:
    unseen, vocabulary = settings.split == "unseen", Vocabulary.read(settings.lexicon, settings.arpa)
    if name == "demo":
        corpus = demo.prepare(work.step("data/synthetic", _write_demo), unseen)
    elif name == "avdbae":
        assert settings.data
        corpus = avdbae.prepare(settings.data, settings.paper_config, settings.test_sentences == "other", vocabulary)
    else:
        assert settings.data
        corpus = (
            grid.prepare(settings.data, unseen) if name == "grid" else folder.prepare(settings.data, unseen, vocabulary)
        )
    if settings.train_sentences:
        corpus = replace(
            corpus, sets=corpus.sets | {"train": shuffled(corpus.sets["train"])[: settings.train_sentences]}
        )
    return corpus


def _lips_of(out: Path, utterances: Sequence[Utterance], finder: MouthFinder, _boxes: Sequence[Path]) -> None:
    make_lips(out, utterances, finder)


class Data:
    """Each method runs the steps that its result needs, unless they are up to date."""

    def __init__(self, work: Work, settings: Settings) -> None:
        self._work, self._settings = work, settings
        self.noises = find_noises(settings.noise_dir)
        self.fronts = {OWN: FrontEnd()}
        self.folders: dict[str, Path] = {}
        self.utterances: dict[str, list[Utterance]] = {}
        self.lips: dict[str, Path] = {}
        self.finder = MouthFinder(settings.mouths)

    def add(self, name: str, utterances: Sequence[Utterance]) -> None:
        rate = max(front.rate for front in self.fronts.values())
        wavs = self._work.step(f"data/wav/{name}", extract_sound, utterances, rate)
        self.folders[name] = self._work.step(f"data/{name}", make_data, utterances, wavs)
        self.utterances[name] = read_data(self.folders[name])

    def see(self, names: Sequence[str]) -> None:
        """Make these sets' visual features."""
        step, settings = self._work.step, self._settings
        if settings.mouths == "track" and not settings.visual_features:
            template = step("exp/face", make_template, self.utterances["train"])
            self.finder = MouthFinder("track", read_matrix(template / "face.mat"))
        for name in names:
            utterances, place = self.utterances[name], f"data/video/{name}"
            if settings.visual_features:
                self.lips[name] = step(place, import_lips, utterances, settings.visual_features, settings.visual_rate)
            else:
                boxes = [boxes_beside(each.video) for each in utterances if each.video and settings.mouths == "boxes"]
                self.lips[name] = step(place, _lips_of, utterances, self.finder, boxes)

    @cached_property
    def frame_period(self) -> float:
        if self._settings.visual_features:
            return 1 / self._settings.visual_rate
        videos = [each.video for each in self.utterances["train"] if each.video]
        return 1 / (median(probe(video).frame_rate for video in videos[:: 1 + len(videos) // 9]) or 25)

    def source(self, name: str, condition: Condition | None = None, label: str = "", front: str = OWN) -> Source:
        condition = condition or Condition()
        label = label or condition.name
        sound = self._work.step(
            f"data/{front}/{name}/{label}", make_sound, self.utterances[name], self.fronts[front], condition
        )
        return Source(self.folders[name], sound, self.lips.get(name), label)

    def conditions(self, name: str) -> list[Condition]:
        """Clean speech, then each noise at each SNR. Only the test set hears the second recordings."""
        noises = [pair[name == "test"] for pair in self.noises.values()]
        snrs = sorted(self._settings.snrs, reverse=True)
        return [
            Condition(),
            *(Condition((noise,), (snr, snr), self._settings.seed) for noise in noises for snr in snrs),
        ]

    def evaluation(self, name: str, front: str = OWN) -> list[Source]:
        return [self.source(name, condition, front=front) for condition in self.conditions(name)]

    def _varied(self, kind: str, snr: tuple[float, float], seed: int, bursts: float) -> Condition:
        noises = (
            tuple(pair[0] for pair in self.noises.values())
            if kind == _RECORDED
            else tuple(map(Noise, _GENERATED[kind]))
        )
        return Condition(noises, snr, 1000 * self._settings.seed + seed, bursts, channel=0.15, warp=kind == _RECORDED)

    def noisy_copies(self, count: int) -> list[Condition]:
        """Every fourth has generated noise, against kinds that were never recorded."""
        return [self._varied(COLOURED if n % 4 == 3 else _RECORDED, (-5, 15), n + 1, 0.15) for n in range(count)]

    def training(self, front: str = OWN, copies: int | None = None) -> list[Source]:
        """The clean training set, then its noisy copies."""
        conditions = [Condition(), *self.noisy_copies(self._settings.noisy_copies if copies is None else copies)]
        return [self.source("train", each, f"copy{n}" if n else "", front) for n, each in enumerate(conditions)]

    def _altered(self, name: str, number: int, faults: Sequence[str] = ()) -> Path:
        """Features from elsewhere have no pictures to alter."""
        if self._settings.visual_features:
            return self.lips[name]
        place = f"data/video/{name}_{'faulty' if faults else 'copy'}{number}"
        return self._work.step(place, alter_lips, self.lips[name], faults, 1000 * self._settings.seed + number)

    def visual_training(self, front: str = OWN) -> list[Source]:
        clean = self.source("train", front=front)
        return [
            clean,
            *(replace(clean, lips=self._altered("train", n + 1)) for n in range(self._settings.visual_copies)),
        ]

    def stressed(self, front: str = OWN) -> list[Source]:
        """The tune set with all that blind weights must cope with: other noises, bursts, and ruined video."""
        clean = self.source("tune", front=front)
        noisy = [
            self.source("tune", self._varied(kind, snr, 100 + n, bursts), f"stress{n}", front)
            for n, (kind, snr, bursts) in enumerate(_STRESSES, 1)
        ]
        ruined = [replace(each, lips=self._altered("tune", n, FAULTS)) for n, each in enumerate([clean, *noisy[:2]], 1)]
        hidden = [
            replace(each, lips=self._altered("tune", n, [OBSTACLE]), hidden=True)
            for n, each in enumerate(noisy[:3], len(ruined) + 1)
            if not self._settings.visual_features
        ]
        return [clean, *noisy, *ruined, *hidden]

    def missing(self) -> list[tuple[str, str, str]]:
        """Set, utterance and reason, for the utterances that have one stream only."""
        found = []
        for name, lips in self.lips.items():
            for place, reason in ((self.source(name).sound, "no sound"), (lips, "no face")):
                assert place
                found += [(name, key, reason) for _, key in read_lines(place / "missing.txt")]
        return found
