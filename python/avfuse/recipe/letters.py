"""The late fusion study of Lucey et al. on isolated letters, from top to bottom."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from avfuse.corpora import grid
from avfuse.data.lips import alter_lips
from avfuse.data.source import Source
from avfuse.io.text import read_json
from avfuse.jobs.work import Work
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lexicon import Lexicon, look_up, without_stress
from avfuse.letters.classify import eigenlips
from avfuse.letters.rules import CLEAN, Scored, decide
from avfuse.models.views import AUDIO, VIDEO
from avfuse.recipe.classifiers import Classifiers
from avfuse.recipe.data import Data
from avfuse.recipe.letter_data import from_avletters, from_grid
from avfuse.recipe.settings import Settings
from avfuse.recipe.stages import LETTER_STAGES
from avfuse.report.results import Outcome, Result
from avfuse.scoring.scores import score_hypotheses
from avfuse.vision.degrade import FAULTS

_FOLDS, _EIGENLIPS = 4, 15
_FAULTY = "faulty"


def _folds(utterances: Sequence[Utterance]) -> list[set[str]]:
    """Each letter's examples are dealt round the folds talker by talker, so a talker's repetitions are parted."""
    order = sorted(utterances, key=lambda each: (each.words, each.speaker, each.key))
    return [{each.key for each in order[fold::_FOLDS]} for fold in range(_FOLDS)]


def _without(sources: Sequence[Source], keys: set[str]) -> list[Source]:
    return [replace(source, left_out=tuple(sorted(keys))) for source in sources]


def _result(
    row: Mapping[str, Any], label: tuple[str, str], utterances: Sequence[Utterance], lexicon: Lexicon
) -> Result:
    text = {each.key: each.words for each in utterances}
    scores = score_hypotheses(text, {key: [word] for key, word in zip(text, row["words"], strict=True)}, lexicon)
    pairs = Counter(zip((each.words[0] for each in utterances), row["words"], strict=True))
    scores["confusions"] = [[*pair, count] for pair, count in sorted(pairs.items())]
    return Result(row["system"], row["set"], *label, row["weight"], scores)


def run_letters(work: Work, corpus: str, settings: Settings) -> Outcome:
    def stage(number: int) -> None:
        work.stage(number, LETTER_STAGES[number])

    stage(0)
    data, paper = Data(work, settings), settings.letter_models == "paper"
    letters = from_avletters(work, settings) if corpus == "avletters" else from_grid(work, settings, data)
    words = sorted({each.words[0] for each in letters.utterances["train"]})

    stage(1)
    conditions = {name: data.conditions(name) for name in letters.data}
    heard = {
        name: [Source(folder, letters.sound(name, c, c.name), None, c.name) for c in conditions[name]]
        for name, folder in letters.data.items()
    }
    seen: dict[str, list[Source]] = {}
    for name, folder in letters.data.items():
        lips: dict[str, Path] = {CLEAN: letters.lips(name)}
        if paper:
            lips[CLEAN] = work.step(
                f"data/eigenlips/{name}", eigenlips, lips[CLEAN], letters.lips("train"), _EIGENLIPS, True
            )
        else:
            lips[_FAULTY] = work.step(
                f"data/video/letters_{name}_faulty", alter_lips, lips[CLEAN], FAULTS, settings.seed
            )
        seen[name] = [Source(folder, None, own, label) for label, own in lips.items()]
    training = {AUDIO: heard["train"][:1], VIDEO: seen["train"][:1]}
    for number, condition in enumerate([] if paper else data.noisy_copies(settings.noisy_copies), 1):
        training[AUDIO].append(replace(training[AUDIO][0], sound=letters.sound("train", condition, f"copy{number}")))
        jittered = work.step(
            f"data/video/letters_copy{number}", alter_lips, letters.lips("train"), (), 1000 * settings.seed + number
        )
        training[VIDEO].append(replace(training[VIDEO][0], lips=jittered))

    stage(2)
    classifiers, folds = Classifiers(work, words, letters.silence, paper), _folds(letters.utterances["train"])
    held_out, tested = {}, {}
    for modality, sources in ((AUDIO, heard), (VIDEO, seen)):
        by_fold = [
            classifiers.score(
                f"exp/{modality}/fold{n}",
                modality,
                _without(training[modality], fold),
                _without(sources["train"], set().union(*folds) - fold),
            )
            for n, fold in enumerate(folds, 1)
        ]
        held_out[modality] = list(zip(*by_fold, strict=True))
        tested[modality] = [
            [folder]
            for folder in classifiers.score(f"exp/{modality}/all", modality, training[modality], sources["test"])
        ]

    stage(3)
    sets = {
        "tune": Scored(letters.data["train"], held_out[AUDIO], held_out[VIDEO]),
        "test": Scored(letters.data["test"], tested[AUDIO], tested[VIDEO]),
    }
    pairings = [(audio.condition, video.condition) for video in seen["train"] for audio in heard["train"]]
    decisions = read_json(work.step("exp/rules", decide, sets, pairings, words, not paper) / "decisions.json")

    stage(4)
    lexicon = without_stress(look_up(words, grid.LEXICON))
    labels = {condition.name: condition.label for condition in conditions["test"]}
    results, faulty = [], []
    for row in decisions:
        utterances = letters.utterances["train" if row["set"] == "tune" else "test"]
        if row["video"] == CLEAN:
            results.append(_result(row, labels[row["audio"]], utterances, lexicon))
        elif row["system"] in ("video", "fused"):
            faulty.append(
                replace(_result(row, labels[row["audio"]], utterances, lexicon), system=f"{row['system']}_faulty_video")
            )
    return Outcome(results, faulty, missing=letters.missing, letters=True, notes=[letters.note])
