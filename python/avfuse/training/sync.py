"""Finding each training recording's offset between sound and picture, before there is a lip reader.

A linear classifier of the aligned states learns on half of the recordings, and times the other half. The two halves
take turns until they agree. Where they then stand as a whole is told by how well single pictures separate the states.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logsumexp, softmax

from avfuse.arrays import Array, moving_average, resample
from avfuse.fusion.sync import MOST_OFFSET, STEP
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi.alignments import read_alignments
from avfuse.models.lda import Scatter, estimate_lda
from avfuse.models.mdl import state_classes
from avfuse.models.views import VIDEO, Observation, View, project
from avfuse.training.lip_plan import USUAL_OFFSET, phone_state_leaders, picture_offset
from avfuse.training.statistics import Pass

_LAGS = STEP * np.arange(-round(MOST_OFFSET / STEP), round(MOST_OFFSET / STEP) + 1)  # by which a picture is late
_COLUMNS, _CONTEXT, _DIMENSION = 60, 2, 12
_SAMPLE = 400  # utterances that the classifiers learn from
_ROUNDS = 6
_TEMPERATURE = 0.08  # of summed scores: neighbouring frames repeat each other's evidence
_NATURAL = 0.17  # seconds: an offset that most recordings share is, up to this, left to --visual-offset
_FEWEST = 40  # utterances, below which offsets cannot be told from chance
_AGREEING, _OUTLYING = 0.3, 2.5  # lips disagree below this part of the usual contrast, and so many deviations below it


@dataclass(frozen=True)
class _Clip:
    key: str
    recording: str
    rows: Array  # (frames, features), every STEP
    seen: Array
    states: Array


@dataclass(frozen=True)
class _Classifier:
    transform: Array
    means: Array
    prior: Array  # in logs

    def scores(self, clip: _Clip) -> Array:
        """At each lag, the summed log-likelihood of the aligned states, against that of any state."""
        likes = project(clip.rows, self.transform) @ self.means.T - np.square(self.means).sum(axis=1) / 2
        likes = np.logaddexp(likes - logsumexp(likes + self.prior, axis=1, keepdims=True), -1.5) * clip.seen[:, None]
        likes -= likes.sum(axis=0) / max(clip.seen.sum(), 1) * clip.seen[:, None]
        places = np.arange(len(likes))[:, None] + np.arange(len(_LAGS))
        return np.asarray(np.pad(likes, ((len(_LAGS) // 2,) * 2, (0, 0)))[places, clip.states[:, None]].sum(axis=0))


def _clip(each: Observation, recording: str, states: Array, view: View) -> _Clip:
    times = np.arange(each.times[0], each.times[-1] + 1e-6, STEP)
    thinned = replace(each, times=times)
    return _Clip(each.key, recording, view(thinned), thinned.seen > 0, resample(states, each.times, times, True))


def _read(data: Pass, recordings: Mapping[str, str], classes: Array, view: View, shard: int, step: int) -> list[_Clip]:
    source, known = data.sources[0], read_alignments(data.alignments, shard)
    observations = source.observe([key for key in source.keys(shard) if key in known][::step], motion=view.motion)
    clips = [_clip(each, recordings[each.key], classes[known[each.key]], view) for each in observations]
    return [clip for clip in clips if clip.seen.any()]


def _learn(clips: Sequence[_Clip], lags: Mapping[str, int], states: int) -> _Classifier:
    rows, labels = [], []
    for clip in clips:
        pictures = np.arange(0, len(clip.rows), 2)
        sounds = pictures - (lags.get(clip.recording, len(_LAGS) // 2) - len(_LAGS) // 2)
        usable = clip.seen[pictures] & (sounds >= 0) & (sounds < len(clip.rows))
        rows.append(clip.rows[pictures[usable]])
        labels.append(clip.states[sounds[usable]])
    scatter = Scatter.of(np.vstack(rows), np.concatenate(labels), states)
    transform = estimate_lda(scatter, _DIMENSION, 0.3)
    means = project(scatter.sums / scatter.counts.clip(1)[:, None], transform)
    means *= (scatter.counts / (scatter.counts + 10))[:, None]
    return _Classifier(transform, means.astype(np.float32), np.log((scatter.counts + 1) / (scatter.counts + 1).sum()))


def _best_lags(scores: Mapping[str, Array]) -> dict[str, int]:
    """The recordings' own spread of lags is the prior, so that in a corpus that is in step nothing moves by chance."""
    likes, prior = _TEMPERATURE * np.array(list(scores.values())), np.zeros(len(_LAGS))
    for _ in range(20):
        prior = np.log(moving_average(softmax(likes + prior, axis=1).mean(axis=0), 1) + 1e-4)
    return dict(zip(scores, (likes + prior).argmax(axis=1).tolist(), strict=True))


