"""The Slurm launcher, on the one-node cluster that `.ci/slurm.sh` starts."""

import os
import signal
import subprocess
import sys
import time

import pytest
from conftest import avfuse, run_folder

pytestmark = pytest.mark.skipif(
    not os.environ.get("AVFUSE_TEST_SLURM"), reason="needs a Slurm to submit to; set AVFUSE_TEST_SLURM"
)


def queue():
    return subprocess.run(
        ["squeue", "--noheader", "--format=%T %m %l"], capture_output=True, text=True, check=True
    ).stdout


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_array_jobs_log_and_report_failure(tmp_path):
    avfuse("slurm", "JOB=1:3", "log/a.JOB.log", "echo", "it's $HOME JOB", "|", "cat", ">", "out.JOB", cwd=tmp_path)
    assert [(tmp_path / f"out.{job}").read_text() for job in (1, 2, 3)] == [f"it's $HOME {job}\n" for job in (1, 2, 3)]
    failure = avfuse("slurm", "JOB=1:2", "log/b.JOB.log", "test", "JOB", "=", "1", "|", "cat", cwd=tmp_path, fails=True)
    assert "1 of 2 jobs failed; job 2 ended with status 1: see log/b.2.log" in failure.stderr
    assert (
        "sbatch refused"
        in avfuse("slurm", "--partition", "nowhere", "log/c.log", "true", cwd=tmp_path, fails=True).stderr
    )


def test_ctrl_c_cancels_the_jobs(tmp_path):
    command = [
        sys.executable,
        "-m",
        "avfuse",
        "slurm",
        "--mem",
        "100M",
        "--time",
        "5",
        "JOB=1:2",
        "JOB.log",
        "sleep",
        "200",
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as process:
        wait_for(lambda: "RUNNING 100M 5:00" in queue())
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    wait_for(lambda: not queue())


def test_training_on_slurm_gives_the_same_models(corpus, folder_work, tmp_path):
    work = tmp_path / "a JOB's work"
    run_folder(corpus, work, "--stop-stage", "3")
    run_folder(corpus, work, "--stage", "4", "--stop-stage", "5", "--cmd", "slurm --mem 500M --time 10")
    assert "Slurm job" in (work / "exp/visual_fused/log/background.2.log").read_text()
    assert (work / "exp/visual_fused/final.mdl").read_bytes() == (
        folder_work / "exp/visual_fused/final.mdl"
    ).read_bytes()
