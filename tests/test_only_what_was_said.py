"""Silence, parts of sentences, other speech and wrong transcripts, with models of both formats."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from avfuse import AvfuseError, load
from avfuse.corpora.grid import words_in
from avfuse.io.media import sound_blocks, wav_bytes
from avfuse.io.text import read_table
from avfuse.recogniser.confidence import Calibration, fit_weights, predictors
from avfuse.recogniser.slots import sentences_in
from avfuse.recogniser.verdict import jumps
from clips import WORDS, sentence, write_clip
from conftest import avfuse
from praatio import textgrid

FORMAT_1 = Path(__file__).parent / "format1/model"
STREAMS = ("both", "audio", "video")
PICTURES, SAMPLES = sentence()
TEXT = " ".join(WORDS)


@pytest.fixture(scope="module", params=["format 1", "current"])
def model(request):
    return FORMAT_1 if request.param == "format 1" else request.getfixturevalue("demo_work") / "model"


@pytest.fixture(scope="module")
def recogniser(model):
    return load(model)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "take 2.mp4", PICTURES, SAMPLES)


@pytest.fixture(scope="module")
def grid(real):
    return load(real / "models/avfuse_format1")


def room_tone(seconds, slope, level):
    white = np.random.default_rng(0).normal(size=16000 * seconds)
    noise = np.fft.irfft(np.fft.rfft(white) * (np.fft.rfftfreq(len(white), 1 / 16000) + 5) ** slope)
    return (level * noise / noise.std()).astype(np.float32)


def write_wav(path, samples):
    path.write_bytes(wav_bytes(samples, 16000))
    return path


@pytest.mark.parametrize(
    ("seconds", "slope", "level"), [(2, 0, 0.2), (2, -0.5, 0.001), (2, -1, 0.02), (25, -0.5, 0.01), (2, 0, 0)]
)
def test_room_tone_has_no_words(recogniser, tmp_path, seconds, slope, level):
    result = recogniser.transcribe(write_wav(tmp_path / "a.wav", room_tone(seconds, slope, level)))
    assert (result.text, result.unrecognised) == ("", ())


@pytest.mark.parametrize("streams", STREAMS)
def test_a_still_face_has_no_words(recogniser, tmp_path, streams):
    grain = np.random.default_rng(0).normal(0, 4, (50, *PICTURES[0].shape))
    path = write_clip(tmp_path / "a.mp4", (PICTURES[0] + grain).clip(0, 255).astype("u1"), room_tone(2, -0.5, 0.01))
    result = recogniser.transcribe(path, streams)
    assert (result.text, result.unrecognised, result.missing) == ("", (), ())


@pytest.mark.parametrize("streams", STREAMS)
def test_a_cut_sentence_gives_the_words_heard(recogniser, clip, tmp_path, streams):
    _, second, last = (round(25 * word.start) for word in recogniser.transcribe(clip).words)
    head = write_clip(tmp_path / "head.mp4", PICTURES[:last], SAMPLES[: 640 * last])
    tail = write_clip(tmp_path / "tail.mp4", PICTURES[second:], SAMPLES[640 * second :])
    assert [recogniser.transcribe(path, streams).text for path in (head, tail)] == ["save two", "two boats"]


@pytest.mark.parametrize("streams", STREAMS)
def test_two_sentences_in_a_short_file(recogniser, clip, tmp_path, streams):
    words = recogniser.transcribe(clip).words
    first, last = round(25 * words[0].start) - 2, round(25 * words[-1].end) + 2
    path = write_clip(tmp_path / "a.mp4", PICTURES[first:last] * 2, np.tile(SAMPLES[640 * first : 640 * last], 2))
    result = recogniser.transcribe(path, streams)
    assert result.duration < 1.5 * recogniser.model.use.longest
    assert [" ".join(word.text for word in each.words) for each in result.segments] == [TEXT, TEXT]


@pytest.mark.parametrize(
    ("text", "pause", "expected"), [("a b b c", 0, True), ("a b b c", 0.3, False), ("b c a b", 0, False)]
)
def test_nobody_jumps_between_sentences_without_a_pause(text, pause, expected):
    words = [SimpleNamespace(text=word, start=n, end=n + 1 - pause) for n, word in enumerate(text.split())]
    assert jumps(words, ["a", "b", "c"]) == expected


def test_sentences_are_found_among_parts():
    slots = [("a", "b"), ("c",), ("a", "d")]
    assert sentences_in(list("cdacabcb"), slots) == [range(2), range(2, 5), range(5, 7), range(7, 8)]


@pytest.mark.parametrize(
    ("text", "place"), [("save four boats", '"four'), ("leave these fees", '"leave'), ("save two", "two")]
)
def test_align_names_the_place_that_does_not_fit(recogniser, clip, text, place):
    with pytest.raises(AvfuseError, match=rf"does not fit .*{place}.* from \d\.\d\d s to"):
        recogniser.align(clip, text)


def test_align_refuses_words_in_room_tone(recogniser, tmp_path):
    with pytest.raises(AvfuseError, match="does not fit"):
        recogniser.align(write_wav(tmp_path / "a.wav", room_tone(2, -0.5, 0.01)), TEXT)


def test_other_speech_is_reported(real):
    clips = sorted((real / "talkers").glob("*/sx*.mp4"))[::35]
    result = avfuse("transcribe", real / "models/avfuse_format1", *clips, "--format", "json")
    for clip, line in zip(clips, map(json.loads, result.stdout.splitlines()), strict=True):
        assert line["unrecognised"] and f"{clip}: could not recognise" in result.stderr
        assert all(word["confidence"] <= 0.5 for word in line["words"])


@pytest.mark.parametrize("streams", ["both", "audio"])
def test_strangers_are_transcribed_and_aligned(real, grid, streams):
    for path in sorted((real / "faces").glob("??????.mpg")):
        text = " ".join(words_in(path.stem))
        assert len(grid.transcribe(path, streams).words) == 6
        assert grid.align(path, text, streams).text == text


def test_the_right_text_aligns_in_loud_noise(real, grid, tmp_path):
    speech, noise = (
        np.concatenate(list(sound_blocks(real / name, 16000))) for name in ("grid/s1/bbaz7a.mp4", "noise/babble_1.flac")
    )
    noisy = speech / speech.std() + 1.8 * noise[: len(speech)] / noise.std()
    path, text = write_wav(tmp_path / "a.wav", noisy / 20), " ".join(words_in("bbaz7a"))
    assert grid.align(path, text).text == text
    assert len(grid.transcribe(path).words) == 6


def test_calibration_recovers_the_true_probabilities():
    random = np.random.default_rng(0)
    rows = np.array([predictors(*row) for row in random.uniform(0, [1, 4, 4], (4000, 3))])
    truth = 1 / (1 + np.exp(-rows @ [2, 0.3, -0.8, 0]))
    fitted = Calibration(fit_weights(rows, random.random(len(rows)) < truth))
    assert [fitted.confidence(row) for row in rows] == pytest.approx(truth, abs=0.08)


@pytest.mark.parametrize(("streams", "system"), [("both", "fused"), ("audio", "audio"), ("video", "video")])
def test_transcribe_is_the_system_that_was_scored(demo_work, streams, system):
    recogniser, videos = load(demo_work / "model"), read_table(demo_work / "data/test/video.scp")
    scored = read_table(demo_work / f"exp/{system}/score_test/clean/hyp.txt")
    assert {key: recogniser.transcribe(path, streams).text for key, path in videos.items()} == scored
    assert recogniser.model.calibrations[streams].misfit is not None


def test_a_speaker_adapted_model_gets_a_second_pass(tmp_path, caplog):
    copy = shutil.copytree(FORMAT_1, tmp_path / "model")
    for name in ("hmm", "audio1"):
        shutil.copy(copy / name / "final.mdl", copy / name / "final.alimdl")
    path = write_wav(tmp_path / "a.wav", np.concatenate([sentence(seed=seed)[1] for seed in range(10)]))
    with caplog.at_level("INFO", "avfuse"):
        assert load(copy).transcribe(path).text.split() == list(WORDS) * 10
    assert "gmm-est-fmllr" in caplog.text


@pytest.mark.parametrize("damage", ["missing", "cut", "changed"])
def test_every_damaged_file_is_named(model, tmp_path, damage):
    copy = shutil.copytree(model, tmp_path / "model")
    if model == FORMAT_1 and damage == "changed":
        pytest.skip("format 1 has no checksums")
    for name in json.loads((copy / "model.json").read_text())["files"]:
        path, data = copy / name, (copy / name).read_bytes()
        path.unlink()
        if data and damage != "missing":
            half = len(data) // 2
            path.write_bytes(
                data[:half] if damage == "cut" else data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]
            )
        with pytest.raises(AvfuseError, match=name):
            load(copy)
        path.write_bytes(data)


@pytest.mark.parametrize("manifest", ["", "[]", '{"format": 2}', '{"format": 2, "files": {}, "streams": 1}'])
def test_a_damaged_manifest_gets_a_message(tmp_path, manifest):
    (tmp_path / "model.json").write_text(manifest)
    with pytest.raises(AvfuseError, match=r"damaged|not valid JSON"):
        load(tmp_path)


def test_windows_line_ends_are_no_damage(model, clip, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    for path in [*copy.rglob("*.json"), *copy.rglob("*.txt")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(copy).transcribe(clip).text == TEXT


def test_outputs_replace_nothing_of_the_users(clip, tmp_path):
    other = shutil.copy(clip, tmp_path / "other.mp4")
    for option, name in (("--render", other), ("--lattices", f"ark:{other}"), ("--lattices", f"ark:{clip}")):
        assert "would replace" in avfuse("transcribe", FORMAT_1, clip, option, name, fails=True).stderr
    assert other.read_bytes() == clip.read_bytes()


def test_an_output_folder_keeps_the_users_files(clip, tmp_path):
    options, result = ("--format", "textgrid", "--output-dir", tmp_path), tmp_path / "take 2.TextGrid"
    avfuse("transcribe", FORMAT_1, clip, *options)
    avfuse("align", FORMAT_1, clip, "--text", "save too boats", *options)
    assert [x.label for x in textgrid.openTextgrid(result, False).getTier("words")] == ["save", "too", "boats"]
    result.write_text("corrected by hand")
    assert "did not write" in avfuse("transcribe", FORMAT_1, clip, *options, fails=True).stderr
    assert result.read_text() == "corrected by hand"
