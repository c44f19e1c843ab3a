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
from avfuse.fusion.system import System, alone
from avfuse.io.tables import ark_bytes, write_ark
from avfuse.io.text import write_lines
from avfuse.jobs.runner import run_tasks
from avfuse.kaldi import programs
from avfuse.kaldi.datadir import read_words
from avfuse.lang.graph import tree_info
from avfuse.lang.lang import POSITIONS, Lang, PhoneSet, bare
from avfuse.lang.lexicon import UNKNOWN
from avfuse.models.mdl import Transitions, read_transitions
from avfuse.models.streams import save_stream
from avfuse.models.views import VIDEO, Observation, View
from avfuse.training.alignments import align_shards, alignment_path, tidy
from avfuse.training.statistics import Pass, summed

_SILENCE_STATES = 3


@dataclass(frozen=True)
class Schedule:
    mixtures: float  # Gaussians per state, on average
    iterations: int
    realign_every: int = 1
    even: bool = False  # the same number of Gaussians in every state, instead of more where the data are
    mllt: Sequence[int] = ()  # the iterations that update the MLLT rotation
    weight: float = 1.0  # of the first stream against the second, in realignment
    least_frames: float = 20  # per Gaussian
    least_variance: float = 0.001


def topology(phones: PhoneSet, states: int, silence_states: int = _SILENCE_STATES) -> str:
    """Left-to-right phones. Silence can also go back to its start."""

    def entry(members: Sequence[int], count: int, circular: bool) -> str:
        lines = ["<TopologyEntry> <ForPhones>", " ".join(map(str, members)), "</ForPhones>"]
        for state in range(count):
            back = circular and 0 < state == count - 1
            arcs = {0: 0.1, state: 0.7, count: 0.2} if back else {state: 0.75, state + 1: 0.25}
            lines += [
                f"<State> {state} <PdfClass> {state}",
                *(f"<Transition> {to} {p}" for to, p in arcs.items()),
                "</State>",
            ]
        return "\n".join([*lines, f"<State> {count} </State> </TopologyEntry>"])

    quiet = quiet_phones(phones)
    speech = [number for number in phones.ids.values() if number not in quiet]
    return f"<Topology>\n{entry(speech, states, False)}\n{entry(quiet, silence_states, True)}\n</Topology>\n"


def quiet_phones(phones: PhoneSet) -> list[int]:
    return [number for name, number in phones.ids.items() if bare(name) in {"sil", phones.garbage, *phones.silences}]


def state_classes(hmm: Path, lang: Path) -> tuple[Array, Array]:
    """For LDA: each transition id's pdf, and whether it is silence."""
    transitions = read_transitions(hmm / "final.mdl")
    return transitions.pdf, np.isin(transitions.phone, quiet_phones(Lang(lang).phones))


def _families(phones: PhoneSet) -> list[str]:
    """Each phone's ids in all its word positions."""
    families: dict[str, list[str]] = {}
    for name, number in phones.ids.items():
        families.setdefault(bare(name), []).append(str(number))
    return [" ".join(numbers) for numbers in families.values()]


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
    lang, text, transitions = Lang(lang_folder), read_words(source.data), read_transitions(folder / "final.mdl")
    silence = next((lang.phones.ids[name] for name in lang.phones.silences), None)
    alignments = []
    for each in source.read(shard):
        spellings = (lang.lexicon.get(word, lang.lexicon[UNKNOWN])[0] for word in text[each.key])
        phones = [phone for spelling in spellings for phone in lang.phones.spell(spelling)]
        alignments.append((each.key, _even_alignment(each, phones, silence, transitions)))
    write_ark(alignment_path(folder, shard), alignments)


def trained_system(folder: Path, lang: Path) -> System:
    """The system that a training step left in `folder`."""
    return System(folder, lang, alone(folder), alone(folder / VIDEO) if (folder / VIDEO).exists() else ())


def _iterate(folder: Path, lang: Path, sources: Sequence[Source], schedule: Schedule) -> None:
    system, data = trained_system(folder, lang), Pass(sources, folder)
    pdfs = tree_info(folder / "tree")["num-pdfs"]
    realign = partial(align_shards, folder, system, sources[0], weight=schedule.weight)
    for iteration in range(1, schedule.iterations + 1):
        if iteration in schedule.mllt:
            data.update_mllt(folder, f"mllt.{iteration}")
        gaussians = pdfs * schedule.mixtures ** min(1, iteration / max(1, 0.75 * schedule.iterations))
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
    tidy(folder)


