"""Kaldi's decoders on piped log-likelihoods. An utterance that fails is retried with wider beams."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from avfuse.arrays import Array
from avfuse.decoding.lookahead import NO_BEAM, Lookahead, lookahead_for
from avfuse.io.tables import Keyed, ark_bytes, open_output, parse_specifier, read_stream
from avfuse.io.text import read_table
from avfuse.kaldi import programs
from avfuse.lang.graph import FIRST_PASS_GRAMMAR, GRAPH, WHOLE_GRAMMAR, is_large
from avfuse.lang.lang import Lang
from avfuse.models.mdl import Routing
from avfuse.threads import threaded_map

# The log-likelihoods of these keys, or of all.
type Scores[K] = Callable[[Collection[K] | None], Iterable[tuple[K, Array]]]
_WIDENINGS = (1, 2, 5)
FEW_ACTIVE, _FEWEST_ACTIVE = 1000, 500
_BATCH = 28  # matrices in memory while lattices are rescored
WIDE_LATTICE_BEAM = 6.0  # as in Kaldi's scripts


@dataclass(frozen=True)
class Search:
    graph: Path  # a folder from `make_graph`, or an FST file
    beam: float = 16.0
    lattice_beam: float = 3.0
    max_active: int = 7000
    acoustic_scale: float = 0.1
    decoders: int = 1  # Kaldi processes that share the utterances

    @property
    def lattice_memory(self) -> int:
        """Bytes for determinising a lattice, past which Kaldi prunes it harder. Heavy noise otherwise takes minutes."""
        return int(min(50e6, 1e6 * (self.lattice_beam / 3) ** 4))

    def bounded(self) -> Search:
        """For a first pass, and for lips alone: they rule out so little that most of a large graph would be active."""
        return replace(self, max_active=min(self.max_active, FEW_ACTIVE)) if is_large(self.graph) else self

    @property
    def fst(self) -> Path:
        return self.graph / GRAPH if self.graph.is_dir() else self.graph

    @property
    def lookahead(self) -> Lookahead | None:
        """With one, the search is exact. A large graph has none, nor has a search that is narrowed or unpruned."""
        is_usual = Search.beam <= self.beam < NO_BEAM and self.max_active >= _FEWEST_ACTIVE
        return lookahead_for(self.fst) if is_usual and not is_large(self.graph) else None


def search_for(graph: Path) -> Search:
    """Where tuning starts. A large vocabulary has more rivals to keep, and a phone bigram deserves less weight."""
    if Lang(graph).spells_phones:
        return Search(graph, max_active=_FEWEST_ACTIVE, acoustic_scale=0.2)
    return Search(graph, lattice_beam=4.0) if is_large(graph) else Search(graph)


def _rescoring(graph: Path) -> list[list[object]]:
    """Commands that replace the scores of a pruned language model by those of the whole."""
    if not (graph / WHOLE_GRAMMAR).exists():
        return []
    return [
        ["lattice-lmrescore", "--lm-scale=-1", "ark:-", graph / FIRST_PASS_GRAMMAR],
        ["lattice-lmrescore-const-arpa", "ark:-", graph / WHOLE_GRAMMAR],
    ]


def _shared[T](
    attempt: Callable[[programs.Feed], dict[str, T]], entries: Iterator[Keyed], decoders: int
) -> dict[str, T]:
    """The results of several decoders, each of which takes the next entry whenever it is free."""
    lock = threading.Lock()

    def take() -> Keyed | None:
        with lock:
            return next(entries, None)

    parts = threaded_map(lambda _: attempt(ark_bytes(iter(take, None))), range(decoders), decoders)
    return {key: result for part in parts for key, result in part.items()}


def _until_done[K: Hashable, T](
    routing: Routing,
    search: Search,
    width: float,
    scores: Scores[K],
    attempt: Callable[[list[str], programs.Feed], dict[str, T]],
) -> dict[K, T]:
    """Kaldi exits 0 if any one utterance decodes, so the results are counted here.

    `width` is the most by which a path that `attempt` wants may cost more than the best.
    """
    results: dict[str, T] = {}
    sent: dict[K, str] = {}  # each key, with the number that Kaldi knows it by
    rounds = [[f"--beam={search.beam * n}", f"--max-active={search.max_active * n}"] for n in _WIDENINGS]
    if lookahead := search.lookahead:
        rounds = [[f"--beam={NO_BEAM}", "--min-active=0"]]

    def pruned(entry: tuple[K, Array]) -> tuple[K, Array]:
        key, likes = entry
        return key, lookahead.pruned(likes, routing.columns, search.acoustic_scale, width) if lookahead else likes

    def entries(wanted: set[K] | None) -> Iterator[Keyed]:
        for key, likes in threaded_map(pruned, scores(wanted), search.decoders):
            yield sent.setdefault(key, str(len(sent))), likes

    with programs.scratch() as folder:
        (folder / "routing.mdl").write_bytes(routing.model)
        failed = None
        for beams in rounds:
            inputs = [
                *beams,
                f"--acoustic-scale={search.acoustic_scale}",
                f"--allow-partial={str(beams is rounds[-1]).lower()}",
                *map(str, (folder / "routing.mdl", search.fst, "ark:-")),
            ]
            results |= _shared(partial(attempt, inputs), entries(failed), search.decoders)
            failed = {key for key, number in sent.items() if number not in results}
            if not failed:
                break
    return {key: results[number] for key, number in sent.items() if number in results}


def _by_key(commands: Sequence[Sequence[object]], feed: programs.Feed, text: bool = False) -> dict[str, bytes]:
    """The lattices that a pipeline writes. Its last command lacks only its output."""
    with programs.scratch() as folder:
        target = f"ark,scp,{'t' if text else 'b'}:{folder / 'ark'},{folder / 'scp'}"
        programs.pipeline(
            *([*each, "ark:-"] for each in commands[:-1]), [*commands[-1], target], feed=feed, tolerate=True
        )
        data = (folder / "ark").read_bytes()
        starts = {key: int(place.rpartition(":")[2]) for key, place in read_table(folder / "scp").items()}
    ends = [*(start - len(key.encode()) - 1 for key, start in starts.items()), len(data)][1:]
    return {key: data[start:end] for (key, start), end in zip(starts.items(), ends, strict=False)}


def lattices[K: Hashable](routing: Routing, search: Search, scores: Scores[K], text: bool = False) -> dict[K, bytes]:
    """Each key's lattice, in Kaldi's binary or text form. A key that could not be decoded is absent."""
    options = [
        f"--lattice-beam={search.lattice_beam}",
        f"--max-mem={search.lattice_memory}",
        "--phone-determinize=false",
    ]

    def attempt(inputs: list[str], feed: programs.Feed) -> dict[str, bytes]:
        return _by_key([["latgen-faster-mapped", *options, *inputs], *_rescoring(search.graph)], feed, text)

    return _until_done(routing, search, search.lattice_beam, scores, attempt)


def split_lattices(archive: bytes) -> dict[str, bytes]:
    return _by_key([["lattice-copy", "ark:-"]], [archive])


def lattice_archive(found: dict[str, bytes]) -> bytes:
    return b"".join(key.encode() + b" " + lattice for key, lattice in found.items())


def write_lattices(wspecifier: str, found: dict[str, bytes]) -> None:
    flags, name = parse_specifier(wspecifier)
    if "scp" in flags:
        programs.run("lattice-copy", "ark:-", wspecifier, feed=[lattice_archive(found)], tolerate=True)
        return
    with open_output(name) as stream:
        stream.write(
            programs.run("lattice-copy", "ark:-", f"{','.join(flags)}:-", feed=[lattice_archive(found)], tolerate=True)
        )


def best_paths[K: Hashable](
    routing: Routing, search: Search, scores: Scores[K], alignments: bool = False
) -> dict[K, Array]:
    """Each key's word ids, or its `alignments`. Without lattices this is several times faster, which suits sweeps."""

    def attempt(inputs: list[str], feed: programs.Feed) -> dict[str, Array]:
        outputs = ["ark:/dev/null", "ark:-"] if alignments else ["ark:-"]
        with programs.stream(["decode-faster-mapped", *inputs, *outputs], feed=feed, tolerate=True) as output:
            return dict(read_stream(output, "decode-faster-mapped"))

    return _until_done(routing, search, 0.0, scores, attempt)


