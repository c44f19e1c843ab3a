"""How far a step has come. Its jobs append a byte to one file for each utterance, wherever they run."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_ON_A_TERMINAL, _IN_A_LOG = 1, 20  # seconds between lines


@dataclass
class _Task:
    file: Path = Path()
    left: int = 0  # utterances that it has yet to report


_task = _Task()


def _file_of(stem: Path) -> Path:
    return stem.with_name(f"{stem.name}.progress")


def advance(utterances: int = 1) -> None:
    """Report that so many more are done. Outside a task, and past its share, this does nothing."""
    if count := min(utterances, _task.left):
        _task.left -= count
        with _task.file.open("ab") as file:
            file.write(b"." * count)


def counted[T](utterances: Iterable[T]) -> Iterator[T]:
    """Each is reported once the next is asked for."""
    for each in utterances:
        yield each
        advance()


@contextmanager
def task_of(stem: Path, utterances: int) -> Iterator[None]:
    """What a task has not reported by its end is reported then."""
    _task.file, _task.left = _file_of(stem), utterances
    yield
    advance(utterances)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Display:
    """A line on standard error, once a step proves long."""

    def __init__(self, stem: Path, total: int, unit: str) -> None:
        self._file, self._total, self._unit = _file_of(stem), total, unit
        self._label = f"{stem.parent.parent.name}/{stem.name}"
        self._terminal, self._start = sys.stderr.isatty(), time.monotonic()
        self._period = _ON_A_TERMINAL if self._terminal else _IN_A_LOG
        self._due = self._start + self._period
        self._file.write_bytes(b"")

    def show(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due, done = now + self._period, self._file.stat().st_size
        line = f"         {self._label}: {done} of {self._total} {self._unit}"
        if done:
            line += f", about {_duration((now - self._start) * (self._total - done) / done)} left"
        print(line, end="\033[K\r" if self._terminal else "\n", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
        if self._terminal:
            print(end="\033[K", file=sys.stderr)
