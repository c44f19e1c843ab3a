"""Which reading of an utterance to believe, and whether to believe it at all."""

from collections.abc import Sequence
from dataclasses import replace

from avfuse.recogniser.confidence import Calibration
from avfuse.recogniser.reader import Reading, Scored
from avfuse.recogniser.signs import smoothed
from avfuse.recogniser.slots import Slots, sentences_in
from avfuse.recogniser.transcript import Segment, Unrecognised, Word

# The misfits, in bits, beyond which words are doubted, and beyond which they are left out. GRID's own talker has
# under 1 in quiet, strangers 1 to 4, and sentences from outside the grammar 3 to 7.
_LIMITS = (3.2, 4.2)
_SCRAP_LIMITS = (2.5, 3.0)  # parts of a fixed grammar's sentences, joined freely, fit almost anything fairly well
_LIP_LIMITS = (1.5, 3.5)  # on lips alone, a stranger fits no better than other sentences do
_HEADROOM = 0.5  # above the misfit of the model's own tune set
_DOUBTFUL = 0.5  # the highest confidence in a stretch that does not fit
_SNUG = 4.0  # nats a frame, over any tenth of a second, within which no other graph could do much better
_DECISIVE = 1.25  # how many times worse a whole sentence must fit, to lose to a broken one amid silence
_SHORTEST_SPEECH = 0.8  # seconds
_HESITATION = 0.15  # seconds


def limits_for(calibration: Calibration, usual: tuple[float, float] = _LIMITS) -> tuple[float, float]:
    """The usual limits, raised for a model that does not fit even its own tune set so well."""
    rise = max(0, (calibration.misfit or 0) + _HEADROOM - usual[0])
    return usual[0] + rise, usual[1] + rise


def is_snug(reading: Reading, shift: float) -> bool:
    return bool(smoothed(reading.fit.gaps, 0.11, shift).max() < _SNUG)


def jumps(words: Sequence[Word], slots: Slots) -> bool:
    """Whether the words go from the middle of one sentence into the middle of another, without even a pause."""
    pairs = [(words[part.start - 1], words[part.start]) for part in sentences_in([w.text for w in words], slots)[1:]]
    return any(
        before.text not in slots[-1] and after.text not in slots[0] and after.start - before.end < _HESITATION
        for before, after in pairs
    )


def likelier(whole: Reading, loose: Reading, slots: Slots) -> Reading:
    """Of one sentence of a fixed grammar, and the loosened grammar's reading.

    The loosened grammar makes fewer words cheaper, which noise and strange voices would exploit. So the streams
    alone decide here, and the whole sentence has the benefit of the doubt.
    """
    if loose.words and loose.fit.misfit > _SCRAP_LIMITS[0] and whole.fit.misfit < loose.fit.misfit + _HEADROOM:
        return whole
    if whole.fit.misfit <= _LIMITS[0] and jumps(loose.words, slots):
        return whole
    margin = _DECISIVE if loose.words and not loose.cut else 1.0
    return whole if whole.fit.gaps.sum() <= margin * loose.fit.gaps.sum() else loose


def _calibrated(reading: Reading, calibration: Calibration, highest: float) -> tuple[Word, ...]:
    return tuple(
        replace(word, confidence=round(min(calibration.confidence(row), highest), 3))
        for word, row in zip(reading.words, reading.predictors, strict=True)
    )


def judge(
    scored: Scored, end: float, reading: Reading, calibration: Calibration, sentences: tuple[int, int] | None
) -> tuple[Segment, list[Unrecognised]]:
    """`sentences` counts the whole and the broken ones in a fixed grammar's reading; it is None with an n-gram."""
    start, end, misfit = round(scored.start, 3), round(end, 3), reading.fit.misfit
    usual = _LIMITS if scored.voiced else _LIP_LIMITS
    if sentences and sentences[1]:
        cut_by_file = sentences == (0, 1) and reading.cut
        usual = min(usual[0], _SCRAP_LIMITS[0]), usual[1] if cut_by_file else _SCRAP_LIMITS[1]
    doubted, refused = limits_for(calibration, usual)
    if reading.words and misfit <= doubted:
        unknown = [Unrecognised(word.start, word.end, "", False) for word in reading.unknown]
        return Segment(start, end, _calibrated(reading, calibration, 1.0), reading.lattice), unknown
    if not reading.words and end - start < _SHORTEST_SPEECH:
        return Segment(start, end, (), reading.lattice), []
    unmeasured = sentences is None and calibration.misfit is None  # a large vocabulary may never fit closely
    kept = misfit <= refused or scored.buried or unmeasured
    words = _calibrated(reading, calibration, _DOUBTFUL) if kept else ()
    guess = " ".join(word.text for word in reading.words)
    return Segment(start, end, words, reading.lattice), [Unrecognised(start, end, guess, bool(words))]
