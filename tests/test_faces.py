"""Several faces, moving heads and cuts; who is speaking; and the offset between sound and picture."""

import json
from pathlib import Path

import cv2
import numpy as np
import pysubs2
import pytest
from avfuse import AvfuseError, load
from avfuse.corpora.demo import draw_face
from avfuse.io.media import Frame, read_frames
from avfuse.io.tables import ark_writer, read_ark
from avfuse.io.text import read_table
from avfuse.recogniser.formats import as_srt, as_vtt
from avfuse.recogniser.transcript import Face, Segment, Transcript, Word
from avfuse.vision.cast import Cast, main_mouths
from avfuse.vision.regions import MouthFinder
from avfuse.vision.scenes import FaceTracker
from clips import WORDS, on_canvas, sentence, write_clip
from conftest import avfuse, rows_of, step

FORMAT_1 = Path(__file__).parent / "format1/model"
OTHER, MOUTHED = ("move", "my", "fees"), ("show", "four", "maps")


def scenes_of(images):
    return list(FaceTracker().scenes(Frame(n / 25, image) for n, image in enumerate(images)))


def beside(left, right, count):
    return [np.hstack([left[min(n, len(left) - 1)], right[min(n, len(right) - 1)]]) for n in range(count)]


@pytest.fixture(scope="module")
def recogniser(demo_work):
    return load(demo_work / "model")


@pytest.fixture(scope="module")
def dialogue(tmp_path_factory):
    """Left, right and left speak in turn, while the other mouths something else."""
    pictures, sounds = [], []
    for words, is_left in ((WORDS, True), (OTHER, False), (OTHER, True)):
        own, samples = sentence(words, 1 if is_left else 2)
        mute = sentence(MOUTHED, 2 if is_left else 1, 3)[0]
        pictures += beside(*((own, mute) if is_left else (mute, own)), len(own))
        sounds.append(samples)
    return write_clip(tmp_path_factory.mktemp("dialogue") / "dialogue.mp4", pictures, np.concatenate(sounds))


@pytest.mark.parametrize(("width", "height", "zoom"), [(1280, 720, 0.5), (1920, 1080, 6), (360, 640, 1)])
def test_faces_of_any_size_are_found(width, height, zoom):
    (mouth,) = main_mouths(scenes_of([on_canvas(draw_face(1), width, height, zoom)]))
    assert abs(mouth.centre - complex(width / 2, height / 2 + 31 * zoom)) < 5 * zoom


def test_a_face_that_fills_the_picture_is_found():
    (mouth,) = main_mouths(scenes_of([cv2.resize(draw_face(1)[30:140, 25:135], (220, 220))]))
    assert abs(mouth.centre - (110 + 162j)) < 10


def test_a_cut_to_something_else_has_no_mouth():
    wall = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 255, (160, 160), np.uint8), (0, 0), 2)
    scenes = scenes_of([draw_face(1)] * 5 + [wall] * 40 + [draw_face(1, shift=20 + 5j)] * 5)
    assert [list(scene.mouths) for scene in scenes] == [[1]] * 5 + [[]] * 40 + [[1]] * 5


def test_a_hidden_face_is_not_replaced_by_the_one_beside_it():
    talking, still = sentence()[0], draw_face(2)
    talking[20:26] = [np.full_like(still, 80)] * 6
    scenes = scenes_of(beside([still], talking, len(talking)))
    assert len(Cast(scenes).faces()) == 2
    assert all(mouth.centre.real > 160 for mouth in main_mouths(scenes) if mouth.confidence)


def test_mouths_are_found_in_the_wild(real):
    labels, near = rows_of(real / "wild/mouth_centres.tsv"), []
    for clip in sorted({row["clip"] for row in labels}):
        mouths = main_mouths(list(MouthFinder().scenes(real / "wild" / clip)))
        for row in (row for row in labels if row["clip"] == clip):
            error = abs(mouths[int(row["frame"])].centre - complex(float(row["x"]), float(row["y"])))
            near.append(error < 0.25 * float(row["mouth_width"]))
    assert np.mean(near) >= 0.92


def test_real_people_keep_their_numbers(real):
    scenes = list(MouthFinder().scenes(real / "wild/two_people.mp4"))
    assert len(Cast(scenes).faces()) == 2
    clips = [real / "talkers" / name / "sa1.mp4" for name in ("fjas0", "fjwb0", "fjas0")]
    parts = [[frame.image.copy() for frame in read_frames(clip, start, start + 1)] for start, clip in enumerate(clips)]
    scenes = scenes_of([image for part in parts for image in part])
    assert [list(scenes[n].mouths) for n in (20, 45, 70)] == [[1], [2], [1]]


def test_a_jump_cut_between_sittings_keeps_both_numbers(real):
    def sitting(sentences):
        clips = [real / "talkers" / name for name in sentences]
        return beside(*([frame.image.copy() for frame in read_frames(clip, 0, 1)] for clip in clips), 25)

    before = sitting(["fcmh0/si2084.mp4", "fjre0/sx216.mp4"])
    scenes = scenes_of(before + sitting(["fcmh0/sx14.mp4", "fjre0/si1587.mp4"]))
    assert [sorted(scenes[n].mouths) for n in (20, 45)] == [[1, 2], [1, 2]]


