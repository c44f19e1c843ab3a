"""Features of isolated letters: AVLetters' own files, or spans cut from aligned sentences."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, Sound, normalised
from avfuse.audio.mel_noise import ENERGY_SCALE, degrade_cepstra
from avfuse.audio.noise import Condition
from avfuse.corpora.avletters import FRAME_RATE, read_pictures
from avfuse.data.shards import (
    join_indexes,
    lips_entry,
    read_lips,
    read_sounds,
    shards_of,
    sound_entry,
    write_shard,
)
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.htk import read_parameters
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import read_alignments
from avfuse.kaldi.datadir import Utterance, split
from avfuse.lang.lang import Lang
from avfuse.models.mdl import read_transitions
from avfuse.models.streams import front_end_of, save_front_end
from avfuse.recogniser.timing import timed_words
from avfuse.vision.features import Lips, describe_crops

Spans = Mapping[str, Sequence[float]]  # each key's start and end, in seconds
_MARGIN = 0.08  # seconds kept on either side of a cut letter


def _cepstra(folder: Path, shard: int, utterances: Sequence[Utterance], front: FrontEnd, condition: Condition) -> None:
    def entries() -> Iterator[tuple[str, dict[str, Array]]]:
        for each in utterances:
            file = read_parameters(Path(str(each.sound)))
            if file.base != "MFCC" or "E" not in file.qualifiers or file.shift != front.shift or not len(file.frames):
                raise AvfuseError(f"{each.sound}: expected MFCC_E frames every {front.shift} s, as in the other files")
            statics = file.frames[:, : file.frames.shape[1] // (1 + len(set(file.qualifiers) & set("DAT")))]
            noisy = degrade_cepstra(statics, file.shift, condition, each.key)
            noisy[:, -1] /= ENERGY_SCALE
            yield each.key, sound_entry(normalised(front, Sound(noisy, 100 + 10 / np.log(10) * noisy[:, -1])))

    write_shard(folder, shard, entries())


def read_cepstra(folder: Path, utterances: Sequence[Utterance], condition: Condition) -> None:
    """The static part of HTK files, with approximate noise, less its mean."""
    front = FrontEnd("htk", {}, shift=read_parameters(Path(str(utterances[0].sound))).shift)
    save_front_end(folder, front)
    run_tasks(
        folder,
        "read",
        [partial(_cepstra, folder, n, part, front, condition) for n, part in enumerate(split(utterances), 1)],
    )
    join_indexes(folder)


def read_matlab_lips(folder: Path, utterances: Sequence[Utterance]) -> None:
    def entry(path: Path) -> dict[str, Array]:
        crops = read_pictures(path)
        return lips_entry(describe_crops(np.arange(len(crops)) / FRAME_RATE, np.ones(len(crops)), crops))

    for shard, part in enumerate(split(utterances), 1):
        write_shard(folder, shard, ((each.key, entry(Path(str(each.video)))) for each in part))
    join_indexes(folder)


def word_spans(hmm: Path, lang_folder: Path, source: Source, alignments: Path, slot: int) -> dict[str, list[float]]:
    """Where each aligned sentence says its word number `slot`, with a little context."""
    lang, text, transitions = Lang(lang_folder), source.text, read_transitions(hmm / "final.mdl")
    spans = {}
    for shard in source.shards:
        for key, alignment in read_alignments(alignments, shard).items():
            word = timed_words(text[key], alignment, np.ones(len(alignment)), transitions, lang, 0.0, 0.01)[slot]
            spans[key] = [word.start - _MARGIN, word.end + _MARGIN]
    return spans


def _rewrite(folder: Path, keys: Sequence[str], entries: Mapping[str, dict[str, Array]]) -> None:
    for shard, part in enumerate(split(keys), 1):
        write_shard(folder, shard, ((key, entries[key]) for key in part))
    join_indexes(folder)


def _within(times: Array, span: Sequence[float]) -> slice:
    first, last = np.searchsorted(times, span)
    return slice(min(first, len(times) - 1), max(last, first + 1))


def cut_sound(folder: Path, sounds: Sequence[Path], spans: Spans) -> None:
    """The spans of sentences' features, whose noise and normalisation are therefore the whole sentence's."""
    front, entries = front_end_of(sounds[0]), {}
    for key, sound in (item for each in sounds for shard in shards_of(each) for item in read_sounds(each, shard)):
        if key in spans:
            part = _within(front.times(len(sound.levels)), spans[key])
            entries[key] = sound_entry(Sound(sound.features[part], sound.levels[part]))
    save_front_end(folder, front)
    _rewrite(folder, sorted(spans), entries)


def cut_lips(folder: Path, sources: Sequence[Path], spans: Spans) -> None:
    entries = {}
    for key, lips in (
        item for each in sources for shard in shards_of(each) for item in read_lips(each, shard, crops=True)
    ):
        if key in spans:
            part = _within(lips.times, spans[key])
            crops = None if lips.crops is None else lips.crops[part].copy()
            entries[key] = lips_entry(
                Lips(lips.times[part] - spans[key][0], lips.confidence[part], lips.features[part], crops)
            )
    _rewrite(folder, sorted(spans), entries)
