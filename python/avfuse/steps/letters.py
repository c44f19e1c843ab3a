"""The late fusion study of Lucey et al. on isolated letters.

<letters-dir> holds the data directories `train` and `test`. Cross-validation takes the place of a tune set.
"""

from dataclasses import replace
from pathlib import Path

from avfuse import inputs
from avfuse.audio.frontend import FrontEnd
from avfuse.audio.noise import Condition
from avfuse.corpora import grid
from avfuse.data.conditions import CLEAN, condition_of, noise_levels, save_condition
from avfuse.data.conditions import noisy_copies as training_noise
from avfuse.data.lips import alter_lips
from avfuse.data.sound import make_sound
from avfuse.data.source import Source
from avfuse.io.text import read_json, write_json
from avfuse.jobs.cache import reads, reads_in
from avfuse.jobs.staging import output, scratch_in
from avfuse.kaldi.datadir import write_data
from avfuse.letters.classifiers import held_out_keys, score_letters
from avfuse.letters.features import cut_lips, cut_sound, read_cepstra, read_matlab_lips, word_spans
from avfuse.letters.mouths import centre_lips, eigenlips
from avfuse.letters.outcome import FAULTY, letter_outcome
from avfuse.letters.rules import Scored, decide
from avfuse.models.views import AUDIO, VIDEO
from avfuse.report.collect import irregular_of, write_outcome
from avfuse.vision.degrade import FAULTS

_PARTS = {"train": ("train", "tune"), "test": ("test",)}  # the sets of sentences that each set of letters is cut from
_EIGENLIPS = 15
_COPY = "copy"


def cut_letters(data_root: Path, lang_dir: Path, exp_root: Path, letters_dir: Path) -> None:
    """Find the letter of each GRID sentence in <data-root>/SET, by its alignment in <exp-root>/ali_SET."""
    out, lang = output(letters_dir), inputs.lang(lang_dir)
    for name, parts in _PARTS.items():
        spans: dict[str, list[float]] = {}
        letters = []
        for part in parts:
            hmm = inputs.model(exp_root / f"ali_{part}")
            (source,) = inputs.sources(data_root / "plp" / part / CLEAN, hmm)
            spans |= word_spans(hmm, lang, source, inputs.alignments(hmm, source, out), grid.LETTER_SLOT)
            for each in (each for each in inputs.utterances(data_root / part) if each.key in spans):
                start, end = round(max(spans[each.key][0], 0), 2), round(spans[each.key][1], 2)
                letter = (each.words[grid.LETTER_SLOT],)
                letters.append(replace(each, words=letter, recording=each.key, start=start, end=end))
        write_data(out / name, letters)
        write_json(out / name / "spans.json", spans)


def letter_sound(
    letters_dir: Path,
    sound_dir: Path,
    *,
    letter_models: str,
    noise_dir: Path | None,
    snrs: tuple[float, ...],
    noisy_copies: int,
    seed: int,
) -> None:
    """Write the letters' audio features to <sound-dir>/SET/CONDITION, and noisy copies of the training set.

    A letter that was cut from a sentence has the noise and the normalisation of the whole sentence.
    """
    out, noises = output(sound_dir), inputs.noises(noise_dir)
    for name, parts in _PARTS.items():
        letters, spans = inputs.utterances(letters_dir / name), letters_dir / name / "spans.json"
        inputs.media(letters, video=False)
        reads(spans)
        conditions = {CLEAN: Condition()} | noise_levels(noises, name, snrs, seed)
        if name == "train" and letter_models != "paper":
            conditions |= training_noise(noises, noisy_copies, seed)
        for rank, (label, condition) in enumerate(conditions.items()):
            folder = out / name / label
            write_data(folder, [replace(each, sound=None, video=None, recording=None) for each in letters])
            save_condition(folder, condition, rank)
            if spans.exists():
                sentences = [scratch_in(out, part) for part in parts]
                for part, place in zip(parts, sentences, strict=True):
                    make_sound(place, inputs.utterances(letters_dir.parent / part), FrontEnd(), condition)
                cut_sound(folder, sentences, read_json(spans))
            else:
                read_cepstra(folder, letters, condition)


