"""Commands on Kaldi tables of features and log-likelihoods."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from avfuse.cli.command import Commands, add_command, add_threads, numbers
from avfuse.errors import AvfuseError, some

if TYPE_CHECKING:
    from avfuse.decoding.search import Search
    from avfuse.decoding.tables import TableStreams

_SEARCH = {"beam": 16.0, "lattice-beam": 3.0, "max-active": 7000, "acoustic-scale": 0.1}


def likes(options: argparse.Namespace) -> None:
    """Compute every pdf's log-likelihood at every frame, as gmm-compute-likes does."""
    from avfuse.io.outputs import check_outputs
    from avfuse.io.tables import read_matrices, write_matrices
    from avfuse.models.kernel import GmmKernel
    from avfuse.models.mdl import read_gmms
    from avfuse.threads import threaded_map

    check_outputs([options.likes], [options.model, options.features])
    kernel = GmmKernel(read_gmms(options.model))
    entries = threaded_map(lambda entry: (entry[0], kernel(entry[1])), read_matrices(options.features), options.threads)
    if not write_matrices(options.likes, entries):
        raise AvfuseError(f"{options.features} holds no features")


def features(options: argparse.Namespace) -> None:
    """Write the features that a stream's model takes, from a work folder's static ones."""
    from avfuse.data.source import Source
    from avfuse.io.outputs import check_outputs
    from avfuse.io.tables import write_matrices
    from avfuse.kaldi.options import read_normalisation
    from avfuse.models import views
    from avfuse.models.streams import modalities, needs_crops, views_of

    check_outputs([options.features], [options.stream, options.sound, options.lips])
    own = views_of(options.stream)
    source = Source(options.sound, options.sound, options.lips, normalise=read_normalisation(options.stream))
    if not (options.sound / "feats.scp").exists() or (not options.lips and views.VIDEO in modalities(options.stream)):
        raise AvfuseError(
            "SOUND must be a folder such as WORK/data/plp/test/clean, and a visual stream also needs --lips"
        )
    observations = (each for shard in source.shards for each in source.read(shard, needs_crops(options.stream)))
    write_matrices(options.features, ((each.key, views.features(own, each)) for each in observations))


def _streams(options: argparse.Namespace, output: str | None = None) -> TableStreams:
    """The streams, once it is clear that `output` replaces none of their files."""
    from avfuse.decoding.tables import TableStreams
    from avfuse.io.outputs import check_outputs

    inputs = [(Path(each[0]), each[1]) if len(each) == 2 else (None, each[0]) for each in options.inputs]
    searched = [options.model, _search(options).fst] if "graph" in options else []
    check_outputs([output], [*searched, *(each for pair in inputs for each in pair)])
    return TableStreams(inputs, searched[0], searched[1], options.threads) if searched else TableStreams(inputs)


def _search(options: argparse.Namespace) -> Search:
    from avfuse.decoding.search import Search

    widths = options.beam, options.lattice_beam, options.max_active
    return Search(options.graph, *widths, options.acoustic_scale, options.threads)


def _weights(options: argparse.Namespace) -> list[float]:
    return list(options.weights or [1 / len(options.inputs)] * len(options.inputs))


def combine(options: argparse.Namespace) -> None:
    """Write the weighted sum of any number of streams' log-likelihoods."""
    from avfuse.io.tables import write_matrices

    trials = _streams(options, options.likes).weighted(_weights(options))
    write_matrices(options.likes, ((attempt.key, total) for attempt, total in trials.scores()))


def decode(options: argparse.Namespace) -> None:
    """Decode the weighted sum of any number of streams to lattices."""
    from avfuse.decoding.search import write_lattices

    trials = _streams(options, options.lattices).weighted(_weights(options))
    found = trials.lattices(_search(options))
    write_lattices(options.lattices, {attempt.key: lattice for attempt, lattice in found.items()})
    failed = [attempt.key for attempt in trials.shares if attempt not in found]
    if failed or not found:
        raise AvfuseError(f"could not decode {some(failed) or 'anything'}")


def sweep(options: argparse.Namespace) -> None:
    """Print the word error rate of two streams at each weight of the first."""
    from avfuse.io.text import read_table, words_of
    from avfuse.lang.lang import read_symbols
    from avfuse.scoring.words import word_error_rate

    if max(options.weights) > 1:
        raise AvfuseError("--weights are the first stream's, from 0 to 1")
    text = {key: words_of(line) for key, line in read_table(options.text).items()}
    names = {number: words_of(word)[0] for word, number in read_symbols(options.words).items()}
    paths = _streams(options).swept(options.weights).best_paths(_search(options))
    print("weight\twer")
    for weight in options.weights:
        words = {
            each.key: [names.get(word, "") for word in path] for each, path in paths.items() if each.weight == weight
        }
        print(f"{weight:g}\t{word_error_rate(text, words):.2f}")


def _inputs(parser: argparse.ArgumentParser, search: bool) -> argparse.ArgumentParser:
    parser.add_argument(
        "--stream", nargs=2, action="append", dest="inputs", default=[], metavar=("MODEL", "FEATS-RSPEC")
    )
    parser.add_argument(
        "--likes", nargs=1, action="append", dest="inputs", metavar="LIKES-RSPEC", help="a stream of ready scores"
    )
    if search:
        for name, default in _SEARCH.items():
            parser.add_argument(
                f"--{name}", type=type(default), default=default, metavar="N", help=f"default: {default}"
            )
        add_threads(parser)
        parser.add_argument("model", type=Path, metavar="MODEL.mdl", help="for its transition model")
        parser.add_argument("graph", type=Path, metavar="HCLG.fst")
    return parser


def register(commands: Commands) -> None:
    parser = add_command(commands, "likes", likes)
    parser.add_argument("model", type=Path, metavar="MODEL.mdl")
    parser.add_argument("features", metavar="FEATS-RSPEC")
    parser.add_argument("likes", metavar="LIKES-WSPEC")
    add_threads(parser)

    parser = add_command(commands, "features", features)
    parser.add_argument("stream", type=Path, metavar="STREAM", help="such as WORK/exp/tri_audio")
    parser.add_argument("sound", type=Path, metavar="SOUND", help="such as WORK/data/plp/test/clean")
    parser.add_argument("features", metavar="FEATS-WSPEC")
    parser.add_argument("--lips", type=Path, metavar="DIR", help="such as WORK/data/video/test")

    for name, handler, output in (("combine", combine, "likes"), ("decode", decode, "lattices")):
        parser = _inputs(add_command(commands, name, handler), search=handler is decode)
        parser.add_argument(
            "--weights", type=numbers, metavar="LIST", help="one per stream (default: equal, summing to 1)"
        )
        parser.add_argument(output, metavar=f"{output.upper()}-WSPEC")

    parser = _inputs(add_command(commands, "sweep", sweep), search=True)
    parser.add_argument(
        "--weights", type=numbers, default=[n / 10 for n in range(11)], metavar="LIST", help="default: 0,0.1 ... 1"
    )
    parser.add_argument("words", type=Path, metavar="WORDS.txt")
    parser.add_argument("text", type=Path, metavar="TEXT", help="the reference transcripts")
