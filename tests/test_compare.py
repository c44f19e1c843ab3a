"""`avfuse compare`, and NIST's formats, against sclite and sc_stats."""

import json
import random
import re
import shutil
import subprocess

import jiwer
import pytest
from avfuse.report.evidence import paired_tests, talker_rows
from avfuse.report.results import Outcome, Result, write_results
from avfuse.scoring.scores import pooled, score_hypotheses
from conftest import avfuse

needs_sctk = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
LEXICON = {word: [(word.upper(), "AH")] for word in "abcde"}


def sentences(talkers=4, each=15):
    draw = random.Random(0)
    return {f"t{t}_{n:03}": draw.choices("abcde", k=draw.randint(1, 14)) for t in range(talkers) for n in range(each)}


def garbled(text, rate, seed=0):
    draw, found = random.Random(seed), {}
    for key, words in text.items():
        found[key] = []
        for word in words:
            found[key] += draw.choices("abcde", k=draw.choice([0, 1, 2])) if draw.random() < rate else [word]
    return found


def save(path, text):
    line = "{1} ({0})\n" if path.suffix == ".trn" else "{0} {1}\n"
    path.write_text("".join(line.format(key, " ".join(words)) for key, words in text.items()))
    return path


def three_files(folder, *texts, suffix=".trn"):
    return [save(folder / (name + suffix), text) for name, text in zip(("ref", "a", "b"), texts, strict=True)]


def compared(*words):
    header, *lines = (line.split("\t") for line in avfuse("compare", *words, "--format", "tsv").stdout.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def sctk(*words, data=None):
    return subprocess.run(["sctk", *map(str, words)], input=data, capture_output=True, text=True, check=True).stdout


def sclite_counts(*options):
    scores = re.findall(r"Scores: \(#C #S #D #I\) (.*)", sctk("sclite", *options, "-o", "pralign", "stdout"))
    return [sum(map(int, column)) for column in zip(*map(str.split, scores), strict=True)]


def our_counts(*words):
    counts = json.loads(avfuse("score", *words, "--json").stdout)
    return [counts[name] for name in "HSDI"]


@needs_sctk
def test_trn_counts_equal_sclites(tmp_path):
    text = sentences(each=100)
    ref, hyp = save(tmp_path / "ref.trn", text), save(tmp_path / "hyp.trn", garbled(text, 0.7))
    assert our_counts(ref, hyp, "--sclite") == sclite_counts("-r", ref, "-h", hyp, "-i", "rm")


STM = """;; a comment
call A ann 1.0 2.0 <o,f0> a red door
call A bob 3.0 4.0 IGNORE_TIME_SEGMENT_IN_SCORING
call A ann 5.0 6.5 is open
call B bob 0.5 2.0 so it is
"""
CTM = """call A 0.1 0.2 early
call A 1.2 0.2 red 0.9
call A 1.5 0.8 DOOR
call A 2.5 0.2 between
call A 3.2 0.2 ignored
call A 4.2 0.2 is
call A 5.5 0.2 open
call A 9.0 0.2 late
call B 0.5 0.5 so
call B 1.0 0.5 is
"""


@pytest.fixture
def timed(tmp_path):
    (tmp_path / "ref.stm").write_text(STM)
    (tmp_path / "hyp.ctm").write_text(CTM)
    return tmp_path / "ref.stm", tmp_path / "hyp.ctm"


@needs_sctk
def test_timed_words_find_their_segments_as_in_sclite(timed):
    assert our_counts(*timed) == sclite_counts("-r", timed[0], "stm", "-h", timed[1], "ctm")


def test_an_stm_takes_hypotheses_in_every_format(timed, tmp_path):
    (tmp_path / "by-shape").write_text("early red door (ann-000)\nso is (bob-000)\nis open late (ann-001)\n")
    (tmp_path / "hyp.stm").write_text("call 2 x .5 2 so is\ncall 1 x 1 2 early red door\ncall 1 x 5 6.5 is open late\n")
    for hypotheses in (timed[1], tmp_path / "by-shape", tmp_path / "hyp.stm"):
        assert our_counts(timed[0], hypotheses) == [6, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("r.trn", "a { um / uh / @ } door (u)", "r.trn:1: alternations"),
        ("r.stm", "u A ann 0 1 a (uh) door", "r.stm:1: optional words such as (uh)"),
        ("r.stm", "u A ann 0,5 1,5 a door", "r.stm:1: an STM line"),
        ("r.trn", "a door", "r.trn:1: a trn line"),
        ("r.ctm", "u A 0.1 door", "r.ctm:1: a CTM line"),
        ("r.ctm", "u A 0.1 0.2 red door", "r.ctm:1: a CTM line"),
    ],
)
def test_what_is_not_read_is_refused_by_name(tmp_path, name, line, message):
    (tmp_path / name).write_text(line)
    assert message in avfuse("score", tmp_path / name, tmp_path / name, fails=True).stderr


@needs_sctk
@pytest.mark.parametrize("rates", [(0.2, 0.15), (0.5, 0.6)])
def test_matched_pairs_equal_sc_stats(tmp_path, rates):
    text = sentences(each=40)
    ref, *hypotheses = three_files(tmp_path, text, garbled(text, rates[0], 1), garbled(text, rates[1], 2))
    aligned = "".join(
        sctk("sclite", "-r", ref, "-h", each, "-i", "rm", "-f", 0, "-o", "sgml", "stdout") for each in hypotheses
    )
    report = sctk("sc_stats", "-p", "-t", "mapsswe", "-v", "-n", "-", data=aligned)
    segments, z = re.search(r"# segs: (\d+).*Z Stat: *(\S+)\)", report).groups()
    ours = compared(ref, *hypotheses)[0]
    assert (ours["segments"], float(ours["z"])) == (segments, pytest.approx(-float(z), abs=0.002))


