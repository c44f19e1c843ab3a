"""Counts against HResults and jiwer, and lattice scoring."""

import gzip
import json
import random
from itertools import product

import jiwer
import pytest
from avfuse.scoring.counts import align_each, count_all, count_each
from avfuse.scoring.words import word_errors
from conftest import avfuse, kaldi, rows_of
from hypothesis import given
from hypothesis import strategies as st


def test_counts_equal_hresults(real):
    rows = rows_of(real / "scoring" / "hresults.tsv")
    counts = count_each([row["ref"].split() for row in rows], [row["hyp"].split() for row in rows])
    assert counts.tolist() == [[int(row[name]) for name in "HDSI"] for row in rows]


def least_cost(reference, hypothesis):
    costs = [7 * n for n in range(len(hypothesis) + 1)]
    for said in reference:
        row = [costs[0] + 7]
        for n, found in enumerate(hypothesis):
            row.append(min(costs[n] + 10 * (said != found), costs[n + 1] + 7, row[-1] + 7))
        costs = row
    return costs[-1]


strings = st.lists(st.sampled_from("abc"), max_size=12)


@given(st.lists(st.tuples(strings, strings), min_size=1, max_size=8))
def test_alignments_are_optimal_and_whole(pairs):
    references, hypotheses = zip(*pairs, strict=True)
    results = zip(
        pairs,
        count_each(references, hypotheses),
        align_each(references, hypotheses),
        word_errors(references, hypotheses),
        strict=True,
    )
    for (said, found), (hits, deleted, replaced, inserted), aligned, fewest in results:
        assert 10 * replaced + 7 * (deleted + inserted) == least_cost(said, found)
        assert (hits + deleted + replaced, hits + replaced + inserted) == (len(said), len(found))
        assert ([a for a, _ in aligned if a], [b for _, b in aligned if b]) == (said, found)
        assert deleted + replaced + inserted >= fewest


def test_large_batches_and_long_utterances_count_alike():
    said, found = list("abcabcaab"), list("bbcaacb")
    assert count_all([said] * 300, [found] * 300) == tuple(300 * count for count in count_all([said], [found]))
    assert count_all([["a"] * 4000], [["b"] * 3000]) == (0, 1000, 3000, 0)


def test_score_command(tmp_path):
    (tmp_path / "ref").write_text("u1 a b c d\nu2 a b\nu3 a\n")
    (tmp_path / "hyp").write_text("u3\nu1 a x c d e\n")
    result = json.loads(avfuse("score", tmp_path / "ref", tmp_path / "hyp", "--json").stdout)
    assert result == pytest.approx({"N": 7, "H": 3, "D": 3, "S": 1, "I": 1, "correct": 300 / 7, "accuracy": 200 / 7})
    (tmp_path / "hyp").write_text("u9 a\n")
    assert "u9" in avfuse("score", tmp_path / "ref", tmp_path / "hyp", fails=True).stderr


def test_phone_sets_that_mix_case_keep_it(tmp_path):
    (tmp_path / "ref").write_text("u s S\n")
    (tmp_path / "hyp").write_text("u S S s\n")
    assert "H=1, D=0, S=1, I=1" in avfuse("score", tmp_path / "ref", tmp_path / "hyp").stdout


def test_plain_kaldi_lattices_expand_to_phones(tmp_path):
    lattice = "u\n0 1 1 1,10,1_1\n0 1 2 1,30,2_2\n1 2 3 0,0,3\n2 0,0,\n\n"
    (tmp_path / "lat.1.gz").write_bytes(gzip.compress(kaldi("lattice-copy", "ark:-", "ark:-", data=lattice.encode())))
    (tmp_path / "words.txt").write_text("<eps> 0\nBAT 1\nPAT 2\nSAT 3\n")
    (tmp_path / "text").write_text("u pat sat\nundecoded sat\n")
    scores = json.loads(
        avfuse("score-lattices", tmp_path, tmp_path / "words.txt", tmp_path / "text", tmp_path / "out").stdout
    )
    assert scores["wer"] == pytest.approx(100 * jiwer.wer(["pat sat", "sat"], ["bat sat", ""]))
    assert (scores["oracle_wer"], scores["oracle_phone_acc"]) == pytest.approx((100 / 3, 200 / 3))
    assert [scores["phones"][name] for name in "NHDSI"] == [9, 5, 3, 1, 0]
    assert scores["undecoded"] == ["undecoded"]
    phones = dict(line.split()[::-1] for line in (tmp_path / "out" / "phones.txt").read_text().splitlines())
    expanded = gzip.decompress((tmp_path / "out" / "phone_lat.gz").read_bytes())
    paths = kaldi(
        "lattice-best-path",
        "ark:-",
        "ark,t:-",
        data=kaldi("lattice-to-nbest", "--n=9", "ark:-", "ark:-", data=expanded),
    )
    assert [" ".join(phones[n] for n in line.split()[1:]) for line in paths.decode().splitlines()] == [
        "B AE T S AE T",
        "P AE T S AE T",
    ]


