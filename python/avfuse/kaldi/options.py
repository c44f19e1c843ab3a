"""Kaldi's configuration and `*_opts` files."""

from collections.abc import Mapping
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import read_lines, write_lines

_CMVN = {"none": "--norm-means=false", "mean": "--norm-vars=false", "variance": "--norm-vars=true"}


def read_options(path: Path | None) -> dict[str, str]:
    """An absent file sets nothing."""
    options = {}
    for number, line in read_lines(path) if path and path.is_file() else ():
        for word in line.partition("#")[0].split():
            if not word.startswith("--"):
                raise AvfuseError(f"{path}:{number}: expected --option=value, not {word}")
            name, _, value = word[2:].partition("=")
            options[name.replace("_", "-")] = value or "true"
    return options


def write_options(path: Path, options: Mapping[str, str]) -> None:
    write_lines(path, (f"--{name}={value}" for name, value in options.items()))


def is_true(options: Mapping[str, str], name: str, default: bool = False) -> bool:
    return options.get(name, str(default)).lower() in ("true", "t", "1")


def read_normalisation(model: Path) -> str:
    """What a model folder's `cmvn_opts` asks for: none, mean or variance."""
    options = read_options(model / "cmvn_opts")
    if is_true(options, "norm-vars"):
        return "variance"
    return "mean" if is_true(options, "norm-means", True) else "none"


def write_normalisation(model: Path, normalise: str) -> None:
    write_lines(model / "cmvn_opts", [_CMVN[normalise]])
