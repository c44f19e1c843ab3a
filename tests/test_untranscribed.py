"""Long recordings, timed transcripts, the layouts of released corpora, and labels from a model."""

import shutil

import jiwer
import numpy as np
import pytest
from avfuse import AvfuseError, load
from avfuse.audio.pauses import clear_pause, utterance_spans
from avfuse.corpora import demo, folder
from avfuse.corpora.cues import read_cues
from avfuse.io.text import read_table
from avfuse.lang.grammar import bigram_arpa
from clips import WORDS, sentence, write_clip
from conftest import error_rates, rows_of, run_folder, step
from praatio import textgrid

SRT = "1\r\n00:00:01,000 --> 00:00:02,500\r\nANNA: <i>Save two</i>\r\nboats. (laughs)\r\n\r\n2\r\n00:00:04,000 --> 00:00:05,000\r\n- Move my fees!\r\n"  # noqa: E501
VTT = "\ufeffWEBVTT\n\nNOTE by hand\n\nfirst\n00:01.000 --> 00:02.500 align:start\n<v Anna>Save two boats.\n\n00:04.000 --> 00:05.000\nSave two boats.\nMove my fees!\n"  # noqa: E501
EXTERNAL = ("--systems", "external_audio,cross_fused", "--blind", "false")


def make_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def keys(corpus):
    return {name: [each.key for each in own] for name, own in corpus.sets.items()}


def save_grid(path, **tiers):
    grid = textgrid.Textgrid(0, 6)
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 6))
    grid.save(str(path), "long_textgrid", True)


@pytest.mark.parametrize("name", ["talk.srt", "talk.en.vtt", "talk.TextGrid"])
def test_timed_transcripts_become_segments(tmp_path, name):
    others = {f"{place}/a/{place}.txt": "show" for place in ("tune", "test")}
    others |= {f"{place}/a/{place}.mp4": "" for place in ("tune", "test")}
    make_files(tmp_path, others | {"train/a/talk.mp4": "", f"train/a/{name}": SRT if "srt" in name else VTT})
    if "TextGrid" in name:
        times = zip((1, 1.5, 2, 2.5, 4, 4.3, 4.6), (1.5, 2, 2.5, 4, 4.3, 4.6, 5), strict=True)
        words = [(*span, word) for span, word in zip(times, (*WORDS, "sil", "move", "my", "fees"), strict=True)]
        save_grid(tmp_path / "train/a" / name, words=words, phones=[(1, 1.1, "S")])
    found = [(each.start, each.end, each.words) for each in folder.prepare(tmp_path).sets["train"]]
    assert found == [(0.6, 2.9, WORDS), (3.6, 5.4, ("move", "my", "fees"))]


def test_unclear_timed_transcripts_are_refused(tmp_path):
    save_grid(tmp_path / "two.TextGrid", notes=[(0, 1, "loud")], anna=[(0, 1, "hello there")])
    make_files(tmp_path, {"empty.srt": "no times here\n", "broken.TextGrid": "File type = nonsense"})
    for name, message in (("two.TextGrid", "notes, anna"), ("empty.srt", "no timed text"), ("broken.TextGrid", "read")):
        with pytest.raises(AvfuseError, match=message):
            read_cues(tmp_path / name)


def test_recordings_are_cut_at_pauses_and_never_too_long():
    speech, random = sentence()[1], np.random.default_rng(0)
    samples = random.normal(0, speech.std() / 30, 16000 * 60).astype(np.float32)
    for start in (3, 6):
        samples[start * 16000 :][: len(speech)] += speech
    samples[20 * 16000 : 50 * 16000] += np.resize(speech[7000:-7000], 30 * 16000)
    first, second, *rest = utterance_spans(samples, 16000)
    assert 2 < first[0] < 3.3 and 4.2 < first[1] <= second[0] < 6.3 and second[1] < 9
    assert rest[0][0] < 20 and rest[-1][1] > 50 and max(end - start for start, end in rest) <= 16
    assert utterance_spans(samples[10 * 16000 : 18 * 16000], 16000) == []


def test_the_level_shows_a_pause_only_where_it_is_clear():
    speech, noise = np.resize(sentence()[1][7000:-7000], 14 * 16000), np.random.default_rng(0).normal(size=14 * 16000)
    paused = speech * (abs(np.arange(len(speech)) / 16000 - 9) > 0.4)
    assert 8.7 < clear_pause(paused + noise * speech.std() / 50, 16000, 5, 13) < 9.3
    assert clear_pause(paused + noise * speech.std(), 16000, 5, 13) is None
    assert clear_pause(paused + noise * speech.std() / 50, 16000, 2, 8) is None
    assert clear_pause(0 * speech, 16000, 5, 13) is None


def lrs(*names):
    return {
        name + suffix: text for name in names for suffix, text in ((".mp4", ""), (".txt", "Text:  IT'S ON\nConf:  4\n"))
    }


def test_lrs2_keeps_its_lists_and_cuts_long_clips_at_its_word_times(tmp_path):
    files = lrs(*(f"mvlrs_v1/main/{n}/00001" for n in (11, 12, 13, 14)), "mvlrs_v1/pretrain/11/00001")
    files["mvlrs_v1/pretrain/11/00001.txt"] += (
        "\nWORD START END ASDSCORE\nIT'S 0.1 0.4 5.1\nON 0.4 0.9 3\nOFF 17 18 2\n"
    )
    lists = {
        "pretrain.txt": "11/00001\n",
        "train.txt": "11/00001\n",
        "val.txt": "12/00001\n",
        "test.txt": "13/00001 NF\n",
    }
    corpus = folder.prepare(make_files(tmp_path, files | lists))
    assert [each.words for each in corpus.sets["train"]] == [("it's", "on"), ("it's", "on"), ("off",)]
    assert (keys(corpus)["tune"], keys(corpus)["test"]) == (["12-00001"], ["13-00001"])
    assert keys(folder.prepare(tmp_path / "mvlrs_v1")) == keys(corpus)


