"""No command replaces one of its inputs, or a recording."""

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.io.encode import write_video
from avfuse.io.outputs import check_outputs
from avfuse.io.tables import write_matrices


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_matrices("ark,scp:a.ark,a.scp", [("u", np.ones((2, 2)))])
    return tmp_path


def test_an_output_is_never_an_input(here):
    (here / "soft").symlink_to("a.ark")
    (here / "hard").hardlink_to("a.ark")
    for output in ("ark,t:a.ark", "ark,scp:b.ark,./a.ark", here / "soft", here / "hard"):
        for source in ("ark:a.ark", "scp,p:a.scp", here / "a.scp", here):
            with pytest.raises(AvfuseError, match="would replace the input"):
                check_outputs([None, output], [None, source])
    check_outputs(["ark:-", "ark:| cat", "ark:/dev/null", "ark:/dev/null", "ark:a.ark"], ["ark:-", "scp:cat x |"])


def test_two_outputs_are_never_one_file(here):
    with pytest.raises(AvfuseError, match="two outputs"):
        check_outputs(["ark:new", here / "new"], [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov"])
def test_only_a_drawn_video_is_replaced(here, name):
    write_video(here / name, [(0, np.zeros((32, 32, 3), np.uint8))], [np.zeros(800)], 16000)
    check_outputs([here / name], [])
    write_video(here / name, [(0, np.zeros((32, 32), np.uint8))], [np.zeros(800)], 16000)
    (here / "no suffix").write_bytes((here / name).read_bytes())
    (here / "damaged.MTS").write_text("junk")
    for recording in (name, "no suffix", "damaged.MTS"):
        with pytest.raises(AvfuseError, match="replace a recording"):
            check_outputs([here / recording], [])
