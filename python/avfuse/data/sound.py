"""Audio features of a data directory under one noise condition."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, analyse, normalised, statistics
from avfuse.audio.noise import Condition, degrade
from avfuse.data.source import join_indexes, read_sounds, sound_entry, write_shard
from avfuse.errors import AvfuseError
from avfuse.io.media import read_wav, wav_bytes
from avfuse.io.text import write_lines
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.datadir import Utterance, read_data, split, write_data
from avfuse.models.streams import save_front_end


def samples_of(utterance: Utterance, rate: int, condition: Condition) -> Array:
    """The sound of an utterance from one of the recipe's own data directories."""
    if not isinstance(utterance.sound, Path):
        raise AvfuseError(
            f"{utterance.key}: the work folder's wav.scp must list WAV files; give other sound through --data"
        )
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
    ready = sounds if front.per_speaker else [normalised(front, sound) for sound in sounds]
    write_shard(folder, shard, ((u.key, sound_entry(sound)) for u, sound in zip(utterances, ready, strict=True)))
    return [statistics(sound) for sound in sounds]


def make_sound(folder: Path, utterances: Sequence[Utterance], front: FrontEnd, condition: Condition) -> None:
    """`feats.scp` (static features, normalised), `levels.scp`, and `missing.txt`: the utterances without sound."""
    save_front_end(folder, front)
    shards = list(enumerate(split(utterances), 1))
    tasks = [partial(_analyse, folder, shard, part, front, condition) for shard, part in shards]
    totals = [each for part in run_tasks(folder, "analyse", tasks) for each in part]
    write_lines(folder / "missing.txt", (u.key for u, each in zip(utterances, totals, strict=True) if not each[0, 0]))
    if front.per_speaker:
        speakers: dict[str, Array] = {}
        for utterance, each in zip(utterances, totals, strict=True):
            speakers[utterance.speaker] = speakers.get(utterance.speaker, 0) + each
        for shard, part in shards:
            pairs = zip(part, list(read_sounds(folder, shard)), strict=True)
            write_shard(
                folder, shard, ((key, sound_entry(normalised(front, s, speakers[u.speaker]))) for u, (key, s) in pairs)
            )
    join_indexes(folder)
