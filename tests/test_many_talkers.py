"""The lip reader for corpora of several talkers: its features, and what the corpus decides about it."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from avfuse.corpora import demo
from avfuse.data.source import Source
from avfuse.errors import AvfuseError
from avfuse.io.objects import read_matrix
from avfuse.io.tables import ark_writer, read_ark
from avfuse.lang.lang import Lang, bare
from avfuse.models.mdl import read_gmms, read_transitions
from avfuse.training.lip_plan import wants_motion
from avfuse.vision.features import Lips
from avfuse.vision.motion import motion_of, optical_flow
from conftest import avfuse, error_rates, once, run_folder, step


def talking(rate=25, seconds=3):
    """A dark, lopsided mouth that opens and widens."""
    times = np.arange(seconds * rate) / rate
    rows, columns = np.indices((40, 48))
    opening, width = (4 + 3 * np.sin(9 * times))[:, None, None], (11 + 3 * np.sin(5 * times))[:, None, None]
    crops = 150 + columns / 2 - 100 * np.exp(-(((rows - 20) / opening) ** 2) - ((columns - 21) / width) ** 2)
    return Lips(times, np.ones(len(times)), np.zeros((len(times), 100)), np.rint(crops).astype(np.uint8))


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_flow_finds_a_known_shift():
    picture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 100, (40, 48)).astype("f4"), (0, 0), 2)
    moved = cv2.warpAffine(picture, np.array([[1, 0, 0.5], [0, 1, -0.25]]), (48, 40))
    flow = optical_flow(picture[None], moved[None])
    assert [np.median(each) for each in flow] == pytest.approx([0.5, -0.25], abs=0.07)


def test_motion_ignores_mirrors_lighting_and_frame_rate():
    lips = talking()
    rows = motion_of(lips)
    assert rows.shape == (75, 60)
    assert rows.std() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(motion_of(replace(lips, crops=lips.crops[:, :, ::-1])), rows, atol=0.05)
    assert likeness(motion_of(replace(lips, crops=lips.crops // 2 + 20)), rows) > 0.98
    assert likeness(motion_of(talking(rate=50))[::2], rows) > 0.98


def test_lost_frames_do_not_disturb_the_rest():
    lips = talking()
    seen = (lips.times < 1) | (lips.times > 1.3)
    rows = motion_of(replace(lips, confidence=seen * 1.0, crops=lips.crops * seen[:, None, None]))
    assert not rows[~seen].any()
    assert likeness(rows[seen], motion_of(lips)[seen]) > 0.95


@pytest.mark.parametrize(("frames", "confidence"), [(1, 1), (1, 0), (9, 1), (9, 0)])
def test_a_blank_clip_has_no_motion(frames, confidence):
    crops = np.full((frames, 40, 48), 90, np.uint8)
    rows = motion_of(Lips(np.arange(frames) / 25, np.full(frames, confidence), np.zeros((frames, 100)), crops))
    np.testing.assert_allclose(rows, np.zeros((frames, 60)), atol=0.1)


@pytest.mark.parametrize(
    ("talkers", "clips", "expected"), [(1, 50, False), (4, 9, False), (5, 2, True), (50, 1, False)]
)
def test_the_number_of_talkers_chooses_the_features(tmp_path, talkers, clips, expected):
    (tmp_path / "utt2spk").write_text("".join(f"{t}-{c} {t}\n" for t in range(talkers) for c in range(clips)))
    source = Source(tmp_path, None, tmp_path)
    assert not wants_motion("auto", source)
    with pytest.raises(AvfuseError, match="needs pictures"):
        wants_motion("motion", source)
    (tmp_path / "mouths.scp").touch()
    assert [wants_motion(choice, source) for choice in ("auto", "dct", "motion")] == [expected, False, True]


@pytest.fixture(scope="module")
def five_talkers(tmp_path_factory):
    def build(folder):
        for talker in range(5):
            demo.write_talker(folder / "corpus", talker, 8)
        run_folder(folder / "corpus", folder / "work", "--visual-copies", "1", "--blind", "false")

    return once(tmp_path_factory, "five_talkers", build)


def view_in(stream):
    return json.loads((stream / "stream.json").read_text())["views"][0]


def test_several_talkers_get_motion_features_in_the_recipe_and_the_model(five_talkers):
    work = five_talkers / "work"
    assert view_in(work / "model/video1")["motion"]
    assert read_matrix(work / "model/video1/video.mat").shape[1] == 3 * 60 + 1
    assert next(rate for (system, _), rate in error_rates(work).items() if system == "video") < 40  # chance is 75
    clip = min((five_talkers / "corpus").glob("*/*.txt"))
    (video,) = (path for path in clip.parent.glob(f"{clip.stem}.*") if path != clip)
    said = avfuse("transcribe", work / "model", video, "--streams", "video").stdout
    assert said.split()[-3:] == clip.read_text().split()


def test_scarce_speech_shares_a_visual_model_within_each_phone_state(five_talkers):
    stream = five_talkers / "work/exp/visual_fused"
    transitions, gmms = read_transitions(stream / "final.mdl"), read_gmms(stream / "final.mdl")
    classes = dict(read_ark(stream / "perceptron/final.net"))["state_of_pdf"]
    names = {number: bare(name) for name, number in Lang(five_talkers / "work/data/lang").phones.ids.items()}
    served = {}
    for phone, state, pdf in zip(transitions.phone[1:], transitions.state[1:], transitions.pdf[1:], strict=True):
        served.setdefault(pdf, set()).add((names[phone], state))
    models = {(frozenset(states), classes[pdf], gmms[pdf].gconsts.tobytes()) for pdf, states in served.items()}
    assert len(models) == len(set(map(frozenset, served.values()))) < transitions.pdfs
    assert len({each.gconsts.tobytes() for each in gmms}) > 0.8 * len(models)


def test_late_pictures_move_the_measured_offset(folder_work, tmp_path):
    data = shutil.copytree(folder_work / "data/plp/train/clean", tmp_path / "data", symlinks=True)
    lips = shutil.copytree(folder_work / "data/video/train", data / "lips")
    tracks = [item for path in sorted(lips.glob("track.*.ark")) for item in read_ark(path)]
    with ark_writer(lips / "track.ark") as write:
        for key, track in tracks:
            write(key, track + np.array([0.16, 0], "f4"))
    lang, alignments = folder_work / "data/lang", folder_work / "exp/ali_audio"
    step("steps/train_visual.sh", "--visual-mllt", 0, "--visual-mixtures", 1, data, lang, alignments, tmp_path / "late")
    before, after = (view_in(each) for each in (folder_work / "exp/visual_fused", tmp_path / "late"))
    assert not before["motion"]
    assert after["offset"] - before["offset"] == pytest.approx(0.16, abs=0.041)
