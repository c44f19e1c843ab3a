"""Noise, the audio front end against Kaldi's, and HTK's files and features."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.audio.frontend import FrontEnd, Sound, analyse, normalised
from avfuse.audio.mel_noise import degrade_cepstra
from avfuse.audio.noise import Condition, Noise, degrade, find_noises
from avfuse.io.htk import read_parameters
from avfuse.io.media import wav_bytes
from avfuse.io.tables import read_matrices, write_matrices
from avfuse.models.views import Observation, View
from clips import sentence
from conftest import kaldi
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays


@pytest.fixture
def noise_dir(tmp_path):
    for number in (1, 2):
        (tmp_path / f"HOME-LIVINGB-{number}.wav").write_bytes(
            wav_bytes(np.random.default_rng(number).normal(0, 0.1, 9000), 48000)
        )
    (tmp_path / "._HOME-LIVINGB-1.wav").write_text("litter")
    return tmp_path


@pytest.mark.parametrize("snr", [10, -5])
def test_noise_has_the_stated_snr_and_is_seeded(noise_dir, snr):
    speech = sentence()[1]
    for noise in (Noise("white"), Noise("coloured"), find_noises(noise_dir)["home-livingb"][0]):
        noisy = degrade(speech, 16000, Condition((noise,), (snr, snr)), "u")
        assert 10 * np.log10(np.mean(speech**2) / np.mean((noisy - speech) ** 2)) == pytest.approx(snr, abs=0.01)
        assert np.array_equal(noisy, degrade(speech, 16000, Condition((noise,), (snr, snr)), "u"))
        assert not np.array_equal(noisy, degrade(speech, 16000, Condition((noise,), (snr, snr), seed=1), "u"))


def test_testing_needs_its_own_recording(noise_dir):
    assert [noise.file.stem[-1] for noise in find_noises(noise_dir)["home-livingb"]] == ["1", "2"]
    (noise_dir / "HOME-LIVINGB-2.wav").unlink()
    with pytest.raises(AvfuseError, match="no partner"):
        find_noises(noise_dir)


def test_features_depend_on_neither_level_nor_batch():
    speech = sentence()[1]
    loud, _, quiet = analyse(FrontEnd(), [speech, speech[::-1], speech / 128])
    assert loud.features.shape[1] == 13
    np.testing.assert_array_equal(loud.features, quiet.features)


@pytest.mark.parametrize(
    ("view", "command"),
    [
        (View(deltas=2), ["add-deltas"]),
        (View(left=3, right=2), ["splice-feats", "--left-context=3", "--right-context=2"]),
    ],
)
def test_normalisation_deltas_and_splices_match_kaldi(tmp_path, view, command):
    rows = np.random.default_rng(0).normal(3, 2, (30, 4)).astype("f4")
    write_matrices(f"ark:{tmp_path}/in", [("u", rows)])
    kaldi("compute-cmvn-stats", f"ark:{tmp_path}/in", f"ark:{tmp_path}/stats")
    plain = kaldi("apply-cmvn", "--norm-vars", f"ark:{tmp_path}/stats", f"ark:{tmp_path}/in", "ark:-")
    kaldi(*command, "ark:-", f"ark:{tmp_path}/out", data=plain)
    sound = normalised(FrontEnd(normalise="variance"), Sound(rows, np.ones(30)))
    np.testing.assert_allclose(
        view(Observation("u", np.arange(30), sound)), dict(read_matrices(f"ark:{tmp_path}/out"))["u"], atol=1e-5
    )


def test_mel_noise_vanishes_at_high_snr_and_fills_pauses_at_low():
    statics = np.column_stack(
        [np.random.default_rng(0).normal(0, 0.4, (40, 12)), np.r_[[0.0] * 20, [1.0] * 20]]
    ).astype("f4")
    np.testing.assert_allclose(
        degrade_cepstra(statics, 0.02, Condition((Noise("white"),), (150, 150)), "u"), statics, atol=1e-3
    )
    energy = degrade_cepstra(statics, 0.02, Condition((Noise("white"),), (0, 0)), "u")[:, -1]
    assert np.exp(10 * (energy[20:].mean() - energy[:20].mean())) == pytest.approx(
        3, rel=0.1
    )  # (speech + noise) / noise


def test_htks_own_plain_and_compressed_files_agree(real, tmp_path):
    folder = real / "models" / "htk_prosodylab" / "reference"
    plain, compressed = (read_parameters(folder / name) for name in ("bbaf2n.mfc", "bbaf2n_compressed.mfc"))
    assert (plain.frames.shape, plain.base, compressed.qualifiers) == ((299, 39), "MFCC", "DACK0")
    np.testing.assert_allclose(plain.frames, compressed.frames, atol=1e-3)
    damaged = bytearray((folder / "bbaf2n.mfc").read_bytes())
    damaged[500] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    with pytest.raises(AvfuseError, match="checksum"):
        read_parameters(tmp_path / "damaged")


@given(arrays("f4", array_shapes(min_dims=2, max_dims=2), elements=st.floats(-99, 99, width=32)), st.data())
def test_any_htk_file_reads_back_and_any_cut_is_noticed(tmp_path, frames, data):
    whole = struct.pack(">iihh", len(frames), 100000, 4 * frames.shape[1], 6 | 0o100) + frames.astype(">f4").tobytes()
    (tmp_path / "f").write_bytes(whole)
    np.testing.assert_array_equal(read_parameters(tmp_path / "f").frames, frames)
    (tmp_path / "f").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(AvfuseError):
        read_parameters(tmp_path / "f")


@given(st.integers(-2, 9), st.integers(-4, 12), st.integers(0, 65535), st.binary(min_size=40, max_size=120))
def test_any_htk_header_gives_our_error_or_finite_frames(tmp_path, count, size, kind, body):
    (tmp_path / "f").write_bytes(struct.pack(">iihH", count, 100000, size, kind & 0xFFC7) + body)
    with suppress(AvfuseError):
        assert np.isfinite(read_parameters(tmp_path / "f").frames).all()
