"""Isolated letters and their features: from AVLetters, or cut out of GRID's sentences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from avfuse.audio.noise import Condition
from avfuse.corpora import avletters, grid
from avfuse.corpora.corpus import SETS
from avfuse.io.text import read_json
from avfuse.jobs.work import Work
from avfuse.kaldi.datadir import Utterance, write_data
from avfuse.letters.classify import centre_lips
from avfuse.letters.features import cut_lips, cut_sound, find_word, read_cepstra, read_matlab_lips
from avfuse.recipe.data import Data, load_corpus
from avfuse.recipe.language import Language
from avfuse.recipe.settings import Settings
from avfuse.recipe.training import DELTAS
from avfuse.training.alignments import align
from avfuse.training.gmm import Schedule, train_monophones, trained_system

_PARTS = {"train": ("train", "tune"), "test": ("test",)}  # cross-validation takes the place of a tune set


@dataclass(frozen=True)
class Letters:
    """Everything by set: `train` and `test`."""

    utterances: dict[str, list[Utterance]]
    data: dict[str, Path]
    sound: Callable[[str, Condition, str], Path]  # a set's features under a condition, given its label
    lips: Callable[[str], Path]
    silence: bool  # whether the clips have silence around the letter
    note: str
    missing: tuple[tuple[str, str, str], ...] = ()


def from_avletters(work: Work, settings: Settings) -> Letters:
    assert settings.data
    sets = avletters.prepare(settings.data).sets
    data = {name: work.step(f"data/{name}", write_data, own) for name, own in sets.items()}

    def sound(name: str, condition: Condition, label: str) -> Path:
        return work.step(f"data/mfcc/{name}/{label}", read_cepstra, sets[name], condition)

    def lips(name: str) -> Path:
        own, training = (work.step(f"data/video/{each}", read_matlab_lips, sets[each]) for each in (name, "train"))
        return (
            own
            if settings.letter_models == "paper"
            else work.step(f"data/video/{name}_centred", centre_lips, own, training)
        )

    note = "The noise is an approximation: AVLetters has no waveforms, so it is added in the mel-spectral domain."
    return Letters(sets, data, sound, lips, True, note)


def from_grid(work: Work, settings: Settings, data: Data) -> Letters:
    """A monophone model of the training sentences finds each sentence's letter, by forced alignment of clean speech."""
    corpus = load_corpus(work, "grid", settings)
    lang = Language(work, settings, corpus, []).own()
    for name in SETS:
        data.add(name, corpus.sets[name])
    schedule = Schedule(settings.mixtures[0], settings.iterations)
    mono = work.step("exp/mono_audio", train_monophones, lang, [data.source("train")], [[DELTAS]], 3, schedule)
    sources, found = {name: data.source(name) for name in SETS}, {}
    for name, source in sources.items():
        alignments = work.step(f"exp/ali_{name}", align, trained_system(mono, lang), source)
        found[name] = read_json(
            work.step(f"exp/spans_{name}", find_word, mono, lang, source, alignments, grid.LETTER_SLOT) / "spans.json"
        )
    spans = {name: {key: span for part in parts for key, span in found[part].items()} for name, parts in _PARTS.items()}

    def cut(whole: Utterance, span: list[float]) -> Utterance:
        start, end = round(max(span[0], 0), 2), round(span[1], 2)
        return replace(whole, words=(whole.words[grid.LETTER_SLOT],), recording=whole.key, start=start, end=end)

    sets = {
        name: sorted(
            (cut(u, spans[name][u.key]) for part in parts for u in data.utterances[part] if u.key in spans[name]),
            key=lambda u: u.key,
        )
        for name, parts in _PARTS.items()
    }

    def sound(name: str, condition: Condition, label: str) -> Path:
        sentences = [data.source(part, condition, label).sound or Path() for part in _PARTS[name]]
        return work.step(f"data/letters/plp/{name}/{label}", cut_sound, sentences, spans[name])

    def lips(name: str) -> Path:
        data.see(_PARTS[name])
        return work.step(
            f"data/letters/video/{name}", cut_lips, [data.lips[part] for part in _PARTS[name]], spans[name]
        )

    missing = tuple(
        (name, u.key, "not aligned") for name in SETS for u in data.utterances[name] if u.key not in found[name]
    )
    folders = {name: work.step(f"data/letters/{name}", write_data, own) for name, own in sets.items()}
    return Letters(
        sets, folders, sound, lips, False, "The letters are cut from sentences that have true waveform noise.", missing
    )
