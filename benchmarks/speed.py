"""Time avfuse beside its peers, in one run, on the same cores and inputs.

python benchmarks/speed.py TEST-DATA SCRATCH-DIR [--released CHECKOUT] [ROW...]
"""

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from avfuse.io.text import write_table
from avfuse.kaldi.install import search_path
from large import time_large, time_scaling
from timing import AVFUSE, compare, timed
from whisper import time_whisper

_DECODE_ONLY = "import sys, av\nfor name in sys.argv[1:]:\n for frame in av.open(name).decode(video=0): pass"
_JIWER = (
    "import sys, jiwer\n"
    "said, found = ([line.partition(' ')[2] for line in open(name).read().splitlines()] for name in sys.argv[1:])\n"
    "print(jiwer.process_words(said, found).wer)"
)
_TRANSCRIBE = (
    "import sys, time, avfuse\nmodel = avfuse.load(sys.argv[1])\n"
    "model.transcribe(sys.argv[2])\nstart = time.perf_counter()\n"
    "heard = sum(model.transcribe(name).duration for name in sys.argv[3:])\nprint(time.perf_counter() - start, heard)"
)
_DLIB_SAMPLE = 10
_DLIB = (sys.executable, Path(__file__).with_name("peer_dlib.py"))


class Rows:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch, self.work = data, scratch, scratch / "grid"
        self.clips = sorted((data / "grid").rglob("*.mp4"))
        self.recipe = [*AVFUSE, "run", "--corpus", "grid", "--data", data / "grid", "--noise-dir", data / "noise"]

    def run(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        ours = timed([*self.recipe, "--work", self.work], cores=2)
        halves = [self.clips[first::_DLIB_SAMPLE] for first in (0, _DLIB_SAMPLE // 2)]
        start_up = timed(_DLIB).seconds
        sampled = timed(*([*_DLIB, *half] for half in halves), cores=2).seconds - start_up
        theirs = sampled * len(self.clips) / sum(map(len, halves))
        compare(
            f"The default GRID run, 2 cores ({ours.megabytes:.0f} MB)",
            ours.seconds,
            "dlib on its clips, 2 processes, scaled up from a fifth of them",
            theirs,
            2.5,
        )

    def released(self, checkout: Path) -> None:
        """Whole runs, beside the same commands in a checkout of version 0.1.0."""
        timed([checkout / "run.sh", "--help"])  # which installs it
        for short, label, options, target in (
            ("external", "`kaldi_tri`", ["--audio-model", self.data / "models/kaldi_tri"], 2),
            ("paper", "`--config paper`", ["--config", "paper", "--external-data", self.data / "external-audio"], 4),
        ):
            seconds = []
            for name, command in (
                ("now", self.recipe),
                ("then", [checkout / "run.sh", *self.recipe[len(AVFUSE) + 1 :]]),
            ):
                work = self.scratch / f"{short}_{name}"
                shutil.rmtree(work, ignore_errors=True)
                seconds.append(timed([*command, *options, "--work", work], cores=2).seconds)
            compare(f"GRID with {label}, 2 cores", seconds[0], "version 0.1.0", seconds[1], target)

    def track(self) -> None:
        clips = self.clips[::18]
        ours = timed([*AVFUSE, "track", *clips, "--features", "ark:/dev/null"], repeats=3).seconds
        compare(
            f"`track`, {len(clips)} clips to DCT features",
            ours,
            "dlib HOG + 68 landmarks",
            timed([*_DLIB, *clips]).seconds,
            10,
        )
        compare(
            "The same",
            ours,
            "decoding alone",
            timed([sys.executable, "-c", _DECODE_ONLY, *clips], repeats=3).seconds,
            0.45,
        )

    def _features(self, stream: str, sound: str, work: Path | None = None) -> tuple[Path, str]:
        """A stream's model, and its features of the test set under `sound`."""
        work = work or self.work
        table, lips = f"ark:{self.scratch}/{stream}.ark", work / "data/video/test"
        timed([*AVFUSE, "features", work / "exp" / stream, work / "data" / sound, table, "--lips", lips])
        return work / "exp" / stream / "final.mdl", table

    def _external(self) -> None:
        options = ["--audio-model", self.data / "models/kaldi_tri", "--stop-stage", "5"]
        timed([*self.recipe, "--work", self.work, *options], cores=2)

    def likes(self) -> None:
        self._external()
        inputs = [
            self.data / "models/kaldi_tri/final.mdl",
            self._features("external_model", "external/test/clean")[1],
            "ark:/dev/null",
        ]
        ours, theirs = timed([*AVFUSE, "likes", *inputs], repeats=3), timed(["gmm-compute-likes", *inputs])
        compare("`likes`, kaldi_tri, 60,000 frames", ours.seconds, "gmm-compute-likes", theirs.seconds, 40)

    def _lattices(self, label: str, audio: tuple[Path, str], video: tuple[Path, str], graph: Path) -> float:
        """Returns Kaldi's time."""
        inputs = ["--stream", *audio, "--stream", *video, audio[0], graph / "HCLG.fst"]
        kaldi = [
            "gmm-latgen-faster",
            "--beam=16",
            "--lattice-beam=3",
            "--max-active=7000",
            audio[0],
            graph / "HCLG.fst",
            audio[1],
            "ark:/dev/null",
        ]
        theirs = timed(kaldi, cores=2, repeats=2).seconds
        for cores in (2, 1):
            ours = timed([*AVFUSE, "decode", *inputs, "ark:/dev/null"], cores=cores, repeats=2).seconds
            compare(f"`decode`, two streams, {label}, {cores} cores", ours, "gmm-latgen-faster, audio", theirs, 1.3)
        return theirs

    def _decode(self, label: str, audio: tuple[Path, str], video: tuple[Path, str], graph: Path) -> None:
        inputs = ["--stream", *audio, "--stream", *video, audio[0], graph / "HCLG.fst"]
        theirs, text = self._lattices(label, audio, video, graph), self.work / "data/test/text"
        swept = timed([*AVFUSE, "sweep", *inputs, graph / "words.txt", text], cores=2)
        compare(f"`sweep`, 11 weights, {label}", swept.seconds, "11 times that", 11 * theirs, 4)
        if "clean" in label:
            return
        gaps = []
        for weight, rate in [tuple(map(float, line.split())) for line in swept.output.splitlines()[1:]][1::4]:
            lattices = f"ark:| gzip > '{self.scratch}/lat.1.gz'"
            timed([*AVFUSE, "decode", *inputs, "--weights", f"{weight},{1 - weight}", lattices], cores=2)
            scored = timed(
                [*AVFUSE, "score-lattices", self.scratch, graph / "words.txt", text, self.scratch / "scored"]
            ).output
            gaps.append(abs(rate - float(scored.split('"wer": ')[1].split(",")[0])))
        print(f"| (its WER is within {max(gaps):.2f} points of full decodes at weights 0.1, 0.5 and 0.9) | | | | | |")

    def decode(self) -> None:
        self._external()
        timed(
            [
                *self.recipe,
                "--work",
                self.work,
                "--audio-model",
                self.data / "models/kaldi_tri",
                "--stop-stage",
                "6",
                "--systems",
                "external_audio",
                "--compare",
                "false",
            ],
            cores=2,
        )
        for label, audio, video, front in (
            ("kaldi_tri", "external_adapted", "visual_cross_fused", "external"),
            ("own model", "tri_audio", "visual_fused", "plp"),
        ):
            for condition in ("clean", "babble_0"):
                streams = (self._features(stream, f"{front}/test/{condition}") for stream in (audio, video))
                self._decode(
                    f"{label}, {condition.replace('_', ' ')}",
                    next(streams),
                    next(streams),
                    self.work / "exp/graph" / audio,
                )

    def vocabulary(self) -> None:
        """The test talkers' sentences, on the 40,000-word graph."""
        work, models = self.scratch / "vocabulary", self.data / "models"
        options = ["--audio-model", models / "kaldi_tri", "--arpa", models / "english40k.arpa.gz", "--sat", "false"]
        corpus = ["--corpus", "folder", "--data", self.data / "talkers", "--systems", "cross_fused"]
        quickly = ["--noisy-copies", "0", "--snrs", "10", "--visual-units", "0", "--reestimate", "none"]
        timed([*AVFUSE, "run", *corpus, *options, *quickly, "--stop-stage", "5", "--work", work], cores=2)
        graph = self.scratch / "large_graph"
        timed([*AVFUSE, "step", "mkgraph", work / "data/lang_external", work / "exp/external_adapted", graph])
        audio, video = (
            self._features(stream, "external/test/clean", work) for stream in ("external_adapted", "visual_cross_fused")
        )
        self._lattices("40,000 words", audio, video, graph)

    def score(self) -> None:
        random, names = np.random.default_rng(0), np.array([f"p{number}" for number in range(40)])
        said = [random.integers(40, size=random.integers(10, 60)) for _ in range(100_000)]
        found = [
            np.where(random.random(len(each)) < 0.2, each[::-1], each)[random.random(len(each)) > 0.05] for each in said
        ]
        files = [self.scratch / "ref", self.scratch / "hyp"]
        for path, strings in zip(files, (said, found), strict=True):
            write_table(path, {f"u{number}": " ".join(names[each]) for number, each in enumerate(strings)})
        ours, theirs = (
            timed(each, repeats=2).seconds
            for each in ([*AVFUSE, "score", *files], [sys.executable, "-c", _JIWER, *files])
        )
        compare("`score`, 100,000 phone strings", ours, "jiwer", theirs, 1)

    def transcribe(self) -> None:
        ours, heard = map(
            float, timed([sys.executable, "-c", _TRANSCRIBE, self.work / "model", *self.clips[::22]]).output.split()
        )
        compare("`transcribe`, 40 clips, once loaded", ours, "real time", heard, 80)


def main() -> None:
    names = ["run", "track", "score", "transcribe", "likes", "decode", "vocabulary", "whisper", "large", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with grid/, noise/ and models/")
    parser.add_argument("scratch", type=Path)
    parser.add_argument(
        "rows", nargs="*", help=f"of {', '.join(names)}; `run` makes the work folder that most others need"
    )
    parser.add_argument("--released", type=Path, help="a checkout of version 0.1.0, to time whole runs beside")
    options = parser.parse_intermixed_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", PATH=search_path())  # with more, Kaldi is slower
    os.environ.pop("OMP_NUM_THREADS", None)  # it would hold avfuse to fewer threads than it has cores
    options.scratch.mkdir(parents=True, exist_ok=True)
    rows = Rows(options.data.absolute(), options.scratch.absolute())
    others: dict[str, Callable[[], None]] = {
        "whisper": lambda: time_whisper(rows.data, rows.scratch),
        "large": lambda: time_large(rows.clips, rows.work, rows.scratch),
        "scaling": lambda: time_scaling(rows.data, rows.scratch),
    }
    print("| Work | avfuse (s) | Peer | Peer (s) | Peer / avfuse | Target |\n|---|---|---|---|---|---|")
    for name in options.rows or ([] if options.released else names):
        (others.get(name) or getattr(rows, name))()
    if options.released:
        rows.released(options.released.absolute())


if __name__ == "__main__":
    main()
