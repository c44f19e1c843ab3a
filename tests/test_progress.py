"""What a long step shows while its jobs run."""

import re
import time

from avfuse.jobs import progress
from avfuse.jobs.runner import launcher, run_tasks


def slowly():
    for _ in progress.counted(range(5)):
        time.sleep(0.5)
    return "done"


def test_utterances_are_counted_within_tasks_with_the_time_left(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(progress, "_IN_A_LOG", 0)
    monkeypatch.setattr(launcher, "nj", 2)
    assert run_tasks(tmp_path / "mono", "align", [slowly, slowly], 10) == ["done", "done"]
    counts = [
        int(done)
        for done in re.findall(r"mono/align: (\d+) of 10 utterances, about \d+ s left", capfd.readouterr().err)
    ]
    assert counts == sorted(counts)
    assert counts[-1] == 10
    assert set(counts) - {5, 10}
    assert not list(tmp_path.rglob("*.progress"))


def test_a_short_step_shows_nothing(tmp_path, capfd):
    assert run_tasks(tmp_path, "add", [int], 1) == [0]
    assert capfd.readouterr().err == ""
