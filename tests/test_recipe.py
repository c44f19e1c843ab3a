"""The recipe from end to end, on synthetic talkers. These check wiring, not accuracy."""

import shutil
from importlib.util import find_spec

import numpy as np
import pytest
from avfuse import load
from avfuse.io.tables import read_matrices, write_matrices
from avfuse.io.text import read_table
from avfuse.lang.grammar import bigram_arpa
from clips import WORDS, sentence, write_clip
from conftest import alignments_in, assert_same_results, avfuse, error_rates, kaldi, rows_of, run_folder

SYSTEMS = ("audio", "video", "fused")


def test_demo(demo_work):
    rows, rates = rows_of(demo_work / "results.tsv"), error_rates(demo_work)
    assert list(rows[0]) == ["system", "set", "noise", "snr", "weight", "words", "wer", "phones", "phone_acc"]
    expected = [
        (system, name, snr) for system in SYSTEMS for name in ("tune", "test") for snr in ("inf", "10", "0", "-10")
    ]
    assert [(row["system"], row["set"], row["snr"]) for row in rows] == expected
    assert rates["audio", "inf"] < 5 < rates["audio", "-10"]
    assert rates["fused", "-10"] < rates["audio", "-10"] / 2
    assert "SYNTHETIC" in (demo_work / "report.html").read_text()


def test_reported_wer_matches_kaldis(demo_work):
    hypotheses = demo_work / "exp/audio/score_test/white_-10/hyp.txt"
    line = kaldi("compute-wer", "--text", f"ark:{demo_work}/data/test/text", f"ark:{hypotheses}")
    assert float(line.split()[1]) == error_rates(demo_work)["audio", "-10"]


def test_help_lists_the_stages():
    assert "8  write model/" in avfuse("run", "--help").stdout


def test_awkward_names_and_any_launcher_give_the_same_results(corpus, folder_work, tmp_path):
    awkward = tmp_path / "it's $(touch hit) é JOB"
    shutil.copytree(corpus, awkward / "corpus")
    (awkward / "corpus/__MACOSX/talker1").mkdir(parents=True)
    for litter in ("__MACOSX/talker1/clip01.mp4", ".DS_Store", "talker1/._clip01.mp4"):
        (awkward / "corpus" / litter).write_text("litter")
    for path in (awkward / "corpus").glob("talker?/*.txt"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().upper() + b".\r\n")
    before = sorted((awkward / "corpus").rglob("*"))
    launcher = tmp_path / "launch.sh"  # Kaldi's contract at its crudest: unquoted, with every JOB replaced
    launcher.write_text(
        '#!/bin/bash\nlast=${1#*:}; log=$2; shift 2; all="$*"\n. ./path.sh\n'
        'for n in $(seq $last); do bash -c "${all//JOB/$n}" >${log//JOB/$n} 2>&1 || exit 1; done\n'
    )
    launcher.chmod(0o755)
    run_folder(
        awkward / "corpus", awkward / "work", "--nj", "1", "--cmd", "./launch.sh", "--stop-stage", "2", cwd=tmp_path
    )
    run_folder(awkward / "corpus", awkward / "work", "--nj", "3", "--stage", "3", cwd=tmp_path)
    assert_same_results(awkward / "work", folder_work)
    assert sorted((awkward / "corpus").rglob("*")) == before
    assert not list(tmp_path.rglob("hit"))


def test_odd_clips_are_used_and_listed(corpus, tmp_path):
    own = shutil.copytree(corpus, tmp_path / "corpus")
    pictures, samples = sentence()
    odd = {"x": (pictures, None), "x 2": ([pictures[0] * 0] * len(pictures), samples), "<b>x": (pictures, samples)}
    for name, media in odd.items():
        write_clip(own / "talker1" / f"{name}.mp4", *media)
        (own / "talker1" / f"{name}.txt").write_text("<script>alert</script> дом" if "<" in name else " ".join(WORDS))
    write_clip(own / "talker1/pause.mp4", pictures[:7], samples[:4400])
    (own / "talker1/pause.txt").touch()
    (own / "splits").mkdir()
    clips = [f"talker{talker}/clip{number:02}" for number in range(1, 16) for talker in (1, 2)]
    for name, listed in (
        ("train", [*clips[:24], "talker1/pause"]),
        ("tune", clips[24:]),
        ("test", [f"talker1/{name}" for name in odd]),
    ):
        (own / "splits" / name).write_text("\n".join(listed))
    result = run_folder(own, tmp_path / "work")
    listed = {(row["utterance"], row["reason"]) for row in rows_of(tmp_path / "work/irregular.tsv")}
    assert listed == {("talker1-pause", "empty transcript"), ("talker1-x", "no sound"), ("talker1-x%202", "no face")}
    audio, video, fused = (read_table(tmp_path / "work/exp" / name / "score_test/clean/hyp.txt") for name in SYSTEMS)
    assert (fused["talker1-x"], fused["talker1-x%202"]) == (video["talker1-x"], audio["talker1-x%202"])
    assert fused["talker1-x"].startswith("save") and fused["talker1-x%202"].startswith("save")
    assert "out-of-vocabulary rate of the test set" in result.stderr
    assert "дом 1" in (tmp_path / "work/exp/unsayable/test.txt").read_text()
    assert "<script>" not in (tmp_path / "work/report.html").read_text()
    (own / "splits/test").write_text(clips[0])
    assert "in both the train and the test set" in run_folder(own, tmp_path / "work", fails=True).stderr


