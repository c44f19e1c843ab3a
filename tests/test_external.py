"""Other people's audio models."""

import shutil
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from avfuse import AvfuseError, load
from avfuse.audio.frontend import Sound
from avfuse.audio.htk_mfcc import htk_mfcc
from avfuse.io.htk import read_parameters
from avfuse.io.media import read_sound
from avfuse.io.objects import read_matrix, write_matrix
from avfuse.io.tables import read_matrices, write_matrices
from avfuse.models.importers import import_model, phones_of
from avfuse.models.importers.mmf import parse_mmf
from avfuse.models.kernel import GmmKernel
from avfuse.models.mdl import read_gmms, read_transitions
from avfuse.models.streams import front_end_of, views_of
from avfuse.models.views import Observation
from conftest import avfuse, error_rates, kaldi, run_folder
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

EXTERNAL = ("--systems", "external_audio,cross_fused")


def kaldi_folder(demo_work, folder, name):
    """One of the demo's models, laid out as Kaldi's scripts leave theirs."""
    folder.mkdir()
    for path in (
        demo_work / "exp" / name / "final.mdl",
        demo_work / "exp" / name / "tree",
        demo_work / "data/lang/phones.txt",
    ):
        shutil.copy(path, folder)
    (folder / "plp.conf").write_text("--window-type=hamming  # comment\n--use-energy=false\n")
    if name == "tri_audio":
        write_matrix(folder / "final.mat", read_matrix(demo_work / "exp/tri_audio/final.mat"))
        (folder / "splice_opts").write_text("--left-context=4 --right-context=4\n")
    return folder


def assert_recognises(work, corpus):
    assert error_rates(work)["cross_fused", "inf"] < 20
    assert (
        load(work / "model").transcribe(corpus / "talker1/clip01.mp4").text
        == (corpus / "talker1/clip01.txt").read_text().strip()
    )


@pytest.mark.parametrize(("name", "reestimate"), [("mono_audio", "transitions"), ("tri_audio", "baum-welch")])
def test_kaldi_gmm_is_adapted_and_reestimated_on_a_copy(demo_work, corpus, tmp_path, name, reestimate):
    source = kaldi_folder(demo_work, tmp_path / "theirs", name)
    before = {path: path.read_bytes() for path in source.iterdir()}
    run_folder(corpus, tmp_path / "work", "--audio-model", source, *EXTERNAL, "--reestimate", reestimate)
    assert_recognises(tmp_path / "work", corpus)
    assert {path: path.read_bytes() for path in source.iterdir()} == before
    models = [tmp_path / "work/exp" / step / "final.mdl" for step in ("external_adapted", "reestimated")]
    assert len({kaldi("copy-transition-model", model, "-") for model in models}) == 2
    assert np.array_equal(*(read_gmms(model)[0].means_invvars for model in models)) == (reestimate == "transitions")


def test_a_sat_model_gets_speaker_transforms(demo_work, corpus, tmp_path):
    """Its final model lives in a shifted feature space, so only fMLLR can make it work."""
    source = kaldi_folder(demo_work, tmp_path / "theirs", "tri_audio")
    shutil.copy(source / "final.mdl", source / "final.alimdl")
    write_matrix(tmp_path / "shift", np.column_stack([np.eye(40), np.full(40, 4.0)]))
    kaldi("gmm-transform-means", tmp_path / "shift", source / "final.alimdl", source / "final.mdl")
    run_folder(corpus, tmp_path / "work", "--audio-model", source, *EXTERNAL, "--adapt", "none")
    assert_recognises(tmp_path / "work", corpus)
    transform = next(read_matrices(f"ark:{tmp_path}/work/exp/ali_external_audio/trans.1"))[1]
    assert np.median(transform[:, -1]) == pytest.approx(4, abs=1)


def nnet3_folder(demo_work, folder, chain):
    """A one-layer network, made by Kaldi's programs, that scores as the demo's triphones with one Gaussian each."""
    kaldi_folder(demo_work, folder, "tri_audio")
    gmms = read_gmms(folder / "final.mdl")
    means = np.array([gmm.weights @ (gmm.means_invvars / gmm.inv_vars) for gmm in gmms])
    write_matrix(folder / "layer", np.column_stack([means, -0.5 * (means**2).sum(axis=1)]) * (0.1 if chain else 1))
    (folder / "config").write_text(
        f"input-node name=input dim=40\ncomponent name=a type=FixedAffineComponent matrix={folder}/layer\n"
        "component-node name=a component=a input=input\noutput-node name=output input=a\n"
    )
    (folder / "cmvn_opts").touch()
    if chain:
        (folder / "frame_subsampling_factor").write_text("2\n")
    kaldi("nnet3-init", folder / "config", folder / "raw")
    kaldi("nnet3-am-init", demo_work / "exp/tri_audio/final.mdl", folder / "raw", folder / "final.mdl")
    return folder


