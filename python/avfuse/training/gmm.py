"""Training GMM-HMMs with Kaldi's programs: monophones from a flat start, and triphones with LDA+MLLT.

Several streams may be trained at once. They then share every alignment, which makes them one synchronous HMM.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, moving_average
from avfuse.data.source import Source
from avfuse.decoding.speakers import known_alignments, with_transforms
from avfuse.fusion.system import System, alone
from avfuse.io.tables import ark_bytes, write_ark
from avfuse.io.text import read_text
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from avfuse.kaldi.alignments import alignment_path
from avfuse.lang.graph import tree_info
from avfuse.lang.lang import Lang
from avfuse.models.mdl import Transitions, read_topology, read_transitions
from avfuse.models.streams import save_stream
from avfuse.models.views import VIDEO, Observation, View
from avfuse.training.alignments import align_shards
from avfuse.training.statistics import Pass, summed

JOINT_WEIGHT = 0.7  # of the audio, while a two-stream HMM realigns its training data
_ROUGH_UNTIL = 0.9  # of the way to the full number of Gaussians, which needs all the data to be reached


@dataclass(frozen=True)
class Schedule:
    mixtures: float  # Gaussians per state, on average
    iterations: int
    realign_every: int = 1
    even: bool = False  # the same number of Gaussians in every state, instead of more where the data are
    mllt: Sequence[int] = ()  # the iterations that update the MLLT rotation
    fmllr: Sequence[int] = ()  # and those that update the speakers' transforms
    weight: float = 1.0  # of the first stream against the second, in realignment
    least_frames: float = 20  # per Gaussian
    least_variance: float = 0.001


def speech_span(observation: Observation) -> tuple[int, int]:
    """The first frame of speech and the frame after the last, by level, or without sound by lip movement."""
    if observation.sound:
        activity, heard = moving_average(observation.levels, 2), observation.heard
    else:
        assert observation.lips
        activity = moving_average(np.abs(np.gradient(observation.lips.features, axis=0)).mean(axis=1), 1)
        heard = np.ones(len(activity), bool)
    low, high = np.percentile(activity[heard], [10, 95]) if heard.any() else (0, 0)
    loud = np.flatnonzero(activity >= low + 0.5 * (high - low))
    if not len(loud):
        return 0, len(activity)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > 1) + 1)
    runs = [run for run in runs if len(run) >= 0.25 * max(map(len, runs))]  # not clicks or breaths
    return int(runs[0][0]), int(runs[-1][-1]) + 1


def _even_alignment(
    observation: Observation, phones: Sequence[int], silence: int | None, transitions: Transitions
) -> Array:
    """Spread the transcript's states evenly over the speech, and silence's over the rest.

    A start that spreads them over the whole clip lets the last phone swallow the closing silence.
    """

    def spread(members: Sequence[int], frames: int) -> Array:
        states = np.concatenate(
            [np.flatnonzero((transitions.phone == phone) & transitions.is_loop) for phone in members]
        )
        return states[np.arange(frames) * len(states) // max(frames, 1)]

    frames = len(observation.times)
    if not silence:
        return spread(phones, frames)
    first, last = speech_span(observation)
    return np.concatenate(
        [spread([silence], first), spread(phones or [silence], last - first), spread([silence], frames - last)]
    )


def _start_shard(folder: Path, lang_folder: Path, source: Source, shard: int) -> None:
    lang, text, transitions = Lang(lang_folder), source.text, read_transitions(folder / "final.mdl")
    silence = next((lang.phones.ids[name] for name in lang.phones.silences), None)
    alignments = []
    for each in source.read(shard):
        spellings = (lang.lexicon.get(word, lang.lexicon[lang.unknown])[0] for word in text[each.key])
        phones = [phone for spelling in spellings for phone in lang.phones.spell(spelling)]
        alignments.append((each.key, _even_alignment(each, phones, silence, transitions)))
    write_ark(alignment_path(folder, shard), alignments)


def trained_system(folder: Path, lang: Path) -> System:
    """The system that a training step left in `folder`."""
    return System(folder, lang, alone(folder), alone(folder / VIDEO) if (folder / VIDEO).exists() else ())


def _iterate(folder: Path, lang: Path, sources: Sequence[Source], schedule: Schedule) -> None:
    system, whole = trained_system(folder, lang), Pass(sources, folder)
    pdfs = tree_info(folder / "tree")["num-pdfs"]
    realign = partial(align_shards, folder, system, sources[0], weight=schedule.weight)
    for iteration in range(1, schedule.iterations + 1):
        grown = iteration / max(1, 0.75 * schedule.iterations)
        data = whole.rough(iteration) if grown < _ROUGH_UNTIL else whole
        if iteration in schedule.mllt:
            data.update_mllt(folder, f"mllt.{iteration}")
        if iteration in schedule.fmllr:
            homes = [source.fmllr for source in sources if source.fmllr]
            with_transforms(folder, homes, folder, lang, partial(known_alignments, folder), sources)
        gaussians = pdfs * schedule.mixtures ** min(1, grown)
        options = [
            f"--mix-up={round(gaussians) if iteration < schedule.iterations else 0}",
            f"--power={0 if schedule.even else 0.25}",
            f"--min-variance={schedule.least_variance}",
            "--perturb-factor=0.2",  # as HTK splits: Kaldi's own small nudge needs far more iterations
            f"--min-count={schedule.least_frames}",
            f"--min-gaussian-occupancy={schedule.least_frames / 2}",
        ]
        due = iteration % schedule.realign_every == 0
        streams = [stream for stream, _ in system.audio + system.video]
        statistics = [
            data.statistics(s, f"acc.{iteration}", before=realign if due and s == folder else None) for s in streams
        ]
        for stream, totals in zip(streams, statistics, strict=True):
            (stream / "final.mdl").write_bytes(
                programs.run("gmm-est", *options, stream / "final.mdl", "-", "-", feed=[totals])
            )


def train_monophones(
    folder: Path,
    lang: Path,
    sources: Sequence[Source],
    streams: Sequence[Sequence[View]],
    topo: str,
    schedule: Schedule,
) -> None:
    """`final.mdl`, `tree` and alignments. A second stream goes into the subfolder `video`."""
    data = Pass(sources, folder)
    (folder / "topo").write_text(topo)
    homes = list(zip([folder, folder / VIDEO], streams, strict=False))

    def initialise(home: Path, rows: Array) -> None:
        options = [f"--shared-phones={lang / 'phones/sets.int'}", "--train-feats=ark:-", folder / "topo", rows.shape[1]]
        model = programs.run("gmm-init-mono", *options, "-", folder / "tree", feed=ark_bytes([("frames", rows)]))
        (home / "final.mdl").write_bytes(model)

    initialise(folder, np.eye(2))  # so far only for its transition ids
    tasks = [partial(_start_shard, folder, lang, sources[0], shard) for shard in sources[0].shards]
    run_tasks(folder, "start", tasks, sources[0].size)
    for home, views in homes:
        save_stream(home, views)
        initialise(home, data.sample(views, 5000))
        options = ["--update-flags=mvw", "--min-gaussian-occupancy=3", home / "final.mdl", "-", "-"]
        (home / "final.mdl").write_bytes(programs.run("gmm-est", *options, feed=[data.statistics(home, "acc.0")]))
    _iterate(folder, lang, sources, schedule)


def _build_tree(folder: Path, lang: Path, previous: Path, data: Pass, leaves: int) -> None:
    """`tree` and a first `final.mdl`. The questions are Kaldi's data-driven phone classes and the lang's own."""
    lists, topo = lang / "phones", folder / "topo"
    topo.write_text(read_topology(previous / "final.mdl"))
    independent = "--ci-phones=" + read_text(lists / "context_indep.csl").strip()
    files = data.gather(folder, "tree", ["acc-tree-stats", independent, previous / "final.mdl"])
    with programs.scratch() as tmp:
        stats = tmp / "stats"
        stats.write_bytes(summed("sum-tree-stats", files))
        classes = programs.run("cluster-phones", "--pdf-class-list=0:1:2", stats, lists / "sets.int", "-")
        classes += (lists / "extra_questions.int").read_bytes()
        programs.run("compile-questions", topo, "-", tmp / "questions", feed=[classes])
        limits = [f"--max-leaves={leaves}", f"--thresh={100 * len(data.sources)}"]
        tree = programs.run("build-tree", *limits, stats, lists / "roots.int", tmp / "questions", topo, "-")
        (folder / "tree").write_bytes(tree)
        (folder / "final.mdl").write_bytes(programs.run("gmm-init-model", folder / "tree", stats, topo, "-"))


def train_triphones(
    folder: Path, lang: Path, previous: Path, data: Pass, view: View, leaves: int, schedule: Schedule
) -> None:
    """State-tied triphones on `view`, from the data's alignments by the model in `previous`."""
    save_stream(folder, [view])
    _build_tree(folder, lang, previous, data, leaves)
    for shard in data.sources[0].shards:
        models = [previous / "final.mdl", folder / "final.mdl", folder / "tree"]
        old = f"ark:{alignment_path(data.alignments, shard)}"
        alignment_path(folder, shard).write_bytes(programs.run("convert-ali", *models, old, "ark:-", tolerate=True))
    _iterate(folder, lang, data.sources, schedule)


def add_first_pass_model(folder: Path, sources: Sequence[Source]) -> None:
    """`final.alimdl`: the same Gaussians as `final.mdl`, over features that no speaker's transform has touched."""
    statistics = Pass(sources, folder).unadapted_statistics(folder)
    options = ["--remove-low-count-gaussians=false", folder / "final.mdl", "-", "-"]
    (folder / "final.alimdl").write_bytes(programs.run("gmm-est", *options, feed=[statistics]))
