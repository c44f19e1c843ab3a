"""Running Kaldi's programs. There is no shell, so a file name is never more than a name."""

import fcntl
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from avfuse.errors import AvfuseError
from avfuse.kaldi.install import search_path
from avfuse.threads import KEEP_FREED_MEMORY, ONE_THREAD

log = logging.getLogger("avfuse")
Feed = Iterable[bytes | memoryview]


@cache
def _locate(program: str) -> str:
    if path := shutil.which(program, path=search_path()):
        return path
    raise AvfuseError(f"Kaldi's {program} is not on PATH; compile it, or unset KALDI_ROOT")


def _cause(messages: str) -> str:
    lines = [line.strip() for line in messages.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith(("ERROR", "FATAL", "ASSERTION"))]
    warnings = [line for line in lines if line.startswith("WARNING")]
    return (errors[:1] or warnings[-1:] or lines[-1:] or ["no message"])[0]


@contextmanager
def stream(*commands: Sequence[object], feed: Feed = (), tolerate: bool = False) -> Iterator[IO[bytes]]:
    """Run a pipeline on `feed` and give its output as an open file.

    With `tolerate`, status 1 passes: Kaldi's way to say that no utterance succeeded. The caller counts them.
    """
    with ExitStack() as stack:
        output, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        processes: list[subprocess.Popen[bytes]] = []
        for number, command in enumerate(commands, 1):
            words = [str(word) for word in command]
            log.info("# %s", shlex.join(words))
            upstream = processes[-1].stdout if processes else None
            process = subprocess.Popen(
                words,
                executable=_locate(words[0]),
                stdin=upstream or subprocess.PIPE,
                stdout=output if number == len(commands) else subprocess.PIPE,
                stderr=messages,
                env=KEEP_FREED_MEMORY | os.environ | ONE_THREAD,
                close_fds=False,  # so that a program that outlives a killed run keeps the work folder locked
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            processes.append(process)
            if upstream:
                upstream.close()
        _send(feed, processes[0])
        statuses = [process.wait() for process in processes]
        messages.seek(0)
        text = messages.read().decode(errors="replace")
        log.info("%s", text.rstrip())
        for command, status in zip(commands, statuses, strict=True):
            if status not in (0, -13) and not (tolerate and status == 1):
                raise AvfuseError(f"{command[0]} failed with status {status}: {_cause(text)}")
        output.seek(0)
        yield output


def _send(feed: Feed, process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with suppress(AttributeError, OSError):  # a wide pipe is a speed-up that only Linux offers
        fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, 1 << 20)
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.writelines(feed)


def pipeline(*commands: Sequence[object], feed: Feed = (), tolerate: bool = False) -> bytes:
    with stream(*commands, feed=feed, tolerate=tolerate) as output:
        return output.read()


def run(*command: object, feed: Feed = (), tolerate: bool = False) -> bytes:
    return pipeline(command, feed=feed, tolerate=tolerate)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for the files that one call to Kaldi needs."""
    with tempfile.TemporaryDirectory(prefix="avfuse-") as name:
        yield Path(name)
