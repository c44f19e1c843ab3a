"""What a step was made from, so that a run can tell whether to make it again."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from avfuse.io.text import read_json, write_json

_PACKAGE = Path(__file__).parents[1]
TREE = "**"  # the pattern for every file below a folder
_read: dict[tuple[str, str], str] = {}  # each input of the running step, with its state when it was opened


def _below(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.join(parent, name) for name in names if not name.startswith("."))


def _state(path: str, pattern: str) -> str:
    """The sizes and times of the file `path` or, given a pattern, of the files in the folder `path` that match it."""
    files: Iterable[str] = [path]
    if pattern:
        files = _below(path) if pattern == TREE else map(str, Path(path).glob(pattern))
    digest = hashlib.sha256()
    for file in sorted(filter(os.path.isfile, files)):
        status = os.stat(file)
        digest.update(os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"))
    return digest.hexdigest()[:16]


def reads(*files: Path | str | None) -> None:
    """Note that the running step depends on these files, or on their absence."""
    for file in filter(None, files):
        reads_in(Path(file), "")


def reads_in(folder: Path, *patterns: str) -> None:
    """The same for the files of a folder that match the patterns, whichever those will be."""
    for key in ((os.path.abspath(folder), pattern) for pattern in patterns):
        if key not in _read:
            _read[key] = _state(*key)


@cache
def _sources() -> dict[str, str]:
    """avfuse's own source files, by their paths within the package."""
    files = sorted(file for file in _below(str(_PACKAGE)) if file.endswith(".py"))
    return {os.path.relpath(file, _PACKAGE): Path(file).read_text(encoding="utf-8") for file in files}


def _source_hash(files: Iterable[str]) -> str:
    return hashlib.sha256("".join(_sources().get(file, "") for file in files).encode()).hexdigest()


@cache
def package_hash() -> str:
    """A run asks for this when it loads the code, so an edit made during the run is noticed by the next."""
    return _source_hash(_sources())


def _imported_by(file: str) -> list[str]:
    """The source files that one imports, at its top or later."""
    names = []
    for package, members in re.findall(r"from avfuse([\w.]*) import (.*)", _sources()[file]):
        names += [package, *(f"{package}.{member.strip()}" for member in members.split(","))]
    paths = (
        name.lstrip(".").replace(".", "/") + ending for name in names if name for ending in (".py", "/__init__.py")
    )
    return [path for path in paths if path in _sources()]


def _source_files(module: str) -> list[str]:
    """All the code that a module can reach."""
    files = [module.removeprefix("avfuse.").replace(".", "/") + ".py"]
    for file in files:
        files += dict.fromkeys(each for each in _imported_by(file) if each not in files)
    return sorted(files)


@dataclass(frozen=True)
class Record:
    """One finished call of a step."""

    run: str  # which run made it
    arguments: list[str]
    settings: dict[str, Any]  # those that the step took from the run's
    inputs: list[list[str]]  # path, pattern and state
    outputs: list[str]
    stamp: list[str]  # the path and state of its list of outputs, which a call by hand would change
    modules: list[str]  # the source files that the step can reach
    module_hash: str
    package_hash: str

    @classmethod
    def of(
        cls, run: str, module: str, arguments: list[str], settings: dict[str, Any], outputs: list[Path], stamp: Path
    ) -> Record:
        modules = _source_files(module)
        return cls(
            run,
            arguments,
            settings,
            [[*key, state] for key, state in _read.items()],
            [str(path) for path in [*outputs, stamp]],
            [str(stamp), _state(str(stamp), "")],
            modules,
            _source_hash(modules),
            package_hash(),
        )

    @classmethod
    def load(cls, path: Path) -> Record | None:
        return cls(**read_json(path)) if path.exists() else None

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    def objection(self, arguments: list[str], settings: Mapping[str, Any]) -> str | None:
        """Why the step's result cannot stand for this call, if it cannot."""
        changed = [name for name, value in self.settings.items() if settings.get(name) != value]
        if arguments != self.arguments or changed:
            names = ", ".join("--" + name.replace("_", "-") for name in changed)
            return "was made from other inputs or options" + (f" ({names})" if names else "")
        for path, pattern, state in self.inputs:
            if _state(path, pattern) != state:
                return f"was made from other inputs or options ({os.path.join(path, pattern).rstrip('/')} has changed)"
        if not all(map(os.path.lexists, self.outputs)):
            return "has lost files"
        if _source_hash(self.modules) != self.module_hash:
            return "was made by other code"
        return None

    def is_untouched(self) -> bool:
        """Whether no part of avfuse has changed since, and nobody has redone the step by hand."""
        return package_hash() == self.package_hash and _state(self.stamp[0], "") == self.stamp[1]
