"""Scores by utterance, their pooling over folds, and the tables and page that are made from them."""

import numpy as np
import pytest
from avfuse.io.text import read_json
from avfuse.report.page import write_report
from avfuse.report.results import COLUMNS, Outcome, Result, closing_table, write_results
from avfuse.scoring.bootstrap import error_interval
from avfuse.scoring.lattices import Scales, score_lattices
from avfuse.scoring.scores import pooled, score_hypotheses
from conftest import kaldi, rows_of

LEXICON = {"bat": [("B", "AE", "T")], "pat": [("P", "AE", "T")], "at": [("AE", "T")]}
NAMES = {0: "<eps>", 1: "BAT", 2: "PAT", 3: "<UNK>"}
STREAMS = "audio: gmm 1.00; video: <b>gmm 0.20, perceptron 0.80"


def lattices_of(keys):
    """Each lattice's best path is `BAT <UNK>`, and its second `PAT <UNK>`."""
    lattice = "\n0 1 1 1,10,1\n0 1 2 1,30,2\n1 2 3 0,0,3\n2 0,0,\n\n"
    return kaldi("lattice-copy", "ark:-", "ark:-", data="".join(key + lattice for key in keys).encode())


def test_capitals_find_their_pronunciations_and_unk_is_no_word(tmp_path):
    scores = score_lattices(tmp_path, lattices_of("u"), NAMES, {"u": ["Pat"]}, LEXICON, Scales(), talkers={"u": "ann"})
    assert read_json(tmp_path / "scores.json")["utterances"]["u"] == {
        "talker": "ann",
        "reference": "pat",
        "hypothesis": "bat",
        "word_errors": 1,
        "reference_phones": "P AE T",
        "hypothesis_phones": "B AE T",
        "H": 2,
        "D": 0,
        "S": 1,
        "I": 0,
        "oracle_word_errors": 0,
        "oracle_phone_errors": 0,
    }
    assert (scores["wer"], scores["wer_interval"], scores["phone_acc_interval"]) == (100, None, None)
    assert (tmp_path / "hyp.txt").read_text() == "u BAT\n"
    assert score_hypotheses({"u": ["PAT"]}, {"u": ["<unk>", "pat"]}, LEXICON)["phones"]["accuracy"] == 100


def test_pooled_folds_equal_one_set(tmp_path):
    text = {f"u{n:02}": ["pat", "bat", "at"][n % 3 :] for n in range(24)}
    talkers = {key: f"t{n // 4}" for n, key in enumerate(text)}

    def scored(keys):
        decoded = lattices_of(key for key in keys if key != "u05")
        return score_lattices(tmp_path, decoded, NAMES, {k: text[k] for k in keys}, LEXICON, Scales(), False, talkers)

    whole = scored(list(text))
    assert pooled([scored(list(text)[8:]), scored(list(text)[:8])]) == whole
    assert whole["undecoded"] == ["u05"]
    assert whole["wer_interval"][0] < whole["wer"] < whole["wer_interval"][1]


@pytest.mark.parametrize("count", [2, 3, 6, 20])
def test_intervals_cover_the_rate_of_talkers_at_large(count):
    random, covered = np.random.default_rng(count), 0
    talkers = np.repeat(np.arange(count), 10)
    for _ in range(150):
        errors = random.binomial(20, random.uniform(0.1, 0.5, count)[talkers])
        low, high = error_interval(errors, [20] * len(errors), talkers.astype(str))
        covered += low <= 30 <= high
    assert 0.9 <= covered / 150 < 1


def test_a_run_of_phone_systems_alone_is_reported(tmp_path):
    names = {0: "<eps>", 1: "B", 2: "P", 3: "AE"}
    scores = score_lattices(tmp_path, lattices_of("u"), names, {"u": ["BAT"]}, LEXICON, Scales(), of_phones=True)
    labels = [("clean", "inf"), ("white", "5")]
    systems = ("audio_phone_bigram", "fused_phone_bigram")
    outcome = Outcome([Result(system, "test", *label, 0.5, scores, STREAMS) for system in systems for label in labels])
    write_results(tmp_path, outcome, synthetic=False)
    write_report(tmp_path / "report.html", "title", {"seed": 0}, outcome)
    row = rows_of(tmp_path / "details.tsv")[0]
    assert (row["wer"], row["phone_acc"], row["phone_acc_low"]) == ("", "66.67", "")
    assert list(row.items())[-1] == ("streams", STREAMS)
    assert tuple(rows_of(tmp_path / "results.tsv")[0]) == COLUMNS
    table, page = closing_table("title", outcome), (tmp_path / "report.html").read_text()
    assert "66.7" in table and STREAMS in table and "Word error" not in table
    assert "66.7" in page and STREAMS.replace("<b>", "&lt;b&gt;") in page and "Word error" not in page
