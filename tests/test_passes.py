"""Passes over the training data: rough ones, stored motion features, and shifts of whole phones."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from avfuse import inputs
from avfuse.data.lips import origin_of, track_lips
from avfuse.data.source import Source
from avfuse.kaldi.datadir import read_data
from avfuse.models.mdl import Gmm, read_gmms, transition_bytes, write_model
from avfuse.models.streams import copy_stream
from avfuse.models.views import DELTAS
from avfuse.training.alignments import align_all
from avfuse.training.gmm import trained_system
from avfuse.training.lip_plan import phone_state_leaders
from avfuse.training.phone_shifts import shift_phones
from avfuse.training.statistics import Pass, aligned
from avfuse.vision.motion import motion_of


@pytest.fixture(scope="module")
def data(demo_work, tmp_path_factory):
    sources, folder = inputs.sources(demo_work / "data/plp/train"), tmp_path_factory.mktemp("alignments")
    align_all(folder, trained_system(demo_work / "exp/ali_audio", demo_work / "data/lang"), sources[0])
    return Pass(sources, folder)


def test_the_copies_take_turns(data):
    sources, alignments = data.sources, data.alignments

    def seen(turn):
        return [(each.key, each.condition) for each, _ in aligned([DELTAS], sources, alignments, 1, turn)]

    turns = [seen(turn) for turn in range(len(sources))]
    assert len(sources) > 1
    assert all(set(Counter(key for key, _ in each).values()) == {1} for each in turns)
    assert sorted(pair for each in turns for pair in each) == sorted(seen(None))
    assert data.rough(1).turn is None  # too small a corpus


def test_stored_motion_is_that_of_the_crops_and_spares_them(demo_work, tmp_path):
    utterances = read_data(demo_work / "data/tune")[:2]
    track_lips(tmp_path, utterances, origin_of(demo_work / "data/video/train")[0], motion=True)
    source, keys = Source(tmp_path, None, tmp_path), [each.key for each in utterances]
    for light, whole in zip(source.observe(keys, motion=True), source.observe(keys, crops=True), strict=True):
        assert light.lips.crops is None
        assert np.allclose(motion_of(light.lips), motion_of(replace(whole.lips, motion=None)), atol=1e-2)


def test_a_shift_of_each_phone_state_is_undone(demo_work, data, tmp_path):
    hmm, lang, random = demo_work / "exp/ali_audio", demo_work / "data/lang", np.random.default_rng(0)
    copy_stream(tmp_path, hmm)
    gmms = read_gmms(hmm / "final.mdl")
    shifts = random.normal(0, 2, (len(gmms), gmms[0].inv_vars.shape[1]))[phone_state_leaders(hmm, lang)]
    moved = [
        Gmm.from_moments(gmm.weights, gmm.means_invvars / gmm.inv_vars + shift, 1 / gmm.inv_vars)
        for gmm, shift in zip(gmms, shifts, strict=True)
    ]
    write_model(tmp_path / "final.mdl", transition_bytes(hmm / "final.mdl"), moved)
    shift_phones(tmp_path, lang, data)
    pairs = zip(read_gmms(tmp_path / "final.mdl"), gmms, strict=True)
    left = [np.abs(a.means_invvars / a.inv_vars - b.means_invvars / b.inv_vars).mean() for a, b in pairs]
    assert np.median(left) < 0.2 * np.abs(shifts).mean()
