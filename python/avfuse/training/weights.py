"""Learning blind, time-varying stream weights from degraded copies of the tune set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.fusion.agreement import advanced, in_step, measure_agreement
from avfuse.fusion.cues import reliability_cues
from avfuse.fusion.fuser import Fuser
from avfuse.fusion.gate import train_gate
from avfuse.fusion.system import System
from avfuse.io.tables import write_ark
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import read_alignments
from avfuse.models.streams import reads_motion
from avfuse.models.views import Observation
from avfuse.vision.degrade import disguise
from avfuse.vision.features import describe_crops
from avfuse.vision.likeness import distinct, look_of

BLIND_AUDIO_WEIGHT = 0.45  # on top of the gate; noise misleads a search more than it does single frames
_MOST_VALUES = 30_000_000  # log-likelihoods of each stream to learn from
_MOST_FRAMES = 80_000
_SILENCE_KEPT = 0.25
_DUBBED, _DISGUISED = 0.12, 0.2  # the shares of utterances that get another's lips, and an unknown face
_LEAST_SKILL = 0.1
_SKILL_ON_KNOWN_FACES = 0.5
_RULED_OUT = -6e4  # about the least that float16 holds
_UNITS, _STEPS, _DECAY = 24, 2500, 1e-3


class _Face(Enum):
    OWN = auto()
    UNKNOWN = auto()  # it says the words, but the lip reader has not met it
    UNRELATED = auto()  # hidden, or saying something else


def _with_strangers(observations: Sequence[Observation], source: Source) -> Iterator[tuple[Observation, _Face]]:
    """The utterances, some with their lips changed. The corpus may hold one talker only, and yet users bring others."""
    for number, each in enumerate(observations):
        random, lips = generator("stranger", source.condition, each.key), each.lips
        draw, other = random.random(), observations[number - len(observations) // 2]
        if source.hidden:
            yield each, _Face.UNRELATED
        elif draw < _DUBBED and other is not each:
            yield replace(each, lips=other.lips), _Face.UNRELATED
        elif draw > 1 - _DISGUISED and lips and lips.crops is not None:
            disguised = describe_crops(lips.times, lips.confidence, disguise(lips.crops, random))
            yield replace(each, lips=disguised), _Face.UNKNOWN
        else:
            yield each, _Face.OWN


def _examples(system: System, graph: Path, source: Source, alignments: Path, shard: int, frames: int) -> list[Array]:
    """Cues, each side's scores, the aligned state and the agreement, for at most `frames` that both sides have."""
    fuser, known = Fuser(system, graph), read_alignments(alignments, shard)
    changed = list(_with_strangers([each for each in source.read(shard, crops=True) if each.key in known], source))
    columns = np.full(fuser.transitions.pdfs, -1)
    columns[fuser.pdfs] = np.arange(len(fuser.pdfs))
    rows = []
    for (each, face), evidence in zip(changed, fuser.evidence([each for each, _ in changed]), strict=True):
        audio, video = evidence.likes
        assert audio is not None and video is not None
        agreement = measure_agreement(each, audio, video, fuser.silent)
        video = advanced(video, agreement.lag)
        cues = reliability_cues(in_step(each, agreement.lag), audio, video, agreement)
        truth = columns[fuser.transitions.pdf[known[each.key]]]
        random = generator(source.condition, each.key)
        usable = (
            evidence.present.all(axis=1)
            & (truth >= 0)
            & (~fuser.silent[truth] | (random.random(len(truth)) < _SILENCE_KEPT))
        )
        chosen = random.permutation(np.flatnonzero(usable))[: 1 + frames // len(changed)]
        by_ear, by_eye = (
            (x[chosen] - x[chosen].max(axis=1, keepdims=True)).clip(_RULED_OUT).astype(np.float16)
            for x in (audio, video)
        )
        # Any jaw tells speech from silence. That would earn weight here, but it only misleads a search.
        if face is _Face.UNRELATED:
            by_eye = random.permutation(by_eye)
        elif face is _Face.UNKNOWN:
            by_ear[fuser.silent[truth[chosen], None] != fuser.silent] = _RULED_OUT
        agreed = agreement.against_good_lips()[chosen] * (face is _Face.OWN)
        rows.append((cues[chosen], by_ear, by_eye, truth[chosen], agreed))
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def skill_of(agreed: Array) -> float:
    """From rows of `Agreement.against_good_lips`."""
    reached, expected = agreed.sum(axis=0) + 1e-6
    return float(np.clip(reached / expected, _LEAST_SKILL, 1))


def _known_faces(system: System, source: Source, skill: float) -> list[Array]:
    """How the tune set's mouths look, if the lip reader is one that knows them and would not know others."""
    if skill < _SKILL_ON_KNOWN_FACES or any(reads_motion(stream) for stream, _ in system.video):
        return []
    looks = (look_of(each.lips) for shard in source.shards for each in source.read(shard, crops=True))
    return [look for look in looks if look is not None]


def learn_weights(folder: Path, system: System, graph: Path, sources: Sequence[Source], alignments: Path) -> None:
    """`gate.ark`, scaled so that an audio weight of 0.5 leaves its balance alone, and `pdfs.ark`.

    That holds the pdfs that the gate reads, the lip reader's skill, and the faces that it knows.
    """
    pdfs = Fuser(replace(system, audio=(), video=()), graph).pdfs
    pairs = [(source, shard) for source in sources for shard in source.shards]
    frames = min(_MOST_FRAMES, _MOST_VALUES // len(pdfs)) // len(pairs)
    tasks = [partial(_examples, system, graph, source, alignments, shard, frames) for source, shard in pairs]
    parts = run_tasks(folder, "cues", tasks, sum(source.size for source in sources))
    cues, audio, video, truth, agreed = (np.concatenate(column) for column in zip(*filter(None, parts), strict=True))
    if not len(truth):
        raise AvfuseError("no utterance of the tune set has both sound and a visible face")
    prior = np.log(np.bincount(truth, minlength=len(pdfs)) + len(truth) / len(pdfs)).astype(np.float32)
    gate = train_gate(cues, [audio, video], truth, prior, _UNITS, _STEPS, _DECAY)
    replace(gate, scales=gate.scales * 2 / gate(cues).sum(axis=1).mean()).save(folder / "gate.ark")
    skill = skill_of(agreed)
    learned: dict[str, Array] = {"pdfs": pdfs, "skill": np.array([skill], np.float32)}
    if faces := _known_faces(system, sources[0], skill):
        learned["faces"] = distinct(faces)
    write_ark(folder / "pdfs.ark", learned.items())
