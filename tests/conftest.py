"""Shared fixtures: the command line, real data where it is present, and one small trained model."""

import gzip
import io
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from avfuse.corpora import demo
from avfuse.io.tables import read_stream
from avfuse.kaldi.install import search_path
from filelock import FileLock
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), search_path()])
os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The smallest settings that still exercise every step.
QUICK = shlex.split("""
    --snrs 0 --noisy-copies 1 --iterations 4 --leaves 80 --triphone-mixtures 2 --visual-context 1 --visual-lda 12
    --visual-mixtures 2 --visual-copies 0 --visual-mllt 0 --weights 0.2,0.5,0.8 --grammar-scales 10 --penalties 0
    --compare false
""")


def _checked(words, fails, options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert bool(result.returncode) == fails, result.stderr
    return result


def avfuse(*words, fails=False, **options):
    """Run the command. Success, or with `fails` a clean failure, is asserted."""
    return _checked([sys.executable, "-m", "avfuse", *words], fails, options)


def step(script, *words, fails=False, **options):
    """The same for one of the repository's scripts, or for a link to one."""
    return _checked([ROOT / script, *words], fails, options)


def kaldi(*words, data=None):
    return subprocess.run(list(map(str, words)), input=data, capture_output=True, check=True).stdout


def alignments_in(folder):
    return dict(read_stream(io.BytesIO(gzip.decompress((folder / "ali.1.gz").read_bytes())), folder))


def rows_of(path):
    header, *lines = (line.split("\t") for line in path.read_text().splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def error_rates(work, name="results.tsv"):
    return {(r["system"], r["snr"]): float(r["wer"] or "nan") for r in rows_of(work / name) if r["set"] == "test"}


def run_folder(corpus, work, *options, **keywords):
    return avfuse("run", "--corpus", "folder", "--data", corpus, "--work", work, *QUICK, *options, **keywords)


def once(factory, name, build):
    """A folder that is built once, however many processes run the tests."""
    base = factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / f"{name}.lock"):
        if not (base / f"{name}.built").exists():
            build(base / name)
            (base / f"{name}.built").touch()
    return base / name


@pytest.fixture(scope="session")
def real():
    folder = Path(os.environ.get("AVFUSE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real test data; set AVFUSE_TEST_DATA")
    return folder.absolute()


@pytest.fixture(scope="session")
def demo_work(tmp_path_factory):
    """The work folder of a default run: the synthetic demo."""
    return once(tmp_path_factory, "demo", lambda folder: avfuse("run", "--work", folder))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A small folder corpus of synthetic talkers."""
    return once(tmp_path_factory, "corpus", lambda folder: [demo.write_talker(folder, talker, 15) for talker in (0, 1)])


@pytest.fixture(scope="session")
def folder_work(tmp_path_factory, corpus):
    return once(tmp_path_factory, "folder", lambda folder: run_folder(corpus, folder))


COMPARED = (
    "results.tsv",
    "details.tsv",
    "model/audio1/final.mdl",
    "exp/visual_fused/final.mdl",
    "exp/visual_fused/perceptron/final.net",
    "model/gate/gate.ark",
)


def assert_same_results(work, other):
    assert [(work / name).read_bytes() == (other / name).read_bytes() for name in COMPARED] == [True] * len(COMPARED)
