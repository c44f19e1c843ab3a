"""No command replaces one of its inputs, or a recording."""

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.cli import main
from avfuse.io.encode import write_video
from avfuse.io.outputs import check_outputs
from avfuse.io.tables import write_matrices
from clips import sentence, write_clip
from PIL import Image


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


@pytest.mark.parametrize(
    "command",
    [
        "likes final.mdl scp:a.scp ark:a.ark",
        "likes final.mdl ark:a.ark ark:final.mdl",
        "combine --likes scp:a.scp ark,scp:b.ark,a.scp",
        "combine --stream final.mdl ark:a.ark ark:final.mdl",
        "decode --likes ark:a.ark final.mdl HCLG.fst ark:HCLG.fst",
        "features . . ark:a.ark",
        "track --centres a.mp4 b.mp4",
        "track --sheet a.mp4 b.mp4",
        "track b.mp4 --features ark:b.mp4",
        "track b.mp4 --mouths boxes --centres b.boxes",
        "track b.mp4 --model . --centres final.mdl",
    ],
)
def test_commands_refuse_before_they_write(here, capsys, command):
    for name in ("final.mdl", "HCLG.fst", "a.mp4", "b.mp4", "b.boxes"):
        (here / name).write_text(name)
    before = {path: path.read_bytes() for path in here.iterdir()}
    assert main(command.split()) == 1
    assert "would replace" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in here.iterdir()} == before


@pytest.mark.parametrize("options", [[], ["--centres", "a.tsv"]])
def test_an_unnamed_sheet_replaces_only_an_older_sheet(here, options):
    write_clip(here / "a.mp4", sentence()[0][:3], None)
    Image.new("L", (8, 8)).save(here / "a.png")
    photo = (here / "a.png").read_bytes()
    for _ in range(2):
        assert main(["track", "a.mp4", "--mouths", "cropped", *options]) == 0
    assert (here / "a.png").read_bytes() == photo
    assert sorted(path.name for path in here.glob("*.png")) == ["a-2.png", "a.png"]
