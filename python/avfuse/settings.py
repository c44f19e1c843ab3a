"""Every setting of the recipe and its steps. Each is a `--kebab-case` option, and has its default here alone."""

import argparse
import math
import os
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from avfuse.errors import AvfuseError
from avfuse.pretrained import is_hub_name

CORPORA = ("demo", "grid", "avletters", "avdbae", "folder")
SYSTEMS = ("audio", "video", "fused", "external_audio", "cross_fused", "joint", "early")
MOUTHS = ("track", "flk", "boxes", "cropped")
EXTERNAL_SYSTEMS = ("external_audio", "cross_fused")


def _setting(default: Any, text: str, *choices: str, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"help": text, "choices": choices, "range": (least, most)})


@dataclass(frozen=True)
class Settings:
    """The options of `run.sh`, which are also the keys of a configuration file. Steps inherit them from their run."""

    # Data
    data: Path | None = _setting(None, "the corpus's folder")
    study: str = _setting("sentences", "continuous speech, or late fusion of isolated letters", "sentences", "letters")
    split: str = _setting(
        "seen", "without DATA/splits: hold out each talker's clips, or whole talkers", "seen", "unseen"
    )
    folds: int = _setting(0, "cross-validate over this many talker-disjoint folds, and pool them; 0 means one split")
    train_sentences: int = _setting(0, "train on only this many utterances; 0 means all")
    paper_config: int = _setting(1, "AVDBAE: train and tune on CID (1) or on TIMIT (2) sentences", least=1, most=2)
    test_sentences: str = _setting(
        "same", "AVDBAE: test on the training kind of sentence, or the other", "same", "other"
    )
    lexicon: Path | None = _setting(None, "pronunciations, as 'word phone phone ...'; CMUdict gives the rest")
    grammar: str = _setting(
        "corpus",
        "the corpus's fixed grammar if it has one, a word bigram, or a phone bigram alone",
        "corpus",
        "bigram",
        "phones",
    )
    arpa: Path | None = _setting(None, "an ARPA language model to decode with")
    seed: int = _setting(0, "seed of the noise and of the altered copies")
    # Noise
    noise_dir: Path | None = _setting(
        None, "noise recordings KIND_1 (training, tuning) and KIND_2 (testing); else white"
    )
    snrs: tuple[float, ...] = _setting((10, 5, 0, -5), "SNRs to tune and test at, in dB", least=-100, most=200)
    noisy_copies: int = _setting(4, "noisy copies of the training set for the audio models")
    # Audio model
    states: tuple[int, ...] = _setting((3,), "states per phone; of several, the tune set chooses", least=1)
    mixtures: tuple[int, ...] = _setting(
        (4,), "Gaussians per monophone state; of several, the tune set chooses", least=1
    )
    iterations: int = _setting(10, "training iterations per model", least=1)
    leaves: int = _setting(2000, "most triphone states; 0 stays with monophones")
    triphone_mixtures: int = _setting(8, "Gaussians per triphone state, on average", least=1)
    audio_lda: int = _setting(40, "dimension of the triphones' LDA+MLLT features; 0 uses deltas")
    sat: str = _setting(
        "auto", "speaker-adaptive training; auto means with ten talkers or more", "auto", "true", "false"
    )
    # External audio
    audio_model: Path | None = _setting(
        None, "a Hugging Face model's name or folder; a Kaldi, MFA or HTK model; or ready log-likelihoods"
    )
    pretrained_clips: int = _setting(
        0, "noisy clips to adapt a Hugging Face model on; 0 means 6 per utterance, within 600 to 6000"
    )
    external_data: Path | None = _setting(None, "audio-only data to train an external model on")
    external_mixtures: int = _setting(4, "Gaussians per monophone state of that model", least=1)
    phone_map: Path | None = _setting(None, "lines of 'lexicon-phone model-phone' for --audio-model")
    adapt: str = _setting(
        "fmllr+map", "adaptation of the external model to the corpus", "none", "fmllr", "map", "fmllr+map"
    )
    adapt_relevance: float = _setting(10.0, "MAP's tau for that adaptation, in frames")
    reestimate: str = _setting(
        "baum-welch", "what to re-estimate in cross_fused afterwards", "none", "transitions", "baum-welch"
    )
    # Video
    mouths: str = _setting(
        "track", "track faces; the same by Fourier Lucas-Kanade alone; read CLIP.boxes; or take whole frames", *MOUTHS
    )
    visual_features: Path | None = _setting(None, "an ark or scp file of visual features to use instead of the DCT")
    visual_rate: float = _setting(25.0, "frames per second of those features", least=1)
    lip_features: str = _setting(
        "auto",
        "the DCT, or motion, which suits new faces; auto means motion from five talkers",
        "auto",
        "dct",
        "motion",
    )
    visual_context: int = _setting(4, "pictures spliced on either side")
    visual_step: float = _setting(0.04, "seconds between spliced pictures; 0 means the corpus's own frame period")
    visual_offset: float | None = _setting(
        None,
        "seconds added to the audio's time to read the pictures (default: measured per recording)",
        least=-1,
        most=1,
    )
    nearest_frame: bool = _setting(False, "take the nearest picture to each audio frame, instead of interpolating")
    visual_lda: int | None = _setting(
        None, "dimension of the visual features after LDA (default: 10 to 80, by the corpus)", least=1
    )
    visual_mllt: int = _setting(2, "MLLT updates of the visual features")
    visual_mixtures: tuple[int, ...] = _setting(
        (8,), "Gaussians per visual state; of several, the tune set chooses", least=1
    )
    visual_relevance: float = _setting(3.0, "MAP's tau for the visual GMMs, in frames")
    visual_copies: int = _setting(2, "copies of the training video with jittered registration")
    visual_units: int = _setting(512, "hidden units of a perceptron beside the visual GMMs; 0 means none")
    neural_epochs: int = _setting(0, "epochs to train a lip-reading network for; 0 means no network")
    neural_audio_epochs: int = _setting(0, "the same for a network on the noisy audio")
    neural_copies: int = _setting(12, "noisy copies of the training set for that network")
    separate_video: bool = _setting(
        False, "report as `video` an HMM trained on the lips alone, not the fused HMM's visual half"
    )
    # Decoding
    systems: tuple[str, ...] = _setting(SYSTEMS[:5], "systems to report; external ones need external audio", *SYSTEMS)
    blind: bool = _setting(True, "learn time-varying stream weights, instead of tuning one weight per condition")
    weights: tuple[float, ...] = _setting((0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1), "audio weights to tune over", most=1)
    beams: tuple[float, ...] = _setting((16,), "search beam; of several, the tune set chooses", least=1)
    lattice_beam: float | None = _setting(
        None, "lattice beam (default: 3, or 4 on a large graph; 6 for an untuned system)", least=0.1
    )
    grammar_scales: tuple[float, ...] = _setting(
        (6, 8, 10, 13, 17, 22), "grammar scales to tune over; halved for phones", least=0.1
    )
    penalties: tuple[float, ...] = _setting((-1, 0, 1, 2, 4), "word insertion penalties to tune over", least=-100)
    tune_for: str = _setting("wer", "what tuning optimises", "wer", "phone_acc")
    compare: bool = _setting(
        True, "also report weights per condition, the pure fused HMM, and the external model unadapted"
    )
    test_sweep: bool = _setting(False, "also decode the test set at audio weights 0, 0.1 ... 1, for the report")
    phone_bigram: bool = _setting(False, "also decode with a phone bigram")
    # Isolated letters
    letter_models: str = _setting(
        "best", "the letter study's models: our best, or those of Lucey et al.", "best", "paper"
    )


