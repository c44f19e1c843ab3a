"""The likelihood kernel, the fused HMM and multi-stream decoding, against Kaldi's programs."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import suppress

import kaldi_io
import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.data.source import Source
from avfuse.decoding.decode import sweep
from avfuse.decoding.search import Search, lattices
from avfuse.fusion.system import System, alone
from avfuse.io.tables import read_ark, read_matrices, write_matrices
from avfuse.models.kernel import GmmKernel
from avfuse.models.lda import Scatter, estimate_lda
from avfuse.models.mdl import Gmm, read_gmm, read_gmms, read_transitions, write_model
from avfuse.recogniser.lattice import best_paths_of
from conftest import alignments_in, avfuse, kaldi
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm


@pytest.fixture(scope="module")
def streams(demo_work, tmp_path_factory):
    """The demo's two models, each with its features of the noisiest test set."""
    folder, found = tmp_path_factory.mktemp("features"), []
    for name in ("tri_audio", "visual_fused"):
        sound, lips = demo_work / "data/plp/test/white_-10", demo_work / "data/video/test"
        avfuse("features", demo_work / "exp" / name, sound, f"ark:{folder / name}", "--lips", lips)
        found.append((demo_work / "exp" / name / "final.mdl", f"ark:{folder / name}"))
    return found


def assert_likes_match_kaldi(model, features, folder):
    avfuse("likes", model, features, f"ark:{folder}/ours")
    kaldi("gmm-compute-likes", model, features, f"ark:{folder}/theirs")
    for (_, ours), (_, theirs) in zip(read_ark(folder / "ours"), read_ark(folder / "theirs"), strict=True):
        assert (np.abs(ours - theirs) <= np.maximum(1e-3, 1e-5 * np.abs(theirs))).all()


def test_likes_match_kaldi_for_both_streams(streams, tmp_path):
    for model, features in streams:
        assert_likes_match_kaldi(model, features, tmp_path)
    kaldi("gmm-copy", "--binary=false", streams[0][0], tmp_path / "text.mdl")
    assert_likes_match_kaldi(tmp_path / "text.mdl", streams[0][1], tmp_path)
    assert "dimension" in avfuse("likes", streams[0][0], streams[1][1], f"ark:{tmp_path}/x", fails=True).stderr


def test_likes_match_kaldi_for_a_real_model(real, tmp_path):
    (tmp_path / "wav.scp").write_text(f"u {real}/models/htk_prosodylab/reference/bbaf2n.wav\n")
    pipe = f"compute-mfcc-feats --use-energy=false scp:{tmp_path}/wav.scp ark:- | apply-cmvn-sliding ark:- ark:- |"
    kaldi("add-deltas", f"ark:{pipe}", f"ark:{tmp_path}/feats")
    assert_likes_match_kaldi(real / "models/kaldi_tri/final.mdl", f"ark:{tmp_path}/feats", tmp_path)


@given(st.lists(st.sampled_from([1, 2, 7, 300]), min_size=1, max_size=5), st.sampled_from([1, 33, 700]), st.data())
def test_any_model_reads_back_and_scores_as_scipy_does(tmp_path, sizes, frames, data):
    random = np.random.default_rng(sum(sizes))
    moments = [
        (random.dirichlet(np.ones(n)), random.normal(0, 2, (n, 3)), random.uniform(0.3, 3, (n, 3))) for n in sizes
    ]
    write_model(
        tmp_path / "mdl", b"\0B<TransitionModel> </TransitionModel> ", [Gmm.from_moments(*each) for each in moments]
    )
    rows = random.normal(0, 3, (frames, 3)).astype("f4")
    expected = [logsumexp(norm.logpdf(rows[:, None], m, np.sqrt(v)).sum(axis=2), axis=1, b=w) for w, m, v in moments]
    np.testing.assert_allclose(GmmKernel(read_gmms(tmp_path / "mdl"))(rows), np.transpose(expected), atol=3e-4)
    whole = (tmp_path / "mdl").read_bytes()
    place = data.draw(st.integers(0, len(whole) - 1))
    (tmp_path / "mdl").write_bytes(whole[:place])
    with pytest.raises(AvfuseError):
        read_gmms(tmp_path / "mdl")
    (tmp_path / "mdl").write_bytes(whole[: place % 150] + b"\xf7" + whole[place % 150 + 1 :])
    with suppress(AvfuseError):
        assert len(read_gmms(tmp_path / "mdl")) <= len(sizes)


