"""Timing a known transcript, and refusing one that does not fit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.decoding.align import force_align, training_graphs
from avfuse.errors import AvfuseError, some
from avfuse.io.text import words_of
from avfuse.kaldi import programs
from avfuse.lang.g2p import guess
from avfuse.lang.lang import Lang, bare
from avfuse.lang.lexicon import fit_to_phones, is_arpabet, look_up
from avfuse.lang.prepare import make_lang
from avfuse.lang.spoken import Vocabulary, spoken_words
from avfuse.recogniser.job import Job
from avfuse.recogniser.reader import Reader, Scored
from avfuse.recogniser.signs import Fit, smoothed
from avfuse.recogniser.splitting import WINDOW, Span
from avfuse.recogniser.timing import timed_words
from avfuse.recogniser.transcript import Segment, Transcript, Word
from avfuse.recogniser.verdict import limits_for

MAX_SECONDS = 900
_WORD = 0.25  # seconds over which the text's path is compared with the recogniser's own
# The nats a frame by which the text may fit worse, and the multiple of the recogniser's own mean gap that is added,
# since noise and strangers make the comparison less sure. Lips mislead more often than sound.
_ALLOWANCE_HEARD, _ALLOWANCE_SEEN = (5.5, 0.7), (12.0, 3.0)
_RIVAL_BEAM = 15.0  # an exact search of the loose grammar finds odd strings of words that beat a stranger's right text
_FURTHER_BITS = 1.4  # of misfit, since a stranger's right text may fit worse than the best guess does


def _score_all(job: Job, reader: Reader) -> tuple[list[Scored], float]:
    """The recording's pieces, whose frames join up, and its duration."""
    pieces, start = [], 0.0
    step = round(WINDOW / 2 / reader.shift) * reader.shift
    while (end := job.recording.read_until(start + 2 * step)) > start:
        if end > MAX_SECONDS:
            raise AvfuseError(f"{job.path}: longer than the limit of {MAX_SECONDS // 60} minutes for alignment")
        if end >= start + 2 * step:  # so that no piece is very short
            end = start + step
        piece = job.score_new(reader, (start, end))
        frames = np.arange(max(round((end - start) / reader.shift), len(piece.likes))).clip(max=len(piece.likes) - 1)
        pieces.append(replace(piece, likes=piece.likes[frames], loud=piece.loud[frames]))
        start = end
        job.recording.forget_before(start)
    job.check_signals()
    return pieces, start


def _spelled_as_in(lang: Lang, text: str) -> list[str]:
    """The text's words, in the lexicon's own case where it has them."""
    own = {" ".join(words_of(word)): word for word in lang.lexicon}
    return [own.get(word, word) for word in spoken_words(text, Vocabulary.of(own, is_arpabet(lang.lexicon)))]


def _lang_for(lang: Lang, words: Sequence[str], folder: Path, guessing: bool) -> Lang:
    """The model's own lang, or one with the words that it lacks added from CMUdict or by `guessing`."""
    new = set(words) - lang.lexicon.keys()
    if not new:
        return lang
    found = look_up(new, {})
    if guessing:
        found |= guess(new - found.keys(), lang.lexicon)
    if unknown := sorted(new - found.keys()):
        raise AvfuseError(f"neither the model's lexicon nor CMUdict has {some(unknown)}")
    lexicon = lang.lexicon | fit_to_phones(found, map(bare, lang.phones.ids), {})
    make_lang(folder, {word: lexicon[word] for word in set(words)}, lang.phones)
    return Lang(folder)


def _fits(reader: Reader, pieces: Sequence[Scored], alignment: Array) -> list[Fit]:
    parts = np.split(alignment, np.cumsum([len(piece.likes) for piece in pieces])[:-1])
    return [reader.fit(piece, part) for piece, part in zip(pieces, parts, strict=True)]


