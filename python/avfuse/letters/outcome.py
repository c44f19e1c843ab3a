"""The letter study's decisions as results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from avfuse.corpora import grid
from avfuse.data.conditions import CLEAN
from avfuse.io.text import read_json
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.lexicon import Lexicon, look_up, without_stress
from avfuse.report.results import Outcome, Result
from avfuse.scoring.scores import Scores, confusion_rows, score_hypotheses

FAULTY = "faulty"
_APPROXIMATE = "The noise is an approximation: AVLetters has no waveforms, so it is added in the mel-spectral domain."
_CUT = "The letters are cut, by their true transcripts, from sentences that have true waveform noise."


def _scores(letters: Sequence[Utterance], found: Sequence[str], lexicon: Lexicon) -> Scores:
    text, talkers = {each.key: each.words for each in letters}, {each.key: each.speaker for each in letters}
    scores = score_hypotheses(text, {key: [word] for key, word in zip(text, found, strict=True)}, lexicon, talkers)
    return scores | {"confusions": confusion_rows(Counter(zip((u.words[0] for u in letters), found, strict=True)))}


def _streams(system: str, paper: bool) -> str:
    classifiers = "whole-word HMM" if paper else "whole-word HMM, nearest example, kernel ridge"
    modalities = [system] if system in ("audio", "video") else ["audio", "video"]
    return "; ".join(f"{modality}: {classifiers}" for modality in modalities)


def letter_outcome(letters_dir: Path, rules_dir: Path, paper: bool) -> Outcome:
    sets = {"tune": read_data(letters_dir / "train"), "test": read_data(letters_dir / "test")}
    lexicon = without_stress(look_up({each.words[0] for own in sets.values() for each in own}, grid.LEXICON))
    labels, results, faulty = read_json(rules_dir / "labels.json"), list[Result](), list[Result]()
    for row in read_json(rules_dir / "decisions.json"):
        system, is_clean = row["system"], row["video"] == CLEAN
        if is_clean or system in ("video", "fused"):
            name, (noise, snr) = system if is_clean else f"{system}_faulty_video", labels[row["audio"]]
            scores = _scores(sets[row["set"]], row["words"], lexicon)
            result = Result(name, row["set"], noise, snr, row["weight"], scores, _streams(system, paper))
            (results if is_clean else faulty).append(result)
    note = _CUT if (letters_dir / "train/spans.json").exists() else _APPROXIMATE
    return Outcome(results, faulty, letters=True, notes=[note])