@pytest.mark.parametrize("chain", [False, True])
def test_nnet3_models_with_and_without_subsampling(demo_work, corpus, tmp_path, chain):
    run_folder(
        corpus, tmp_path / "work", "--audio-model", nnet3_folder(demo_work, tmp_path / "theirs", chain), *EXTERNAL
    )
    assert_recognises(tmp_path / "work", corpus)
    assert error_rates(tmp_path / "work")["external_audio", "inf"] < 20
    clip = corpus / "talker1/clip01.mp4"
    ours, theirs = (
        [word.start for word in load(work / "model").transcribe(clip).words] for work in (demo_work, tmp_path / "work")
    )
    assert theirs == pytest.approx(ours, abs=0.08)


def test_a_chain_topology_has_two_pdfs_per_state(tmp_path):
    state = "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1"
    state += " <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>"
    (tmp_path / "topo").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones> {state} </TopologyEntry> </Topology>\n"
    )
    kaldi("gmm-init-mono", tmp_path / "topo", 1, tmp_path / "gmm.mdl", tmp_path / "tree")
    config = "input-node name=input dim=13\ncomponent name=a type=AffineComponent input-dim=13 output-dim=4\n"
    (tmp_path / "config").write_text(
        config + "component-node name=a component=a input=input\noutput-node name=output input=a\n"
    )
    kaldi("nnet3-init", tmp_path / "config", tmp_path / "raw")
    kaldi("nnet3-am-init", tmp_path / "gmm.mdl", tmp_path / "raw", tmp_path / "final.mdl")
    (tmp_path / "phones.txt").write_text("<eps> 0\nSIL 1\nA 2\n")
    (tmp_path / "mfcc.conf").touch()
    (tmp_path / "out").mkdir()
    import_model(tmp_path / "out", tmp_path)
    assert front_end_of(tmp_path / "out").subsampling == 3
    theirs = kaldi("ali-to-pdf", tmp_path / "final.mdl", "ark:-", "ark,t:-", data=b"u 1 2 3 4\n").split()[1:]
    assert read_transitions(tmp_path / "out/final.mdl").pdf[1:].tolist() == list(map(int, theirs))


def test_ready_log_likelihoods(demo_work, folder_work, corpus, tmp_path):
    source = kaldi_folder(demo_work, tmp_path / "theirs", "tri_audio")
    kernel = GmmKernel(read_gmms(source / "final.mdl"))
    for table, condition, names in (
        ("likes", "clean", ("train", "tune", "test")),
        ("likes.white_0", "white_0", ("tune", "test")),
    ):
        likes = {}
        for name in names:
            avfuse(
                "features",
                demo_work / "exp/tri_audio",
                folder_work / "data/plp" / name / condition,
                f"ark:{tmp_path}/feats",
            )
            likes |= {key: kernel(rows)[:-1] for key, rows in read_matrices(f"ark:{tmp_path}/feats")}
        write_matrices(f"ark:{source}/{table}.ark", likes.items())
    run_folder(corpus, tmp_path / "work", "--audio-model", source, *EXTERNAL)
    assert max(error_rates(tmp_path / "work").values()) < 20
    assert len(error_rates(tmp_path / "work")) == 4
    avfuse("add-noise", folder_work / "data/test", tmp_path / "noisy", "--snr", "0")
    clean, noisy = (
        read_sound(path, 16000)
        for path in (min((folder_work / "data/wav/test").glob("*.wav")), tmp_path / "noisy/wav/1.wav")
    )
    assert np.corrcoef(clean, noisy)[0, 1] == pytest.approx(0.5**0.5, abs=0.03)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("plp.conf", "--num-ceps=10", "dimension 39, but its plp pipeline gives 30"),
        ("plp.conf", "--sample-frequency=44100", "44100 Hz"),
        ("phones.txt", None, "lacks the phones OY"),
    ],
)
def test_a_mismatch_is_reported_before_any_job(demo_work, corpus, tmp_path, name, text, message):
    source = kaldi_folder(demo_work, tmp_path / "theirs", "mono_audio")
    (source / name).write_text(text or (source / name).read_text().replace("OY", "OI"))
    assert message in run_folder(corpus, tmp_path / "work", "--audio-model", source, fails=True).stderr
    assert not list(tmp_path.rglob("*.1.log"))


def test_one_work_folder_takes_a_model_and_then_external_data(demo_work, corpus, tmp_path):
    model, work = kaldi_folder(demo_work, tmp_path / "theirs", "mono_audio"), tmp_path / "work"
    for option in (("--audio-model", model), ("--external-data", demo_work / "data/train"), ("--audio-model", model)):
        run_folder(corpus, work, *option, "--stop-stage", "1")
    assert (work / "data/external_data/text").read_text() == (demo_work / "data/train/text").read_text()
    assert (work / "data/external/test/clean/feats.scp").exists()