@dataclass(frozen=True)
class StepOptions:
    """The options that only steps have."""

    corpus: str = _setting("folder", "the corpus's layout", *CORPORA)
    face: Path | None = _setting(None, "the training set's face.mat; without it, the mean face of this set is learnt")
    like: Path | None = _setting(None, "an imported model, whose phones, features or sample rate to use")
    labels: Path | None = _setting(None, "an audio model's labels of the recordings that have no transcript")
    role: str = _setting("test", "the set's use, which decides its noise", "train", "tune", "test")
    phones: bool = _setting(False, "make a lang whose words are phones, with a phone bigram")
    pronunciations: Path | None = _setting(None, "a lexicon to count phones in (default: the graph's own)")
    tune_data: Path | None = _setting(None, "data that chooses among several --states or --mixtures")
    with_external_data: bool = _setting(False, "include the words of --external-data")
    modelled: str = _setting("audio", "what the HMM models", "audio", "video", "joint", "early")
    visual_model: Path | None = _setting(None, "a visual stream whose features to use, for --modelled")
    slow_start: bool = _setting(False, "twice the iterations, as long and varied sentences need")
    even: bool = _setting(False, "the same number of Gaussians in every state")
    lip_copies: Path | None = _setting(None, "further copies of the lips, from augment_lips.sh")
    sync: Path | None = _setting(None, "each recording's offset between sound and picture, from sync_lips.sh")
    streams: str = _setting("both", "the streams to use; gmm means no networks", "both", "audio", "video", "gmm")
    transform_dir: Path | None = _setting(None, "fMLLR transforms for a SAT model (default: from a first pass)")
    model: Path | None = _setting(None, "the system's folder (default: the decode folder's parent)")
    rescore: Path | None = _setting(
        None, "on a large graph, an avfuse decode of the same data to rescore instead of searching"
    )
    weight: float | None = _setting(None, "a fixed audio weight: 1 is the sound alone, and 0 the lips", most=1)
    beam: float | None = _setting(None, "search beam (default: as tuned, else 16)", least=1)
    max_active: int | None = _setting(None, "most active states (default: 7000)", least=1)
    acwt: float | None = _setting(None, "acoustic scale of the search (default: 0.1)", least=0.001)
    own_words: bool = _setting(False, "also adapt the model for recognition in its own vocabulary")
    fold: int = _setting(0, "a fold of cross-validation, from 1")
    pool: Path | None = _setting(None, "the work folder whose set `all` has this fold's features already")
    held_out: str = _setting("", "K/N: leave out the Kth of N parts of the training set, and score that")


