"""One run of a recipe script: its locked work folder, and what its steps know of it."""

import fcntl
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from avfuse.errors import AvfuseError
from avfuse.io.text import read_json, write_json, write_lines
from avfuse.jobs import client
from avfuse.jobs.cache import package_hash
from avfuse.jobs.messages import say
from avfuse.jobs.server import Command, serve
from avfuse.steps import load_steps

HOME = ".avfuse"  # in the work folder
_LOCK_WAIT = 20  # seconds: long enough for the jobs of a killed run to end
_LINKED = {"steps": "train_fused.sh", "utils": "avfuse.sh", "local": "systems.sh"}  # each with a script that marks it


@dataclass(frozen=True)
class Run:
    name: str  # differs from that of every other run
    script: str
    work: str
    origin: str  # the folder that the user started it from
    first: int | None  # --stage
    last: int | None  # --stop-stage
    typed: dict[str, str]  # --corpus, --config and the settings on the command line, for a later --stage to recall
    settings: dict[str, Any]

    @property
    def home(self) -> Path:
        return Path(self.work, HOME)


def current_run() -> Run | None:
    home = os.environ.get("AVFUSE_RUN")
    return Run(**read_json(Path(home, "run.json"))) if home else None


def last_run(work: Path) -> Run | None:
    """The latest run that got as far as doing a stage in `work`."""
    path = work / HOME / "last_run.json"
    return Run(**read_json(path)) if path.exists() else None


@contextmanager
def locked(work: Path) -> Iterator[None]:
    """Every process of the run inherits the lock, so it lasts until the last of them has ended."""
    work.mkdir(parents=True, exist_ok=True)
    with (work / ".lock").open("w") as file:
        for attempt in range(10 * _LOCK_WAIT):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if attempt == 0:
                    say(f"waiting for another run in {work}")
                time.sleep(0.1)
        else:
            raise AvfuseError(f"another run is using {work}; wait for it, or choose another --work")
        os.set_inheritable(file.fileno(), True)
        yield


def _furnish(work: Path, recipe: Path) -> None:
    """Make the work folder a Kaldi recipe folder, in which the steps can also be called by hand."""
    for name, mark in _LINKED.items():
        link = work / name
        if link.resolve() == (recipe / name).resolve():
            continue
        if link.exists() and not (link.is_symlink() and (link / mark).exists()):
            raise AvfuseError(f"{link} is not avfuse's; move it, or choose another --work")
        link.unlink(missing_ok=True)
        link.symlink_to(recipe / name)
    if not (work / "path.sh").exists():
        write_lines(work / "path.sh", ["# Kaldi's queue launchers source this file."])


def _assignment(name: str, value: object) -> str:
    if isinstance(value, list):
        return f"{name}=({shlex.join(map(str, value))})"
    text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
    return f"{name}={shlex.quote(text)}"


def run_script(recipe: Path, run: Run, environment: Mapping[str, str], command: Command) -> int:
    """Run the recipe script in the work folder, with the settings as shell variables. Returns its exit status.

    `command` runs avfuse with the arguments that it is given.
    """
    work = Path(run.work)
    with locked(work):
        _furnish(work, recipe)
        write_json(run.home / "run.json", asdict(run))
        variables = run.settings | {"first_stage": run.first, "last_stage": run.last}
        write_lines(run.home / "settings.sh", (_assignment(*item) for item in variables.items()))
        requests, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        own = {
            "AVFUSE_RUN": str(run.home),
            "AVFUSE_PYTHON": sys.executable,
            "AVFUSE_CLIENT": client.__file__,
            "AVFUSE_SERVER": str(theirs.fileno()),
        }
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        load_steps()
        package_hash()
        with theirs:
            env = {**os.environ, **environment, **own}
            shell = subprocess.Popen(["bash", run.script], cwd=work, env=env, close_fds=False)
        serve(requests, shell, command)
    return shell.returncode if shell.returncode >= 0 else 128 - shell.returncode
