"""An imported model must score as its own toolkit would. Kaldi's programs are the oracle."""

import json
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.audio import frontend
from avfuse.audio.frontend import FrontEnd, analyse, normalised
from avfuse.io.media import wav_bytes
from avfuse.io.objects import write_matrix
from avfuse.io.tables import read_matrices
from avfuse.lang.lexicon import fit_to_phones, look_up, read_user_lexicon
from avfuse.models.importers import import_model, phones_of
from avfuse.models.mdl import read_transitions
from avfuse.models.scorers import load_stream
from avfuse.models.streams import front_end_of, save_front_end, views_of
from avfuse.models.views import Observation
from conftest import kaldi
from test_corpora import make_files

TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>
"""
MFCC = "compute-mfcc-feats --dither=0 --use-energy=false --high-freq=7800 scp:wav.scp ark:-"
CMVN = "cat >raw; compute-cmvn-stats ark:raw ark:stats; apply-cmvn ark:stats ark:raw ark:-"
PITCH = "compute-and-process-kaldi-pitch-feats --delta-pitch-noise-stddev=0 {} scp:wav.scp ark:pitch"
PASTE = "paste-feats --length-tolerance=2 ark:- ark:pitch ark:-"
DELTAS = "add-deltas ark:- ark:-"


def gmm_folder(folder, dimension, files=()):
    make_files(folder, {"topo": TOPOLOGY, "phones.txt": "<eps> 0\nsil 1\na 2\n"} | dict(files))
    kaldi("gmm-init-mono", folder / "topo", dimension, folder / "final.mdl", folder / "tree")
    return folder


def nnet3_folder(folder, dimension, files):
    config = f"input-node name=input dim={dimension}\n"
    config += f"component name=a type=AffineComponent input-dim={dimension} output-dim=2\n"
    config += "component-node name=a component=a input=input\noutput-node name=output input=a\n"
    gmm_folder(folder, 1, files | {"config": config})
    kaldi("nnet3-init", folder / "config", folder / "raw")
    kaldi("nnet3-am-init", folder / "final.mdl", folder / "raw", folder / "final.mdl")
    return folder


def imported(source, tmp_path):
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    (tmp_path / "out").mkdir()
    import_model(tmp_path / "out", source)
    return tmp_path / "out"


@pytest.fixture
def heard(tmp_path, monkeypatch):
    """Our observation of a gliding voice, whose very samples Kaldi finds in `wav.scp`."""
    time = np.arange(16000) / 16000
    voice = (150 * time + 40 * time**2) % 1 - 0.5 + 0.1 * np.random.default_rng(0).standard_normal(16000)

    def keep(samples, rate):
        (tmp_path / "u.wav").write_bytes(wav_bytes(samples, rate))
        return wav_bytes(samples, rate)

    def observe(model):
        front = front_end_of(model)
        sound = normalised(front, analyse(front, [(voice * (0.1 + time)).astype(np.float32) / 4])[0])
        return Observation("u", front.times(len(sound.features)), sound)

    monkeypatch.setattr(frontend, "wav_bytes", keep)
    (tmp_path / "wav.scp").write_text("u u.wav\n")
    return observe


def by_kaldi(tmp_path, script):
    subprocess.run(["bash", "-ec", f"{script} >theirs"], cwd=tmp_path, check=True, capture_output=True)
    return next(read_matrices(f"ark:{tmp_path}/theirs"))[1]


def test_between_two_configurations_nothing_is_guessed(tmp_path):
    make_files(tmp_path / "conf", {"mfcc.conf": "", "plp.conf": "", "mfcc_hires.conf": "--num-ceps=20"})
    source = gmm_folder(tmp_path / "exp/tri", 39)
    with pytest.raises(AvfuseError, match=r"\(mfcc.conf, plp.conf\)"):
        imported(source, tmp_path)
    shutil.copy(tmp_path / "conf/plp.conf", source)
    assert front_end_of(imported(source, tmp_path)).kind == "plp"
    save_front_end(source, FrontEnd("mfcc"))
    assert front_end_of(imported(source, tmp_path)) == FrontEnd("mfcc")


@pytest.mark.parametrize(
    ("dimension", "kind", "pitch"), [(39, "mfcc", None), (48, "mfcc", {"min-f0": "60"}), (69, "fbank", None)]
)
def test_the_dimension_picks_from_a_recipes_conf_folder(tmp_path, dimension, kind, pitch):
    make_files(tmp_path / "conf", {"mfcc.conf": "", "fbank.conf": "", "pitch.conf": "--min-f0=60"})
    front = front_end_of(imported(gmm_folder(tmp_path / "exp/tri", dimension), tmp_path))
    assert (front.kind, front.pitch) == (kind, pitch)


@pytest.mark.parametrize(
    ("files", "script"),
    [
        ({}, "cat"),
        ({"cmvn_opts": ""}, CMVN),
        (
            {"online_cmvn": "", "cmvn_opts": "--config=conf/online_cmvn.conf"},
            "apply-cmvn-online --global-frames=50 exp/nnet/global_cmvn.stats ark:- ark:-",
        ),
    ],
)
def test_nnet3_features_are_normalised_as_kaldis_decoder_does(tmp_path, heard, files, script):
    confs = {"mfcc_hires.conf": "--use-energy=false --high-freq=7800", "online_cmvn.conf": "--global-frames=50"}
    make_files(tmp_path / "conf", confs)
    source = nnet3_folder(tmp_path / "exp/nnet", 13, files)
    write_matrix(source / "global_cmvn.stats", np.array([[*range(0, 13000, 1000), 1000], [1e6] * 13 + [0]]))
    model = imported(source, tmp_path)
    ours = views_of(model)[0](heard(model))
    np.testing.assert_allclose(ours, by_kaldi(tmp_path, f"{MFCC} | {script}"), atol=1e-3)


def test_an_mmi_model_gets_back_its_sat_systems_first_pass(tmp_path):
    sat = gmm_folder(tmp_path / "exp/tri3", 39, {"mfcc.conf": ""})
    mmi = shutil.copytree(sat, tmp_path / "exp/tri3_mmi")
    write_matrix(tmp_path / "shift", np.column_stack([np.eye(39), np.ones(39)]))
    kaldi("gmm-transform-means", tmp_path / "shift", sat / "final.mdl", sat / "final.alimdl")
    assert (imported(mmi, tmp_path) / "final.alimdl").read_bytes() == (sat / "final.alimdl").read_bytes()
    make_files(mmi, {"log/acc.0.1.log": "add-deltas ark:- ark:- |"})
    assert not (imported(mmi, tmp_path) / "final.alimdl").exists()
    make_files(mmi, {"log/acc.0.1.log": "transform-feats --utt2spk=ark:utt2spk ark,s,cs:exp/tri3_ali/trans.1"})
    shutil.rmtree(sat)
    with pytest.raises(AvfuseError, match=r"copy final\.alimdl"):
        imported(mmi, tmp_path)


def test_fmmi_is_refused_by_name(tmp_path):
    with pytest.raises(AvfuseError, match="fMMI"):
        imported(gmm_folder(tmp_path / "fmmi", 39, {"mfcc.conf": "", "final.fmpe": ""}), tmp_path)


@pytest.mark.parametrize(
    ("version", "stated", "dimension", "script"),
    [
        ("2.0.0rc4.dev19", {}, 48, f"{PITCH.format('')}; {MFCC} | {PASTE} | {CMVN}"),
        ("3.4.0", {"use_voicing": True}, 45, f"{PITCH.format('--add-delta-pitch=false')}; {MFCC} | {CMVN} | {PASTE}"),
        ("3.4.0", {"use_voicing": True}, 48, f"{PITCH.format('')}; {MFCC} | {CMVN} | {PASTE}"),
    ],
)
def test_mfa_pitch_follows_the_version_that_trained(tmp_path, heard, version, stated, dimension, script):
    meta = {"version": version, "features": {"use_pitch": True} | stated}
    gmm_folder(tmp_path / "mfa" / ("acoustic" if version > "3" else ""), dimension, {"meta.json": json.dumps(meta)})
    model = imported(tmp_path / "mfa", tmp_path)
    ours = views_of(model)[0](heard(model))
    np.testing.assert_allclose(ours, by_kaldi(tmp_path, f"{script} | {DELTAS}"), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("mono_model", f"{DELTAS} | gmm-compute-likes mono_model/final.mdl"),
        (
            "acoustic_g2p_output_model",
            "splice-feats --left-context=3 --right-context=3 ark:- ark:- | "
            "transform-feats acoustic*/lda.mat ark:- ark:-"
            " | gmm-compute-likes acoustic*/final.alimdl",
        ),
    ],
)
def test_mfa_archives_score_as_kaldis_programs_do(real, tmp_path, heard, name, script):
    zipfile.ZipFile(real / f"models/mfa/{name}.zip").extractall(tmp_path)
    model = imported(real / f"models/mfa/{name}.zip", tmp_path)
    (ours,) = load_stream(model, np.arange(read_transitions(model / "final.mdl").pdfs))([heard(model)])
    np.testing.assert_allclose(ours, by_kaldi(tmp_path, f"{MFCC} | {CMVN} | {script} ark:- ark:-"), rtol=1e-3)


def test_an_mfa_folder_brings_the_dictionary_of_its_default_dialect(tmp_path):
    meta = {"version": "3.4.0", "dictionaries": {"default": "english_us"}}
    gmm_folder(tmp_path / "mfa/acoustic", 39, {"meta.json": json.dumps(meta)})
    entries = "ah\t0.99\t0.1\t1.0\t1.0\ta a\n<unk>\tspn\nyou\tj u\n"
    make_files(tmp_path / "mfa/dictionary", {"english_uk_mfa.dict": "ah\ta\n", "english_us_mfa.dict": entries})
    assert (imported(tmp_path / "mfa", tmp_path) / "lexicon.txt").read_text() == "ah a a\n"


def test_allophones_are_added_where_the_model_has_them():
    phones = ["t", "tʰ", "s", "ʉː", "b", "bʲ", "ɪ", "n", "k", "kʰ", "c", "cʰ", "ej", "l", "ɫ", "ɛ", "ʃ", "ŋ", "p", "ɑ"]
    fitted = fit_to_phones(look_up({"two", "bin", "k", "l", "stop"}, {}), phones, {})
    assert [" ".join(fitted[word][-1]) for word in sorted(fitted)] == ["bʲ ɪ n", "cʰ ej", "ɛ ɫ", "s t ɑ p", "tʰ ʉː"]


def test_most_words_are_pronounced_as_in_mfas_own_dictionary(real, tmp_path):
    theirs = read_user_lexicon(real / "models/mfa/english_us_mfa_reduced.dict")
    phones = phones_of(imported(real / "models/mfa/acoustic_g2p_output_model.zip", tmp_path))
    ours = fit_to_phones(look_up(theirs, {}), phones.ids, {})
    assert sum(bool(set(ours[word]) & set(theirs[word])) for word in ours) > 0.8 * len(ours)
