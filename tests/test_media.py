"""Sound and pictures are what a player gives, on the file's clock."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.io.media import Command, parse_source, probe, read_frames, read_sound, wav_bytes
from avfuse.io.tables import read_matrices
from clips import write_clip
from conftest import kaldi

RATE = 16000
TIME = np.arange(RATE) / RATE
TONE = (0.3 * np.sin(2 * np.pi * 440 * TIME)).astype("f4")
BEEP = TONE * ((TIME >= 0.4) & (TIME < 0.6))
FLASH = [np.full((48, 64), 220 if 10 <= number < 15 else 30, np.uint8) for number in range(25)]
NOISE = np.random.default_rng(0).normal(0, 0.01, (9, RATE)).astype("f4")


def beeps(path):
    """The time at which each beep starts."""
    loud = np.flatnonzero(np.abs(read_sound(path, RATE)) > 0.15) / RATE
    return loud[np.diff(loud, prepend=-1) > 0.2].tolist()


def flashes(path, start=0.0):
    bright = np.array([frame.time for frame in read_frames(path, start) if frame.image.max() > 128])
    return bright[np.diff(bright, prepend=-1) > 0.2].tolist()


def remux(path, clip, starts):
    """Copies of a clip's packets, each starting at one of these times, as `ffmpeg -f concat -c copy` joins them."""
    with av.open(str(path), "w") as target:
        with av.open(str(clip)) as source:
            tracks = [target.add_stream_from_template(track) for track in source.streams]
        latest = {}
        for start in starts:
            with av.open(str(clip)) as source:
                for packet in source.demux():
                    if packet.size:
                        number, stamp = packet.stream_index, packet.pts + round(start / packet.time_base)
                        packet.pts = packet.dts = latest[number] = max(stamp, latest.get(number, -np.inf) + 1)
                        packet.stream = tracks[number]
                        target.mux(packet)
    return path


