"""A run's settings, from layers of TOML files and the command line."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avfuse.errors import AvfuseError
from avfuse.io.text import read_text
from avfuse.settings import EXTERNAL_SYSTEMS, FIELDS, Settings, convert, option_name


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise AvfuseError(f"{path}: not valid TOML: {error}") from None
    settings = {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in FIELDS:
            close = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(name, FIELDS, 1))
            raise AvfuseError(f"{path}: {key}: there is no such setting{close}")
        settings[name] = convert(name, value, path.parent, f"{path}: {key}")
    return settings


def recipe_folder() -> Path:
    """The folder that holds `run.sh`, `steps/` and `conf/`: inside an installed package, or the checkout's root."""
    package = Path(__file__).resolve().parent
    return package / "recipe" if (package / "recipe" / "run.sh").exists() else package.parents[1]


def load_settings(corpus: str, config: str, options: Mapping[str, str]) -> Settings:
    """Later layers win: the defaults, the named configuration, the corpus's own files, then the options."""
    root = recipe_folder()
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
    values |= {name: convert(name, value, Path(), option_name(name)) for name, value in options.items()}
    settings = Settings(**values)
    if settings.audio_model and settings.external_data:
        raise AvfuseError("give --audio-model or --external-data, not both")
    if (corpus == "demo") == bool(settings.data):
        raise AvfuseError(
            "--data needs --corpus, to say what it holds" if settings.data else f"--corpus {corpus} needs --data DIR"
        )
    if (corpus == "avletters") != (settings.study == "letters") and corpus != "grid":
        raise AvfuseError("--study letters goes with --corpus avletters or grid, and avletters has no other study")
    if settings.folds in (1, 2):
        raise AvfuseError("--folds needs at least 3: one to test, one to tune and one to train")
    if not (settings.audio_model or settings.external_data or set(settings.systems) - set(EXTERNAL_SYSTEMS)):
        raise AvfuseError("external_audio and cross_fused need --audio-model or --external-data")
    return settings