def test_an_archive_cannot_leave_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as file:
        file.writestr("../final.mdl", "")
    with pytest.raises(AvfuseError, match="would leave its folder"):
        import_model(tmp_path, tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("name", "options"), [("mono_model.zip", []), ("acoustic_g2p_output_model.zip", ["--adapt", "none"])]
)
def test_mfa_archives_align_and_decode_every_utterance(real, corpus, tmp_path, name, options):
    """These tiny models recognise little. test_importers.py checks their scores against Kaldi's."""
    (tmp_path / "map").write_text("OY ao y\n" if "mono" in name else "")
    run_folder(
        corpus,
        tmp_path / "work",
        "--audio-model",
        real / "models/mfa" / name,
        "--phone-map",
        tmp_path / "map",
        *EXTERNAL,
        *options,
    )
    assert not (tmp_path / "work/exp/ali_external_audio/missing.txt").read_text()
    assert "not decoded" not in (tmp_path / "work/irregular.tsv").read_text()


def test_htk_features_and_scores_match_hcopy_and_hvite(real, tmp_path):
    source = real / "models/htk_prosodylab"
    import_model(tmp_path, source / "hmmdefs")
    statics = htk_mfcc(
        32768 * read_sound(source / "reference/bbaf2n.wav", 16000), 16000, front_end_of(tmp_path).options
    )
    features = views_of(tmp_path)[0](Observation("u", np.arange(len(statics)), Sound(statics, statics[:, 0])))
    np.testing.assert_allclose(features, read_parameters(source / "reference/bbaf2n.mfc").frames, atol=1e-3)
    likes, transitions = (
        GmmKernel(read_gmms(tmp_path / "final.mdl"))(features),
        read_transitions(tmp_path / "final.mdl"),
    )
    ids, hmms = phones_of(tmp_path).ids, parse_mmf((source / "hmmdefs").read_text()).hmms
    rows = [line.split() for line in (source / "reference/bbaf2n.hvite.mlf").read_text().splitlines()[2:-1]]
    for row, after in zip(rows, [*rows[1:], [""] * 5], strict=True):
        if len(row) > 4:
            phone = row[4]
        first, last, state = int(row[0]) // 100000, int(row[1]) // 100000, int(row[2][1:]) - 1
        pdf = transitions.pdf[(transitions.phone == ids[phone]) & (transitions.state == state - 1)][0]
        moves = hmms[phone].transitions[state]
        onward = moves[-1 if len(after) > 4 else int(after[2][1:]) - 1]
        ours = likes[first:last, pdf].sum() + (last - first - 1) * np.log(moves[state]) + np.log(onward)
        assert ours == pytest.approx(float(row[3]), abs=0.02)
    assert phones_of(tmp_path).silences.keys() == {"sil", "sp"}


MMF = """~o <STREAMINFO> 1 2 <VECSIZE> 2<NULLD><MFCC_0><DIAGC>
~v "unit" <VARIANCE> 2 1 1
~s "shared" <NUMMIXES> 2 <MIXTURE> 1 0.25 <MEAN> 2 0 1 ~v "unit"
<MIXTURE> 2 0.75 <Mean> 2 3 2 <VARIANCE> 2 2 4 <GCONST> 1
~t "one" <TRANSP> 3 0 1 0 0 0.6 0.4 0 0 0
~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "shared" ~t "one" <ENDHMM>
~h "sil" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 ~s "shared" ~t "one" <ENDHMM>
"""


def import_mmf(folder, text):
    (folder / "htk").mkdir()
    (folder / "htk/hmmdefs").write_text(text)
    (folder / "htk/config").write_text("HPARM: TARGETRATE = 100000\nNUMCEPS = 1\n")
    import_model(folder, folder / "htk")


def test_htk_mixtures_and_shared_states(tmp_path):
    import_mmf(tmp_path, MMF)
    likes = kaldi("gmm-compute-likes", tmp_path / "final.mdl", "ark:-", "ark,t:-", data=b"u [ 1 1 ]\n").split()
    expected = logsumexp(norm.logpdf(1, [[0, 1], [3, 2]], np.sqrt([[1, 1], [2, 4]])).sum(axis=1), b=[0.25, 0.75])
    assert list(map(float, likes[2:-1])) == pytest.approx([expected], abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<DIAGC>", "<FULLC>", "full covariances"),
        ("<STREAMINFO> 1 2", "<STREAMINFO> 2 1 1", "several streams"),
        ('"a"', '"b-a+c"', "tiedlist"),
        ("MFCC_0", "PLP_0", "PLP_0"),
        ("<NULLD>", ":\0\1", "binary"),
    ],
)
def test_other_htk_forms_are_refused_by_name(tmp_path, old, new, message):
    with pytest.raises(AvfuseError, match=message):
        import_mmf(tmp_path, MMF.replace(old, new))


@given(
    st.integers(0, len(MMF.split()) - 1), st.sampled_from(["", "0", "-1", "99999999999", "nan", "~s", "<MEAN>", '"x"'])
)
def test_any_damaged_mmf_gives_our_error_or_whole_models(place, token):
    tokens = MMF.split()
    tokens[place] = token
    with suppress(AvfuseError):
        models = parse_mmf(" ".join(tokens))
        assert all(len(hmm.transitions) == len(hmm.states) + 2 for hmm in models.hmms.values())
