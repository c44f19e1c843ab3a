"""Our folders under Kaldi's programs, called as its scripts call them; and our steps in somebody else's recipe."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest
from avfuse import load
from avfuse.io.tables import read_matrices
from avfuse.io.text import read_table, write_table
from conftest import ROOT, alignments_in, avfuse, error_rates, run_folder, step

LEAVES = sorted(path.relative_to(ROOT) for name in ("steps", "local", "utils") for path in (ROOT / name).glob("*.sh"))


def shell(command, folder):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lda_features(data, model):
    return (
        f"ark,s,cs:apply-cmvn $(cat {model}/cmvn_opts) --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp "
        f"scp:{data}/feats.scp ark:- | splice-feats $(cat {model}/splice_opts) ark:- ark:- "
        f"| transform-feats {model}/final.mat ark:- ark:- |"
    )


def best_paths(decode, folder=None):
    return shell(f"gunzip -c {decode}/lat.*.gz | lattice-best-path --acoustic-scale=0.1 ark:- ark,t:- | sort", folder)


def best_wer(decode):
    return float((decode / "scoring_kaldi/best_wer").read_text().split()[1])


@pytest.mark.parametrize("name", ["test", "plp/train/clean", "plp/train/copy1", "plp/test/white_0"])
def test_data_directories_keep_kaldis_rules(demo_work, name):
    folder = demo_work / "data" / name
    tables = {path.name: read_table(path) for path in [*folder.glob("*.scp"), folder / "text", folder / "utt2spk"]}
    speakers = read_table(folder / "spk2utt")
    assert all(
        list(table) == list(speakers if name == "cmvn.scp" else tables["text"]) for name, table in tables.items()
    )
    assert [(key, speaker) for speaker in speakers for key in speakers[speaker].split()] == [*tables["utt2spk"].items()]
    shell("export LC_ALL=C; sort -c text && sort -c spk2utt && sort -k2 utt2spk | cmp - utt2spk", folder)
    assert "wav.scp" in tables


def test_a_noisy_wav_scp_gives_the_sound_that_was_analysed(demo_work, tmp_path):
    avfuse("add-noise", demo_work / "data/test", tmp_path / "noisy", "--snr", "0")
    shell(f"head -1 data/plp/test/white_0/wav.scp | cut -d' ' -f2- | tr -d '|' | bash >{tmp_path}/1.wav", demo_work)
    assert (tmp_path / "1.wav").read_bytes() == (tmp_path / "noisy/wav/1.wav").read_bytes()


def test_the_lang_keeps_kaldis_rules(demo_work):
    lang = demo_work / "data/lang"
    phones, words = read_table(lang / "phones.txt"), read_table(lang / "words.txt")
    members = {}
    for name in ("silence", "nonsilence", "disambig", "optional_silence", "context_indep", "sets", "extra_questions"):
        members[name] = (lang / f"phones/{name}.txt").read_text().split()
        assert [phones[phone] for phone in members[name]] == (lang / f"phones/{name}.int").read_text().split()
    for path in lang.glob("phones/*.csl"):
        assert path.read_text() == ":".join(path.with_suffix(".int").read_text().split()) + "\n"
    real = sorted(members["silence"] + members["nonsilence"])
    assert sorted([*real, *members["disambig"], "<eps>"]) == sorted(phones)
    assert sorted(members["sets"]) == real == sorted(read_table(lang / "phones/word_boundary.txt"))
    in_topology = [n for line in (lang / "topo").read_text().splitlines() if line[0] != "<" for n in line.split()]
    assert sorted(in_topology) == sorted(phones[phone] for phone in real)
    assert words[(lang / "oov.txt").read_text().strip()] == (lang / "oov.int").read_text().strip()
    shell("fsttablecompose L_disambig.fst G.fst | fstdeterminizestar | fstinfo | grep 'of states *[1-9]'", lang)


def test_kaldi_decodes_and_trains_from_our_model_folder(demo_work):
    features = lda_features("data/plp/test/white_-10", "exp/tri_audio")
    decoder = "gmm-latgen-faster --lattice-beam=3 exp/tri_audio/final.mdl exp/graph/tri_audio/HCLG.fst"
    theirs = shell(f'{decoder} "{features}" ark:/dev/null ark,t:-', demo_work)
    assert theirs == best_paths("exp/audio/decode_test/white_-10", demo_work)
    transforms = shell(
        "gunzip -c exp/ali_audio/ali.1.gz | ali-to-post ark:- ark:- | weight-silence-post 0 "
        "$(cat data/lang/phones/silence.csl) exp/ali_audio/final.mdl ark:- ark:- | gmm-est-fmllr "
        "--spk2utt=ark:data/plp/train/clean/spk2utt exp/ali_audio/final.mdl "
        f'"{lda_features("data/plp/train/clean", "exp/ali_audio")}" ark:- ark,t:-',
        demo_work,
    )
    assert transforms.count("talker") == 4
    assert (demo_work / "exp/ali_audio/num_jobs").read_text() == "1\n"


@pytest.mark.parametrize("aligner", ["words {0}/word_boundary.int", "words-lexicon {0}/align_lexicon.int"])
def test_kaldis_scorers_find_their_way_from_our_decodes(demo_work, aligner):
    decode = demo_work / "exp/fused/decode_test/clean"
    jobs = " ".join(f"lat.{job + 1}.gz" for job in range(int((decode / "num_jobs").read_text())))
    aligner = aligner.format(demo_work / "exp/graph/tri_audio/phones")
    ctm = shell(
        f"gunzip -c {jobs} | lattice-1best --lm-scale=10 ark:- ark:- "
        f"| lattice-align-{aligner} ../final.mdl ark:- ark:- | lattice-1best ark:- ark:- | nbest-to-ctm ark:- -",
        decode,
    )
    assert len(ctm.splitlines()) == 72


def test_our_own_model_is_an_audio_model(demo_work, corpus, tmp_path):
    options = ["--systems", "external_audio,cross_fused", "--adapt", "none", "--reestimate", "none", "--blind", "false"]
    run_folder(corpus, tmp_path, "--audio-model", demo_work / "exp/tri_audio", *options)
    assert error_rates(tmp_path)["external_audio", "inf"] < 5
    recogniser, scored = load(tmp_path / "model"), read_table(tmp_path / "exp/cross_fused/score_test/clean/hyp.txt")
    for key, video in read_table(tmp_path / "data/test/video.scp").items():
        assert recogniser.transcribe(video).text == scored[key]


@pytest.fixture(scope="module")
def recipe(demo_work, tmp_path_factory):
    """A stranger's recipe, with raw MFCCs, per-speaker CMVN, relative paths and our steps under another name."""
    folder = tmp_path_factory.mktemp("their recipe")
    (folder / "av").symlink_to(ROOT / "steps")
    (folder / "conf").mkdir()
    (folder / "conf/mfcc.conf").write_text("--use-energy=false\n")
    for name in ("train", "test"):
        data = folder / "data" / name
        data.mkdir(parents=True)
        for table in ("text", "utt2spk", "spk2utt", "wav.scp", "video.scp"):
            shutil.copy(demo_work / "data" / name / table, data)
        shutil.copytree(folder / "conf", data / "conf")
        shell(
            f"compute-mfcc-feats --config=conf/mfcc.conf scp:data/{name}/wav.scp ark:- "
            f"| copy-feats --compress=true ark:- ark,scp:{name}.ark,data/{name}/feats.scp && compute-cmvn-stats "
            f"--spk2utt=ark:data/{name}/spk2utt scp:data/{name}/feats.scp ark,scp:cmvn_{name}.ark,data/{name}/cmvn.scp",
            folder,
        )
    lang = shutil.copytree(demo_work / "data/lang", folder / "data/lang")
    for path in [lang / "words.txt", lang / "oov.txt", lang / "phones/align_lexicon.txt", *folder.glob("data/*/text")]:
        rows = [line.split() for line in path.read_text().splitlines()]
        words = slice(1, None) if path.name == "text" else slice(2 if "align" in path.name else 1)
        for row in rows:
            row[words] = [word if word in ("<eps>", "<s>", "</s>") else word.upper() for word in row[words]]
        path.write_text("".join(" ".join(row) + "\n" for row in rows))
    step(folder / "av/train_mono.sh", "--iterations", "5", "data/train", "data/lang", "exp/mono", cwd=folder)
    step("utils/mkgraph.sh", "data/lang", "exp/mono", "exp/mono/graph", cwd=folder)
    (folder / "exp/mono/graph/transitions.int").unlink()
    alignments = [f"{key} {' '.join(map(str, ids))}\n" for key, ids in alignments_in(folder / "exp/mono").items()]
    for job in (1, 2, 3):
        (folder / f"exp/mono/ali.{job}.gz").write_bytes(gzip.compress("".join(alignments[job - 1 :: 3]).encode()))
    (folder / "exp/mono/num_jobs").write_text("3\n")
    step(folder / "av/make_lips.sh", "data/train", cwd=folder)
    step(folder / "av/make_lips.sh", "--face", "data/train/face.mat", "--nj", "1", "data/test", cwd=folder)
    small = ["--visual-lda", "12", "--visual-mixtures=2", "--visual-units", "32", "--visual-mllt", "0"]
    step(folder / "av/train_fused.sh", *small, "data/train", "data/lang", "exp/mono", "exp/fused", cwd=folder)
    return folder