def _by_recording(scores: Mapping[str, Array], recordings: Mapping[str, str]) -> dict[str, Array]:
    totals: dict[str, Array] = {}
    for key, own in scores.items():
        totals[recordings[key]] = totals.get(recordings[key], 0) + own
    return totals


def _classifiers(clips: Sequence[_Clip], second: Collection[str], states: int, together: bool) -> list[_Classifier]:
    """The one that times the first half of the utterances, and the one for the keys of the `second`."""
    halves = [[clip for clip in clips if (clip.key in second) == is_second] for is_second in (False, True)]
    recordings, lags = {clip.key: clip.recording for clip in clips}, dict[str, int]()
    for _ in range(_ROUNDS):
        before, classifiers = dict(lags), []
        for own, other in (halves, halves[::-1]):
            classifiers.append(_learn(other, lags, states))
            if not together:
                lags |= _best_lags(_by_recording({clip.key: classifiers[-1].scores(clip) for clip in own}, recordings))
        if sum(abs(lag - before.get(name, len(_LAGS) // 2)) > 2 for name, lag in lags.items()) <= len(lags) / 20:
            break
    return classifiers


def _score(
    read: partial[list[_Clip]], classifiers: Sequence[_Classifier], second: Collection[str], shard: int
) -> dict[str, tuple[Array, int]]:
    """Each utterance's scores, and their number of frames."""
    return {clip.key: (classifiers[clip.key in second].scores(clip), clip.seen.sum()) for clip in read(shard, 1)}


def _disagreeing(contrasts: Mapping[str, float]) -> list[str]:
    values = np.array(list(contrasts.values()))
    usual = np.median(values)
    limit = min(_AGREEING * usual, usual - _OUTLYING * 1.48 * np.median(np.abs(values - usual)))
    return [key for key, value in contrasts.items() if value < limit]


def find_offsets(
    folder: Path, hmm: Path, lang: Path, data: Pass, recordings: Mapping[str, str], motion: bool
) -> tuple[dict[str, float], list[str]]:
    """The seconds by which each utterance's sound is late, and the utterances whose lips do not go with it at all."""
    source = data.sources[0]
    keys = [key for shard in source.shards for key in source.keys(shard)]
    view = View(VIDEO, left=_CONTEXT, right=_CONTEXT, offset=USUAL_OFFSET, motion=motion, columns=_COLUMNS)
    classes = np.unique(phone_state_leaders(hmm, lang)[state_classes(hmm, lang)[0]], return_inverse=True)[1]
    read = partial(_read, data, recordings, classes, view)
    step = 1 + len(keys) // _SAMPLE
    clips = [
        clip for part in run_tasks(folder, "read", [partial(read, n, step) for n in source.shards]) for clip in part
    ]
    if len(clips) < _FEWEST:
        return {}, []
    together = len({clip.recording for clip in clips}) == 1
    units = set(sorted({clip.key if together else clip.recording for clip in clips})[1::2])
    second = {key for key in keys if (key if together else recordings[key]) in units}
    classifiers = _classifiers(clips, second, int(classes.max()) + 1, together)
    tasks = [partial(_score, read, classifiers, second, shard) for shard in source.shards]
    scores = {key: own for part in run_tasks(folder, "score", tasks, len(keys)) for key, own in part.items()}
    lags = _best_lags(_by_recording({key: own for key, (own, _) in scores.items()}, recordings))
    contrasts = {key: float(own[lags[recordings[key]]] / frames) for key, (own, frames) in scores.items()}
    late = {key: float(_LAGS[lags[recordings[key]]]) for key in scores}
    middle = float(np.median(list(late.values())))
    offsets = {key: middle - seconds for key, seconds in late.items()}
    shifted = replace(data, sources=[replace(source, offsets=offsets)])
    common = USUAL_OFFSET - picture_offset(hmm, lang, shifted, view, MOST_OFFSET + 0.1)
    is_shared = sum(abs(each) < 2.5 * STEP for each in offsets.values()) > len(offsets) / 2
    if abs(common) > _NATURAL or not is_shared:
        offsets = {key: each + common for key, each in offsets.items()}
    return offsets, _disagreeing(contrasts)