def test_files_give_rates_talkers_and_changes(tmp_path):
    text = sentences(talkers=8)
    first, second = garbled(text, 0.5), garbled(text, 0.1)
    rows = compared(*three_files(tmp_path, text, first, second))
    a, b = (100 * jiwer.wer(*([" ".join(w) for w in t.values()] for t in (text, found))) for found in (first, second))
    figures = [float(rows[0][name]) for name in ("a", "b", "difference", "relative")]
    assert figures == pytest.approx([a, b, b - a, 100 * (b - a) / a], abs=0.006)
    assert float(rows[0]["low"]) < b - a < float(rows[0]["high"]) < 0
    assert max(float(rows[0]["p_bootstrap"]), float(rows[0]["p_matched_pairs"])) < 0.01
    assert [row["talker"] for row in rows if row["scope"] == "talker"] == [f"t{n}" for n in range(8)]
    assert {row["utterance"] for row in rows} - {""} == {key for key in text if first[key] != second[key]}


def test_one_talkers_gain_is_no_evidence_about_talkers(tmp_path):
    text = sentences(each=40)
    flawed = text | garbled({key: words for key, words in text.items() if key.startswith("t0")}, 0.8)
    files = three_files(tmp_path, text, flawed, text, suffix="")
    utt2spk = save(tmp_path / "utt2spk", {key: [key[:2]] for key in text})
    by_talker = compared(*files, "--utt2spk", utt2spk)[0]
    assert float(compared(*files)[0]["p_bootstrap"]) < 0.01 < 0.2 < float(by_talker["p_bootstrap"])
    assert float(by_talker["high"]) > 0


def test_too_little_data_gives_no_interval_or_p_value(tmp_path):
    few = sentences(talkers=1, each=4)
    row = compared(*three_files(tmp_path, few, garbled(few, 0.9), few))[0]
    assert [row[name] for name in ("low", "relative_low", "p_bootstrap", "p_matched_pairs")] == [""] * 4
    many = sentences(talkers=1, each=200)
    row = compared(*three_files(tmp_path, many, many | dict.fromkeys(list(many)[:4], "x"), many))[0]
    assert (row["low"], row["p_bootstrap"]) == ("", "0.125")


def test_latex_escapes_users_text(tmp_path):
    said = {"[u]_1": [r"\input{x}", "50%&"]}
    page = avfuse("compare", *three_files(tmp_path, said, said, {"[u]_1": ["$"]}, suffix=""), "--format", "latex")
    assert r"{[}u{]}\_1 & said & \textbackslash{}input\{x\} 50\%\& \\" in page.stdout


def outcome_of(text, rates, conditions=(("clean", "inf"),)):
    """Two folds, pooled. Every condition has the same hypotheses."""
    talkers, results = {key: key[:2] for key in text}, []
    folds = [dict(list(text.items())[start::2]) for start in (0, 1)]
    for system, rate in rates.items():
        found = garbled(text, rate, system)
        scores = pooled([score_hypotheses(fold, found, LEXICON, talkers) for fold in folds])
        results += [Result(system, "test", *condition, 0.5, scores) for condition in conditions]
    return Outcome(results)


def test_copies_of_an_utterance_add_no_certainty(tmp_path):
    conditions = [("clean", "inf"), *(("white", str(snr)) for snr in range(5))]
    write_results(tmp_path, outcome_of(sentences(1, 60), {"audio": 0.3, "fused": 0.25}, conditions), False)
    for unit in ("words", "phones"):
        overall, clean = compared(tmp_path, "audio", "fused", "--unit", unit)[:2]
        assert (overall["utterances"], int(overall["tokens"])) == ("60", 6 * int(clean["tokens"]))
        assert [overall[name] for name in ("low", "high", "p_bootstrap")] == [
            clean["low"],
            clean["high"],
            clean["p_bootstrap"],
        ]
        assert int(overall["segments"]) <= 60
    assert "It has: audio, fused" in avfuse("compare", tmp_path, "audio", "fuzed", fails=True).stderr


def test_two_work_folders_must_share_their_references(tmp_path):
    text = sentences()
    runs = {"old": text, "new": text, "retyped": text | {"t0_003": ["x"]}, "larger": text | {"t9_000": ["a"]}}
    for name, own in runs.items():
        outcome = outcome_of(own, {"audio": 0.1 if name == "new" else 0.4, name: 0.2})
        write_results(tmp_path / name, outcome, False)
        runs[name] = f"{outcome.results[0].scores['wer']:.2f}"
    rows = [row for row in compared(tmp_path / "old", tmp_path / "new") if row["scope"] == "all"]
    assert [(row["a"], row["b"]) for row in rows] == [(runs["old"], runs["new"])]
    for name, message in (("retyped", "different references: t0_003"), ("larger", "has t9_000"), (".", "has no")):
        assert message in avfuse("compare", tmp_path / "old", tmp_path / name, fails=True).stderr


def test_the_report_tests_each_fused_system_against_its_baselines():
    text, names = sentences(), ("audio", "video", "fused", "joint", "external_audio", "cross_fused")
    outcome = outcome_of(text, dict.fromkeys(names, 0.3))
    pairs = [tuple(row[:2]) for row in paired_tests(outcome).overall[1:]]
    assert pairs == [(system, other) for system in ("fused", "joint") for other in ("audio", "video")] + [
        ("cross_fused", other) for other in ("external_audio", "video", "joint", "audio")
    ]
    own = [[" ".join(each[key]) for key in text if key[:2] == "t1"] for each in (text, garbled(text, 0.3, "audio"))]
    assert talker_rows(outcome)[2][:3] == ["t1", "15", f"{100 * jiwer.wer(*own):.1f}"]
