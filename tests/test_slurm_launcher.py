"""The Slurm launcher, against scripts that stand in for sbatch and squeue."""

import os
import signal

import pytest
from avfuse import AvfuseError
from avfuse.jobs import slurm

RUN_JOBS = 'for job in 1 2; do SLURM_ARRAY_TASK_ID=$job bash "${@: -1}"; done'


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "_QUEUE_CHECK", 0.05)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*words, sbatch=f"{RUN_JOBS}; echo 7", squeue=""):
        for name, script in {"sbatch": sbatch, "squeue": squeue, "scancel": ""}.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
            (tmp_path / name).chmod(0o755)
        slurm.launch(["JOB=1:2", "log/JOB.log", *words], [], None)

    return run


def test_words_reach_the_shell_as_with_run_pl(launch, tmp_path):
    launch("printf", "%s/", "$[JOB-1]", "it's $HOME JOB", "from $[JOB*2]", "", ">out.JOB")
    assert [(tmp_path / f"out.{job}").read_text() for job in (1, 2)] == [
        "0/it's $HOME 1/from 2//",
        "1/it's $HOME 2/from 4//",
    ]


def test_a_pipe_fails_only_if_a_program_does(launch):
    launch("yes", "|", "head", "-1")
    with pytest.raises(AvfuseError, match="1 of 2 jobs failed; job 2 ended with status 1"):
        launch("test", "JOB", "=", "1", "|", "cat")
    with pytest.raises(AvfuseError, match="job 1 ended with status 2"):
        launch("echo", "(")


def test_a_job_queued_on_another_cluster_is_awaited(launch, tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "_SHARED_DISK_WAIT", 0)
    squeue = f"""
        [[ "$*" == *--jobs=7\\ --clusters=far* ]] || {{ echo 'Invalid job id specified' >&2; exit 1; }}
        echo 'CLUSTER: far'; echo '7_[1-2] PD'; echo >>asked
        if [ $(wc -l <asked) = 4 ]; then set -- log/*/array.sh; {RUN_JOBS}; fi
    """
    launch("touch", "done.JOB", sbatch="echo '7;far'", squeue=squeue)
    assert len(list(tmp_path.glob("done.*"))) == 2
    with pytest.raises(AvfuseError, match="stopped by Slurm"):
        launch("true", sbatch="echo '7;far'", squeue="echo 'CLUSTER: far'")


def test_a_status_may_show_long_after_the_job_left_the_queue(launch, tmp_path):
    squeue = f"echo >>asked; if [ $(wc -l <asked) = 8 ]; then set -- log/*/array.sh; {RUN_JOBS}; fi"
    launch("touch", "done.JOB", sbatch="echo 7", squeue=squeue)
    assert len(list(tmp_path.glob("done.*"))) == 2


def test_a_job_that_slurm_stopped_is_reported_at_once(launch, tmp_path):
    sbatch = 'for job in 1 2; do echo "JOB 7 CANCELLED DUE TO TIME LIMIT" >$(dirname "${@: -1}")/$job.out; done; echo 7'
    with pytest.raises(AvfuseError, match="job 1 was stopped by Slurm"):
        launch("true", sbatch=sbatch, squeue="echo >>asked")
    assert "TIME LIMIT" in (tmp_path / "log/1.log").read_text()
    assert (tmp_path / "asked").read_text() == "\n"
