"""The recipe with a Hugging Face model. The voices are synthetic, so this checks the plumbing and not the accuracy."""

import json
import os
import shutil
import subprocess
import sys

import avfuse as api
import jiwer
import numpy as np
import pytest
from avfuse.io.media import wav_bytes
from avfuse.lang.spoken import spoken_words
from avfuse.recogniser.formats import as_srt
from clips import WORDS, sentence, write_clip
from conftest import avfuse, error_rates, once, run_folder

pytest.importorskip("transformers")
TINY = ("--audio-model", "openai/whisper-tiny", "--systems", "external_audio,cross_fused", "--visual-units", "0")


@pytest.fixture(scope="session")
def own_words(tmp_path_factory, corpus):
    options = (*TINY, "--pretrained-clips", "100", "--compare", "true")
    return once(tmp_path_factory, "own_words", lambda folder: run_folder(corpus, folder, *options))


@pytest.fixture(scope="module")
def model(own_words, tmp_path_factory):
    return api.load(shutil.copytree(own_words / "model", tmp_path_factory.mktemp("moved") / "model"))


def test_all_three_systems_are_scored_on_what_they_wrote(own_words):
    rates = error_rates(own_words) | error_rates(own_words, "details.tsv")
    text = dict(line.split(" ", 1) for line in (own_words / "data/test/text").read_text().splitlines())
    for system in ("external_unadapted", "external_audio", "cross_fused"):
        lines = (own_words / "exp" / system / "score_test/clean/written.txt").read_text().splitlines()
        found = [" ".join(spoken_words(line.partition(" ")[2])) for line in lines]
        assert rates[system, "inf"] == pytest.approx(100 * jiwer.wer(list(text.values()), found), abs=0.06)
    assert rates["external_audio", "inf"] < rates["external_unadapted", "inf"]


def test_the_lips_leave_the_weights_of_the_sound_alone(own_words):
    audio, fused = (
        json.loads((own_words / "exp" / name / "words.json").read_text()) for name in ("external_audio", "cross_fused")
    )
    assert audio["terms"][:4] == fused["terms"][:4]


def test_the_model_folder_names_nothing_outside_it(own_words):
    files = [path for path in (own_words / "model").rglob("[!.]*") if path.is_file()]
    assert not [path for path in files if path.suffix == ".json" and str(own_words) in path.read_text()]
    assert {path.suffix for path in files if path.parent.name == "encoder"} <= {".json", ".txt", ".safetensors"}


def test_transcribe_writes_offline_what_the_recipe_wrote(own_words, tmp_path):
    key, _, written = (own_words / "exp/external_audio/score_test/clean/written.txt").read_text().partition(" ")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    result = avfuse("transcribe", own_words / "model", own_words / f"data/wav/test/{key}.wav", env=offline)
    assert result.stdout == f"{key} {written.splitlines()[0]}\n"


def test_a_long_recording_has_words_only_where_they_are_said(model, tmp_path):
    speech, random = sentence()[1], np.random.default_rng(0)
    samples = random.normal(0, speech.std() / 100, 33 * 16000).astype(np.float32)
    for start in (1, 12.5, 29):
        samples[int(start * 16000) :][: len(speech)] += speech
    (tmp_path / "long.wav").write_bytes(wav_bytes(samples, 16000))
    result = model.transcribe(tmp_path / "long.wav")
    assert model.transcribe(tmp_path / "long.wav", threads=3) == result
    homes = [
        [start for start in (1, 12.5, 29) if 0 <= word.start - start < len(speech) / 16000] for word in result.words
    ]
    assert all(homes) and {home[0] for home in homes} == {1, 12.5, 29}
    assert all(0 < word.confidence <= 1 and word.start < word.end and word.phones for word in result.words)
    assert result.words[-1].text in as_srt(result) and result.missing == ("face",)


@pytest.mark.parametrize("level", [0, 0.001, 0.2])
def test_silence_and_noise_give_no_words(model, tmp_path, level):
    (tmp_path / "noise.wav").write_bytes(wav_bytes(np.random.default_rng(0).normal(0, level, 48000), 16000))
    assert model.transcribe(tmp_path / "noise.wav", "audio").text == ""


def test_a_clip_is_aligned_and_its_lips_are_used(model, tmp_path):
    write_clip(clip := tmp_path / "clip.mp4", *sentence())
    assert [word.text for word in model.align(clip, " ".join(WORDS)).words] == list(WORDS)
    assert min(share for _, share in model.transcribe(clip).audio_weight) < 1
    assert model.transcribe(clip, "video").words


def test_with_a_grammar_the_model_is_a_stream(corpus, tmp_path):
    run_folder(corpus, tmp_path, *TINY, "--pretrained-clips", "100", "--grammar", "bigram", "--blind", "false")
    assert error_rates(tmp_path)["cross_fused", "inf"] < 50
    assert (tmp_path / "exp/cross_fused/decode_test/clean/lat.1.gz").exists()
    key, _, words = (tmp_path / "exp/cross_fused/score_test/clean/hyp.txt").read_text().splitlines()[0].partition(" ")
    videos = dict(line.split(" ", 1) for line in (tmp_path / "data/test/video.scp").read_text().splitlines())
    assert api.load(tmp_path / "model").transcribe(videos[key]).text == words


def test_other_runs_do_not_load_pytorch():
    code = "import sys, avfuse.steps; avfuse.steps.load_steps(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
