"""Killed runs, full disks, stale results and rival runs."""

import fcntl
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from avfuse import AvfuseError
from avfuse.jobs import run
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from conftest import QUICK, assert_same_results, run_folder


def start(corpus, work, **options):
    command = [sys.executable, "-m", "avfuse", "run", "--corpus", "folder", "--data", corpus, "--work", work, *QUICK]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **options)


def test_twenty_kills_change_nothing(corpus, folder_work, tmp_path):
    moments = random.Random(0)
    for _ in range(20):
        with start(corpus, tmp_path, start_new_session=True) as process:
            for _ in range(moments.randint(1, 2)):  # let a step or two finish, then strike within the next
                next((line for line in process.stderr if line.endswith(" s)\n")), None)
            time.sleep(moments.uniform(0, 0.1))
            assert process.poll() is None
            moments.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
    run_folder(corpus, tmp_path)
    assert_same_results(tmp_path, folder_work)


def test_a_full_disk_is_reported_and_survived(corpus, folder_work, tmp_path):
    for size in (30_000, 300_000):  # a limit on file size fails writes as a full disk does, and needs no root
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
        assert "log:" in run_folder(corpus, tmp_path, fails=True, preexec_fn=limit).stderr
    run_folder(corpus, tmp_path)
    assert_same_results(tmp_path, folder_work)


def test_two_runs_take_turns_and_changes_are_noticed(corpus, folder_work, tmp_path):
    own, work = shutil.copytree(corpus, tmp_path / "corpus"), tmp_path / "work"
    assert "is missing; run from --stage 0" in run_folder(own, work, "--stage", "4", fails=True).stderr
    outcomes = [(process.communicate()[1], process.returncode) for process in [start(own, work), start(own, work)]]
    assert any(status == 0 for _, status in outcomes)
    assert any("another run" in messages for messages, _ in outcomes)
    assert_same_results(work, folder_work)
    assert " s)" not in run_folder(own, work).stderr
    redone = run_folder(own, work, "--visual-mixtures", "1").stderr
    assert ("exp/visual_fused" in redone, "exp/shares/visual_fused" in redone, "exp/tri_audio" in redone) == (
        True,
        True,
        False,
    )
    assert "other inputs or options" in run_folder(own, work, "--stage", "7", fails=True).stderr
    shutil.copyfile(own / "talker1/clip02.mp4", own / "talker1/clip01.mp4")
    assert "data/video/" in run_folder(own, work, "--stop-stage", "2").stderr


def test_a_locked_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_LOCK_WAIT", 1)
    with (tmp_path / ".lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with pytest.raises(AvfuseError, match="another run"), run.locked(tmp_path):
            pass


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_failed_job_names_its_log_and_cause(tmp_path):
    with pytest.raises(AvfuseError, match=r"gmm-info failed.*nowhere\.mdl.*\n  log: .*log/try\.1\.log"):
        run_tasks(tmp_path, "try", [partial(programs.run, "gmm-info", "nowhere.mdl")])