def test_each_word_has_its_speakers_face(demo_work, dialogue, tmp_path):
    call = ("transcribe", demo_work / "model", dialogue, "--format")
    result = json.loads(avfuse(*call, "json", "--render", tmp_path / "drawn.mp4").stdout)
    assert [(word["text"], word["face"]) for word in result["words"]] == [
        (word, face) for words, face in ((WORDS, 1), (OTHER, 2), (OTHER, 1)) for word in words
    ]
    assert [(face["id"], round(face["x"] / 80)) for face in result["faces"]] == [(1, 1), (2, 3)]
    assert abs(result["offset"]) <= 0.04
    assert [line.split()[7] for line in avfuse(*call, "rttm").stdout.splitlines()] == ["face1", "face2", "face1"]
    assert pysubs2.SSAFile.from_string(avfuse(*call, "srt").stdout)[1].text == "[Face 2] move my fees"
    for word, green_on_left in ((result["words"][1], True), (result["words"][4], False)):
        picture = next(read_frames(tmp_path / "drawn.mp4", word["end"], colour=True)).image[:320].astype(int)
        green = picture[..., 1] - picture[..., 0] > 60
        assert (green[:, :320].sum() > green[:, 320:].sum()) == green_on_left


@pytest.mark.parametrize(("face", "words"), [("left", WORDS + OTHER), ("right", OTHER), (2, OTHER)])
def test_one_person_can_be_chosen(recogniser, dialogue, face, words):
    assert recogniser.transcribe(dialogue, face=face).text == " ".join(words)


def test_a_voice_off_the_screen_has_no_face(recogniser, tmp_path):
    (seen, heard), (_, other) = sentence(), sentence(OTHER, 2)
    listening = [draw_face(1, shift=n / 10) for n in range(len(other) // 640)]
    clip = write_clip(tmp_path / "a.mp4", seen + listening, np.concatenate([heard, other]))
    assert [word.face for word in recogniser.transcribe(clip).words] == [1] * 3 + [None] * 3
    assert recogniser.transcribe(clip, face="left").text == " ".join(WORDS)


def test_choices_that_cannot_be_met_are_refused(recogniser, dialogue):
    for face, streams, message in ((3, "both", "shows 2"), ("top", "both", "speaking, left"), (1, "audio", "pictures")):
        with pytest.raises(AvfuseError, match=message):
            recogniser.transcribe(dialogue, streams, face=face)
    with pytest.raises(AvfuseError, match="follows only one"):
        load(FORMAT_1).transcribe(dialogue, face="right")


def test_subtitles_are_labelled_only_among_several_faces_and_stay_text():
    segments = (Segment(0, 1, (Word("a<b>&c", 0, 1, 1, (), 1),)),)
    one, two = (Transcript("t", 1, segments, faces=tuple(Face(n, 0, 0) for n in ids)) for ids in ((1,), (1, 2)))
    assert as_srt(one) == "1\n00:00:00,000 --> 00:00:01,000\na<b>&c\n\n"
    assert as_vtt(two) == "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n<v Face 1>a&lt;b&gt;&amp;c\n\n"


@pytest.mark.parametrize("late", [-0.4, -0.12, 0.08, 0.48])
def test_the_offset_is_found_and_removed(recogniser, tmp_path, late):
    pictures, samples = sentence()
    pictures = [pictures[0]] * 13 + pictures + [pictures[-1]] * 13
    sound = np.pad(samples, (round(16000 * (0.52 + late)), round(16000 * (0.52 - late))))
    noisy = np.float32(sound + np.random.default_rng(0).normal(0, samples.std(), len(sound)))
    result = recogniser.transcribe(write_clip(tmp_path / "a.mp4", pictures, noisy))
    assert (result.text, result.offset) == (" ".join(WORDS), pytest.approx(late, abs=0.041))
    assert recogniser.transcribe(tmp_path / "a.mp4", "audio").offset is None


def test_each_training_recordings_offset_is_found(demo_work, tmp_path):
    whole, data = demo_work / "data/plp/train/clean", tmp_path / "data"
    (data / "lips").mkdir(parents=True)
    for name in ("feats.scp", "levels.scp", "frontend.json", "text", "utt2spk"):
        (data / name).write_bytes((whole / name).read_bytes())
    (data / "lips/feats.scp").write_bytes((demo_work / "data/video/train/feats.scp").read_bytes())
    tracks = dict(item for path in (demo_work / "data/video/train").glob("track.*.ark") for item in read_ark(path))
    late = {key: (0, 0, 0, 0.2, -0.32)[number % 5] for number, key in enumerate(sorted(tracks))}
    with ark_writer(data / "lips/track.ark") as write:
        for key, track in sorted(tracks.items()):
            write(key, track - np.float32([late[key], 0]))
    step("steps/sync_lips.sh", data, demo_work / "data/lang", demo_work / "exp/ali_audio", tmp_path / "sync")
    found = {key: float(value) for key, value in read_table(tmp_path / "sync/offsets").items()}
    assert np.mean([abs(found[key] - late[key]) < 0.041 for key in late]) > 0.95
