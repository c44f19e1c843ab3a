"""`transcribe` with Whisper and lips beside faster-whisper, on the test talkers: the time, and the errors."""

import sys
from collections.abc import Sequence
from pathlib import Path

from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import spoken_words
from avfuse.pretrained.hub import fetch
from avfuse.scoring.words import word_errors
from ctranslate2.converters import TransformersConverter
from timing import AVFUSE, Timed, compare, timed

_MODEL = "openai/whisper-base"
_PEER = (sys.executable, Path(__file__).with_name("peer_whisper.py"))


def _error_rate(clips: Sequence[Utterance], run: Timed, keyed: bool) -> float:
    texts = [line.partition(" ")[2] if keyed else line for line in run.output.splitlines()]
    errors = word_errors([clip.words for clip in clips], [spoken_words(text) for text in texts])
    return 100 * int(sum(errors)) / sum(len(clip.words) for clip in clips)


def time_whisper(data: Path, scratch: Path) -> None:
    work, converted = scratch / "talkers", scratch / "faster-whisper"
    corpus = ["--corpus", "folder", "--data", data / "talkers", "--noise-dir", data / "noise", "--snrs", "10,5"]
    timed([*AVFUSE, "run", *corpus, "--audio-model", _MODEL, "--work", work], cores=2)
    TransformersConverter(str(fetch(_MODEL)), copy_files=["tokenizer.json"]).convert(str(converted), None, "int8", True)
    clips = read_data(work / "data/test")
    files = [clip.video for clip in clips]
    ours, theirs = (
        timed([*AVFUSE, "transcribe", work / "model", *files], cores=2),
        timed([*_PEER, converted, *files], cores=2),
    )
    compare(
        f"`transcribe`, Whisper-base and lips, {len(clips)} clips, 2 cores (WER {_error_rate(clips, ours, True):.1f})",
        ours.seconds,
        f"faster-whisper (WER {_error_rate(clips, theirs, False):.1f})",
        theirs.seconds,
        2,
    )