def train_monophones(
    folder: Path,
    lang: Path,
    sources: Sequence[Source],
    streams: Sequence[Sequence[View]],
    states: int,
    schedule: Schedule,
    silence_states: int = _SILENCE_STATES,
) -> None:
    """`final.mdl`, `tree` and alignments. A second stream goes into the subfolder `video`."""
    phones, data = Lang(lang).phones, Pass(sources, folder)
    (folder / "topo").write_text(topology(phones, states, silence_states))
    write_lines(folder / "sets.int", _families(phones))
    homes = list(zip([folder, folder / VIDEO], streams, strict=False))

    def initialise(home: Path, rows: Array) -> None:
        options = [f"--shared-phones={folder / 'sets.int'}", "--train-feats=ark:-", folder / "topo", rows.shape[1]]
        model = programs.run("gmm-init-mono", *options, "-", folder / "tree", feed=ark_bytes([("frames", rows)]))
        (home / "final.mdl").write_bytes(model)

    initialise(folder, np.eye(2))  # so far only for its transition ids
    run_tasks(folder, "start", [partial(_start_shard, folder, lang, sources[0], shard) for shard in sources[0].shards])
    for home, views in homes:
        save_stream(home, views)
        initialise(home, data.sample(views, 5000))
        options = ["--update-flags=mvw", "--min-gaussian-occupancy=3", home / "final.mdl", "-", "-"]
        (home / "final.mdl").write_bytes(programs.run("gmm-est", *options, feed=[data.statistics(home, "acc.0")]))
    _iterate(folder, lang, sources, schedule)


def _questions(folder: Path, phones: PhoneSet, statistics: Path) -> bytes:
    """Kaldi's data-driven phone classes, plus one for each word position."""
    write_lines(folder / "sets.int", _families(phones))
    classes = (
        programs.run("cluster-phones", "--pdf-class-list=0:1:2", statistics, folder / "sets.int", "-")
        .decode()
        .splitlines()
    )
    classes += [" ".join(str(n) for name, n in phones.ids.items() if name.endswith(mark)) for mark in POSITIONS]
    return programs.run(
        "compile-questions", folder / "topo", "-", "-", feed=["\n".join([*filter(None, classes), ""]).encode()]
    )


def train_triphones(
    folder: Path,
    lang: Path,
    sources: Sequence[Source],
    previous: Path,
    view: View,
    dimension: int,
    leaves: int,
    schedule: Schedule,
) -> None:
    """State-tied triphones from the alignments in `previous`, on `view`, projected by LDA if `dimension` is set."""
    phones, data = Lang(lang).phones, Pass(sources, previous)
    save_stream(folder, [data.with_lda(folder, view, *state_classes(previous, lang), dimension) if dimension else view])
    (folder / "topo").write_bytes((previous / "topo").read_bytes())
    independent = "--ci-phones=" + ":".join(map(str, quiet_phones(phones)))
    files = data.gather(folder, "tree", ["acc-tree-stats", independent, previous / "final.mdl"])
    with programs.scratch() as tmp:
        (tmp / "stats").write_bytes(summed("sum-tree-stats", files))
        (tmp / "questions").write_bytes(_questions(folder, phones, tmp / "stats"))
        write_lines(tmp / "roots", (f"shared split {family}" for family in _families(phones)))
        inputs = [tmp / "stats", tmp / "roots", tmp / "questions", folder / "topo"]
        (folder / "tree").write_bytes(
            programs.run("build-tree", f"--max-leaves={leaves}", f"--thresh={100 * len(sources)}", *inputs, "-")
        )
        (folder / "final.mdl").write_bytes(
            programs.run("gmm-init-model", folder / "tree", tmp / "stats", folder / "topo", "-")
        )
    for shard in sources[0].shards:
        models = [previous / "final.mdl", folder / "final.mdl", folder / "tree"]
        converted = programs.run(
            "convert-ali", *models, f"ark:{alignment_path(previous, shard)}", "ark:-", tolerate=True
        )
        alignment_path(folder, shard).write_bytes(converted)
    _iterate(folder, lang, sources, schedule)