FIELDS = {each.name: each for each in fields(Settings)}
OPTIONS = FIELDS | {each.name: each for each in fields(StepOptions)}
_MAY_BE_ABSENT = ("data", "face", "labels", "pronunciations")  # paths that are made later, or not always needed


def is_path(name: str) -> bool:
    return Path in get_args(OPTIONS[name].type)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_option(parser: argparse.ArgumentParser | argparse._ArgumentGroup, name: str) -> None:
    """The option's value stays text, for `convert`."""
    setting = OPTIONS[name]
    metavar = "|".join(setting.metadata["choices"]) or "N"
    default = str(setting.default).lower()
    if setting.type is bool:
        metavar = "true|false"
    elif isinstance(setting.default, tuple):
        metavar, default = "LIST", ",".join(map(str, setting.default))
    elif is_path(name):
        metavar = "PATH"
    text = setting.metadata["help"] + ("" if setting.default in (None, "") else f" (default: {default})")
    parser.add_argument(option_name(name), metavar=metavar, help=text)


def _single(setting: Field[Any], kind: Any, value: object) -> object:
    choices, (least, most) = setting.metadata["choices"], setting.metadata["range"]
    text = str(value).strip()
    if kind is bool:
        choices = ("true", "false")
    if choices:
        text = text.lower()
        if text not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text == "true" if kind is bool else text
    if kind is str:
        return text
    expected = f"{'a whole number' if kind is int else 'a number'} from {least:g}"
    if most < math.inf:
        expected += f" to {most:g}"
    try:
        number = kind(text)
    except ValueError:
        raise ValueError(expected) from None
    if not (least <= number <= most and math.isfinite(number)):
        raise ValueError(expected)
    return number


def convert(name: str, value: object, base: Path, where: str) -> Any:
    """A setting from an option's text or a TOML value. Paths are relative to `base`."""
    setting = OPTIONS[name]
    try:
        if name == "audio_model" and is_hub_name(str(value)) and not (base / str(value)).exists():
            return Path(str(value))  # the one path that stays relative
        if is_path(name):
            path = (base / Path(str(value)).expanduser()).absolute()
            if name not in _MAY_BE_ABSENT and not path.exists():
                raise ValueError("a file or folder that exists")
            return path
        if get_origin(setting.type) is tuple:
            items = value if isinstance(value, list) else str(value).replace(",", " ").split()
            if not items and name != "snrs":
                raise ValueError("at least one value")
            return tuple(dict.fromkeys(_single(setting, get_args(setting.type)[0], item) for item in items))
        return _single(setting, (*get_args(setting.type), setting.type)[0], value)
    except ValueError as error:
        raise AvfuseError(f"{where}: expected {error}, not '{value}'") from None
