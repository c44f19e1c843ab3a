"""Commands that score hypotheses, lattices and late fusion."""

import argparse
import json
import sys
from pathlib import Path

from avfuse.cli.command import Commands, add_command
from avfuse.errors import AvfuseError, some

_RULES = ("audio", "video", "max", "min", "product", "sum", "hybrid")


def score(options: argparse.Namespace) -> None:
    """Count hits, deletions, substitutions and insertions as HTK's HResults does.

    An utterance without a hypothesis counts as deleted.
    """
    import gc

    from avfuse.scoring.counts import count_all
    from avfuse.scoring.texts import read_pair

    gc.disable()  # millions of small lists, and no cycles
    said, found = read_pair(options.reference, options.hypothesis)
    if absent := [key for key in said if key not in found]:
        print(
            f"avfuse: {len(absent)} utterances have no hypothesis, and count as deleted: {some(absent)}",
            file=sys.stderr,
        )
    summary = count_all(list(said.values()), [found.get(key, ()) for key in said]).summary()
    if options.alignments:
        from avfuse.scoring.alignments import write_alignments

        write_alignments(options.alignments, said, list(said.values()), [found.get(key, ()) for key in said])
    line = "Correct={correct:.2f}% Accuracy={accuracy:.2f}% [H={H}, D={D}, S={S}, I={I}, N={N}]"
    print(json.dumps(summary) if options.json else line.format(**summary))


def score_lattices(options: argparse.Namespace) -> None:
    """Score a folder of Kaldi word lattices (lat.*.gz): words and phones, best path and oracle."""
    from avfuse.io.text import read_table, words_of
    from avfuse.lang.lang import read_symbols
    from avfuse.lang.lexicon import look_up, read_user_lexicon, without_stress
    from avfuse.scoring import lattices

    text = {key: words_of(line) for key, line in read_table(options.text).items()}
    names = {number: words_of(word)[0] for word, number in read_symbols(options.words).items()}
    own = read_user_lexicon(options.lexicon) if options.lexicon else {}
    lexicon = without_stress(look_up({*names.values(), *(word for words in text.values() for word in words)}, own))
    if not text or options.grammar_scale <= 0:
        raise AvfuseError("the reference text must not be empty, and --grammar-scale must be positive")
    scales = lattices.Scales(options.grammar_scale, options.penalty)
    scores = lattices.score_lattices(
        options.output, lattices.read_lattices(options.lattices), names, text, lexicon, scales
    )
    print(
        json.dumps(
            {name: value for name, value in scores.items() if name not in ("confusions", "utterances")},
            ensure_ascii=False,
        )
    )


def late(options: argparse.Namespace) -> None:
    """Combine two classifiers' scores by a rule of Lucey et al., and print each key's best class.

    Each table holds one vector of log-likelihoods per key. A matrix of frames is averaged over them.
    """
    import numpy as np

    from avfuse.fusion.late import Rule
    from avfuse.io.tables import read_together, write_matrices
    from avfuse.io.text import read_lines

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
    parser.add_argument("reference", type=Path, metavar="REF", help="a Kaldi text file")
    parser.add_argument("hypothesis", type=Path, metavar="HYP")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--alignments", type=Path, metavar="FILE", help="write each utterance's alignment")

    parser = add_command(commands, "score-lattices", score_lattices)
    for name, shown in (("lattices", "DECODE-DIR"), ("words", "WORDS.txt"), ("text", "TEXT"), ("output", "OUT-DIR")):
        parser.add_argument(name, type=Path, metavar=shown)
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="pronunciations; CMUdict gives the rest")
    parser.add_argument("--grammar-scale", type=float, default=10.0, metavar="N", help="default: 10")
    parser.add_argument("--penalty", type=float, default=0.0, metavar="N", help="per word (default: 0)")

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
