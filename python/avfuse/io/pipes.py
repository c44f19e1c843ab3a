"""The shell pipelines that users write in Kaldi's specifiers and tables."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from avfuse.errors import AvfuseError

# Kaldi heeds only the last program's status. Here every program's counts, but for 141: its reader had had enough.
_STATUS = 'for status in "${PIPESTATUS[@]}"; do case $status in 0 | 141) ;; *) exit $status ;; esac; done'


def shell_command(command: str) -> list[str]:
    """The arguments that run a pipeline, and fail if any of its programs does."""
    return ["bash", "-o", "pipefail", "-c", f"{command}\n{_STATUS}"]


def _failure(command: str, status: int) -> str:
    return f"the pipe '{command.strip()}' failed with status {status}"


@contextmanager
def pipe(command: str, write: bool = False) -> Iterator[IO[bytes]]:
    """One end of a pipeline. A failure anywhere in it is an error."""
    stdin, stdout = (subprocess.PIPE, None) if write else (None, subprocess.PIPE)
    process = subprocess.Popen(shell_command(command), stdin=stdin, stdout=stdout)
    try:
        with process:
            stream = process.stdin or process.stdout
            assert stream
            yield stream
    except AvfuseError, BrokenPipeError:
        if process.wait() in (0, -13):  # the command is well, or died only because we stopped reading
            raise
    if process.returncode:
        raise AvfuseError(_failure(command, process.returncode))


def output_of(command: str) -> bytes:
    """All that a pipeline prints. Its complaints are shown only if it fails."""
    result = subprocess.run(shell_command(command), stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode and b"Broken pipe" in result.stderr:
        # FFmpeg fails with a status of its own when its reader has had enough. Judge such a pipe as Kaldi does.
        result = subprocess.run(["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip().splitlines()
        raise AvfuseError(": ".join([_failure(command, result.returncode), *said[-1:]]))
    return result.stdout