def test_lrs3_tunes_on_talks_that_it_does_not_train_on(tmp_path):
    names = [
        f"{part}/talk{n}/{clip}" for n in range(5) for part, clip in (("pretrain", "00001"), ("trainval", "50001"))
    ]
    sets = folder.prepare(make_files(tmp_path, lrs(*names, "test/other/00001"))).sets
    assert [len(own) for own in sets.values()] == [8, 1, 1]
    assert sets["tune"][0].speaker not in {each.speaker for each in sets["train"]}


def test_tcd_timit_has_its_speaker_independent_split(tmp_path):
    files = {
        f"volunteers/{talker}/Clips/{camera}/{name}": text
        for talker in ("01M", "02M", "08F", "27M")
        for camera in ("straightcam", "30degcam")
        for name, text in (("sa1.mp4", ""), ("sa1.wav", ""), ("SA1.txt", "3050 5723 she\n5723 10337 had\n"))
    }
    corpus = folder.prepare(make_files(tmp_path, files))
    (tested,) = corpus.sets["test"]
    assert (tested.key, tested.words, tested.sound.name) == ("08F-sa1", ("she", "had"), "sa1.wav")
    assert sorted(keys(corpus)["train"] + keys(corpus)["tune"]) == ["01M-sa1", "02M-sa1"]


@pytest.fixture(scope="module")
def lecture(tmp_path_factory):
    """One long recording without a transcript, its sentences, and their grammar."""
    root, random = tmp_path_factory.mktemp("lecture"), np.random.default_rng(0)
    said = [tuple(random.choice(list(slot)) for slot in demo.WORDS) for _ in range(40)]
    pictures, sounds = zip(*(sentence(words, 1, seed) for seed, words in enumerate(said)), strict=True)
    write_clip(root / "talk.mp4", [each for own in pictures for each in own], np.concatenate(sounds))
    (root / "words.arpa").write_text(bigram_arpa(said))
    return root, said


def test_a_recording_alone_gives_a_model_and_no_accuracy(demo_work, lecture, tmp_path):
    (root, said), work = lecture, tmp_path / "work"
    options = ("--audio-model", demo_work / "exp/tri_audio", *EXTERNAL)
    assert "needs --arpa" in run_folder(root, work, *options, fails=True).stderr
    printed = run_folder(root, work, *options, "--arpa", root / "words.arpa").stdout
    labels = [line.partition(" ")[2] for line in read_table(work / "data/labelled/sureness").values()]
    assert jiwer.wer([" ".join(words) for words in said], labels) < 0.05
    assert rows_of(work / "results.tsv") == rows_of(work / "details.tsv") == []
    assert {row["set"] for row in rows_of(work / "model_labelled.tsv")} == {"tune", "test"}
    for text in (printed, (work / "report.html").read_text()):
        assert "This is not accuracy" in text and "Word error rate" not in text
    assert load(work / "model").transcribe(write_clip(tmp_path / "new.mp4", *sentence())).text == " ".join(WORDS)


def test_transcribed_sets_are_scored_and_the_test_set_is_never_labelled(demo_work, corpus, lecture, tmp_path):
    (root, _), data, work = lecture, tmp_path / "data", tmp_path / "work"
    shutil.copytree(corpus / "talker1", data / "test/anna")
    shutil.copytree(corpus / "talker2", data / "tune/ben")
    shutil.copytree(root, data / "train/cleo")
    (data / "test/anna/clip01.txt").unlink()
    run_folder(data, work, "--audio-model", demo_work / "exp/tri_audio", *EXTERNAL, "--arpa", root / "words.arpa")
    assert error_rates(work)["cross_fused", "inf"] < 20
    assert read_table(work / "data/train/model_labelled").keys() == read_table(work / "data/train/text").keys()
    assert {row["utterance"] for row in rows_of(work / "irregular.tsv") if row["set"] == "test"} == {"anna-clip01"}
    assert not [key for key in read_table(work / "exp/labelling/known/text") if key.startswith("anna")]


def test_whisper_labels_real_speech_within_a_grammar(real, tmp_path):
    pytest.importorskip("transformers")
    from avfuse.corpora.grid import SLOTS, words_in

    clips = sorted((real / "grid/s1").glob("*.mp4"))[::150]
    (tmp_path / "clips").mkdir()
    for clip in clips:
        shutil.copy(clip, tmp_path / "clips")
    random = np.random.default_rng(0)
    (tmp_path / "lm").write_text(bigram_arpa([[random.choice(slot) for slot in SLOTS] for _ in range(5000)]))
    step("steps/cut_recordings.sh", tmp_path / "clips", tmp_path / "cut")
    step("steps/fetch_model.sh", "--audio-model", "openai/whisper-tiny", tmp_path / "tiny")
    step("steps/label_words.sh", "--arpa", tmp_path / "lm", tmp_path / "cut/train", tmp_path / "tiny", tmp_path / "out")
    sure = read_table(tmp_path / "out/text")
    assert len(sure) >= len(clips) / 2
    assert jiwer.wer([" ".join(words_in(key.split("-")[0])) for key in sure], list(sure.values())) < 0.15
