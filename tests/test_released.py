"""What users stored with a released avfuse must open in every later one."""

from pathlib import Path

import pytest
from avfuse import load
from avfuse.corpora.grid import words_in

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.mark.parametrize("streams", ["both", "audio", "video"])
def test_a_format_1_model_gives_its_releases_transcripts(streams):
    recogniser = load(FORMAT_1 / "model")
    words = [
        word for clip in sorted(FORMAT_1.glob("clips/*.mp4")) for word in recogniser.transcribe(clip, streams).words
    ]
    rows = [line.split() for line in (FORMAT_1 / f"{streams}.ctm").read_text().splitlines()]
    assert [word.text for word in words] == [row[4] for row in rows]
    assert [word.start for word in words] == pytest.approx([float(row[2]) for row in rows], abs=0.035)


def test_a_format_1_model_aligns_words_that_it_lacks():
    aligned = load(FORMAT_1 / "model").align(FORMAT_1 / "clips/talker1-clip01.mp4", "show too fees")
    assert [phone.text for phone in aligned.words[1].phones] == ["T", "UW"]


def test_the_released_grid_model_transcribes(real):
    transcript = load(real / "models/avfuse_format1").transcribe(real / "grid/s1/bbal9a.mp4")
    assert transcript.text == " ".join(words_in("bbal9a"))
