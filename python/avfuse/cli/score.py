"""Commands that score hypotheses, lattices and late fusion."""

import argparse
import json
import math
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from avfuse.cli.command import Commands, add_command, positive
from avfuse.errors import AvfuseError, some

if TYPE_CHECKING:
    from avfuse.scoring.lattices import Scales
    from avfuse.scoring.words import Text

_RULES = ("audio", "video", "max", "min", "product", "sum", "hybrid")


def note_absent(path: Path, said: Collection[str], found: Collection[str]) -> None:
    if absent := [key for key in said if key not in found]:
        message = f"{len(absent)} utterances have no hypothesis in {path}, and count as deleted: {some(absent)}"
        print(f"avfuse: {message}", file=sys.stderr)


def score(options: argparse.Namespace) -> None:
    """Count hits, deletions, substitutions and insertions as HTK's HResults does, or NIST's sclite.

    Each file is Kaldi's `text`, or NIST's trn, STM or CTM. An utterance without a hypothesis counts as deleted.
    """
    import gc

    from avfuse.io.outputs import check_outputs
    from avfuse.scoring.alignments import write_alignments
    from avfuse.scoring.counts import HTK, SCLITE, count_all
    from avfuse.scoring.texts import read_texts

    check_outputs([options.alignments], [options.reference, options.hypothesis])
    gc.disable()  # millions of small lists, and no cycles
    texts = read_texts(options.reference, [options.hypothesis], fold_case=options.sclite)
    said, found, costs = texts.said, texts.found[0], SCLITE if options.sclite else HTK
    note_absent(options.hypothesis, said, found)
    references, hypotheses = list(said.values()), [found.get(key, ()) for key in said]
    summary = count_all(references, hypotheses, costs).summary()
    if options.alignments:
        write_alignments(options.alignments, said, references, hypotheses, costs)
    line = "Correct={correct:.2f}% Accuracy={accuracy:.2f}% [H={H}, D={D}, S={S}, I={I}, N={N}]"
    print(json.dumps(summary) if options.json else line.format(**summary))


def _sweep_grid(options: argparse.Namespace) -> tuple[Sequence[int], Sequence[str]] | None:
    """The grammar scales and penalties to sweep, or None where the options ask for one pair."""
    from avfuse.scoring.sweep import GRAMMAR_SCALES, PENALTIES

    if options.output and not (options.min_lmwt or options.max_lmwt or options.word_ins_penalty):
        return None
    if options.grammar_scale is not None or options.penalty is not None:
        raise AvfuseError("--grammar-scale and --penalty need an OUT-DIR, and do not go with the options of a sweep")
    first, last = options.min_lmwt or GRAMMAR_SCALES[0], options.max_lmwt or GRAMMAR_SCALES[-1]
    if first > last:
        raise AvfuseError(f"--min-lmwt {first} lies above --max-lmwt {last}")
    return range(first, last + 1), options.word_ins_penalty or PENALTIES


def _score_in_full(
    options: argparse.Namespace, archive: bytes, names: dict[int, str], text: Text, scales: Scales
) -> None:
    from avfuse.io.text import read_table, words_of
    from avfuse.lang.lexicon import look_up, read_user_lexicon, without_stress
    from avfuse.scoring import lattices

    names = {number: words_of(word)[0] for number, word in names.items()}
    text = {key: words_of(" ".join(words)) for key, words in text.items()}
    own = read_user_lexicon(options.lexicon) if options.lexicon else {}
    lexicon = without_stress(look_up({*names.values(), *(word for words in text.values() for word in words)}, own))
    utt2spk = options.text.with_name("utt2spk")
    talkers = read_table(utt2spk) if utt2spk.is_file() else None
    scores = lattices.score_lattices(options.output, archive, names, text, lexicon, scales, talkers=talkers)
    shown = {name: value for name, value in scores.items() if name not in ("confusions", "utterances")}
    print(json.dumps(shown | {"grammar_scale": scales.grammar, "penalty": scales.penalty}, ensure_ascii=False))


def score_lattices(options: argparse.Namespace) -> None:
    """Score a folder of Kaldi word lattices (lat.*.gz): words and phones, best path and oracle.

    Without OUT-DIR: sweep grammar scales and penalties as Kaldi's scorer does, write its files into DECODE-DIR,
    and print the best word error rate.
    With OUT-DIR: score in full there, and print JSON. If a sweep's options are given, its best pair is used.
    """
    from avfuse.io.outputs import check_outputs
    from avfuse.io.text import read_table, read_text
    from avfuse.lang.lang import read_symbols
    from avfuse.scoring import lattices, sweep

    grid, folder = _sweep_grid(options), options.output or options.lattices
    outputs = sweep.sweep_files(folder, *grid) if grid else []
    if options.output:
        outputs += lattices.claim_score_files(options.output)
    check_outputs(outputs, [options.words, options.text, options.lexicon, *options.lattices.glob("lat.*.gz")])
    text = {key: line.split() for key, line in read_table(options.text).items()}
    if not text:
        raise AvfuseError(f"{options.text} holds no utterances")
    names = {number: word for word, number in read_symbols(options.words).items()}
    archive = lattices.read_lattices(options.lattices)
    if grid:
        scales = sweep.sweep(folder, archive, names, text, *grid)
    else:
        scales = lattices.Scales(options.grammar_scale or 10.0, options.penalty or 0.0)
    if options.output:
        _score_in_full(options, archive, names, text, scales)
    else:
        print(read_text(folder / sweep.BEST_WER), end="")


