"""What the corpus decides about its lip reader: the features, the classes, their size, and the pictures' offset."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, resample
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.kaldi.alignments import count_transitions
from avfuse.lang.lang import Lang, bare
from avfuse.lang.lexicon import unstressed
from avfuse.models.lda import Scatter, separation
from avfuse.models.mdl import read_transitions, state_classes
from avfuse.models.views import View
from avfuse.training.statistics import Pass, aligned

_MANY_TALKERS = 5
_LEAST_FRAMES = 400  # of speech per pdf, for a pdf to be learned by itself across faces
_FRAMES_PER_DIMENSION, _LEAST_DIMENSION, _MOST_DIMENSION = 5000, 8, 80
USUAL_OFFSET, _BENEFIT = -0.04, 1.05  # the lips lead the sound a little; another offset must be clearly better
_OFFSET_UTTERANCES, _OFFSET_COLUMNS = 120, 60


def suits_motion(choice: str, talkers: Iterable[str]) -> bool:
    """For `--lip-features`: dct, motion, or auto, which goes by the talkers, given once for each utterance.

    A talker with one utterance does not count: Kaldi's data folders list unknown talkers so.
    """
    if choice != "auto":
        return choice == "motion"
    return sum(count > 1 for count in Counter(talkers).values()) >= _MANY_TALKERS


def wants_motion(choice: str, source: Source) -> bool:
    assert source.lips
    pictured = (source.lips / "mouths.scp").exists()
    if choice == "motion" and not pictured:
        raise AvfuseError("--lip-features motion needs pictures of the mouth, which --visual-features does not give")
    return pictured and suits_motion(choice, source.talkers.values())


def _speech_frames(hmm: Path, lang: Path, data: Pass) -> float:
    _, quiet = state_classes(hmm, lang)
    return float(count_transitions(data.alignments, data.sources[0].shards, len(quiet))[~quiet].sum())


def lda_size(hmm: Path, lang: Path, data: Pass, view: View) -> tuple[int, float]:
    """The dimension and the shrinkage. Across faces, later and fainter directions fit the training talkers alone."""
    if not view.motion:
        return _MOST_DIMENSION, 0.0
    dimension = np.clip(_speech_frames(hmm, lang, data) / _FRAMES_PER_DIMENSION, _LEAST_DIMENSION, _MOST_DIMENSION)
    return int(dimension), float(_LEAST_DIMENSION / dimension)


def phone_state_leaders(hmm: Path, lang: Path) -> Array:
    """For each pdf, the first pdf of the same states of the same phone, whatever its context, position and stress."""
    transitions = read_transitions(hmm / "final.mdl")
    names = {number: unstressed(bare(name)) for name, number in Lang(lang).phones.ids.items()}
    served: list[set[tuple[str, int]]] = [set() for _ in range(transitions.pdfs)]
    for pdf, phone, state in np.column_stack([transitions.pdf, transitions.phone, transitions.state])[1:].tolist():
        served[pdf].add((names[phone], state))
    first: dict[frozenset[tuple[str, int]], int] = {}
    return np.array([first.setdefault(frozenset(states), pdf) for pdf, states in enumerate(served)])


def tied_pdfs(hmm: Path, lang: Path, data: Pass, across_faces: bool) -> Array:
    """For each pdf, the pdf whose visual model it uses: its own, or with little speech its phone state's."""
    pdfs = read_transitions(hmm / "final.mdl").pdfs
    if across_faces and _speech_frames(hmm, lang, data) < _LEAST_FRAMES * pdfs:
        return phone_state_leaders(hmm, lang)
    return np.arange(pdfs)


def picture_offset(hmm: Path, lang: Path, data: Pass, view: View, most: float = 0.24) -> float:
    """The seconds to add to the sound's time at which single pictures tell the aligned phone states apart best."""
    offsets = np.arange(-round(most * 25), round(most * 25) + 1) * 4 / 100
    pdf_of, quiet = state_classes(hmm, lang)
    classes = phone_state_leaders(hmm, lang)[pdf_of]
    single = replace(view, left=0, right=0, offset=0.0, columns=_OFFSET_COLUMNS)
    clean, pictures, labels = data.sources[0], [], []
    for shard in clean.shards[:: 1 + clean.size // _OFFSET_UTTERANCES]:
        for each, alignment in aligned([single], [clean], data.alignments, shard):
            speech = np.flatnonzero(~quiet[alignment])[::2]
            pictures.append(resample(single(each), each.times, each.times[speech] + offsets[:, None]))
            labels.append(classes[alignment[speech]])
    if not sum(map(len, labels)):
        return USUAL_OFFSET
    truth = np.concatenate(labels)
    scores = [separation(Scatter.of(rows, truth, classes.max() + 1)) for rows in np.concatenate(pictures, axis=1)]
    return float(offsets[np.argmax(scores * np.where(offsets == USUAL_OFFSET, _BENEFIT, 1))])