def test_the_three_steps_drop_in(recipe):
    for weight in ("1", "0", ""):
        inputs = ["exp/mono/graph", "data/test", f"exp/fused/decode{weight}"]
        step(recipe / "av/decode_fused.sh", "--weight", weight, *inputs, cwd=recipe)
        assert best_wer(recipe / inputs[2]) < 10
    cmvn = "apply-cmvn --utt2spk=ark:data/test/utt2spk scp:data/test/cmvn.scp scp:data/test/feats.scp ark:-"
    shell(f"{cmvn} | add-deltas ark:- ark:theirs.ark", recipe)
    theirs = shell(
        "gmm-latgen-faster exp/mono/final.mdl exp/mono/graph/HCLG.fst ark:theirs.ark ark:/dev/null ark,t:-", recipe
    )
    assert best_paths("exp/fused/decode1", recipe) == theirs
    avfuse("features", "exp/mono", "data/test", "ark:ours.ark", cwd=recipe)
    for (_, ours), (_, kaldis) in zip(
        *(read_matrices(f"ark:{recipe}/{n}.ark") for n in ("ours", "theirs")), strict=True
    ):
        np.testing.assert_allclose(ours, kaldis, atol=1e-3)


def test_the_other_steps_tune_and_export_there(recipe, demo_work):
    step("steps/tune_shares.sh", "data/lang", "data/test", "exp/fused", "exp/shares", cwd=recipe)
    step("steps/tune.sh", "data/lang", "exp/mono/graph", "data/test", "exp/shares", "exp/tuned", cwd=recipe)
    step("steps/export.sh", "data/train", "data/test", "data/lang", "exp/tuned", "model", cwd=recipe)
    recogniser, clip = load(recipe / "model"), demo_work / "data/synthetic/talker1/clip01.mp4"
    assert recogniser.transcribe(clip).text == recogniser.align(clip, "Show two fees.").text == "SHOW TWO FEES"


