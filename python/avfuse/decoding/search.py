"""Kaldi's decoders on piped log-likelihoods. An utterance that fails is retried with wider beams."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from avfuse.arrays import Array
from avfuse.io.tables import Keyed, ark_bytes, open_output, parse_specifier, read_stream
from avfuse.io.text import read_table
from avfuse.kaldi import programs
from avfuse.lang.graph import GRAPH
from avfuse.threads import threaded_map

T = TypeVar("T")
Scores = Callable[[Collection[str] | None], Iterable[Keyed]]  # the log-likelihoods of these keys, or of all
_WIDENINGS = (1, 2, 5)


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

    @property
    def fst(self) -> Path:
        return self.graph / GRAPH if self.graph.is_dir() else self.graph


def _shared(attempt: Callable[[programs.Feed], dict[str, T]], entries: Iterator[Keyed], decoders: int) -> dict[str, T]:
    """The results of several decoders, each of which takes the next entry whenever it is free."""
    lock = threading.Lock()

    def take() -> Keyed | None:
        with lock:
            return next(entries, None)

    parts = threaded_map(lambda _: attempt(ark_bytes(iter(take, None))), range(decoders), decoders)
    return {key: result for part in parts for key, result in part.items()}


def _until_done(
    routing: bytes, search: Search, scores: Scores, attempt: Callable[[list[str], programs.Feed], dict[str, T]]
) -> dict[str, T]:
    """Kaldi exits 0 if any one utterance decodes, so the results are counted here."""
    results: dict[str, T] = {}
    sent: set[str] = set()

    def entries(wanted: set[str] | None) -> Iterator[Keyed]:
        for key, likes in scores(wanted):
            sent.add(key)
            yield key, likes

    with programs.scratch() as folder:
        (folder / "routing.mdl").write_bytes(routing)
        for factor in _WIDENINGS:
            inputs = [
                f"--beam={search.beam * factor}",
                f"--max-active={search.max_active * factor}",
                f"--acoustic-scale={search.acoustic_scale}",
                f"--allow-partial={str(factor == _WIDENINGS[-1]).lower()}",
                *map(str, (folder / "routing.mdl", search.fst, "ark:-")),
            ]
            results |= _shared(partial(attempt, inputs), entries(sent - results.keys() or None), search.decoders)
            if sent <= results.keys():
                break
    return results


def lattices(routing: bytes, search: Search, scores: Scores, text: bool = False) -> dict[str, bytes]:
    """Each key's lattice, in Kaldi's binary or text form. A key that could not be decoded is absent.

    `routing` is a transition model that fits the columns of the scores; see `Transitions.routing`.
    """

    def attempt(inputs: list[str], feed: programs.Feed) -> dict[str, bytes]:
        with programs.scratch() as folder:
            options = [
                f"--lattice-beam={search.lattice_beam}",
                f"--max-mem={search.lattice_memory}",
                "--prune-interval=100",
                "--phone-determinize=false",
            ]
            target = f"ark,scp,{'t' if text else 'b'}:{folder / 'ark'},{folder / 'scp'}"
            programs.run("latgen-faster-mapped", *options, *inputs, target, feed=feed, tolerate=True)
            data = (folder / "ark").read_bytes()
            starts = {key: int(place.rpartition(":")[2]) for key, place in read_table(folder / "scp").items()}
        ends = [*(start - len(key.encode()) - 1 for key, start in starts.items()), len(data)][1:]
        return {key: data[start:end] for (key, start), end in zip(starts.items(), ends, strict=False)}

    return _until_done(routing, search, scores, attempt)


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


def best_paths(routing: bytes, search: Search, scores: Scores, alignments: bool = False) -> dict[str, Array]:
    """Each key's word ids, or its `alignments`. Without lattices this is several times faster, which suits sweeps."""

    def attempt(inputs: list[str], feed: programs.Feed) -> dict[str, Array]:
        command = ["decode-faster-mapped", *inputs, *["ark:/dev/null"] * alignments, "ark:-"]
        with programs.stream(command, feed=feed, tolerate=True) as output:
            return dict(read_stream(output, "decode-faster-mapped"))

    return _until_done(routing, search, scores, attempt)