def late(options: argparse.Namespace) -> None:
    """Combine two classifiers' scores by a rule of Lucey et al., and print each key's best class.

    Each table holds one vector of log-likelihoods per key. A matrix of frames is averaged over them.
    """
    import numpy as np

    from avfuse.fusion.late import Rule
    from avfuse.io.outputs import check_outputs
    from avfuse.io.tables import read_together, write_matrices
    from avfuse.io.text import read_lines

    check_outputs([options.posteriors], [options.audio, options.video, options.classes])
    rule, fused = Rule(options.rule, options.alpha, options.beta, options.threshold), {}
    classes = [line.split()[0] for _, line in read_lines(options.classes)] if options.classes else []
    for key, pair in read_together([options.audio, options.video]):
        if len({each.shape[1] for each in pair} | {len(classes) or pair[0].shape[1]}) > 1 or not all(
            each.size for each in pair
        ):
            raise AvfuseError(f"{key}: the two tables, and --classes, must have the same number of classes")
        if options.probabilities and min(each.min() for each in pair) < 0:
            raise AvfuseError(f"{key}: --probabilities was given, but some scores are negative")
        audio, video = (
            (np.log(np.maximum(each, 1e-30)) if options.probabilities else each).mean(axis=0) for each in pair
        )
        fused[key] = rule(audio, video)
    if options.posteriors:
        write_matrices(options.posteriors, ((key, np.exp(scores)) for key, scores in fused.items()))
    if not (options.posteriors or "").endswith(":-"):
        print(
            *(f"{key} {classes[each.argmax()] if classes else each.argmax()}" for key, each in fused.items()), sep="\n"
        )


def late_nbest(options: argparse.Namespace) -> None:
    """Combine two streams' N-best lists by such a rule, and print each utterance's best words."""
    from avfuse.decoding.nbest import best_sentence, read_nbest
    from avfuse.fusion.late import Rule
    from avfuse.lang.lang import read_symbols
    from avfuse.scoring.lattices import read_lattices

    rule = Rule(options.rule, options.alpha, options.beta, options.threshold)
    names = {number: word for word, number in read_symbols(options.words).items()}
    audio, video = (
        read_nbest(read_lattices(folder), options.n, options.acoustic_scale)
        for folder in (options.audio, options.video)
    )
    for key in sorted(audio.keys() | video.keys()):
        print(key, *(names[word] for word in best_sentence(rule, audio.get(key, {}), video.get(key, {}))))


def finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def above_zero(text: str) -> float:
    if finite(text) <= 0:
        raise ValueError(text)
    return float(text)


def penalties(text: str) -> list[str]:
    """As they were typed, since they name files."""
    parts = text.replace(",", " ").split()
    for part in parts or [text]:
        finite(part)
    return list(dict.fromkeys(parts))


def _rule_options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--rule", choices=_RULES, default="product", help="default: product")
    parser.add_argument(
        "--alpha", type=float, default=1.0, metavar="N", help="the audio's exponent or weight (default: 1)"
    )
    parser.add_argument("--beta", type=float, default=1.0, metavar="N", help="the video's (default: 1)")
    parser.add_argument("--threshold", type=float, default=0.1, metavar="N", help="the hybrid's lambda (default: 0.1)")
    return parser


def register(commands: Commands) -> None:
    parser = add_command(commands, "score", score)
    parser.add_argument("reference", type=Path, metavar="REF")
    parser.add_argument("hypothesis", type=Path, metavar="HYP")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--sclite", action="store_true", help="align with sclite's costs, and always ignore case")
    parser.add_argument("--alignments", type=Path, metavar="FILE", help="write each utterance's alignment")

    parser = add_command(commands, "score-lattices", score_lattices)
    for name, shown in (("lattices", "DECODE-DIR"), ("words", "WORDS.txt"), ("text", "TEXT")):
        parser.add_argument(name, type=Path, metavar=shown)
    parser.add_argument("output", type=Path, nargs="?", metavar="OUT-DIR")
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="pronunciations; CMUdict gives the rest")
    parser.add_argument("--grammar-scale", type=above_zero, metavar="N", help="default: 10")
    parser.add_argument("--penalty", type=finite, metavar="N", help="per word (default: 0)")
    parser.add_argument("--min-lmwt", type=positive, metavar="N", help="a sweep's first grammar scale (default: 7)")
    parser.add_argument("--max-lmwt", type=positive, metavar="N", help="its last (default: 17)")
    parser.add_argument(
        "--word-ins-penalty", type=penalties, metavar="N,N", help="its penalties (default: 0.0,0.5,1.0)"
    )

    parser = _rule_options(add_command(commands, "late", late))
    parser.add_argument("audio", metavar="AUDIO-RSPEC")
    parser.add_argument("video", metavar="VIDEO-RSPEC")
    parser.add_argument("--probabilities", action="store_true", help="the scores are probabilities, not logs")
    parser.add_argument(
        "--classes", type=Path, metavar="FILE", help="the classes' names, one a line (default: numbers from 0)"
    )
    parser.add_argument("--posteriors", metavar="WSPEC", help="also write the combined posteriors")

    parser = _rule_options(add_command(commands, "late-nbest", late_nbest))
    for name, shown in (("audio", "AUDIO-DECODE-DIR"), ("video", "VIDEO-DECODE-DIR"), ("words", "WORDS.txt")):
        parser.add_argument(name, type=Path, metavar=shown)
    parser.add_argument("--n", type=int, default=100, metavar="N", help="sentences from each lattice (default: 100)")
    parser.add_argument("--acoustic-scale", type=float, default=0.1, metavar="N", help="default: 0.1")