def rescored_lattices[K: Hashable](routing: Routing, pairs: Iterable[tuple[K, bytes, Array]]) -> dict[K, bytes]:
    """Each key's lattice under new log-likelihoods."""
    found: dict[K, bytes] = {}
    waiting = iter(pairs)
    with programs.scratch() as folder:
        (folder / "routing.mdl").write_bytes(routing.model)
        inputs = [folder / "routing.mdl", f"ark:{folder / 'lattices'}", "ark:-"]
        while batch := {str(number): each for number, each in enumerate(islice(waiting, _BATCH))}:
            (folder / "lattices").write_bytes(lattice_archive({name: each[1] for name, each in batch.items()}))
            feed = ark_bytes((name, each[2]) for name, each in batch.items())
            found |= {batch[name][0]: new for name, new in _by_key([["lattice-rescore-mapped", *inputs]], feed).items()}
    return found


def paths_in[K: Hashable](found: Mapping[K, bytes], acoustic_scale: float) -> dict[K, Array]:
    """The word ids of each lattice's best path."""
    keys = list(found)
    archive = lattice_archive({str(number): found[key] for number, key in enumerate(keys)})
    command = ["lattice-best-path", f"--acoustic-scale={acoustic_scale}", "ark:-", "ark:-"]
    with programs.stream(command, feed=[archive], tolerate=True) as output:
        return {keys[int(number)]: path for number, path in read_stream(output, "lattice-best-path")}