def test_a_state_without_frames_keeps_the_background_model(demo_work):
    gmms, background = (
        read_gmms(demo_work / "exp/visual_fused/final.mdl"),
        read_gmm((demo_work / "exp/visual_fused/final.dubm").read_bytes()),
    )
    pdf_of = read_transitions(demo_work / "exp/tri_audio/final.mdl").pdf
    used = {pdf for each in alignments_in(demo_work / "exp/ali_audio").values() for pdf in pdf_of[each]}
    unchanged = [
        np.allclose(g.means_invvars, background.means_invvars, atol=1e-4) and np.allclose(g.weights, background.weights)
        for g in gmms
    ]
    assert unchanged == [pdf not in used for pdf in range(len(gmms))]
    assert any(unchanged)


def test_weight_one_gives_plain_kaldis_transcripts(demo_work, streams, tmp_path):
    (model, features), graph = streams[0], demo_work / "exp/graph/tri_audio/HCLG.fst"
    avfuse(
        "decode",
        "--stream",
        *streams[0],
        "--stream",
        *streams[1],
        "--weights",
        "1,0",
        model,
        graph,
        f"ark:{tmp_path}/lat",
    )
    theirs = kaldi("gmm-latgen-faster", "--lattice-beam=3", model, graph, features, "ark:/dev/null", "ark,t:-")
    assert kaldi("lattice-best-path", "--acoustic-scale=0.1", f"ark:{tmp_path}/lat", "ark,t:-") == theirs
    recipes = b"".join(
        gzip.decompress(path.read_bytes()) for path in sorted(demo_work.glob("exp/audio/decode_test/white_-10/*.gz"))
    )
    assert kaldi("lattice-best-path", "--acoustic-scale=0.1", "ark:-", "ark,t:-", data=recipes) == theirs


def test_best_paths_are_kaldis_with_and_without_rivals(demo_work, streams):
    (model, features), graph = streams[0], demo_work / "exp/graph/tri_audio/HCLG.fst"
    text = kaldi("gmm-latgen-faster", "--lattice-beam=1", model, graph, features, "ark,t:-")
    found = {key.decode(): body + b"\n\n" for key, body in (each.split(b" ", 1) for each in text.split(b"\n\n")[:-1])}
    paths = best_paths_of(found, 0.1, read_transitions(model).phone)
    assert {bool(path.posteriors.min() < 1) for path in paths.values()} == {True, False}
    for part, outputs in (("words", ["ark,t:-"]), ("alignment", ["ark:/dev/null", "ark,t:-"])):
        for line in kaldi("lattice-best-path", "--acoustic-scale=0.1", "ark:-", *outputs, data=text).splitlines():
            key, *ids = line.decode().split()
            assert list(getattr(paths[key], part)) == list(map(int, ids))


def test_the_kernel_needs_numba_only_once_and_no_writable_cache(tmp_path):
    code = "import sys, avfuse.models.kernel; sys.exit(10 + ('numba' in sys.modules))"
    (tmp_path / "file").touch()
    caches = [os.environ | {"AVFUSE_CACHE": str(tmp_path / name)} for name in ("cache", "cache", "file")]
    assert [subprocess.run([sys.executable, "-c", code], env=env).returncode for env in caches] == [11, 10, 11]


def test_three_streams_combine(streams, tmp_path):
    for number, stream in enumerate(streams):
        kaldi("gmm-compute-likes", *stream, f"ark:{tmp_path}/{number}")
    inputs = ["--stream", *streams[0], "--likes", f"ark:{tmp_path}/0", "--stream", *streams[1]]
    avfuse("combine", *inputs, "--weights", "0.5,0.2,0.3", f"ark:{tmp_path}/sum")
    for (_, audio), (_, video), (_, total) in zip(
        *(read_ark(tmp_path / name) for name in ("0", "1", "sum")), strict=True
    ):
        np.testing.assert_allclose(total, 0.7 * audio + 0.3 * video, atol=1e-3, rtol=1e-5)


def test_sweep_agrees_with_the_recipe(demo_work, streams):
    graph = demo_work / "exp/graph/tri_audio"
    inputs = [streams[0][0], graph / "HCLG.fst", graph / "words.txt", demo_work / "data/test/text"]
    rates = dict(
        map(
            str.split,
            avfuse("sweep", "--stream", *streams[0], "--stream", *streams[1], *inputs).stdout.splitlines()[1:],
        )
    )
    assert len(rates) == 11
    assert float(rates["0"]) == pytest.approx(
        json.loads((demo_work / "exp/video/score_test/clean/scores.json").read_text())["wer"], abs=0.01
    )
    assert float(rates["0.5"]) < float(rates["1"])


