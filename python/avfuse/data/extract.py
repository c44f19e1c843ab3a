"""From a corpus's files to Kaldi data directories whose sound Kaldi's own programs can read."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.errors import AvfuseError
from avfuse.io.media import probe, read_sound, wav_bytes
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import Utterance, split, write_data

MAX_LENGTH_MISMATCH = 1.0  # seconds between a sound file and a separate video file
MAX_UTTERANCE = 120.0  # seconds


def _wav_path(folder: Path, utterance: Utterance) -> Path:
    name = utterance.recording or utterance.key
    plain = re.fullmatch(r"[a-z0-9_-]{1,100}", name)  # other names may be unsafe, or collide where case is ignored
    return folder / f"{name if plain else hashlib.sha256(name.encode()).hexdigest()[:24]}.wav"


def check_lengths(utterance: Utterance, sound: float, video: float) -> None:
    """Stop where an utterance's sound, pictures and segment times, all in seconds, cannot belong together."""
    if sound and video and utterance.sound != utterance.video and abs(sound - video) > MAX_LENGTH_MISMATCH:
        raise AvfuseError(
            f"{utterance.key}: the sound lasts {sound:.2f} s and the video {video:.2f} s; "
            f"they may differ by {MAX_LENGTH_MISMATCH} s"
        )
    length = max(sound, video)
    if not length:
        raise AvfuseError(f"{utterance.key}: {utterance.sound or utterance.video} holds neither sound nor pictures")
    if utterance.start >= length or (utterance.end or 0) > length + 0.5:
        raise AvfuseError(f"{utterance.key}: its segment lies past the end of the recording, at {length:.2f} s")
    if (utterance.end or length) - utterance.start > MAX_UTTERANCE:
        raise AvfuseError(
            f"{utterance.key}: longer than the limit of {MAX_UTTERANCE:.0f} s for training; cut it with a segments file"
        )


def _extract(folder: Path, recordings: Sequence[Sequence[Utterance]], rate: int) -> None:
    for utterances in recordings:
        first = utterances[0]
        contents = probe(first.video) if first.video else None
        seconds = contents.seconds if contents else 0.0
        if not first.recording and (seconds or isinstance(first.sound, Path)):  # before a long file is decoded
            check_lengths(first, 0, seconds or probe(Path(str(first.sound))).seconds or 1)
        source = first.sound or first.video
        samples = read_sound(source, rate) if source else np.zeros(0, np.float32)
        for utterance in utterances:
            check_lengths(utterance, len(samples) / rate, seconds)
        samples = np.pad(samples, (0, max(0, round(seconds * rate) - len(samples))))
        _wav_path(folder, first).write_bytes(wav_bytes(samples / max(float(np.abs(samples).max()), 1e-9), rate))


def extract_sound(folder: Path, utterances: Sequence[Utterance], rate: int) -> None:
    """One mono WAV file per recording, at full scale and as long as its video. Missing sound is exact zeros."""
    recordings: dict[Path, list[Utterance]] = {}
    for utterance in utterances:
        recordings.setdefault(_wav_path(folder, utterance), []).append(utterance)
    run_tasks(folder, "extract", [partial(_extract, folder, part, rate) for part in split(list(recordings.values()))])


def make_data(folder: Path, utterances: Sequence[Utterance], wavs: Path) -> None:
    write_data(folder, [replace(utterance, sound=_wav_path(wavs, utterance)) for utterance in utterances])
