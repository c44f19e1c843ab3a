"""Running a step's tasks as jobs: forked on this machine, or through a Kaldi-style `$cmd JOB=1:N log command`.

A step's tasks depend on its data alone. `--nj` and `--cmd` decide only where they run, so results never depend on them.
"""

import logging
import multiprocessing
import os
import pickle
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from avfuse.errors import AvfuseError, describe
from avfuse.io.text import replacing, write_text
from avfuse.jobs.progress import Display, task_of
from avfuse.kaldi.install import search_path
from avfuse.kaldi.programs import log
from avfuse.threads import ONE_THREAD

Shares = Sequence[tuple[Callable[[], Any], int]]  # each task, with its share of the utterances
_SHARED_DISK_WAIT = 30  # seconds for a finished job's result to show on a network file system


@dataclass
class Launcher:
    cmd: str = "local"
    nj: int = 1
    root: Path = Path()


launcher = Launcher()


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8", errors="replace")
    saved = log.handlers, log.level, log.propagate
    log.handlers, log.propagate, logging.raiseExceptions = [handler], False, False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = saved[0], saved[2]
        log.setLevel(saved[1])
        with suppress(OSError):
            handler.close()


def _result_path(stem: Path, job: int) -> Path:
    return stem.with_name(f"{stem.name}.{job}.result")


def _log_path(stem: Path, job: int | str) -> Path:
    return stem.with_name(f"{stem.name}.{job}.log")


def execute(tasks: Shares, stem: Path, job: int, jobs: int) -> int:
    """Run job number `job`'s share of the tasks, logging to standard error, and leave the results in a file."""
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    try:
        with replacing(_result_path(stem, job)) as partial, partial.open("wb") as results:
            for task, utterances in tasks[job - 1 :: jobs]:
                with task_of(stem, utterances):
                    pickle.dump(task(), results)
    except (AvfuseError, OSError) as error:
        log.error("avfuse: %s", describe(error))
        return 1
    return 0


def _forked(tasks: Shares, stem: Path, job: int, jobs: int) -> None:
    os.setpgid(0, 0)  # so that one signal stops the job together with its Kaldi programs
    sys.stderr = _log_path(stem, job).open("a", encoding="utf-8", errors="replace", buffering=1)
    os.dup2(sys.stderr.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    parent = os.getppid()

    def check_parent(*_: object) -> None:
        if os.getppid() != parent:
            os.killpg(0, signal.SIGKILL)

    signal.signal(signal.SIGALRM, check_parent)
    signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
    sys.exit(execute(tasks, stem, job, jobs))


def _run_here(tasks: Shares, stem: Path, jobs: int, progress: Display) -> int | None:
    """The number of the first job to fail, if any does."""
    context = multiprocessing.get_context("fork")
    running = {}
    try:
        for job in range(1, jobs + 1):
            process = context.Process(target=_forked, args=(tasks, stem, job, jobs))
            process.start()
            running[job] = process
        while running:
            wait([process.sentinel for process in running.values()], timeout=1)
            progress.show()
            for job, process in list(running.items()):
                if process.exitcode:
                    return job
                if process.exitcode == 0:
                    del running[job]
        return None
    finally:
        for process in running.values():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid or 0, signal.SIGKILL)
            process.kill()
            process.join()


def _launcher_words() -> list[str]:
    """The user's --cmd. It runs where the step was called, so files that it names are made absolute."""
    words = shlex.split(launcher.cmd)
    if words[0] == "slurm":
        return [sys.executable, "-m", "avfuse", *words]
    return [os.path.abspath(word) if os.path.isfile(word) else word for word in words]


def _run_by_command(tasks: Shares, stem: Path, jobs: int, progress: Display) -> int | None:
    # Launchers replace JOB everywhere and re-quote for a shell, so they see only short paths of our own, and
    # everything else waits in a script.
    spec, script = stem.with_name(f"{stem.name}.tasks"), stem.with_name(f"{stem.name}.sh")
    spec.write_bytes(pickle.dumps((list(tasks), stem, jobs)))
    exports = "".join(f"export {k}={shlex.quote(v)}\n" for k, v in {**ONE_THREAD, "PATH": search_path()}.items())
    call = shlex.join([sys.executable, "-m", "avfuse.jobs.job", str(spec)])
    write_text(script, f'{exports}cd {shlex.quote(os.getcwd())} && exec {call} "$1"\n')
    log_name, script_name = (os.path.relpath(path, launcher.root) for path in (_log_path(stem, "JOB"), script))
    command = [*_launcher_words(), f"JOB=1:{jobs}", log_name, "bash", script_name, "JOB"]
    process = subprocess.Popen(command, cwd=launcher.root, stdin=subprocess.DEVNULL, close_fds=False)
    try:
        while process.poll() is None:
            progress.show()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
    finally:
        process.terminate()
        process.wait()
    deadline = time.monotonic() + (0 if process.returncode else _SHARED_DISK_WAIT)
    while missing := [job for job in range(1, jobs + 1) if not _result_path(stem, job).exists()]:
        if time.monotonic() >= deadline:
            return missing[0]
        time.sleep(0.5)
    spec.unlink()
    return None


def _failure(stem: Path, job: int) -> AvfuseError:
    path = _log_path(stem, job)
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    ours = [line.removeprefix("avfuse: ") for line in lines if line.startswith("avfuse: ")]
    rest = [line for line in lines if line.strip() and not line.startswith(("#", "LOG"))]
    cause = (ours or rest or ["it left no message: it was killed or never started, or the disk is full"])[-1]
    return AvfuseError(f"job {job} of {stem.parent.parent.name}/{stem.name} failed: {cause}\n  log: {path}")


def run_tasks[T](folder: Path, name: str, tasks: Sequence[Callable[[], T]], utterances: int = 0) -> list[T]:
    """The tasks' results, in order. Tasks must pickle; job N logs to `folder/log/name.N.log`.

    `utterances` is how many they go through between them, about evenly, for the display of progress.
    """
    return list(task_results(folder, name, tasks, utterances))


def task_results[T](folder: Path, name: str, tasks: Sequence[Callable[[], T]], utterances: int = 0) -> Iterator[T]:
    """As `run_tasks`, with one result in memory at a time."""
    stem, jobs = folder / "log" / name, min(launcher.nj, len(tasks))
    stem.parent.mkdir(parents=True, exist_ok=True)
    total = utterances or len(tasks)
    shares = [(task, total * (n + 1) // len(tasks) - total * n // len(tasks)) for n, task in enumerate(tasks)]
    progress = Display(stem, total, "utterances" if utterances else "parts")
    try:
        failed = (
            (_run_here if launcher.cmd == "local" else _run_by_command)(shares, stem, jobs, progress) if jobs else None
        )
    finally:
        progress.close()
    if failed:
        raise _failure(stem, failed)
    offsets = {_result_path(stem, job): 0 for job in range(1, jobs + 1)}
    for path in islice(cycle(offsets), len(tasks)):
        with path.open("rb") as results:
            results.seek(offsets[path])
            yield pickle.load(results)
            offsets[path] = results.tell()
    for path in offsets:
        path.unlink()