def test_the_users_scorer_is_called_and_bad_inputs_are_named(recipe, tmp_path):
    folder = shutil.copytree(recipe, tmp_path / "copy", symlinks=True)
    (folder / "local").mkdir()
    (folder / "local/score.sh").write_text('#!/bin/sh\necho "theirs: $*"\n')
    (folder / "local/score.sh").chmod(0o755)
    inputs = ["exp/mono/graph", "data/test", "exp/fused/mine"]
    result = step("steps/decode_fused.sh", "--scoring-opts", "--min-lmwt 9", *inputs, cwd=folder)
    assert result.stdout == "theirs: --min-lmwt 9 data/test exp/mono/graph exp/fused/mine\n"
    for words, message in (
        (["--wieght", "1", *inputs], "no option --wieght"),
        (["--weight", "2", *inputs], "from 0 to 1"),
        (["data/lang", *inputs[1:]], "not a graph folder"),
        (["--transform-dir", "nowhere", *inputs], "nowhere"),
    ):
        assert message in step("steps/decode_fused.sh", *words, cwd=folder, fails=True).stderr
    table = read_table(folder / "data/test/lips/feats.scp")
    write_table(folder / "data/test/lips/feats.scp", dict(list(table.items())[1:]))
    assert f"has no entry {min(table)}" in step("steps/decode_fused.sh", *inputs, cwd=folder, fails=True).stderr
    shutil.rmtree(folder / "data/test/lips")
    assert "run steps/make_lips.sh" in step("steps/decode_fused.sh", *inputs, cwd=folder, fails=True).stderr


def test_every_script_that_is_called_by_hand_has_a_usage_message():
    scripts = [path for path in LEAVES if "# Usage: " in (ROOT / path).read_text()]
    assert {path for path in LEAVES if path.parent.name == "steps"} <= set(scripts)
    for script in scripts:
        result = step(script, fails=True)
        assert "usage: " in result.stderr.lower()


@pytest.mark.parametrize(("model", "alignments"), [("tri2", "tri2"), ("tri3", "tri3_ali")])
def test_a_recipe_that_kaldis_own_scripts_made(real, tmp_path, model, alignments):
    folder = shutil.copytree(real / "kaldi-recipe", tmp_path / "recipe", copy_function=shutil.copyfile)
    shell("chmod -R u+w .", folder)
    (folder / "corpus").symlink_to(real / "grid")
    step("steps/make_lips.sh", "data/train", cwd=folder)
    step("steps/make_lips.sh", "--face", "data/train/face.mat", "data/test", cwd=folder)
    quick = ["--visual-copies", "0", "--visual-mllt", "0", "--visual-units", "128"]
    step("steps/train_fused.sh", *quick, "data/train", "data/lang", f"exp/{alignments}", "exp/av", cwd=folder)
    transforms = ["--transform-dir", "exp/tri3/decode_test"] if model == "tri3" else []
    for weight in ("1", ""):
        inputs = [f"exp/{model}/graph", "data/test", f"exp/av/decode{weight}"]
        step("steps/decode_fused.sh", *transforms, "--weight", weight, *inputs, cwd=folder)
    assert best_paths("exp/av/decode1", folder) == best_paths(f"exp/{model}/decode_test", folder)
    assert best_wer(folder / "exp/av/decode") <= 1.5