@pytest.fixture
def decoded(tmp_path):
    """A decode folder whose best paths change with the scale and the penalty. One utterance has no lattice."""
    draw, lattices, text = random.Random(0), "", ""
    for number in range(30):
        text += f"u{number:02} {' '.join(draw.choices(['BAT', 'PAT', 'SAT'], k=draw.randint(1, 6)))}\n"
        arcs = (f"{n} {n + 1} {w} {draw.random()},{12 * draw.random()},1\n" for n in range(5) for w in range(4))
        lattices += f"u{number:02}\n{''.join(arcs)}5 0,0,\n\n"
    (tmp_path / "lat.1.gz").write_bytes(gzip.compress(kaldi("lattice-copy", "ark:-", "ark:-", data=lattices.encode())))
    (tmp_path / "words.txt").write_text("<eps> 0\nBAT 1\nPAT 2\nSAT 3\n")
    (tmp_path / "text").write_text(text + "undecoded SAT\n")
    return tmp_path, tmp_path / "words.txt", tmp_path / "text"


def test_a_sweep_writes_what_kaldis_programs_give(decoded):
    folder, _, text = decoded
    options = ["--min-lmwt", "9", "--max-lmwt", "10", "--word-ins-penalty=-0.5,0,1.0"]
    printed = avfuse("score-lattices", *decoded, *options).stdout
    lines = []
    for penalty, scale in product(("-0.5", "0", "1.0"), (9, 10)):
        data = gzip.decompress((folder / "lat.1.gz").read_bytes())
        data = kaldi("lattice-scale", f"--inv-acoustic-scale={scale}", "ark:-", "ark:-", data=data)
        data = kaldi("lattice-add-penalty", f"--word-ins-penalty={penalty}", "ark:-", "ark:-", data=data)
        data = kaldi("lattice-best-path", "ark:-", "ark,t:-", data=data)
        for number, word in ((b" 1", b" BAT"), (b" 2", b" PAT"), (b" 3", b" SAT")):
            data = data.replace(number, word)
        rates = kaldi("compute-wer", "--mode=all", f"ark:{text}", "ark:-", data=data).decode()
        assert (folder / f"wer_{scale}_{penalty}").read_text() == rates
        lines.append(f"{rates.splitlines()[0]} {folder}/wer_{scale}_{penalty}\n")
    best = min(lines, key=lambda line: float(line.split()[1]))
    assert printed == (folder / "scoring_kaldi/best_wer").read_text() == best
    scores = json.loads(avfuse("score-lattices", *decoded, folder / "out", *options).stdout)
    assert f"{scores['wer']:.2f}" == best.split()[1]


def test_kaldis_own_decode_folder_is_swept(real, tmp_path):
    recipe = real / "kaldi-recipe"
    for path in (recipe / "exp/tri2/decode_test").glob("lat.*"):
        (tmp_path / path.name).symlink_to(path)
    printed = avfuse("score-lattices", tmp_path, recipe / "exp/tri2/graph/words.txt", recipe / "data/test/text").stdout
    assert printed.startswith("%WER 1.00 [ 6 / 600,")
    assert len(list(tmp_path.glob("wer_*"))) == 33


def test_scoring_replaces_only_its_own_files(decoded):
    folder, words, text = decoded
    (folder / "phones.txt").write_text("mine")
    assert "phones.txt" in avfuse("score-lattices", *decoded, folder, fails=True).stderr
    assert (folder / "phones.txt").read_text() == "mine" and not (folder / "hyp.txt").exists()
    assert len({avfuse("score-lattices", *decoded, folder / "out").stdout for _ in range(2)}) == 1
    again = avfuse("score-lattices", folder, words, folder / "out/hyp.txt", folder / "out", fails=True)
    assert "replace the input" in again.stderr
    assert "replace the input" in avfuse("score", text, text, "--alignments", text, fails=True).stderr
