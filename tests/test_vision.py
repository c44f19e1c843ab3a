"""The tracker and the visual features."""

import cv2
import numpy as np
import pytest
import scipy.fft
from avfuse.corpora.demo import draw_face
from avfuse.io.media import Frame, read_frames
from avfuse.io.tables import read_matrices
from avfuse.models.views import Observation, View
from avfuse.vision.cast import main_mouths
from avfuse.vision.detect import detect_face
from avfuse.vision.features import Lips, dct, describe_mouths, zigzag
from avfuse.vision.flk import Aligner, Sampler, gabor_power
from avfuse.vision.regions import MouthFinder
from avfuse.vision.tracker import FACE, FINE, WHOLE_FACE, Template, Tracker, learn_template
from clips import sentence, write_clip
from conftest import avfuse, rows_of


def final_error(power, light):
    """Pixels off after following a drifting face while `light` comes on from one corner."""
    image = draw_face(1)
    pose = start = detect_face(image)
    aligner = Aligner(Sampler(image, pose, FACE)(pose), FACE, WHOLE_FACE, power)
    for step in np.linspace(0, 1, 20):
        lamp = light * step * np.tanh((np.linspace(-1, 1, 160)[:, None] + np.linspace(-1, 1, 160)) * 2)
        image = (
            (0.6 * draw_face(1, shift=step * (6 + 4j)) * (1 + 0.8 * lamp) + 50 + 110 * lamp)
            .clip(0, 255)
            .astype(np.uint8)
        )
        pose, _ = aligner.align(Sampler(image, pose, FACE), pose)
    return abs(pose.at(0.3j) - start.at(0.3j) - (6 + 4j))


def test_fourier_weighting_holds_a_track_that_plain_lucas_kanade_loses():
    gabor = gabor_power(FACE.width, FINE)
    plain = np.ones_like(gabor)
    assert final_error(gabor, light=0.8) < 1.5
    assert final_error(plain, light=0.8) > 10
    assert final_error(plain, light=0) < 3


def test_tracker_restarts_after_losing_the_face():
    shifts = [0j] * 5 + [None] * 5 + [25 + 12j] * 8
    images = [np.full((160, 160), 90, np.uint8) if shift is None else draw_face(2, shift=shift) for shift in shifts]
    mouths = list(Tracker().track(Frame(n / 25, image) for n, image in enumerate(images)))
    assert [mouth.confidence > 0 for mouth in mouths] == [shift is not None for shift in shifts]
    assert abs(mouths[0].centre - (80 + 111j)) < 3
    assert abs(mouths[-1].centre - (105 + 123j)) < 3


def test_a_common_template_makes_crops_agree_between_clips():
    warps = [cv2.getRotationMatrix2D((80, 80), turn, zoom) for turn, zoom in ((0, 1), (7, 0.93), (-6, 1.08), (3, 0.85))]
    images = [cv2.warpAffine(draw_face(1), warp, (160, 160), borderMode=cv2.BORDER_REPLICATE) for warp in warps]

    def disagreement(tracker):
        return np.std([next(tracker.track([Frame(0, image)])).crop for image in images], axis=0).mean()

    assert disagreement(Tracker(Template(learn_template(images)))) < 0.4 * disagreement(Tracker())


@pytest.mark.parametrize("mode", ["track", "flk"])
def test_mouth_centres_on_seven_talkers(real, mode):
    labels = rows_of(real / "faces" / "mouth_centres.tsv")
    for clip in {row["clip"] for row in labels}:
        mouths = main_mouths(list(MouthFinder(mode).scenes(real / clip)))
        own = [row for row in labels if row["clip"] == clip]
        errors = [
            abs(mouths[int(r["frame"])].centre - complex(float(r["x"]), float(r["y"]))) / float(r["mouth_width"])
            for r in own
        ]
        assert np.median(errors) <= 0.15, clip
        assert max(errors) <= 0.5, clip


def test_a_damaged_frame_does_not_move_the_track(real):
    mouths = list(Tracker().track(read_frames(real / "faces" / "sgib8n_damaged.mpg")))
    centres = np.array([mouth.centre for mouth in mouths if mouth.confidence])
    assert len(mouths) == 75
    assert len(centres) >= 73
    assert np.abs(centres - centres.mean()).max() < 8


def test_dct_matches_scipy_in_zigzag_order():
    assert zigzag(7) == [(0, 0), (0, 1), (1, 0), (2, 0), (1, 1), (0, 2), (0, 3)]
    images = np.random.default_rng(0).normal(size=(3, 40, 48)).astype("f4")
    rows, columns = np.array(zigzag(100)).T
    np.testing.assert_allclose(
        dct(images), scipy.fft.dctn(images, axes=(1, 2), norm="ortho")[:, rows, columns], atol=1e-4
    )


def test_pictures_map_to_audio_frames_by_time():
    lips = Lips(np.array([0, 0.04, 0.12]), np.ones(3), np.array([[0], [4], [12]], "f4"))
    observation = Observation("u", np.array([0.01, 0.03, 0.1, 0.5]), None, lips)
    np.testing.assert_allclose(View("video")(observation)[:, 0], [1, 3, 10, 12], atol=1e-5)
    np.testing.assert_allclose(View("video", nearest=True)(observation)[:, 0], [0, 4, 12, 12])
    np.testing.assert_allclose(View("video", left=1, right=1)(observation)[2], [6, 10, 11], atol=1e-5)
    assert (observation.seen > 0).tolist() == [True, True, True, False]


def test_frozen_pictures_count_as_unseen():
    pictures, _ = sentence()
    pictures[20:] = [pictures[20]] * (len(pictures) - 20)
    seen = describe_mouths(list(Tracker().track(Frame(n / 25, each) for n, each in enumerate(pictures)))).confidence > 0
    assert seen[:20].all()
    assert not seen[22:].any()


def test_track_command_writes_centres_sheet_and_features(tmp_path):
    pictures, _ = sentence()
    clip = write_clip(tmp_path / "a clip.mp4", [np.full_like(pictures[0], 128)] * 3 + pictures, None)
    avfuse("track", clip, "--centres", tmp_path / "out.tsv", "--features", f"ark:{tmp_path}/f.ark")
    rows = rows_of(tmp_path / "out.tsv")
    assert [int(row["frame"]) for row in rows] == list(range(len(pictures) + 3))
    assert all(abs(complex(float(row["x"]), float(row["y"])) - (80 + 111j)) < 10 for row in rows[3:])
    assert [(row["x"], row["y"], float(row["confidence"])) for row in rows[:3]] == [("", "", 0)] * 3
    assert cv2.imread(str(tmp_path / "out.png")).std() > 10
    assert dict(read_matrices(f"ark:{tmp_path}/f.ark"))["a%20clip"].shape == (len(rows), 100)


@pytest.mark.parametrize(("mode", "last"), [("boxes", (85, 110)), ("cropped", (79.5, 79.5))])
def test_own_boxes_and_ready_crops(tmp_path, mode, last):
    clip = write_clip(tmp_path / "a.mp4", sentence()[0][:11], None)
    (tmp_path / "a.boxes").write_text("frame,top,left,width,height\r\n10,95,65,40,30\r\n0,95,60,40,30\r\n")
    avfuse("track", clip, "--mouths", mode, "--centres", tmp_path / "out.tsv")
    row = rows_of(tmp_path / "out.tsv")[-1]
    assert (float(row["x"]), float(row["y"])) == last
