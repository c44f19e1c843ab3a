"""Nothing stale, nothing of the user's lost, and no leak from the test set."""

import os
import shutil
import subprocess
import sys

import pytest
from avfuse.io.tables import read_matrices, write_matrices
from clips import sentence, write_clip
from conftest import QUICK, ROOT, avfuse, error_rates, run_folder, step

LEAN = ("--blind", "false", "--visual-units", "0", "--systems", "fused")


def redone(result):
    return [line.split()[1].rstrip(":") for line in result.stderr.splitlines() if line.endswith(" s)")]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def own(corpus, tmp_path_factory):
    """A corpus with listed splits, and a finished run on it. The tests here change both, and put them back."""
    folder = tmp_path_factory.mktemp("cache")
    data = shutil.copytree(corpus, folder / "corpus")
    (data / "splits").mkdir()
    clips = [f"talker{talker}/clip{number:02}\n" for number in range(1, 16) for talker in (1, 2)]
    for name, listed in (("train", clips[:22]), ("tune", clips[22:26]), ("test", clips[26:])):
        (data / "splits" / name).write_text("".join(listed))
    run_folder(data, folder / "work", *LEAN)
    return data, folder / "work"


def test_the_users_files_survive_and_make_nothing_stale(own):
    data, work = own
    run_folder(data, work, *LEAN)
    mine = [work / name for name in ("model/NOTES.md", "exp/tri_audio/graph/HCLG.fst", "exp/tri_audio/decode/wer_7")]
    for path in [*mine, work / "data/lang/tmp/LG.fst", work / "data/plp/train/clean/split2/1/feats.scp"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert redone(run_folder(data, work, *LEAN)) == []
    assert "exp/tri_audio" in redone(avfuse("run", "--work", work, "--stage", "3"))  # it recalls the other options
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert list(error_rates(work)) == [("fused", "inf"), ("fused", "0")]
    mine[0].unlink()


def test_a_lost_file_is_made_again_and_nothing_after_it(own):
    data, work = own
    run_folder(data, work, *LEAN)
    (work / "exp/fused/score_test/clean/hyp.txt").unlink()
    assert "has lost files" in run_folder(data, work, *LEAN, "--stage", "8", fails=True).stderr
    assert redone(run_folder(data, work, *LEAN)) == ["exp/fused/score_test"]


def test_other_noise_levels_retrain_nothing_and_leave_nothing_behind(own):
    data, work = own
    steps = redone(run_folder(data, work, *LEAN, "--snrs", "5"))
    assert "exp/fused/decode_test" in steps and not {"exp/tri_audio", "exp/visual_fused"} & set(steps)
    assert not list(work.glob("*/*/*/white_0"))


def test_changing_the_test_set_leaves_the_model_unchanged(own, tmp_path):
    data, work = own
    run_folder(data, work, *LEAN)
    other = shutil.copytree(data, tmp_path / "corpus")
    for number, words in enumerate(["judge the azure thing", "move my maps"]):  # new words, and new phones
        write_clip(other / f"talker1/new{number}.mp4", *sentence(talker=3, seed=number))
        (other / f"talker1/new{number}.txt").write_text(words)
    (other / "splits/test").write_text("talker1/new0\ntalker1/new1\n")
    run_folder(other, tmp_path / "work", *LEAN)
    assert contents(tmp_path / "work/model") == contents(work / "model")


def test_an_earlier_model_never_stands_beside_new_results(own):
    data, work = own
    run_folder(data, work, *LEAN)
    assert "no model/ is written" in run_folder(data, work, *LEAN, "--systems", "audio").stderr
    assert not (work / "model").exists()


def test_a_change_to_avfuses_own_code_is_noticed(corpus, tmp_path):
    for name in ("python", "steps", "utils", "local", "conf", "egs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "run.sh", tmp_path)
    edited = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "python")}}
    work = tmp_path / "work"

    def edit(name):
        with (tmp_path / "python/avfuse" / name).open("a") as file:
            file.write("# edited\n")

    run_folder(corpus, work, "--stop-stage", "1", **edited)
    edit("report/page.py")  # which stage 0 never reaches
    assert "data/lang" not in redone(run_folder(corpus, work, "--stage", "1", "--stop-stage", "1", **edited))
    edit("lang/prepare.py")
    refusal = run_folder(corpus, work, "--stage", "1", "--stop-stage", "1", fails=True, **edited).stderr
    assert "data/lang, which was made by other code" in refusal
    assert "data/lang" in redone(run_folder(corpus, work, "--stop-stage", "0", **edited))


def test_the_archive_behind_an_scp_is_watched(corpus, folder_work, tmp_path):
    tables = [read_matrices(f"scp:{folder_work}/data/video/{name}/feats.scp") for name in ("train", "tune", "test")]
    features = {key: rows for table in tables for key, rows in table}
    options = ["--visual-features", tmp_path / "lips.scp", "--stop-stage", "2"]
    write_matrices(f"ark,scp:{tmp_path}/lips.ark,{tmp_path}/lips.scp", features.items())
    run_folder(corpus, tmp_path / "work", *options)
    write_matrices(f"ark:{tmp_path}/lips.ark", ((key, -rows) for key, rows in features.items()))
    assert redone(run_folder(corpus, tmp_path / "work", *options)) == [
        f"data/video/{n}" for n in ("train", "tune", "test")
    ]


def test_a_step_replaces_no_file_that_it_did_not_write(folder_work, tmp_path):
    (tmp_path / "final.mdl").write_text("precious")
    inputs = ["data/plp/tune/clean", "data/lang", "exp/tri_audio", tmp_path]
    assert "did not write (final.mdl)" in step("steps/align.sh", *inputs, cwd=folder_work, fails=True).stderr
    assert (tmp_path / "final.mdl").read_text() == "precious"
    inputs[-1] = "exp/tri_audio/"
    assert "one of the inputs" in step("steps/align.sh", *inputs, cwd=folder_work, fails=True).stderr


def test_terminating_a_run_stops_its_steps(corpus, tmp_path):
    command = [
        sys.executable,
        "-m",
        "avfuse",
        "run",
        "--corpus",
        "folder",
        "--data",
        corpus,
        "--work",
        tmp_path,
        *QUICK,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "stage 3" in line)
        process.terminate()
        assert "stage 6" not in process.stderr.read()  # which returns only once every process of the run has gone
    assert process.returncode == 143
