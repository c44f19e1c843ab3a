"""The late fusion rules, and the letter study."""

import struct

import cv2
import numpy as np
import pytest
from avfuse.audio.htk_mfcc import htk_mfcc
from avfuse.corpora.avletters import read_pictures
from avfuse.fusion.late import Rule
from avfuse.fusion.learned import LearnedRule
from avfuse.io.tables import read_ark, write_matrices
from avfuse.io.text import read_table
from clips import sentence
from conftest import avfuse, error_rates
from scipy.io import savemat

AUDIO, VIDEO = np.array([0.7, 0.2, 0.1]), np.array([0.05, 0.45, 0.5])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule("audio"), AUDIO),
        (Rule("video"), VIDEO),
        (Rule("max"), [0.7, 0.45, 0.5]),
        (Rule("min"), [0.05, 0.2, 0.1]),
        (Rule("product", 2, 1), AUDIO**2 * VIDEO),
        (Rule("sum", 0.3, 0.7), 0.3 * AUDIO + 0.7 * VIDEO),
        (Rule("hybrid", threshold=AUDIO.std() - 0.01), AUDIO * VIDEO),
        (Rule("hybrid", threshold=AUDIO.std() + 0.01), AUDIO + VIDEO),
    ],
)
def test_rules(rule, expected):
    np.testing.assert_allclose(np.exp(rule(np.log(AUDIO) - 900, np.log(VIDEO))), expected / np.sum(expected))


def test_late_command(tmp_path):
    for name, scores in (("a", AUDIO), ("v", VIDEO)):
        write_matrices(f"ark,t:{tmp_path}/{name}", [("u", scores)])
    (tmp_path / "classes").write_text("x\ny\nz\n")
    common = [f"ark:{tmp_path}/a", f"ark:{tmp_path}/v", "--probabilities", "--classes", tmp_path / "classes"]
    assert [avfuse("late", *common, "--rule", rule, "--beta", "3").stdout for rule in ("product", "sum")] == [
        "u y\n",
        "u z\n",
    ]
    assert "replace the input" in avfuse("late", *common, "--posteriors", common[0], fails=True).stderr


def test_nbest_fusion(demo_work):
    folders = [demo_work / "exp/audio/decode_test/white_-10", demo_work / "exp/video/decode_test/clean"]
    text = read_table(demo_work / "data/test/text")

    def right(rule):
        lines = avfuse(
            "late-nbest", *folders, demo_work / "data/lang/words.txt", "--rule", rule, "--beta", "2"
        ).stdout.splitlines()
        return sum(text[key] == words for key, words in (line.split(maxsplit=1) for line in lines))

    assert right("product") > right("audio")


def test_a_learned_rule_ignores_a_classifier_that_has_failed():
    random = np.random.default_rng(0)
    truth = random.integers(10, size=600)

    def scores(*skills):
        return np.stack(
            [
                scale * (random.normal(size=(600, 10)) + skill * np.eye(10)[truth])
                for skill, scale in zip(skills, (30, 1), strict=True)
            ],
            1,
        )

    rule = LearnedRule([scores(4, 2.5), scores(0, 2.5), scores(4, 0)], truth)
    for fresh in (scores(4, 2.5), scores(0, 2.5), scores(4, 0)):
        assert (rule(fresh).argmax(axis=1) == truth).mean() > (fresh.argmax(axis=2) == truth[:, None]).mean(
            axis=0
        ).max() - 0.06


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    """Four synthetic words in AVLetters' layout, one clip of which is too short for a nine-state HMM."""
    folder = tmp_path_factory.mktemp("avletters")
    for part in ("Lips", "Audio/mfcc/Clean"):
        (folder / part).mkdir(parents=True)
    config = {"TARGETKIND": "MFCC_E", "TARGETRATE": "200000", "CEPLIFTER": "0", "NUMCHANS": "24"}
    for talker in range(3):
        for letter, word in zip("ABCD", ("move", "show", "fees", "maps"), strict=True):
            for repetition in (1, 2, 3):
                pictures, samples = sentence([word], talker, (talker, letter, repetition))
                crops = np.array([cv2.resize(picture[85:145, 40:120], (80, 60)) for picture in pictures])
                crops = crops[::5] if (talker, letter) == (0, "A") else crops
                name = f"{letter}{repetition}_Talker{talker}"
                savemat(folder / "Lips" / f"{name}-lips.mat", {"vid": np.array([crop.ravel("F") for crop in crops]).T})
                np.testing.assert_array_equal(read_pictures(folder / "Lips" / f"{name}-lips.mat"), crops)
                frames = htk_mfcc(32768 * samples, 16000, config)
                header = struct.pack(">iihh", len(frames), 200000, 52, 6 | 0o100)
                (folder / "Audio/mfcc/Clean" / f"{name}.mfcc").write_bytes(header + frames.astype(">f4").tobytes())
    return folder


@pytest.mark.parametrize("config", ["paper", "default"])
def test_letter_study(letters, tmp_path, config):
    options = ["--config", config, "--snrs=-25", "--noisy-copies", "1"]
    assert (
        "approximation"
        in avfuse("run", "--corpus", "avletters", "--data", letters, "--work", tmp_path, *options).stdout
    )
    rates = error_rates(tmp_path)
    rules = {"audio", "video", "max", "min", "product", "sum", "hybrid"}
    assert {system for system, _ in rates} == rules | ({"fused"} if config == "default" else set())
    assert rates["audio", "inf"] < 20 and rates["audio", "-25"] > 50
    for fusion in {"product", "sum", "hybrid", "fused"} & {system for system, _ in rates}:
        assert rates[fusion, "inf"] < 20, fusion
        assert rates[fusion, "-25"] < rates["audio", "-25"] - 15, fusion
    if config == "default":  # either stream alone would fail one of these
        faulty = error_rates(tmp_path, "details.tsv")
        assert faulty["fused_faulty_video", "inf"] < faulty["video_faulty_video", "inf"] - 15
        assert rates["fused", "-25"] < 20
    scores = dict(read_ark(tmp_path / "exp/video/all/hmm_scores/clean.ark"))
    assert len(scores) == 12
    assert scores["talker0-a3"].max() > -1e3
