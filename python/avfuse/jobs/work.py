"""The work folder: a lock, numbered stages, and steps that rerun whenever anything they depend on has changed."""

import dataclasses
import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Concatenate, ParamSpec

import numpy as np

from avfuse import __version__
from avfuse.errors import AvfuseError, describe
from avfuse.io.media import Command
from avfuse.io.text import read_json, write_json
from avfuse.jobs.runner import logging_to

P = ParamSpec("P")
_STAMP = ".done"
_LOCK_WAIT = 20  # seconds: long enough for the jobs of a killed run to end


class StopStage(Exception):  # noqa: N818 - it is not an error
    """The run has reached --stop-stage."""


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name != "log")
        found += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return found


def _state(path: Path) -> Iterator[str]:
    for file in _files(path):
        if os.path.exists(file):
            status = file.stat()
            yield f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _traits(value: object) -> Iterator[str]:
    """Everything about an argument that a step's result can depend on. A path stands for its files."""
    if isinstance(value, Path):
        yield str(value)
        yield from _state(value)
    elif isinstance(value, Command):
        yield repr(value)
        yield from (trait for file in value.files() for trait in _state(file))
    elif isinstance(value, np.ndarray):
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif dataclasses.is_dataclass(value):
        yield from _traits([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, Mapping):
        yield from _traits(list(value.items()))
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items"
        for item in value:
            yield from _traits(item)
    else:
        yield repr(value)


def say(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)


class Work:
    """A run resumes or, given `first`, redoes that stage and the later ones; the earlier ones must then exist."""

    def __init__(self, root: Path, first: int | None = None, last: int | None = None) -> None:
        self.root, self._first, self._last = root.absolute(), first, last
        self._stage = 0
        self._calls: dict[Path, int] = {}  # what this run has already made or checked

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / ".lock").open("w") as file:
            for attempt in range(10 * _LOCK_WAIT):
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if attempt == 0:
                        say(f"waiting for another run in {self.root}")
                    time.sleep(0.1)
            else:
                raise AvfuseError(f"another run is using {self.root}; wait for it, or choose another --work")
            os.set_inheritable(file.fileno(), True)
            yield

    def stage(self, number: int, title: str) -> None:
        if self._last is not None and number > self._last:
            raise StopStage
        self._stage = number
        if self._first is None or number >= self._first:
            say(f"stage {number}: {title}")

    def step(self, name: str, make: Callable[Concatenate[Path, P], object], *args: P.args, **kwargs: P.kwargs) -> Path:
        """The folder `name`, filled by `make(folder, ...)` unless it already holds that call's finished result."""
        folder = self.root / name
        call = hash(repr((make.__name__, args, kwargs)))
        if self._calls.get(folder) == call:
            return folder
        digest = hashlib.sha256()
        for trait in _traits([__version__, str(folder), make.__name__, args, kwargs]):
            digest.update(os.fsencode(trait) + b"\0")
        stamp = folder / _STAMP
        done = read_json(stamp) if stamp.exists() else {}
        fresh = done.get("inputs") == digest.hexdigest() and all((folder / file).exists() for file in done["files"])
        earlier = self._first is not None and self._stage < self._first
        self._calls[folder] = call
        if fresh and (self._first is None or earlier):
            return folder
        if earlier:
            problem = "was made from other inputs or options, or has lost files" if done else "is missing"
            raise AvfuseError(
                f"--stage {self._first} needs {folder}, which {problem}; "
                f"run from --stage {self._stage}, or without --stage"
            )
        self._clear(folder)
        started, log = time.monotonic(), folder / "log" / "step.log"
        try:
            with logging_to(log):
                make(folder, *args, **kwargs)
        except (AvfuseError, OSError) as error:
            message = describe(error)
            raise AvfuseError(message if "\n  log: " in message else f"{name}: {message}\n  log: {log}") from None
        files = [str(file.relative_to(folder)) for file in _files(folder)]
        write_json(stamp, {"inputs": digest.hexdigest(), "files": files})
        say(f"  {name} ({time.monotonic() - started:.1f} s)")
        return folder

    @staticmethod
    def _clear(folder: Path) -> None:
        """Empty a step's folder, but never one that somebody else filled. The stamp goes first and comes back last."""
        stamp = folder / _STAMP
        if folder.exists() and not stamp.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise AvfuseError(f"{folder} holds files that avfuse did not write; move them, or choose another --work")
        write_json(stamp, {})
        for path in folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path != stamp:
                path.unlink()
