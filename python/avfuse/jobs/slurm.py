"""A Slurm launcher with the contract of Kaldi's: `avfuse slurm [options] JOB=1:N LOG COMMAND...`."""

import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.pipes import shell_command

_ARITHMETIC = re.compile(r"(\$\[[-+*/%()\d ]+\]|\$\(\([-+*/%()\d ]+\)\))")
_QUEUE_CHECK = 2.0  # seconds between questions to the controller; status files are looked at more often
_SHARED_DISK_WAIT = 75.0  # seconds for an ended job's status to show; NFS may cache a folder for a minute


def _slurm(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False, start_new_session=True)
    except FileNotFoundError:
        raise AvfuseError(f"{command[0]} is not on PATH: this machine cannot submit to Slurm") from None


def _for_shell(word: str) -> str:
    """As with Kaldi's launchers, a word without spaces is the shell's to read. Others are text, but for arithmetic."""
    if re.fullmatch(r"\S+", word):
        return word
    return "".join(part if _ARITHMETIC.fullmatch(part) else shlex.quote(part) for part in _ARITHMETIC.split(word))


def _script(words: Sequence[str], log: Path, status: Path) -> str:
    line = " ".join(map(_for_shell, words))
    target = shlex.quote(str(log))
    return (
        f"echo {shlex.quote('# ' + line)} >{target}\n"
        f'echo "# Slurm job $SLURM_JOB_ID on $(hostname), $(date)" >>{target}\n'
        f"{shlex.join(shell_command(line))} >>{target} 2>&1\necho $? >{shlex.quote(str(status))}\n"
    )


def _status(folder: Path, job: int) -> str:
    path = folder / f"{job}.status"
    return path.read_text().strip() if path.exists() else ""


def _slurm_said(folder: Path, job: int) -> str:
    """Where Slurm reports a time or memory limit."""
    path = folder / f"{job}.out"
    return path.read_text(errors="replace") if path.exists() else ""


def _is_queued(number: str, cluster: Sequence[str]) -> bool:
    """A controller that does not answer is taken to have the job still."""
    queue = _slurm("squeue", "--noheader", f"--jobs={number}", *cluster)
    if queue.returncode:
        return "Invalid job id" not in queue.stderr
    return any(line.strip() and not line.startswith("CLUSTER:") for line in queue.stdout.splitlines())


def _await(number: str, cluster: Sequence[str], folder: Path, jobs: Sequence[int]) -> None:
    """Return when every job has left its status, or when the array has left the queue and no more will come."""
    last_queued = asked = time.monotonic()
    while waiting := [job for job in jobs if not _status(folder, job)]:
        jobs = waiting
        time.sleep(0.05)
        if time.monotonic() < asked + _QUEUE_CHECK:
            continue
        queued, asked = _is_queued(number, cluster), time.monotonic()
        if queued:
            last_queued = asked
        elif asked > last_queued + _SHARED_DISK_WAIT or all("CANCELLED" in _slurm_said(folder, job) for job in jobs):
            return
        else:  # changing the folder makes NFS list it afresh
            (folder / "refresh").touch()
            (folder / "refresh").unlink()


def launch(words: Sequence[str], sbatch_options: Sequence[str], most_at_once: int | None) -> None:
    """Run `[NAME=FIRST:LAST] LOG COMMAND...` as one array job, and wait. An interrupt cancels it."""
    array = re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", words[0]) if words else None
    jobs = range(int(array[2]), int(array[3] or array[2]) + 1) if array else range(1, 2)
    words = words[bool(array) :]
    if len(words) < 2 or not jobs:
        raise AvfuseError("expected [JOB=1:N] LOG COMMAND...")
    if len(jobs) > 1 and array and array[1] not in words[0]:
        raise AvfuseError(f"the log's name must hold {array[1]}, or the jobs would overwrite one log")
    filled = {job: [word.replace(array[1], str(job)) if array else word for word in words] for job in jobs}
    for log, *_ in filled.values():
        Path(log).parent.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="slurm-", dir=Path(filled[jobs[0]][0]).parent) as name:
        folder = Path(name).absolute()
        for job, (log, *command) in filled.items():
            (folder / f"{job}.sh").write_text(_script(command, Path(log), folder / f"{job}.status"))
        (folder / "array.sh").write_text(
            f'#!/bin/bash\nexec bash {shlex.quote(str(folder))}/"$SLURM_ARRAY_TASK_ID".sh\n'
        )
        span = f"--array={jobs[0]}-{jobs[-1]}" + (f"%{most_at_once}" if most_at_once else "")
        title = folder.name  # unique, so the array can be cancelled even before its number is known
        output = f"--output={str(folder).replace('%', '%%')}/%a.out"
        cluster: list[str] = []
        try:
            submit = ["sbatch", "--parsable", span, f"--job-name={title}", output, *sbatch_options]
            submitted = _slurm(*submit, str(folder / "array.sh"))
            if submitted.returncode:
                raise AvfuseError(f"sbatch refused the job: {' '.join(submitted.stderr.split())}")
            number, _, elsewhere = submitted.stdout.strip().rpartition("\n")[2].partition(";")
            cluster = [f"--clusters={elsewhere}"] if elsewhere else []
            _await(number, cluster, folder, jobs)
        except KeyboardInterrupt, SystemExit:
            for interrupt in (signal.SIGINT, signal.SIGTERM):
                signal.signal(interrupt, signal.SIG_IGN)
            _slurm("scancel", f"--name={title}", *cluster)
            raise
        failed = [job for job in jobs if _status(folder, job) != "0"]
        for job in failed:
            with Path(filled[job][0]).open("a") as file:
                file.write(_slurm_said(folder, job))
        if failed:
            status = _status(folder, failed[0])
            how = f"ended with status {status}" if status else "was stopped by Slurm"
            raise AvfuseError(
                f"{len(failed)} of {len(jobs)} jobs failed; job {failed[0]} {how}: see {filled[failed[0]][0]}"
            )
