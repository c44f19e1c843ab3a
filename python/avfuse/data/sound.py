"""Audio features of a data directory under one noise condition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, analyse, normalised, statistics
from avfuse.audio.noise import Condition, degrade
from avfuse.data.shards import join_indexes, sound_entry, write_shard
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.media import read_wav, wav_bytes
from avfuse.io.tables import ark_writer
from avfuse.io.text import write_lines
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import Utterance, read_data, split, write_data
from avfuse.kaldi.options import write_options
from avfuse.models.streams import save_front_end
from avfuse.pretrained import require_transformers


def samples_of(utterance: Utterance, rate: int, condition: Condition) -> Array:
    """The sound of an utterance from one of the recipe's own data directories."""
    if not isinstance(utterance.sound, Path) or utterance.sound.suffix != ".wav":
        raise AvfuseError(f"{utterance.key}: wav.scp must list plain WAV files here; steps/extract_sound.sh makes them")
    return degrade(read_wav(utterance.sound, rate, utterance.start, utterance.end), rate, condition, utterance.key)


def write_noisy(folder: Path, data: Path, condition: Condition) -> None:
    """A new data directory with one WAV file per utterance, as heard under the condition."""
    if folder.exists() and any(folder.iterdir()):
        raise AvfuseError(f"{folder} is not empty")
    (folder / "wav").mkdir(parents=True)
    rate, utterances = FrontEnd().rate, []
    for number, each in enumerate(read_data(data), 1):
        path = folder.absolute() / "wav" / f"{number}.wav"
        path.write_bytes(wav_bytes(samples_of(each, rate, condition), rate))
        utterances.append(Utterance(each.key, each.speaker, each.words, path))
    write_data(folder, utterances)


def _analyse(
    folder: Path, shard: int, utterances: Sequence[Utterance], front: FrontEnd, condition: Condition
) -> list[Array]:
    sounds = analyse(front, [samples_of(utterance, front.rate, condition) for utterance in utterances])
    ready = [normalised(front, sound) for sound in sounds]
    write_shard(folder, shard, ((u.key, sound_entry(sound)) for u, sound in zip(utterances, ready, strict=True)))
    return [statistics(sound) for sound in sounds]


def _write_cmvn(folder: Path, speakers: Mapping[str, Array]) -> None:
    """Kaldi's statistics of the stored features. These are normalised already, so `apply-cmvn` leaves them alone."""
    with ark_writer(folder / "cmvn.ark") as write:
        for speaker, (counts, _, _) in sorted(speakers.items()):
            frames = max(counts[0], 1)
            write(speaker, np.array([[*np.zeros_like(counts), frames], [*np.full_like(counts, frames), 0]]))


def make_sound(folder: Path, utterances: Sequence[Utterance], front: FrontEnd, condition: Condition) -> None:
    """A data directory with `feats.scp` (static features, normalised), `cmvn.scp` and `levels.scp`, but no media.

    `missing.txt` lists the utterances without sound.
    """
    save_front_end(folder, front)
    write_data(folder, [Utterance(each.key, each.speaker, each.words, None) for each in utterances])
    write_lines(folder / "frame_shift", [f"{front.shift:g}"])
    if front.kind != "htk":
        options = front.options | {"sample-frequency": str(front.rate)}
        write_options(folder / "conf" / f"{front.kind}.conf", options)
    if front.encoder:
        require_transformers()
        from avfuse.pretrained.listener import load_for_jobs

        load_for_jobs(Path(front.encoder))
    shards = list(enumerate(split(utterances), 1))
    tasks = [partial(_analyse, folder, shard, part, front, condition) for shard, part in shards]
    totals = [each for part in run_tasks(folder, "analyse", tasks, len(utterances)) for each in part]
    write_lines(folder / "missing.txt", (u.key for u, each in zip(utterances, totals, strict=True) if not each[0, 0]))
    speakers: dict[str, Array] = {}
    for utterance, each in zip(utterances, totals, strict=True):
        speakers[utterance.speaker] = speakers.get(utterance.speaker, 0) + each
    _write_cmvn(folder, speakers)
    join_indexes(folder)


def noisy_sources(
    folder: Path, clean: Source, utterances: Sequence[Utterance], conditions: Mapping[str, Condition]
) -> list[Source]:
    """The clean source under each condition, whose features go into the subfolder of its name."""
    for name, condition in conditions.items():
        make_sound(folder / name, utterances, clean.front, condition)
    return [replace(clean, sound=folder / name, condition=name) for name in conditions]


def make_clean_sound(folder: Path, utterances: Sequence[Utterance], front: FrontEnd) -> None:
    """As `make_sound`, with no noise and with the tables of the media."""
    make_sound(folder, utterances, front, Condition())
    write_data(folder, utterances)
