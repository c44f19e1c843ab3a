"""Recognition and alignment of files as they really come, with the demo's model."""

import json
import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
from avfuse import AvfuseError, load
from avfuse.io.media import probe, read_frames, wav_bytes
from clips import WORDS, on_canvas, sentence, write_clip
from conftest import avfuse, kaldi

PICTURES, SAMPLES = sentence()
TEXT = " ".join(WORDS)
BLANK = np.full_like(PICTURES[0], 128)


@pytest.fixture(scope="module")
def model(demo_work, tmp_path_factory):
    """A copy elsewhere: nothing in it may point back to the work folder."""
    folder = tmp_path_factory.mktemp("moved") / "it's a $model é JOB"
    shutil.copytree(demo_work / "model", folder)
    assert not any(bytes(demo_work) in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return folder


@pytest.fixture(scope="module")
def recogniser(model):
    return load(model)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "x 2.mp4", PICTURES, SAMPLES)


@pytest.fixture(scope="module")
def starts(recogniser, clip):
    return [word.start for word in recogniser.transcribe(clip).words]


def with_second_face(picture):
    canvas = on_canvas(picture, 400, 200, 1)
    canvas[10:90, 10:90] = cv2.resize(PICTURES[0], (80, 80))
    return canvas


VIDEOS = {
    "29.97.mp4": {"fps": Fraction(30000, 1001)},
    "30.mov": {"fps": 30, "rate": 44100, "layout": "stereo"},
    "60.mkv": {"fps": 60, "audio": "flac"},
    "variable.mp4": {"times": np.cumsum(np.r_[0, np.tile([0.02, 0.06, 0.04], len(PICTURES) // 3)])},
    "vp9.webm": {"video": "libvpx-vp9", "audio": "libopus", "rate": 48000},
    "mjpeg.avi": {"video": "mjpeg", "pixels": "yuvj420p", "audio": "pcm_s16le"},
    "mpeg1.mpg": {"video": "mpeg1video", "audio": "mp2", "rate": 44100, "layout": "stereo"},
    "10bit.mkv": {"pixels": "yuv420p10le"},
    "phone.mp4": {"pictures": [np.rot90(picture, 1) for picture in PICTURES], "rotation": -90},
    "anamorphic.mp4": {"pictures": [cv2.resize(picture, (100, 160)) for picture in PICTURES], "aspect": Fraction(8, 5)},
    "1080p.mp4": {"pictures": [on_canvas(picture, 1920, 1080, 5) for picture in PICTURES]},
    "grey opening.mp4": {"pictures": [BLANK] * 4 + PICTURES[4:]},
    "two faces.mp4": {"pictures": [with_second_face(picture) for picture in PICTURES]},
    "late sound.mkv": {"delay": 0.2, "audio": "pcm_s16le"},
    "short sound.mp4": {"samples": SAMPLES[:-3200]},
    "quiet.mkv": {"samples": SAMPLES / 300, "audio": "pcm_f32le"},
}


@pytest.mark.parametrize("name", VIDEOS)
def test_video_forms(recogniser, starts, tmp_path, name):
    path = write_clip(tmp_path / name, **{"pictures": PICTURES, "samples": SAMPLES} | VIDEOS[name])
    for streams in ("both", "audio", "video"):
        result = recogniser.transcribe(path, streams)
        assert (result.text, result.missing) == (TEXT, ())
        assert [word.start for word in result.words] == pytest.approx(starts, abs=0.07)


SOUNDS = {
    "8k.wav": {"audio": "pcm_s16le", "rate": 8000},
    "float.wav": {"audio": "pcm_f32le", "rate": 48000, "layout": "stereo"},
    "a.flac": {"audio": "flac", "rate": 22050},
    "a.opus": {"audio": "libopus", "rate": 48000},
}


@pytest.mark.parametrize("name", [*SOUNDS, "a.sph"])
def test_sound_forms(recogniser, tmp_path, name):
    if name in SOUNDS:
        write_clip(tmp_path / name, None, SAMPLES, **SOUNDS[name])
    else:
        kaldi("sox", "-t", "wav", "-", tmp_path / name, data=wav_bytes(SAMPLES, 16000))
    result = recogniser.transcribe(tmp_path / name)
    assert (result.text, result.missing) == (TEXT, ("face",))


@pytest.mark.parametrize(
    ("pictures", "samples", "missing"),
    [(PICTURES, None, "sound"), (PICTURES, 0 * SAMPLES, "sound"), ([BLANK] * len(PICTURES), SAMPLES, "face")],
)
def test_one_stream_stands_in_for_the_other(recogniser, tmp_path, pictures, samples, missing):
    result = recogniser.transcribe(write_clip(tmp_path / "a.mp4", pictures, samples))
    assert (result.text, result.missing) == (TEXT, (missing,))


def test_weights_follow_noise_that_starts_mid_sentence(recogniser, tmp_path):
    noisy, half = SAMPLES / 4, len(SAMPLES) // 2
    noisy[half:] += np.random.default_rng(0).normal(0, 0.15, len(noisy) - half)
    result = recogniser.transcribe(write_clip(tmp_path / "a.mp4", PICTURES, noisy))
    times, shares = np.array(result.audio_weight).T
    assert result.text == TEXT
    assert shares[times < half / 16000 - 0.2].mean() > shares[times > half / 16000 + 0.2].mean()


def test_a_hidden_mouth_loses_its_weight(recogniser, tmp_path):
    noisy = SAMPLES / 4 + np.random.default_rng(0).normal(0, 0.02, len(SAMPLES))
    covered = [picture.copy() for picture in PICTURES]
    seen = recogniser.transcribe(write_clip(tmp_path / "a.mp4", PICTURES, noisy))
    _, centre, width = seen.mouths[0]
    for picture in covered:
        cv2.circle(picture, (round(centre.real), round(centre.imag)), round(0.45 * width), 90, -1)
    hidden = recogniser.transcribe(write_clip(tmp_path / "b.mp4", covered, noisy))
    before, after = (1 - np.array(each.audio_weight)[:, 1].mean() for each in (seen, hidden))
    assert hidden.text == TEXT and not hidden.missing
    assert after < before / 2


@pytest.mark.parametrize("name", ["a.mp4", "faststart.mp4", "a.mkv", "a.avi"])
def test_truncated_video_is_an_error(recogniser, tmp_path, name):
    options = {"movflags": "faststart"} if "fast" in name else {}
    path = write_clip(tmp_path / name, PICTURES * 2, np.tile(SAMPLES, 2), options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(AvfuseError, match="truncated"):
        recogniser.transcribe(path)


def test_limits_are_checked_before_decoding(recogniser, tmp_path):
    with pytest.raises(AvfuseError, match="limit of 4 hours"):
        recogniser.transcribe(write_clip(tmp_path / "long.mkv", PICTURES, None, times=[0, 5 * 3600]))
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1\nFRAME\n")
    with pytest.raises(AvfuseError, match=r"huge\.y4m"):
        recogniser.transcribe(tmp_path / "huge.y4m")


def test_a_bad_file_does_not_stop_the_others(model, clip, tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    empty = write_clip(tmp_path / "empty.mp4", [BLANK] * 9, None)
    result = avfuse("transcribe", model, tmp_path / "junk.mp4", clip, empty, tmp_path / "absent.mp4", fails=True)
    assert result.stdout == f"x%202 {TEXT}\n"
    assert [
        name in result.stderr for name in ("junk.mp4: not a readable", "no sound and no face", "absent.mp4: No such")
    ] == [True] * 3


def test_long_recordings_are_split_and_aligned(recogniser, tmp_path):
    sentences = [("move", "my", "maps"), WORDS, ("show", "four", "toys"), ("leave", "these", "fees")] * 7
    parts = [sentence(words, seed=number) for number, words in enumerate(sentences)]
    path = write_clip(
        tmp_path / "long.mkv",
        [p for pictures, _ in parts for p in pictures],
        np.concatenate([s for _, s in parts]),
        audio="flac",
    )
    result = recogniser.transcribe(path)
    assert result.duration > 40
    assert [tuple(word.text for word in segment.words) for segment in result.segments] == sentences
    aligned = recogniser.align(path, result.text)
    assert [word.start for word in aligned.words] == pytest.approx([word.start for word in result.words], abs=0.1)


def test_formats(model, clip, tmp_path):
    result = json.loads(
        avfuse("transcribe", model, clip, "--format", "json", "--lattices", f"ark:{tmp_path}/lat").stdout
    )
    assert [phone["text"] for phone in result["words"][0]["phones"]] == ["S", "EY", "V"]
    assert all(0.5 < word["confidence"] <= 1 and word["start"] < word["end"] for word in result["words"])
    assert len(kaldi("lattice-best-path", f"ark:{tmp_path}/lat", "ark,t:-").split()) == 4
    first = result["words"][0]
    ctm = avfuse("transcribe", model, clip, "--format", "ctm").stdout.splitlines()
    assert ctm[0].split()[:5] == ["x%202", "1", f"{first['start']:.2f}", f"{first['end'] - first['start']:.2f}", "save"]
    srt = avfuse("transcribe", model, clip, "--format", "srt", "--render", tmp_path / "shown.mp4").stdout.splitlines()
    assert (srt[0], srt[1][:12], srt[2]) == ("1", f"00:00:00,{round(1000 * first['start']):03}", TEXT)
    assert len(list(read_frames(tmp_path / "shown.mp4"))) == len(PICTURES)
    assert probe(tmp_path / "shown.mp4").sample_rate
    avfuse("align", model, clip, "--text", "Save two boats.", "--format", "textgrid", "--output-dir", tmp_path)
    grid = (tmp_path / "x 2.TextGrid").read_text()
    assert [f'text = "{name}"' in grid for name in ("boats", "OW")] == [True, True]


def test_word_times_match_kaldis(recogniser, model, clip, tmp_path):
    result = recogniser.transcribe(clip)
    lattice = kaldi("lattice-1best", "--acoustic-scale=0.1", "ark:-", "ark:-", data=b"u " + result.segments[0].lattice)
    kaldi("lattice-best-path", "ark:-", "ark:/dev/null", f"ark:{tmp_path}/ali", data=lattice)
    ctm = (
        kaldi("ali-to-phones", "--ctm-output", model / "hmm/final.mdl", f"ark:{tmp_path}/ali", "-")
        .decode()
        .splitlines()
    )
    assert [phone.start for phone in result.phones] == pytest.approx(
        [float(row[2]) for row in map(str.split, ctm) if row[4] != "1"]
    )


def test_align_takes_new_words_from_cmudict(recogniser, clip):
    assert recogniser.align(clip, "save too boats").text == "save too boats"
    with pytest.raises(AvfuseError, match="zzyxw"):
        recogniser.align(clip, "save zzyxw")


def test_damaged_and_future_models_are_refused(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    manifest = json.loads((copy / "model.json").read_text())
    for change, message in (
        ({"format": 99}, "upgrade avfuse"),
        ({"files": {"../x": 1}}, "leaves the folder"),
        ({"files": {"face.mat": 1}}, "truncated"),
    ):
        (copy / "model.json").write_text(json.dumps(manifest | change))
        with pytest.raises(AvfuseError, match=message):
            load(copy)


def test_many_files_on_two_cores_give_what_one_core_gives(model, clip, tmp_path):
    files = [shutil.copy(clip, tmp_path / f"{name}.mp4") for name in "edcba"]
    files[2].write_bytes(b"no video")
    one, two = (avfuse("transcribe", model, *files, "--format", "json", "--threads", n, fails=True) for n in (1, 2))
    assert (two.stdout, two.stderr) == (one.stdout, one.stderr)
    assert [json.loads(line)["text"] for line in two.stdout.splitlines()] == [TEXT] * 4
    assert "c.mp4" in two.stderr