def write_tracks(path, tracks, layout="mono", codecs=("pcm_s16le", "pcm_s16le"), default=0):
    """Each track is (channels, samples)."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream(codec, RATE, layout=layout) for codec in codecs[: len(tracks)]]
        for number, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition.default.value if number == default else 0
        for stream, channels in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.array(channels, "f4").T.reshape(1, -1).copy(), "flt", layout)
            frame.rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("pictures", [FLASH, None])
@pytest.mark.parametrize(("suffix", "step"), [(".mp4", 1.0), (".mkv", 1.0), (".mkv", 1.5)])
def test_overlaps_and_gaps_keep_to_the_clock(tmp_path, pictures, suffix, step):
    clip = write_clip(tmp_path / "clip.mp4", pictures, BEEP)
    joined = remux(tmp_path / f"joined{suffix}", clip, step * np.arange(12))
    found = beeps(joined)
    assert found == pytest.approx(found[0] + step * np.arange(12), abs=0.045)
    if pictures:
        assert found == pytest.approx(flashes(joined), abs=0.045)


@pytest.mark.parametrize("suffix", [".ts", ".mpg"])
@pytest.mark.parametrize("offsets", [(0,) * 16, (100, 0, 5000, 20000)])
def test_mpeg_streams_whose_timestamps_start_again(tmp_path, suffix, offsets):
    path = tmp_path / f"joined{suffix}"
    with path.open("wb") as file:
        for offset in offsets:
            options = {"output_ts_offset": str(offset)}
            part = write_clip(tmp_path / f"a{suffix}", FLASH, BEEP, video="mpeg2video", audio="mp2", options=options)
            file.write(part.read_bytes())
    seen = flashes(path)
    assert np.diff(seen) == pytest.approx([1] * (len(offsets) - 1), abs=0.1)
    assert beeps(path) == pytest.approx(seen, abs=0.06)
    assert probe(path).seconds == pytest.approx(seen[-1] + 0.6, abs=0.1)
    assert flashes(path, seen[-1] - 0.3) == pytest.approx([0.3])


def test_a_segment_of_a_long_mpeg_stream_starts_at_its_time(tmp_path):
    path = write_clip(tmp_path / "a.ts", FLASH * 20, None)
    assert next(read_frames(path, 17)).time == pytest.approx(0, abs=0.021)
    assert flashes(path, 17) == pytest.approx([0.4, 1.4, 2.4], abs=0.021)


@pytest.mark.parametrize(("suffix", "audio"), [(".ts", "mp2"), (".ts", "aac"), (".aac", "aac"), (".mp2", "mp2")])
def test_rate_and_layout_may_change_midway(tmp_path, suffix, audio):
    path = tmp_path / f"joined{suffix}"
    forms = [(48000, "stereo"), (22050, "mono"), (44100, "stereo")]
    parts = (write_clip(tmp_path / f"a{suffix}", None, BEEP, audio=audio, rate=r, layout=c) for r, c in forms)
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert np.diff(beeps(path)) == pytest.approx([1.05, 1.05], abs=0.08)
    sound = read_sound(path, RATE)
    assert np.abs(np.fft.rfft(sound[RATE : 2 * RATE])).argmax() == pytest.approx(440, abs=3)


@pytest.mark.parametrize("rates", [(48000, 16000), (16000, 48000)])
def test_no_sound_is_lost_after_the_rate_changes(tmp_path, rates):
    path = tmp_path / "joined.ts"
    parts = (write_clip(tmp_path / "a.ts", FLASH * 3, np.tile(BEEP, 3), rate=rate) for rate in rates)
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert beeps(path) == pytest.approx(flashes(path), abs=0.06)
    loud = np.abs(read_sound(path, RATE)) > 0.15
    assert loud.sum() == pytest.approx(6 * (np.abs(BEEP) > 0.15).sum(), rel=0.05)


def test_pictures_keep_their_first_size(tmp_path):
    path = tmp_path / "joined.ts"
    sizes = [(64, 48), (128, 96), (32, 48)]
    parts = (write_clip(tmp_path / "a.ts", [cv2.resize(each, size) for each in FLASH], None) for size in sizes)
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(read_frames(path))
    assert [frame.image.shape for frame in frames] == [(48, 64)] * 75
    assert [frame.stretch for frame in frames[::25]] == [(1, 1), (0.5, 0.5), (1, 1)]


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
@pytest.mark.parametrize("default", [0, 1])
def test_the_default_sound_track_is_heard(tmp_path, name, default):
    tracks = [[TONE], [BEEP]]
    found = read_sound(write_tracks(tmp_path / name, tracks, default=default), RATE)
    np.testing.assert_allclose(found, tracks[default][0], atol=1e-4)


def test_the_default_video_track_is_seen(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("ffv1", 25, width=size, height=size) for size in (32, 48)]
        streams[1].disposition = av.stream.Disposition.default.value
        for stream in streams:
            picture = av.VideoFrame.from_ndarray(np.zeros((stream.cctx.width,) * 2, np.uint8), "gray")
            container.mux(stream.encode(picture) + stream.encode(None))
    assert [frame.image.shape for frame in read_frames(tmp_path / "a.mkv")] == [(48, 48)]


def test_a_track_without_a_decoder_is_passed_over(tmp_path):
    for name, tracks in (("two.mov", [[TONE], [BEEP]]), ("one.mov", [[TONE]])):
        path = write_tracks(tmp_path / name, tracks, codecs=("alac", "pcm_s16le"))
        path.write_bytes(path.read_bytes().replace(b"alac", b"zzzz"))
    np.testing.assert_allclose(read_sound(tmp_path / "two.mov", RATE), BEEP, atol=1e-4)
    with pytest.raises(AvfuseError, match="decode none of its tracks"):
        read_sound(tmp_path / "one.mov", RATE)


@pytest.mark.parametrize(
    ("layout", "gains"),
    [
        ("stereo", [1, -1]),
        ("stereo", [-0.8, 1]),
        ("stereo", [0, 1]),
        ("5.1", [1, -1, 0, 0, 0, 0]),
        ("5.1", [-0.7, -0.7, 1, 0, 0, 0]),
        ("7.1", [0, 0, 0, 0, 1, -1, 1, -1]),
        ("9 channels", [1] * 9),
        ("9 channels", [1, -1] * 4 + [0]),
    ],
)
def test_channels_do_not_cancel(tmp_path, layout, gains):
    path = write_tracks(tmp_path / "a.wav", [np.outer(gains, TONE) + NOISE[: len(gains)]], layout)
    sound = read_sound(path, RATE)
    assert abs(np.corrcoef(sound, TONE)[0, 1]) > 0.99
    assert sound.std() > 0.6 * TONE.std()
    np.testing.assert_allclose(read_sound(path, RATE, channel=1), gains[1] * TONE + NOISE[1], atol=1e-4)


def test_ordinary_stereo_is_ffmpegs_own_mix(tmp_path):
    path = write_tracks(tmp_path / "a.wav", [np.tile([TONE, BEEP + NOISE[0]], 3)], "stereo")
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", 8000)
        blocks = [block for frame in [*container.decode(audio=0), None] for block in resampler.resample(frame)]
    np.testing.assert_array_equal(read_sound(path, 8000), np.hstack([block.to_ndarray()[0] for block in blocks]))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_display_matrices_turn_and_mirror(tmp_path, degrees, mirrored):
    stored = np.full((32, 48), 30, np.uint8)
    stored[:16, :16] = 220
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32)
        stream.set_display_rotation(degrees, hflip=mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "gray")) + stream.encode(None))
    shown = np.rot90(stored, degrees // 90)
    (frame,) = read_frames(tmp_path / "a.mp4")
    np.testing.assert_array_equal(frame.image > 128, (np.fliplr(shown) if mirrored else shown) > 128)


@pytest.mark.parametrize("start", [10, 20000])
def test_matroska_that_starts_late(tmp_path, start):
    path = write_clip(tmp_path / "a.mkv", FLASH, BEEP, audio="flac", options={"output_ts_offset": str(start)})
    assert probe(path).seconds == pytest.approx(1, abs=0.01)
    assert beeps(path) + flashes(path) == pytest.approx([0.4, 0.4], abs=0.01)


def test_video_that_states_no_duration(tmp_path):
    path = write_clip(tmp_path / "a.h264", FLASH * 4, None)
    assert probe(path).seconds == pytest.approx(4, abs=0.05)
    assert flashes(path, 3) == pytest.approx([0.4])


@pytest.mark.parametrize(
    "entry",
    [
        "sox long.wav -t wav - | sox -t wav - -t wav - trim 0 1 |",
        "(trap '' PIPE; exec cat long.wav) | sox -t wav - -t wav - trim 0 1|",
        "sox a.wav -B -t wav - |",
        "sox a.wav -t raw - | sox -t raw -r 16k -e signed -b 16 - -t wav - |",
        "wav-copy all.ark:2 - |",
        "all.ark:2",
        "all.ark:32048",
        "with space.wav",
        "sizeless.wav",
    ],
)
def test_wav_scp_entries_read_as_in_kaldi(tmp_path, monkeypatch, entry):
    monkeypatch.chdir(tmp_path)
    plain = wav_bytes(TONE, RATE)
    files = {
        "a.wav": plain,
        "with space.wav": plain,
        "sizeless.wav": plain[:4] + bytes(4) + plain[8:40] + bytes(4) + plain[44:],
        "long.wav": wav_bytes(np.tile(TONE, 30), RATE),
        "all.ark": b"a " + plain + b"b " + wav_bytes(BEEP, RATE),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    theirs = np.frombuffer(kaldi("wav-copy", "scp:-", "ark:-", data=f"u {entry}\n".encode())[46:], "<i2")
    assert len(theirs) == RATE
    np.testing.assert_array_equal(read_sound(parse_source(tmp_path, entry), RATE) * 32768, theirs)


def test_only_a_pipe_that_really_fails_is_an_error(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(TONE, RATE))
    with pytest.raises(AvfuseError, match=r"failed with status 1: .*absent"):
        read_sound(Command(f"cat {tmp_path}/a.wav {tmp_path}/absent | cat"), RATE)
    with pytest.raises(AvfuseError, match="failed with status 1"):
        list(read_matrices("ark:false | yes 'a [ 1 ]' | head -1 |"))
    assert [key for key, _ in read_matrices("ark:yes 'a [ 1 ]' | head -1 |")] == ["a"]