def _unlike(job: Job, pieces: Sequence[Scored], fits: Sequence[Fit], words: Sequence[Word]) -> Span | None:
    """The first piece with words of the text in which nobody speaks, or somebody clearly speaks outside the grammar."""
    loaded = job.loaded
    limit = limits_for(loaded.calibration(job.streams))[1] + _FURTHER_BITS
    expected = loaded.model.use.slots and all(word.text in loaded.lang.lexicon for word in words)
    for piece, fit in zip(pieces, fits, strict=True):
        start, end = piece.start, piece.start + len(piece.likes) * loaded.shift
        silent = not (piece.voiced or piece.mouthed)
        foreign = expected and piece.voiced and not piece.buried and fit.misfit > limit
        if (silent or foreign) and any(start <= word.start and word.end <= end for word in words):
            return start, end
    return None


def _beaten(job: Job, reader: Reader, pieces: Sequence[Scored], fits: Sequence[Fit]) -> Span | None:
    """The first stretch where the recogniser's own reading fits far better than the text."""
    gaps = np.concatenate([fit.gaps for fit in fits])
    least, multiple = _ALLOWANCE_HEARD if any(piece.voiced for piece in pieces) else _ALLOWANCE_SEEN
    if smoothed(gaps, _WORD, reader.shift).max() <= least:
        return None
    search = replace(job.loaded.loose, beam=_RIVAL_BEAM)
    (free,) = reader.alignments([np.vstack([piece.likes for piece in pieces])], search)
    if len(free) != len(gaps):
        return None
    margins = [fit.gaps + least + multiple * fit.gaps[fit.lively].mean() for fit in _fits(reader, pieces, free)]
    worse = np.flatnonzero(smoothed(gaps - np.concatenate(margins), _WORD, reader.shift) > 0) * reader.shift
    if not len(worse):
        return None
    stretch = np.split(worse, np.flatnonzero(np.diff(worse) > 2 * _WORD) + 1)[0]
    return float(stretch[0]), float(stretch[-1]) + reader.shift


def _place(words: Sequence[Word], span: Span) -> str:
    start, end = span
    when = f"from {start:.2f} s to {end:.2f} s"
    touched = [word for word in words if word.end > start and word.start < end]
    central = [word for word in touched if start <= (word.start + word.end) / 2 <= end]
    if inside := [word.text for word in central or touched]:
        return f'at "{" ".join(inside[:12])}", {when}'
    if before := [word.text for word in words if word.end <= start]:
        return f'after "{" ".join(before[-3:])}", {when}, where it lacks some speech'
    return f"at its start, {when}, where it lacks some speech"


def align(job: Job, text: str) -> Transcript:
    loaded, reader = job.loaded, job.loaded.reader(job.streams, any_words=True)
    pieces, duration = _score_all(job, reader)
    likes = np.vstack([piece.likes for piece in pieces])
    hmm, said = loaded.model.system.hmm, _spelled_as_in(loaded.lang, text)
    with programs.scratch() as folder:
        lang = _lang_for(loaded.lang, said, folder, guessing=bool(loaded.model.word_weights))
        (folder / "graph").write_bytes(training_graphs(hmm, lang, {"all": said}))
        alignment = force_align(hmm, folder / "graph", [("all", likes)], loaded.loop_scale, beam=100).get("all")
        if alignment is None:
            raise AvfuseError(
                f"{job.path}: the transcript does not fit the recording: "
                f'its {len(said)} words, up to "{" ".join(said[-3:])}", cannot be said in {duration:.2f} s'
            )
        words = timed_words(said, alignment, np.ones(len(alignment)), reader.fuser.transitions, lang, 0.0, reader.shift)
    fits = _fits(reader, pieces, alignment)
    if span := _beaten(job, reader, pieces, fits) or _unlike(job, pieces, fits, words):
        raise AvfuseError(f"{job.path}: the transcript does not fit the recording {_place(words, span)}")
    return job.finish(duration, [Segment(0.0, round(duration, 3), words)])