def letter_lips(letters_dir: Path, lips_dir: Path, *, letter_models: str, noisy_copies: int, seed: int) -> None:
    """Write the letters' visual features to <lips-dir>/SET/clean, with faulty and jittered copies."""
    out, paper = output(lips_dir), letter_models == "paper"
    plain = {name: scratch_in(out, name) for name in _PARTS}
    are_cut = (letters_dir / "train/spans.json").exists()
    for name, parts in _PARTS.items():
        letters = inputs.utterances(letters_dir / name)
        if are_cut:
            reads(spans := letters_dir / name / "spans.json")
            cut_lips(plain[name], [inputs.lips_of(letters_dir.parent / part) for part in parts], read_json(spans))
        else:
            inputs.media(letters, sound=False)
            read_matlab_lips(plain[name], letters)
    for name in _PARTS:
        clean = out / name / CLEAN
        if paper:
            eigenlips(clean, plain[name], plain["train"], _EIGENLIPS)
            continue
        centre_lips(clean, plain[name], None if are_cut else plain["train"])
        alter_lips(out / name / FAULTY, clean, FAULTS, seed)
    for number in range(1, 1 if paper else noisy_copies + 1):
        alter_lips(out / "train" / f"{_COPY}{number}", out / "train" / CLEAN, (), 1000 * seed + number)


def _sources(letters_dir: Path, features_dir: Path, name: str) -> tuple[list[Source], list[Source]]:
    """A set under each condition, and its copies for training."""
    data, folder = letters_dir / name, features_dir / name
    reads(data / "text")
    if (folder / CLEAN / "levels.scp").exists():
        sources = inputs.sources(folder)
    else:
        reads_in(folder, "*/feats.scp")
        places = sorted(path.parent for path in folder.glob("*/feats.scp"))
        sources = [Source(data, None, inputs.lips(place), place.name) for place in places]
    copies = [source for source in sources if source.condition.startswith(_COPY)]
    return [source for source in sources if source not in copies], copies


def classify_letters(
    letters_dir: Path, features_dir: Path, exp_dir: Path, *, held_out: str, letter_models: str, split: str, fold: int
) -> None:
    """Train one modality's classifiers, and score the test set or the --held-out part of the training set."""
    conditions, copies = _sources(letters_dir, features_dir, "train")
    training, wanted = [conditions[0], *copies], _sources(letters_dir, features_dir, "test")[0]
    if held_out:
        letters, (part, parts) = inputs.utterances(letters_dir / "train"), map(int, held_out.split("/"))
        keys = held_out_keys(letters, part, parts, by_talker=split == "unseen" or fold > 0)
        training = [replace(source, left_out=tuple(keys)) for source in training]
        wanted = [replace(source, left_out=tuple(u.key for u in letters if u.key not in keys)) for source in conditions]
    modality, silence = AUDIO if training[0].sound else VIDEO, not (letters_dir / "train/spans.json").exists()
    score_letters(output(exp_dir), modality, training, wanted, silence, letter_models == "paper")


def choose_rules(
    letters_dir: Path, sound_dir: Path, lips_dir: Path, exp_root: Path, rules_dir: Path, *, letter_models: str
) -> None:
    """Choose the fusion rules' settings on <exp-root>/MODALITY/fold*, and apply them to the scores in `all`."""
    kinds = ["hmm_scores"] if letter_models == "paper" else ["hmm_scores", "template_scores"]

    def scored(name: str, pattern: str) -> Scored:
        audio, video = (
            [sorted((exp_root / modality).glob(f"{pattern}/{kind}")) for kind in kinds] for modality in (AUDIO, VIDEO)
        )
        for modality in (AUDIO, VIDEO):
            reads_in(exp_root / modality, f"{pattern}/*_scores/*.ark")
        return Scored(letters_dir / name, audio, video)

    heard, seen = (_sources(letters_dir, folder, "train")[0] for folder in (sound_dir, lips_dir))
    pairings = [(audio.condition, video.condition) for video in seen for audio in heard]
    words, out = sorted({said[0] for said in heard[0].text.values()}), output(rules_dir)
    reads(letters_dir / "test/text")
    decide(out, {"tune": scored("train", "fold*"), "test": scored("test", "all")}, pairings, words, len(kinds) > 1)
    write_json(out / "labels.json", {source.condition: condition_of(source.data).label for source in heard})


def report_letters(
    letters_dir: Path, rules_dir: Path, work_dir: Path, *, corpus: str, letter_models: str, fold: int
) -> None:
    """Write results.tsv, details.tsv and report.html for the letter study."""
    outcome = letter_outcome(letters_dir, rules_dir, letter_models == "paper")
    missing = irregular_of(work_dir, {name: name for name in ("train", "tune", "test")})
    write_outcome(output(work_dir), work_dir, corpus, replace(outcome, missing=missing), is_fold=fold > 0)
