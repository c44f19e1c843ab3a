"""Timing whole commands on chosen cores (Linux), and printing the rows."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

Command = Sequence[object]
AVFUSE = (sys.executable, "-m", "avfuse")
CORES = sorted(os.sched_getaffinity(0))[:2]


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float  # the largest process
    output: str


def timed(*commands: Command, cores: int = 1, repeats: int = 1) -> Timed:
    """The commands side by side on that many cores, start-up included; the fastest of the repeats."""
    runs = []
    for _ in range(repeats):
        start, pin = time.perf_counter(), partial(os.sched_setaffinity, 0, CORES[:cores])
        processes = [
            subprocess.Popen(list(map(str, each)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, preexec_fn=pin)
            for each in commands
        ]
        output, peak = b"", 0
        for process in processes:
            assert process.stdout
            output += process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"this failed: {process.args!r}")
            peak = max(peak, usage.ru_maxrss)
        runs.append(Timed(time.perf_counter() - start, peak / 1024, output.decode(errors="replace")))
    return min(runs, key=lambda run: run.seconds)


def compare(work: str, ours: float, peer: str, theirs: float, target: float | None) -> None:
    ratio = theirs / ours
    verdict = "" if target is None else f"{target:g}: {'met' if ratio >= target else 'missed'}"
    print(f"| {work} | {ours:.2f} | {peer} | {theirs:.2f} | {ratio:.2f} | {verdict} |", flush=True)
