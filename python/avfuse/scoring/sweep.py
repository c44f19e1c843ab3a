"""Word error rates at many grammar scales and penalties, in the files that Kaldi's `score_kaldi_wer.sh` leaves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.io.text import write_lines, write_table
from avfuse.scoring.counts import KALDI, Counts, count_each
from avfuse.scoring.lattices import Scales, best_words_at, check_overlap
from avfuse.scoring.words import Text, folded, ordered

GRAMMAR_SCALES = range(7, 18)
PENALTIES = ("0.0", "0.5", "1.0")
_SCORING = "scoring_kaldi"
BEST_WER = f"{_SCORING}/best_wer"
_SHARED = (BEST_WER, f"{_SCORING}/test_filt.txt", f"{_SCORING}/wer_details/lmwt", f"{_SCORING}/wer_details/wip")


def _files_at(folder: Path, scale: int, penalty: str) -> tuple[Path, Path]:
    return folder / f"wer_{scale}_{penalty}", folder / _SCORING / f"penalty_{penalty}" / f"{scale}.txt"


def sweep_files(folder: Path, grammar_scales: Sequence[int], penalties: Sequence[str]) -> list[Path]:
    """All that `sweep` writes."""
    each = [path for scale in grammar_scales for penalty in penalties for path in _files_at(folder, scale, penalty)]
    return [*each, *(folder / name for name in _SHARED)]


def _compute_wer(text: Text, found: Text) -> tuple[int, list[str]]:
    """The errors, and the lines that `compute-wer --mode=all` prints."""
    references, hypotheses = ([folded(words) for words in side] for side in ordered(text, found))
    each = count_each(references, hypotheses, KALDI)
    counts, wrong = Counts(*each.sum(axis=0).tolist()), int(each[:, 1:].any(axis=1).sum())
    absent = len(text.keys() - found.keys())
    partial = " [PARTIAL]" if absent else ""
    return counts.errors, [
        f"%WER {100 * counts.errors / max(counts.total, 1):.2f} [ {counts.errors} / {counts.total}, "
        f"{counts.insertions} ins, {counts.deletions} del, {counts.substitutions} sub ]{partial}",
        f"%SER {100 * wrong / len(text):.2f} [ {wrong} / {len(text)} ]",
        f"Scored {len(text)} sentences, {absent} not present in hyp.",
    ]


def sweep(
    folder: Path,
    lattices: bytes,
    names: Mapping[int, str],
    text: Text,
    grammar_scales: Sequence[int] = GRAMMAR_SCALES,
    penalties: Sequence[str] = PENALTIES,
) -> Scales:
    """Write `wer_LMWT_PENALTY` and `scoring_kaldi/`, and return the best scales, the first of equals.

    The penalties are text, as they name files. An utterance with no lattice counts as deleted.
    """
    if not (text and grammar_scales and penalties):
        raise AvfuseError("a sweep needs a reference text, and at least one grammar scale and one penalty")
    paths = best_words_at(lattices, names, grammar_scales, [float(each) for each in penalties])
    tried = []
    for penalty in penalties:
        for scale in grammar_scales:
            found = paths[Scales(scale, float(penalty))]
            check_overlap(text, found)
            errors, lines = _compute_wer(text, found)
            rates, hypotheses = _files_at(folder, scale, penalty)
            write_lines(rates, lines)
            write_table(hypotheses, {key: " ".join(words) for key, words in found.items()})
            tried.append((errors, f"{lines[0]} {rates}", scale, penalty))
    _, line, scale, penalty = min(tried, key=lambda each: each[0])
    best, reference, lmwt, wip = (folder / name for name in _SHARED)
    write_table(reference, {key: " ".join(words) for key, words in text.items()})
    write_lines(lmwt, [str(scale)])
    write_lines(wip, [penalty])
    write_lines(best, [line])
    return Scales(scale, float(penalty))
