"""One pass of statistics over aligned data, split into jobs: for Kaldi's estimators, and for LDA."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix
from avfuse.io.tables import Keyed, ark_bytes, write_ark
from avfuse.jobs.runner import run_tasks, task_results
from avfuse.kaldi import programs
from avfuse.kaldi.alignments import alignment_path, read_alignments
from avfuse.models.lda import Scatter, estimate_lda
from avfuse.models.streams import save_stream, views_of
from avfuse.models.views import AUDIO, VIDEO, Observation, View, composed, features

SILENCE_STRIDE = 4  # silence would otherwise outweigh the rest
_LDA_ROWS = 4000
AMPLE = 500  # utterances


def _distinct(sources: Sequence[Source], views: Sequence[View]) -> list[Source]:
    """The sources without the modality that the views ignore, and without the repeats that this leaves."""
    used = {view.modality for view in views}
    copies = {(each.sound if AUDIO in used else None, each.lips if VIDEO in used else None): each for each in sources}
    return [each if VIDEO in used else replace(each, lips=None) for each in copies.values()]


def aligned(
    views: Sequence[View], sources: Sequence[Source], alignments: Path, shard: int, turn: int | None = None
) -> Iterator[tuple[Observation, Array]]:
    """Each utterance that the views can train on, with its alignment: every copy, or the one whose `turn` it is."""
    known, copies = read_alignments(alignments, shard), _distinct(sources, views)
    for number, source in enumerate(copies):
        keys = source.keys(shard)
        own = keys if turn is None else keys[(number + turn) % len(copies) :: len(copies)]
        for each in source.observe(own, motion=any(view.motion for view in views)):
            if each.key in known and all(view.usable(each) for view in views):
                yield each, known[each.key]


@dataclass(frozen=True)
class Pass:
    """Training data: copies of one set, which share one alignment."""

    sources: Sequence[Source]
    alignments: Path
    turn: int | None = None  # see `rough`

    def rough(self, turn: int) -> Pass:
        """For estimates that later ones refine: one copy of each utterance, and at the next turn another."""
        return replace(self, turn=turn) if self.sources[0].size >= AMPLE else self

    def _feed(self, views: Sequence[View], shards: Sequence[int]) -> Iterator[Keyed]:
        for shard in shards:
            for each, _ in aligned(views, self.sources, self.alignments, shard, self.turn):
                yield each.key, features(views, each)

    def _accumulate(
        self,
        stream: Path,
        command: Sequence[object],
        labels: str,
        shards: Sequence[int],
        before: Callable[[Sequence[int]], object] | None,
    ) -> None:
        if before:
            before(shards)
        name = "post" if labels == "soft" else "ali"
        table = b"".join((self.alignments / f"{name}.{shard}.ark").read_bytes() for shard in shards)
        with programs.scratch() as folder:
            if labels == "post" and table:
                table = programs.run("ali-to-post", "ark:-", "ark:-", feed=[table])
            (folder / "labels").write_bytes(table)
            feed = ark_bytes(self._feed(views_of(stream), shards))
            statistics = programs.run(*command, "ark:-", f"ark:{folder / 'labels'}", "-", feed=feed, tolerate=True)
        (stream / f"{shards[0]}.acc").write_bytes(statistics)

    def gather(
        self,
        stream: Path,
        name: str,
        command: Sequence[object],
        labels: str = "ali",
        before: Callable[[Sequence[int]], object] | None = None,
    ) -> list[Path]:
        """Run `command FEATURES LABELS STATISTICS` over the data, as the stream sees it, and return the files.

        `labels` is `ali` (alignments), `post` (the same as posteriors) or `soft` (posteriors from `post.N.ark`).
        `before` is called with each task's shards first.
        """
        groups = self.sources[0].groups
        tasks = [partial(self._accumulate, stream, command, labels, group, before) for group in groups]
        run_tasks(stream, name, tasks, self.sources[0].size)
        return [stream / f"{group[0]}.acc" for group in groups]

    def statistics(
        self, stream: Path, name: str, soft: bool = False, before: Callable[[Sequence[int]], object] | None = None
    ) -> bytes:
        """The summed GMM and transition statistics of the stream's current model."""
        command = ["gmm-acc-stats" if soft else "gmm-acc-stats-ali", stream / "final.mdl"]
        return summed("gmm-sum-accs", self.gather(stream, name, command, "soft" if soft else "ali", before))

    def _accumulate_unadapted(self, stream: Path, shards: Sequence[int]) -> None:
        plain = replace(self, sources=[replace(source, fmllr=None) for source in self.sources])
        table = b"".join(alignment_path(self.alignments, shard).read_bytes() for shard in shards)
        parts = []
        with programs.scratch() as folder:
            (folder / "post").write_bytes(programs.run("ali-to-post", "ark:-", "ark:-", feed=[table], tolerate=True))
            for number, source in enumerate(self.sources):  # one at a time, as the second features are read by key
                write_ark(
                    folder / "plain", replace(plain, sources=[plain.sources[number]])._feed(views_of(stream), shards)
                )
                tables = ["ark:-", f"ark:{folder / 'plain'}", f"ark:{folder / 'post'}"]
                feed = ark_bytes(replace(self, sources=[source])._feed(views_of(stream), shards))
                parts.append(folder / f"{number}.acc")
                programs.run(
                    "gmm-acc-stats-twofeats", stream / "final.mdl", *tables, parts[-1], feed=feed, tolerate=True
                )
            (stream / f"{shards[0]}.acc").write_bytes(summed("gmm-sum-accs", parts))

    def unadapted_statistics(self, stream: Path) -> bytes:
        """Statistics of the features without their speakers' transforms, shared among the Gaussians as with them."""
        groups = self.sources[0].groups
        tasks = [partial(self._accumulate_unadapted, stream, group) for group in groups]
        run_tasks(stream, "first_pass_model", tasks, self.sources[0].size)
        return summed("gmm-sum-accs", [stream / f"{group[0]}.acc" for group in groups])

    def _global_statistics(self, stream: Path, shards: Sequence[int]) -> None:
        feed = ark_bytes(self._feed(views_of(stream), shards))
        statistics = programs.run("gmm-global-acc-stats", stream / "final.dubm", "ark:-", "-", feed=feed, tolerate=True)
        (stream / f"{shards[0]}.acc").write_bytes(statistics)

    def background(self, stream: Path, gmm: bytes) -> bytes:
        """One GMM re-estimated on every frame of the first copy, whatever its state. It is kept as `final.dubm`."""
        (stream / "final.dubm").write_bytes(gmm)
        first, groups = replace(self, sources=self.sources[:1]), self.sources[0].groups
        tasks = [partial(first._global_statistics, stream, group) for group in groups]
        run_tasks(stream, "background", tasks, self.sources[0].size)
        statistics = summed("gmm-global-sum-accs", [stream / f"{group[0]}.acc" for group in groups])
        gmm = programs.run("gmm-global-est", stream / "final.dubm", "-", "-", feed=[statistics])
        (stream / "final.dubm").write_bytes(gmm)
        return gmm

    def update_mllt(self, stream: Path, name: str) -> None:
        """Rotate the stream's features and means so that diagonal covariances fit better (Gales 1999)."""
        model, (view,) = stream / "final.mdl", views_of(stream)
        files = self.gather(stream, name, ["gmm-acc-mllt", "--rand-prune=4", model], "post")
        with programs.scratch() as folder:
            (folder / "mllt").write_bytes(summed("est-mllt", files))
            model.write_bytes(programs.run("gmm-transform-means", folder / "mllt", model, "-"))
            save_stream(stream, [replace(view, transform=composed(read_matrix(folder / "mllt"), view.transform))])

    def thinned(
        self, view: View, quiet: Array, shards: Sequence[int], stride: int, phase: int = 0
    ) -> Iterator[tuple[Array, Array]]:
        """Each utterance's features and transition ids at every `stride`th frame, and at fewer in silence."""
        items = (item for shard in shards for item in aligned([view], self.sources, self.alignments, shard))
        for number, (each, alignment) in enumerate(items, phase):
            frames = np.arange(len(alignment)) + number
            kept = frames % np.where(quiet[alignment], SILENCE_STRIDE * stride, stride) == 0
            rows = view(replace(each, times=each.times[kept])) if view.modality == VIDEO else view(each)[kept]
            yield rows, alignment[kept]

    def _scatter(self, view: View, classes: Array, quiet: Array, shards: Sequence[int]) -> Scatter | None:
        total, rows, labels = None, [], []
        stride = 2 if view.modality == VIDEO and self.sources[0].sound else 1  # frames between pictures add little
        for item in chain(self.thinned(view, quiet, shards, stride), [None]):
            if item:
                rows.append(item[0])
                labels.append(classes[item[1]])
            if rows and (item is None or sum(map(len, rows)) > _LDA_ROWS):
                part = Scatter.of(np.vstack(rows), np.concatenate(labels), classes.max() + 1)
                total, rows, labels = total + part if total else part, [], []
        return total

    def with_lda(
        self, folder: Path, view: View, classes: Array, quiet: Array, dimension: int, shrinkage: float = 0.0
    ) -> View:
        """The view, projected by LDA. `classes` and `quiet` are as `state_classes` gives them."""
        tasks = [partial(self._scatter, view, classes, quiet, group) for group in self.sources[0].groups]
        parts = filter(None, task_results(folder, f"lda_{view.modality}", tasks, self.sources[0].size))
        if not (first := next(parts, None)):
            raise AvfuseError(f"no training utterance has both an alignment and usable {view.modality}")
        scatter = reduce(operator.add, parts, first)
        needed = len(scatter.outer) / scatter.counts.sum()  # the fewer frames per feature, the more
        return replace(view, transform=estimate_lda(scatter, dimension, max(shrinkage, needed)))

    def sample(self, views: Sequence[View], frames: int) -> Array:
        """About `frames` feature vectors, spread over the first copy of the data."""
        shards = self.sources[0].shards
        chosen = shards[:: 1 + len(shards) // 16]
        parts = []
        for shard in chosen:
            rows = [features(views, each) for each, _ in aligned(views, self.sources[:1], self.alignments, shard)]
            parts += [each[:: 1 + sum(map(len, rows)) * len(chosen) // frames].copy() for each in rows]
        if not parts:
            raise AvfuseError("no training utterance has usable " + " and ".join(view.modality for view in views))
        return np.vstack(parts)


def summed(program: str, files: Sequence[Path]) -> bytes:
    """The output of `program - FILES...`. The files are then deleted."""
    result = programs.run(program, "-", *files)
    for file in files:
        file.unlink()
    return result