def test_only_visual_scores_are_shared_between_conditions(demo_work, tmp_path):
    hmm, data = demo_work / "exp/tri_audio", demo_work / "data"
    system = System(hmm, data / "lang", alone(hmm), alone(hmm))  # an audio stream on both sides
    trials = [
        (Source(data / "test", data / "plp/test" / name, data / "video/test", name), [0, 1])
        for name in ("clean", "white_-10")
    ]
    rates = [row["wer"] for row in sweep(tmp_path, system, Search(demo_work / "exp/graph/tri_audio"), trials, {})]
    assert rates[0] == rates[1] < rates[2] == rates[3]


def test_mismatched_streams_are_refused(demo_work, streams, tmp_path):
    other = ["--stream", demo_work / "exp/mono_audio/final.mdl", streams[0][1]]
    assert (
        "different state inventories" in avfuse("combine", "--stream", *streams[0], *other, "ark:-", fails=True).stderr
    )
    write_matrices(f"ark:{tmp_path}/short", ((key, rows[:-4]) for key, rows in read_matrices(streams[1][1])))
    short = ["--stream", streams[1][0], f"ark:{tmp_path}/short"]
    assert "at most 3 may differ" in avfuse("combine", "--stream", *streams[0], *short, "ark:-", fails=True).stderr


def test_a_failed_search_is_retried_with_a_wider_beam(streams, tmp_path):
    """The one path that ends costs 25 more than the dead ends, of which there are more than Kaldi always keeps."""
    arcs = [f"0 {state} 1 0 {25 * (state == 1)}\n{state} {state} 1 0\n" for state in range(1, 300)]
    (tmp_path / "graph.fst").write_bytes(kaldi("fstcompile", data="".join([*arcs, "1\n"]).encode()))
    model, asked = streams[0][0], []
    routing = read_transitions(model).routing(np.arange(len(read_gmms(model))))

    def scores(keys):
        asked.append(keys)
        return [("u", np.zeros((10, len(read_gmms(model))), np.float32))]

    assert list(lattices(routing, Search(tmp_path / "graph.fst", beam=15), scores)) == ["u"]
    assert asked == [None, {"u"}]


def test_the_recipes_archives_open_elsewhere(demo_work):
    for table in ("plp/test/clean/feats.scp", "video/test/feats.scp", "video/test/track.scp"):
        path = demo_work / "data" / table
        lengths = [int(count) for count in kaldi("feat-to-len", f"scp:{path}", "ark,t:-").split()[1::2]]
        assert [len(matrix) for _, matrix in kaldi_io.read_mat_scp(str(path))] == lengths
    assert len(kaldi("feat-to-len", f"scp:{demo_work}/data/video/test/mouths.scp", "ark,t:-").splitlines()) == 24
    assert len(kaldi("wav-to-duration", f"scp:{demo_work}/data/test/wav.scp", "ark,t:-").splitlines()) == 24
    assert len(dict(kaldi_io.read_vec_int_ark(str(demo_work / "exp/ali_audio/ali.1.gz")))) == 84


def test_lda_matches_kaldi(demo_work, tmp_path):
    alignments, model = tmp_path / "ali.ark", demo_work / "exp/tri_audio/final.mdl"
    features, known = demo_work / "data/plp/train/clean/feats.1.ark", alignments_in(demo_work / "exp/ali_audio")
    write_matrices(f"ark:{alignments}", ((key, known[key]) for key, _ in read_ark(features)))
    kaldi("acc-lda", model, f"ark:{features}", f"ark:ali-to-post ark:{alignments} ark:- |", tmp_path / "acc")
    kaldi("est-lda", "--dim=4", tmp_path / "lda", tmp_path / "acc")
    rows, ids = (np.concatenate([value for _, value in read_ark(path)]) for path in (features, alignments))
    pdf_of = read_transitions(model).pdf
    ours, theirs = (
        estimate_lda(Scatter.of(rows, pdf_of[ids], pdf_of.max() + 1), 4)[:, :-1],
        kaldi_io.read_mat(str(tmp_path / "lda")),
    )
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs), atol=0.01, rtol=0.01)
