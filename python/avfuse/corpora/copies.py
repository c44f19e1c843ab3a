"""Which utterances are the same recording: links, copies and overlapping segments."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from avfuse.kaldi.datadir import Utterance

_SAMPLE = 4096  # bytes
_PADDING = 0.25  # seconds by which segments of different speech may overlap


def _size(path: Path) -> int:
    """0 where there is no file: such a clip is reported when it is read."""
    return path.stat().st_size if path.is_file() else 0


def _middle(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(_size(path) // 2)
        return hashlib.sha256(file.read(_SAMPLE)).digest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _alike(paths: Iterable[Path], measure: Callable[[Path], Hashable]) -> list[list[Path]]:
    """The groups of two or more files that measure the same."""
    groups = defaultdict(list)
    for path in paths:
        groups[measure(path)].append(path)
    return [group for group in groups.values() if len(group) > 1]


def _originals(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each path, one file that stands for all with its content. Only look-alikes are read in full."""
    real = {path: path.resolve() for path in paths}
    groups = [[path for path in sorted(set(real.values())) if _size(path)]]
    for measure in (_size, _middle, _digest):
        groups = [smaller for group in groups for smaller in _alike(group, measure)]
    first = {path: group[0] for group in groups for path in group}
    return {path: first.get(target, target) for path, target in real.items()}


def _end(utterance: Utterance) -> float:
    return utterance.end or math.inf


def _overlap(earlier: Utterance, later: Utterance) -> bool:
    shared = min(_end(earlier), _end(later)) - later.start
    shorter = min(_end(earlier) - earlier.start, _end(later) - later.start)
    return shared > min(_PADDING, shorter / 2)


def same_recordings(utterances: Sequence[Utterance]) -> Iterator[tuple[int, int]]:
    """The places of pairs of utterances that share sound or pictures."""
    sources = [{each.sound, each.video} - {None} for each in utterances]
    originals = _originals({source for own in sources for source in own if isinstance(source, Path)})
    users: dict[object, list[int]] = defaultdict(list)
    for place in sorted(range(len(utterances)), key=lambda place: utterances[place].start):
        for source in sources[place]:
            users[originals[source] if isinstance(source, Path) else source].append(place)
    for places in users.values():
        running: list[int] = []
        for place in places:
            running = [other for other in running if _end(utterances[other]) > utterances[place].start]
            yield from ((other, place) for other in running if _overlap(utterances[other], utterances[place]))
            running.append(place)
