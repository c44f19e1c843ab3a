"""Every setting of the recipe. Each is a key in a configuration file and a `--kebab-case` option."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from avfuse.errors import AvfuseError
from avfuse.io.text import read_text

CORPORA = ("demo", "grid", "avletters", "avdbae", "folder")
SYSTEMS = ("audio", "video", "fused", "external_audio", "cross_fused", "joint", "early")


def _setting(default: Any, text: str, *choices: str, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"help": text, "choices": choices, "range": (least, most)})


@dataclass(frozen=True)
class Settings:
    # Data
    data: Path | None = _setting(None, "the corpus's folder")
    study: str = _setting("sentences", "continuous speech, or late fusion of isolated letters", "sentences", "letters")
    split: str = _setting(
        "seen", "without DATA/splits: hold out each talker's clips, or whole talkers", "seen", "unseen"
    )
    train_sentences: int = _setting(0, "train on only this many utterances; 0 means all")
    paper_config: int = _setting(1, "AVDBAE: train and tune on CID (1) or on TIMIT (2) sentences", least=1, most=2)
    test_sentences: str = _setting(
        "same", "AVDBAE: test on the training kind of sentence, or the other", "same", "other"
    )
    lexicon: Path | None = _setting(None, "pronunciations, as 'word phone phone ...'; CMUdict gives the rest")
    grammar: str = _setting("corpus", "the corpus's fixed grammar if it has one, or a word bigram", "corpus", "bigram")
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
    # External audio
    audio_model: Path | None = _setting(None, "an external Kaldi, MFA or HTK model, or ready log-likelihoods")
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
    mouths: str = _setting("track", "track faces, read CLIP.boxes, or take whole frames", "track", "boxes", "cropped")
    visual_features: Path | None = _setting(None, "an ark or scp file of visual features to use instead of the DCT")
    visual_rate: float = _setting(25.0, "frames per second of those features", least=1)
    visual_context: int = _setting(4, "pictures spliced on either side")
    visual_step: float = _setting(0.04, "seconds between spliced pictures; 0 means the corpus's own frame period")
    visual_offset: float = _setting(-0.04, "seconds added to the audio's time to read the pictures", least=-1, most=1)
    nearest_frame: bool = _setting(False, "take the nearest picture to each audio frame, instead of interpolating")
    visual_lda: int = _setting(80, "dimension of the visual features after LDA", least=1)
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
    lattice_beam: float = _setting(3.0, "lattice beam", least=0.1)
    grammar_scales: tuple[float, ...] = _setting((6, 8, 10, 13, 17, 22), "grammar scales to tune over", least=0.1)
    penalties: tuple[float, ...] = _setting((-1, 0, 1, 2, 4), "word insertion penalties to tune over", least=-100)
    tune_for: str = _setting("wer", "what tuning optimises", "wer", "phone_acc")
    compare: bool = _setting(True, "also report weights tuned per condition, and the external model unadapted")
    test_sweep: bool = _setting(False, "also decode the test set at audio weights 0, 0.1 ... 1, for the report")
    phone_bigram: bool = _setting(False, "also decode clean speech with a phone bigram, for comparison")
    # Isolated letters
    letter_models: str = _setting(
        "best", "the letter study's models: our best, or those of Lucey et al.", "best", "paper"
    )


FIELDS = {each.name: each for each in fields(Settings)}


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def _single(setting: "Field[Any]", kind: Any, value: object) -> object:
    choices, (least, most) = setting.metadata["choices"], setting.metadata["range"]
    text = str(value).strip()
    if kind is bool:
        choices, text = ("true", "false"), text.lower()
    if choices:
        if text not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text == "true" if kind is bool else text
    expected = (
        ("a whole number" if kind is int else "a number") + f" from {least:g}" + f" to {most:g}" * (most < math.inf)
    )
    try:
        number = kind(text)
    except ValueError:
        raise ValueError(expected) from None
    if not (least <= number <= most and math.isfinite(number)):
        raise ValueError(expected)
    return number


def _convert(name: str, value: object, base: Path, where: str) -> object:
    """A setting from an option's text or a TOML value. Paths are relative to `base`."""
    if name not in FIELDS:
        close = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(name, FIELDS, 1))
        raise AvfuseError(f"{where}: there is no such setting{close}")
    setting = FIELDS[name]
    try:
        if Path in get_args(setting.type):
            path = (base / Path(str(value)).expanduser()).absolute()
            if name != "data" and not path.exists():
                raise ValueError("a file or folder that exists")
            return path
        if get_origin(setting.type) is tuple:
            items = value if isinstance(value, list) else str(value).replace(",", " ").split()
            if not items and name != "snrs":
                raise ValueError("at least one value")
            return tuple(dict.fromkeys(_single(setting, get_args(setting.type)[0], item) for item in items))
        return _single(setting, setting.type, value)
    except ValueError as error:
        raise AvfuseError(f"{where}: expected {error}, not '{value}'") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise AvfuseError(f"{path}: not valid TOML: {error}") from None
    names = {key: key.replace("-", "_") for key in values}
    return {name: _convert(name, values[key], path.parent, f"{path}: {key}") for key, name in names.items()}


def _recipes() -> Path:
    """The folder that holds `conf/` and `egs/`: inside an installed package, or the checkout's root."""
    package = Path(__file__).parents[1]
    return package if (package / "egs").is_dir() else package.parents[1]


def load_settings(corpus: str, config: str, options: Mapping[str, str]) -> Settings:
    """Later layers win: the defaults, the named configuration, the corpus's own files, then the options."""
    root = _recipes()
    own = root / "egs" / corpus / "conf"
    named = [root / "conf" / f"{config}.toml", own / f"{config}.toml"] if config.isidentifier() else []
    if config == "default" or any(path.exists() for path in named):
        layers = [path for path in (named[0], own / "default.toml", named[1]) if path.exists()]
    elif Path(config).is_file():
        layers = [*own.glob("default.toml"), Path(config)]
    else:
        names = sorted({"default", *(path.stem for folder in (root / "conf", own) for path in folder.glob("*.toml"))})
        raise AvfuseError(f"--config {config}: expected a TOML file, or one of {', '.join(names)}")
    values: dict[str, Any] = {}
    for path in layers:
        values |= _read(path)
    values |= {name: _convert(name, value, Path(), option_name(name)) for name, value in options.items()}
    settings = Settings(**values)
    if settings.audio_model and settings.external_data:
        raise AvfuseError("give --audio-model or --external-data, not both")
    if (corpus == "demo") == bool(settings.data):
        raise AvfuseError(
            "--data needs --corpus, to say what it holds" if settings.data else f"--corpus {corpus} needs --data DIR"
        )
    return settings