def test_paper_config_with_external_data(corpus, demo_work, tmp_path):
    options = [
        "--config",
        "paper",
        "--states",
        "3",
        "--mixtures",
        "1,2",
        "--leaves",
        "0",
        "--external-mixtures",
        "2",
        "--beams",
        "16",
    ]
    run_folder(corpus, tmp_path, *options, "--external-data", demo_work / "data/train")
    rates = error_rates(tmp_path)
    assert {system for system, _ in rates} == {*SYSTEMS, "external_audio", "cross_fused", "joint", "early"}
    assert max(rate for (system, snr), rate in rates.items() if snr == "inf" and system != "video") < 30
    assert len([row for row in rows_of(tmp_path / "sweep.tsv") if row["set"] == "test"]) == 3 * 2 * 11
    by_phones = [row for row in rows_of(tmp_path / "details.tsv") if row["system"] == "cross_fused_phone_bigram"]
    assert float(by_phones[0]["phone_acc"]) > 70
    assert b"dimension 39" in kaldi("gmm-info", tmp_path / "exp/mono_joint/final.mdl")
    assert b"dimension 12" in kaldi("gmm-info", tmp_path / "exp/mono_joint/video/final.mdl")


def test_ready_data_directories_with_segments_pipes_and_an_arpa_model(folder_work, tmp_path):
    sentences = []
    for name in ("train", "tune", "test"):
        own, folder = folder_work / "data" / name, tmp_path / "data" / name.replace("tune", "dev")
        shutil.copytree(own, folder)
        (folder / "wav.scp").write_text(
            "".join(f"{k} sox {v} -r 22050 -t wav - |\n" for k, v in read_table(own / "wav.scp").items())
        )
        (folder / "segments").write_text("".join(f"{key} {key} 0.12 -1\n" for key in read_table(own / "text")))
        sentences += [line.upper().split() for line in read_table(own / "text").values()]
    (tmp_path / "lm.arpa").write_text(bigram_arpa(sentences).replace("\n", "\r\n"))
    run_folder(tmp_path / "data", tmp_path / "work", "--arpa", tmp_path / "lm.arpa", "--blind", "false")
    assert max(error_rates(tmp_path / "work")[system, "inf"] for system in SYSTEMS) < 20


def test_visual_features_from_elsewhere(corpus, folder_work, tmp_path):
    tables = [read_matrices(f"scp:{folder_work}/data/video/{name}/feats.scp") for name in ("train", "tune", "test")]
    features = {key: np.repeat(rows[:, :40], 2, axis=0) for table in tables for key, rows in table}
    write_matrices(f"ark:{tmp_path}/lips.ark", features.items())
    run_folder(corpus, tmp_path / "work", "--visual-features", tmp_path / "lips.ark", "--visual-rate", "50")
    assert error_rates(tmp_path / "work")["video", "inf"] < 20
    result = load(tmp_path / "work/model").transcribe(
        corpus / "talker1/clip01.mp4", "video", features["talker1-clip01"]
    )
    assert result.text == (corpus / "talker1/clip01.txt").read_text().strip()


@pytest.mark.skipif(not find_spec("torch"), reason="needs the neural extra")
def test_neural_streams(corpus, tmp_path):
    from avfuse.data.source import Source
    from avfuse.models.mdl import state_classes
    from avfuse.models.scorers import load_stream

    run_folder(corpus, tmp_path, "--neural-epochs", "12", "--neural-audio-epochs", "12", "--neural-copies", "1")
    assert error_rates(tmp_path)["fused", "inf"] < 20
    pdf_of, _ = state_classes(tmp_path / "exp/tri_audio", tmp_path / "data/lang")
    observations = Source(tmp_path, tmp_path / "data/plp/train/clean", tmp_path / "data/video/train").read(
        1, crops=True
    )
    truth = np.concatenate([pdf_of[alignments_in(tmp_path / "exp/ali_audio")[each.key]] for each in observations])
    for modality in ("audio", "video"):
        likes = np.vstack(
            list(
                load_stream(tmp_path / "exp/visual_fused/networks" / modality, np.arange(pdf_of.max() + 1))(
                    observations
                )
            )
        )
        assert ((likes > likes[np.arange(len(truth)), truth][:, None]).sum(axis=1) < 10).mean() > 0.6
    assert (
        load(tmp_path / "model").transcribe(corpus / "talker1/clip01.mp4").text
        == (corpus / "talker1/clip01.txt").read_text().strip()
    )


def test_flat_start_finds_grids_word_times(real, tmp_path):
    """A flat start can fail silently, by letting the last phone swallow the closing silence."""
    (tmp_path / "grid/s1").mkdir(parents=True)
    for clip in sorted((real / "grid/s1").glob("*.mp4"))[::9]:
        (tmp_path / "grid/s1" / clip.name).symlink_to(clip)
    options = ["--config", "letters", "--stop-stage", "0", "--work", tmp_path / "work"]
    avfuse("run", "--corpus", "grid", "--data", tmp_path / "grid", *options)
    from avfuse.lang.lang import Lang
    from avfuse.models.mdl import read_transitions
    from avfuse.recogniser.timing import timed_words

    lang, text = Lang(tmp_path / "work/data/lang"), read_table(tmp_path / "work/data/train/text")
    transitions, errors = read_transitions(tmp_path / "work/exp/mono_audio/final.mdl"), []
    for key, ids in alignments_in(tmp_path / "work/exp/ali_train").items():
        rows = map(str.split, (real / "grid/alignments/s1" / f"{key[3:]}.align").read_text().splitlines())
        ends = [int(end) / 25000 for _, end, word in rows if word not in ("sil", "sp")]
        errors.append(
            [
                w.end - end
                for w, end in zip(
                    timed_words(text[key].split(), ids, ids, transitions, lang, 0, 0.01), ends, strict=True
                )
            ]
        )
    assert np.median(np.abs(errors), axis=0).max() < 0.08
