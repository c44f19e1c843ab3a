"""Kaldi's decoders on log-likelihoods that arrive through a pipe. An utterance that fails is retried with wider beams."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from avfuse.arrays import Array
from avfuse.io.tables import Entry, ark_bytes, open_output, parse_specifier, read_stream
from avfuse.io.text import read_table
from avfuse.kaldi import programs
from avfuse.lang.graph import GRAPH

T = TypeVar("T")
Scores = Callable[[Collection[str] | None], Iterable[Entry]]  # the log-likelihoods of these keys, or of all
_WIDENINGS = (1, 2, 5)


@dataclass(frozen=True)
class Search:
    graph: Path  # a folder from `make_graph`, or an FST file
    beam: float = 16.0
    lattice_beam: float = 3.0
    max_active: int = 7000
    acoustic_scale: float = 0.1

    @property
    def fst(self) -> Path:
        return self.graph / GRAPH if self.graph.is_dir() else self.graph


def _until_done(
    search: Search, scores: Scores, attempt: Callable[[list[str], programs.Feed], dict[str, T]]
) -> dict[str, T]:
    """Kaldi exits 0 if any one utterance decodes, so the results are counted here."""
    results: dict[str, T] = {}
    missing: set[str] | None = None
    for factor in _WIDENINGS:
        sent: set[str] = set()

        def entries(wanted: set[str] | None = missing, sent: set[str] = sent) -> Iterator[Entry]:
            for key, likes in scores(wanted):
                sent.add(key)
                yield key, likes

        flags = [
            f"--beam={search.beam * factor}",
            f"--max-active={search.max_active * factor}",
            f"--acoustic-scale={search.acoustic_scale}",
            f"--allow-partial={str(factor == _WIDENINGS[-1]).lower()}",
        ]
        results |= attempt(flags, ark_bytes(entries()))
        if not (missing := sent - results.keys()):
            break
    return results


def lattices(model: Path, search: Search, scores: Scores, text: bool = False) -> dict[str, bytes]:
    """Each key's lattice, in Kaldi's binary or text form. A key that could not be decoded is absent."""

    def attempt(flags: list[str], feed: programs.Feed) -> dict[str, bytes]:
        with programs.scratch() as folder:
            options = [
                *flags,
                f"--lattice-beam={search.lattice_beam}",
                "--prune-interval=100",
                "--phone-determinize=false",
            ]
            target = f"ark,scp,{'t' if text else 'b'}:{folder / 'ark'},{folder / 'scp'}"
            programs.run("latgen-faster-mapped", *options, model, search.fst, "ark:-", target, feed=feed, tolerate=True)
            data = (folder / "ark").read_bytes()
            starts = {key: int(place.rpartition(":")[2]) for key, place in read_table(folder / "scp").items()}
        ends = [start - len(key.encode()) - 1 for key, start in starts.items()][1:] + [len(data)]
        return {key: data[start:end] for (key, start), end in zip(starts.items(), ends, strict=False)}

    return _until_done(search, scores, attempt)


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


def best_paths(model: Path, search: Search, scores: Scores, alignments: bool = False) -> dict[str, Array]:
    """Each key's word ids, or its `alignments`. Without lattices this is several times faster, which suits sweeps."""

    def attempt(flags: list[str], feed: programs.Feed) -> dict[str, Array]:
        command = ["decode-faster-mapped", *flags, model, search.fst, "ark:-", *["ark:/dev/null"] * alignments, "ark:-"]
        with programs.stream(command, feed=feed, tolerate=True) as output:
            return dict(read_stream(output, "decode-faster-mapped"))

    return _until_done(search, scores, attempt)
