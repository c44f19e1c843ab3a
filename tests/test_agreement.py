"""The guard against lips that disagree with the sound."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from avfuse import load
from avfuse.audio.frontend import FrontEnd, Sound
from avfuse.audio.noise import Condition, Noise, degrade
from avfuse.corpora.grid import words_in
from avfuse.fusion.fuser import Fuser
from avfuse.io.encode import write_video
from avfuse.io.media import read_frames, read_sound
from avfuse.io.tables import read_ark, write_ark
from avfuse.models.views import Observation
from avfuse.recogniser.folder import load_model
from avfuse.vision.degrade import disguise
from avfuse.vision.features import Lips
from avfuse.vision.likeness import look_of

MODEL = load_model(Path(__file__).parent / "format1/model")
FIXED = replace(MODEL.system, gate=None)


def scores(fuser, seed, frames=300, noise=1.0):
    """Log-likelihoods that follow the seed's own sequence of speech states."""
    random = np.random.default_rng(seed)
    states = random.choice(np.flatnonzero(~fuser.silent), 1 + frames // 8).repeat(8)[:frames]
    return np.float32(20 * np.eye(len(fuser.pdfs))[states] + random.normal(0, noise, (frames, len(fuser.pdfs))))


def weigh(monkeypatch, fuser, audio, video, swing=20, crops=None):
    """The evidence for these scores, where the level swings by so many dB with each syllable."""
    times, pictures = FrontEnd().times(len(audio)), np.arange(0, len(audio) / 100, 0.04)
    sound = Sound(np.zeros((len(times), 13)), 40 + swing * np.sin(4 * np.pi * times) ** 2)
    lips = Lips(pictures, np.ones(len(pictures)), np.zeros((len(pictures), 100), np.float32), crops)
    monkeypatch.setattr(fuser, "side", lambda number, _: [(audio, video)[number]])
    return next(fuser.evidence([Observation("key", times, sound, lips)]))


@pytest.fixture(scope="module")
def guarded():
    return Fuser(replace(FIXED, guard=True))


def test_lips_that_agree_keep_their_weight(monkeypatch, guarded):
    evidence = weigh(monkeypatch, guarded, scores(guarded, 1), scores(guarded, 1, noise=5))
    assert evidence.weights(0.4) == pytest.approx(np.tile([0.4, 0.6], (300, 1)))


@pytest.mark.parametrize("system", [FIXED, MODEL.system], ids=["fixed", "blind"])
def test_lips_that_say_something_else_leave_the_sound_alone(monkeypatch, system):
    fuser = Fuser(replace(system, guard=system is FIXED))
    audio = scores(fuser, 1)
    assert fuser.fuse(weigh(monkeypatch, fuser, audio, scores(fuser, 2)), 0.5) == pytest.approx(audio)


def test_fixed_weights_are_not_guarded_unless_asked(monkeypatch):
    fuser = Fuser(FIXED)
    audio, video = scores(fuser, 1), scores(fuser, 2)
    assert fuser.fuse(weigh(monkeypatch, fuser, audio, video), 0.5) == pytest.approx((audio + video) / 2)


def test_ruined_sound_cannot_condemn_the_lips(monkeypatch, guarded):
    steady = weigh(monkeypatch, guarded, scores(guarded, 1), scores(guarded, 2), swing=1)
    vague = weigh(monkeypatch, guarded, scores(guarded, 1) / 20, scores(guarded, 2))
    assert (steady.weights(0.5) == 0.5).all() and (vague.weights(0.5) == 0.5).all()


def test_a_weak_lip_reader_is_held_to_its_own_standard(monkeypatch, tmp_path):
    gate = shutil.copytree(MODEL.system.gate, tmp_path / "gate")
    write_ark(gate / "pdfs.ark", [*read_ark(gate / "pdfs.ark"), ("skill", np.float32([0.2]))])
    strong, weak = Fuser(MODEL.system), Fuser(replace(MODEL.system, gate=gate))
    audio = scores(weak, 1, 600)
    video = scores(weak, 2, 600) + 0.25 * audio
    assert weigh(monkeypatch, strong, audio, video).trust.max() < 0.3
    assert weigh(monkeypatch, weak, audio, video).trust.min() == 1


def test_a_stranger_gets_no_benefit_of_the_doubt_in_noise(monkeypatch, tmp_path):
    known, strange = np.random.default_rng(0).integers(60, 200, (2, 1, 40, 48), np.uint8).repeat(75, axis=1)
    side_lit = np.uint8(known * np.linspace(0.4, 1.2, 48))
    gate = shutil.copytree(MODEL.system.gate, tmp_path / "gate")
    faces = look_of(Lips(np.arange(75) / 25, np.ones(75), np.zeros((75, 100)), known))[None]
    write_ark(gate / "pdfs.ark", [*read_ark(gate / "pdfs.ark"), ("faces", faces)])
    fuser = Fuser(replace(MODEL.system, gate=gate))
    audio, unrelated = scores(fuser, 1), scores(fuser, 2)
    assert weigh(monkeypatch, fuser, audio, unrelated, 1, side_lit).trust.min() == 1
    assert weigh(monkeypatch, fuser, audio, unrelated, 1, strange).trust.max() == 0
    assert weigh(monkeypatch, fuser, audio, audio, 1, strange).trust.min() == 1


def test_the_lips_alone_are_not_guarded(monkeypatch, guarded):
    video = scores(guarded, 2)
    assert guarded.fuse(weigh(monkeypatch, guarded, scores(guarded, 1), video), 0.0) == pytest.approx(video)


def test_a_dubbed_stretch_of_a_long_recording_is_judged_by_itself(monkeypatch, guarded):
    audio = scores(guarded, 1, 2400)
    video = np.vstack([audio[:1200], scores(guarded, 2, 1200)])
    weights = weigh(monkeypatch, guarded, audio, video).weights(0.5)
    assert weights[:1200, 1].min() == 0.5 and weights[1550:, 1].mean() < 0.02


@pytest.mark.parametrize("lag", [-32, 20])
def test_a_picture_out_of_step_is_put_back(monkeypatch, guarded, lag):
    audio = scores(guarded, 1)
    evidence = weigh(monkeypatch, guarded, audio, np.roll(audio, lag, axis=0))
    assert evidence.lag == lag
    assert guarded.fuse(evidence, 0.5)[40:-40] == pytest.approx(audio[40:-40])
    assert evidence.weights(0.5)[40:-40, 1].min() == 0.5


@pytest.mark.parametrize("frames", [1, 3, 5, 30])
def test_the_shortest_utterances_get_finite_weights(monkeypatch, frames):
    fuser = Fuser(MODEL.system)
    weights = weigh(monkeypatch, fuser, scores(fuser, 1, frames), scores(fuser, 2, frames)).weights(0.5)
    assert weights.shape == (frames, 2) and np.isfinite(weights).all()


def test_a_disguise_changes_the_face_and_keeps_its_timing():
    crops = np.full((10, 40, 48), 160, np.uint8)
    crops[5:, 15:25, 10:38] = 30
    changed = disguise(crops, np.random.default_rng(0))
    assert changed.shape == crops.shape and np.abs(changed - crops.astype(int)).mean() > 3
    assert np.flatnonzero(np.diff(changed, axis=0).any(axis=(1, 2))).tolist() == [4]


def test_real_lips_that_say_another_sentence_do_not_change_the_words(real, tmp_path):
    clips = sorted((real / "grid/s1").glob("*.mp4"))
    heard, seen = clips[0], clips[-1]
    babble = Condition((Noise("babble", real / "noise/babble_2.flac"),), (10, 10))
    sound = degrade(read_sound(heard, 16000), 16000, babble, "key")
    pictures = [(frame.time, frame.image.copy()) for frame in read_frames(seen)]
    write_video(tmp_path / "dubbed.mp4", pictures, [sound / np.abs(sound).max()], 16000)
    recogniser = load(real / "models/avfuse_format1")
    assert recogniser.transcribe(tmp_path / "dubbed.mp4", "video").text.split()[0] == words_in(seen.stem)[0]
    assert recogniser.transcribe(tmp_path / "dubbed.mp4").text.split() == list(words_in(heard.stem))
