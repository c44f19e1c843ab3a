"""From a corpus's files to Kaldi data directories whose sound Kaldi's own programs can read."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.errors import AvfuseError, describe
from avfuse.io.media import probe, read_sound, wav_bytes, wav_seconds
from avfuse.io.text import read_table, write_lines, write_table
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import MAX_UTTERANCE, MIN_UTTERANCE, Utterance, split, write_data

MAX_LENGTH_MISMATCH = 1.0  # seconds between a sound file and a separate video file
LEFT_OUT = "left_out.txt"


def _recording(utterance: Utterance) -> str:
    """Each channel that segments name becomes a recording of its own."""
    name = utterance.recording or utterance.key
    return name if utterance.channel is None else f"{name}-channel{utterance.channel}"


def _wav_path(folder: Path, utterance: Utterance) -> Path:
    name = _recording(utterance)
    plain = re.fullmatch(r"[a-z0-9_-]{1,100}", name)  # other names may be unsafe, or collide where case is ignored
    return folder / f"{name if plain else hashlib.sha256(name.encode()).hexdigest()[:24]}.wav"


def by_recording(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    recordings: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        recordings.setdefault(_recording(utterance), []).append(utterance)
    return list(recordings.values())


def _length_fault(utterance: Utterance, sound: float, video: float) -> str | None:
    """Why an utterance's sound, pictures and segment times, all in seconds, cannot belong together."""
    if sound and video and utterance.sound != utterance.video and abs(sound - video) > MAX_LENGTH_MISMATCH:
        return f"the sound lasts {sound:.2f} s and the video {video:.2f} s; they may differ by {MAX_LENGTH_MISMATCH} s"
    length = max(sound, video)
    if not length:
        return f"{utterance.sound or utterance.video} holds neither sound nor pictures"
    if utterance.start >= length or (utterance.end or 0) > length + 0.5:
        return f"its segment lies past the end of the recording, at {length:.2f} s"
    seconds = min(utterance.end or length, length) - utterance.start
    if seconds > MAX_UTTERANCE:
        return f"longer than the limit of {MAX_UTTERANCE:.0f} s for training; give it subtitles or a segments file"
    if round(seconds, 6) < MIN_UTTERANCE:
        return f"shorter than {MIN_UTTERANCE} s"
    return None


def check_lengths(utterance: Utterance, sound: float, video: float) -> None:
    if fault := _length_fault(utterance, sound, video):
        raise AvfuseError(f"{utterance.key}: {fault}")


def read_recording(utterances: Sequence[Utterance], rate: int) -> tuple[Array, dict[str, str]]:
    """One recording's sound, as long as its video, and the reason for each of its utterances that cannot be used."""
    first, nothing = utterances[0], np.zeros(0, np.float32)
    source = first.sound or first.video
    try:
        filmed = probe(first.video, whole=True).seconds if first.video else 0.0
        if not first.recording:  # do not decode a long file only to refuse it
            stated = filmed or (probe(source).seconds if isinstance(source, Path) else 0.0)
            if stated > MAX_UTTERANCE:
                return nothing, {first.key: str(_length_fault(first, 0, stated))}
        samples = read_sound(source, rate, first.channel) if source else nothing
    except (AvfuseError, OSError) as error:
        return nothing, {each.key: " ".join(describe(error).split()) for each in utterances}
    faults = {each.key: fault for each in utterances if (fault := _length_fault(each, len(samples) / rate, filmed))}
    return np.pad(samples, (0, max(0, round(filmed * rate) - len(samples)))), faults


def _extract(folder: Path, recordings: Sequence[Sequence[Utterance]], rate: int) -> dict[str, str]:
    left_out: dict[str, str] = {}
    for utterances in recordings:
        samples, faults = read_recording(utterances, rate)
        left_out |= faults
        if len(faults) < len(utterances):
            peak = max(float(np.abs(samples).max()), 1e-9)
            _wav_path(folder, utterances[0]).write_bytes(wav_bytes(samples / peak, rate))
    return left_out


def _check_enough(left_out: Mapping[str, str], total: int) -> None:
    if 2 * len(left_out) > total:
        key = min(left_out)
        raise AvfuseError(f"{len(left_out)} of {total} utterances cannot be used; the first is {key}: {left_out[key]}")


def extract_sound(folder: Path, utterances: Sequence[Utterance], rate: int) -> None:
    """One mono WAV file per recording, at full scale and as long as its video. Missing sound is exact zeros.

    `left_out.txt` gives the reason for each utterance that cannot be used. It is an error if most cannot.
    """
    tasks = [partial(_extract, folder, part, rate) for part in split(by_recording(utterances))]
    parts = run_tasks(folder, "extract", tasks, len(utterances))
    left_out = {key: reason for part in parts for key, reason in part.items()}
    write_table(folder / LEFT_OUT, left_out)
    _check_enough(left_out, len(utterances))


def make_data(folder: Path, utterances: Sequence[Utterance], wavs: Path, name: str | None = None) -> None:
    """The data directory of what `extract_sound` put in `wavs`, with its `left_out.txt`.

    The file `set` records `name`, by default the folder's, so that a copy still says which set it is.
    """
    left_out = read_table(wavs / LEFT_OUT)
    segmented, kept = any(each.recording for each in utterances), []
    for recording in by_recording([each for each in utterances if each.key not in left_out]):
        wav = _wav_path(wavs, recording[0])
        if segmented:  # Kaldi's scripts take neither a channel nor an end of -1
            seconds = wav_seconds(wav)
            for each in recording:
                end = min(each.end or seconds, seconds)
                kept.append(replace(each, sound=wav, recording=_recording(each), end=end, channel=None))
        else:
            kept += [replace(each, sound=wav) for each in recording]
    write_data(folder, kept)
    write_table(folder / LEFT_OUT, left_out)
    write_lines(folder / "set", [name or folder.name])
