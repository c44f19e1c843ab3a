"""`transcribe` with Whisper and lips beside faster-whisper, on the test talkers: the time, and the errors."""

import sys
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from avfuse.kaldi.datadir import read_data
from avfuse.lang.spoken import spoken_words
from avfuse.pretrained.hub import fetch
from avfuse.scoring.words import word_errors
from ctranslate2.converters import TransformersConverter
from large import join
from timing import AVFUSE, compare, timed

_MODEL = "openai/whisper-base"
_PEER = (sys.executable, Path(__file__).with_name("peer_whisper.py"))


def _compare(
    label: str, model: Path, converted: Path, warm_up: Path, said: Mapping[Path, Sequence[str]], target: float
) -> None:
    for command in ([*AVFUSE, "transcribe", model], [*_PEER, converted]):  # which brings its files into memory
        timed([*command, warm_up], cores=2)
    ours = timed([*AVFUSE, "transcribe", model, *said], cores=2)
    theirs = timed([*_PEER, converted, *said], cores=2)
    texts = [line.partition(" ")[2] for line in ours.output.splitlines()], theirs.output.splitlines()
    errors = [sum(word_errors(list(said.values()), [spoken_words(text) for text in own])) for own in texts]
    rates = [f"WER {100 * count / sum(map(len, said.values())):.1f}" for count in errors]
    work = f"`transcribe`, Whisper-base and lips, {label}, 2 cores ({rates[0]})"
    compare(work, ours.seconds, f"faster-whisper ({rates[1]})", theirs.seconds, target)


def compare_whisper(model: Path, test: Path, scratch: Path) -> None:
    """On the clips of a data directory, and on ten minutes of them one after another."""
    converted, clips = scratch / "faster-whisper", {each.video: each.words for each in read_data(test) if each.video}
    TransformersConverter(str(fetch(_MODEL)), copy_files=["tokenizer.json"]).convert(str(converted), None, "int8", True)
    _compare(f"{len(clips)} clips", model, converted, min(clips), clips, 2)
    long = scratch / "ten_minutes.mp4"
    said = [word for clip in join(cycle(clips), long, 600) for word in clips[clip]]
    _compare("ten minutes", model, converted, min(clips), {long: said}, 1)


def time_whisper(data: Path, scratch: Path) -> None:
    work = scratch / "talkers"
    corpus = ["--corpus", "folder", "--data", data / "talkers", "--noise-dir", data / "noise", "--snrs", "10,5"]
    timed([*AVFUSE, "run", *corpus, "--audio-model", _MODEL, "--work", work], cores=2)
    compare_whisper(work / "model", work / "data/test", scratch)
