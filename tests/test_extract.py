"""The work folder's data directories: without the clips that cannot be used, and fit for Kaldi's programs."""

import numpy as np
import pytest
from avfuse import AvfuseError
from avfuse.data.extract import extract_sound, make_data
from avfuse.io.media import read_sound, wav_bytes
from avfuse.io.text import read_table, write_table
from avfuse.kaldi.datadir import Utterance, read_data
from clips import write_clip
from conftest import avfuse, kaldi
from test_media import BEEP, FLASH, RATE, TONE, write_tracks


def prepare(work, utterances, name="train"):
    (work / "wav").mkdir(parents=True)
    extract_sound(work / "wav", utterances, RATE)
    make_data(work / name, utterances, work / "wav")
    return work / name


def test_bad_clips_are_listed_and_left_out(tmp_path):
    good = write_clip(tmp_path / "good.mp4", FLASH * 3, np.tile(BEEP, 3), options={"movflags": "faststart"})
    data = good.read_bytes()
    body = data.index(b"mdat") + 4
    files = {
        "empty.mpg": b"",
        "junk.mp4": b"junk" * 99,
        "cut.mp4": data[: body + (len(data) - body) // 3],
        "blank.mp4": data[:body] + bytes(len(data) - body),
        "brief.wav": wav_bytes(TONE, RATE),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    write_clip(tmp_path / "long.mkv", FLASH, None, times=[0, 200])
    bad = {name: (tmp_path / name,) * 2 for name in ("empty.mpg", "junk.mp4", "cut.mp4", "long.mkv", "absent.mp4")}
    bad |= {"unequal": (tmp_path / "brief.wav", good), "unseen": (good, tmp_path / "blank.mp4")}
    faulty = [Utterance(key, "s", ("a",), *sources) for key, sources in bad.items()]
    usable = [Utterance(f"good{number}", "s", ("a",), good, good) for number in range(7)]
    folder = prepare(tmp_path / "work", faulty + usable)
    assert [each.key for each in read_data(folder)] == [each.key for each in usable]
    reasons = read_table(folder / "left_out.txt")
    causes = ("is empty", "not a readable", "truncated", "limit of 120 s", "No such file", "may differ", "picture")
    assert [key for key, cause in zip(bad, causes, strict=True) if cause not in reasons[key]] == []
    with pytest.raises(AvfuseError, match=r"7 of 13 utterances cannot be used; the first is absent\.mp4"):
        prepare(tmp_path / "other", faulty + usable[1:])


def test_segments_pick_channels_as_in_kaldi(tmp_path):
    write_tracks(tmp_path / "r.wav", [[TONE, BEEP]], "stereo")
    segments = {"a": "r 0.25 0.75 0", "b": "r 0.25 -1 1", "c": "r 0.5 1.25 1", "d": "r 0 1 2", "e": "r 5 6 0"}
    write_table(tmp_path / "segments", segments)
    write_table(tmp_path / "text", dict.fromkeys(segments, "word"))
    write_table(tmp_path / "wav.scp", {"r": tmp_path / "r.wav"})
    folder = prepare(tmp_path / "work", read_data(tmp_path))
    assert list(read_table(folder / "left_out.txt")) == ["d", "e"]
    # What utils/validate_data_dir.sh asks of segments.
    rows = [line.split() for line in read_table(folder / "segments").values()]
    assert all(len(row) == 3 and float(row[2]) > float(row[1]) for row in rows)
    assert sorted({row[0] for row in rows}) == list(read_table(folder / "wav.scp"))
    assert kaldi("wav-to-duration", f"scp:{folder}/wav.scp", "ark,t:-").split()[1::2] == [b"1", b"1"]
    cuts = []
    for data in (tmp_path, folder):
        write_table(data / "cuts.scp", {key: data / f"{key}.wav" for key in "abc"})
        kaldi("extract-segments", f"scp:{data}/wav.scp", data / "segments", f"scp:{data}/cuts.scp")
        cuts.append(np.hstack([read_sound(data / f"{key}.wav", RATE) for key in "abc"]))
    np.testing.assert_allclose(cuts[0], 0.3 * cuts[1], atol=1e-3)


@pytest.mark.parametrize("line", ["r 0 1 A", "r 0 1 -1", "r 0 1 0 0"])
def test_a_bad_channel_is_an_error(tmp_path, line):
    for name, table in {"segments": {"u": line}, "text": {"u": "a"}, "wav.scp": {"r": "true |"}}.items():
        write_table(tmp_path / name, table)
    with pytest.raises(AvfuseError, match="at most a channel"):
        read_data(tmp_path)


def test_a_directory_that_kaldi_made(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(TONE, RATE))
    kaldi("wav-copy", "scp:-", f"ark,scp:{tmp_path}/wav.ark,{tmp_path}/wav.scp", data=f"s-u {tmp_path}/a.wav".encode())
    kaldi("compute-mfcc-feats", f"scp:{tmp_path}/wav.scp", f"ark,scp:{tmp_path}/raw.ark,{tmp_path}/feats.scp")
    kaldi("wav-to-duration", f"scp:{tmp_path}/wav.scp", f"ark,t:{tmp_path}/utt2dur")
    (tmp_path / "split2").mkdir()
    for name, text in {"text": "s-u word", "utt2spk": "s-u s", "spk2utt": "s s-u", "frame_shift": "0.01"}.items():
        (tmp_path / name).write_text(text + "\n")
    assert "1 utterances, no problems" in avfuse("validate", tmp_path).stdout
    (utterance,) = read_data(prepare(tmp_path / "work", read_data(tmp_path)))
    np.testing.assert_allclose(0.3 * read_sound(utterance.sound, RATE), TONE, atol=1e-3)


def test_the_noise_recording_never_depends_on_a_folders_name(tmp_path):
    (tmp_path / "noise").mkdir()
    for number in (1, 2):
        hum = np.sin(2 * np.pi * 1000 * number * np.arange(RATE) / RATE)
        (tmp_path / f"noise/hum_{number}.wav").write_bytes(wav_bytes(hum, RATE))
    (tmp_path / "a.wav").write_bytes(wav_bytes(TONE, RATE))
    utterances = [Utterance("u", "s", ("a",), tmp_path / "a.wav")]
    noise = ("--noise-dir", tmp_path / "noise", "--noise", "hum", "--snr", "-10")

    def recording_heard(data, output, *options):
        avfuse("add-noise", data, tmp_path / output, *noise, *options)
        return np.abs(np.fft.rfft(read_sound(read_data(tmp_path / output)[0].sound, RATE))).argmax() / 1000

    test = prepare(tmp_path / "one", utterances, "test").rename(tmp_path / "eval")
    tune = prepare(tmp_path / "two", utterances, "tune").rename(tmp_path / "test")
    assert (recording_heard(test, "a"), recording_heard(tune, "b")) == (2, 1)
    (test / "set").unlink()
    assert "give --set" in avfuse("add-noise", test, tmp_path / "c", *noise, fails=True).stderr
    assert recording_heard(test, "c", "--set", "test") == 2
