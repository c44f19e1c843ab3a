"""Word error rates of a model on degraded copies of a set's real video files, through `transcribe`.

python benchmarks/robustness.py WORK/model WORK/data/test --noise home_2.flac --voice another_talker.flac
"""

import argparse
import os
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import av
import avfuse
import cv2
import numpy as np
from avfuse.arrays import Array, generator
from avfuse.audio.noise import Condition, Noise, degrade
from avfuse.io.encode import write_video
from avfuse.io.media import change_rate, read_frames, read_sound
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.recogniser.reader import Streams
from avfuse.recogniser.recogniser import Recogniser
from avfuse.scoring.words import word_error_rate
from avfuse.vision.tracker import Tracker

RATE = 16000
PAIRS = [
    *((sound, "clean") for sound in ("clean", "voice 0 dB", "chords -5 dB", "knocks -5 dB", "burst -10 dB")),
    *((sound, video) for video in ("blurred", "frozen", "covered") for sound in ("clean", "noise 5 dB")),
    *(("noise 5 dB", video) for video in ("mirrored", "side-lit", "late", "backwards")),
    ("quiet", "MPEG-1"),
]


def _chords(length: int, random: np.random.Generator) -> Array:
    """Music-like noise."""
    pitches = np.repeat(110 * 2 ** (random.integers(0, 30, (3, 1 + length // 4000)) / 12), 4000, axis=1)[:, :length]
    phases = 2 * np.pi * np.cumsum(pitches, axis=1) / RATE
    return np.asarray(sum(np.sin(harmonic * phases).sum(axis=0) / harmonic for harmonic in range(1, 7)))


def _knocks(length: int, random: np.random.Generator) -> Array:
    """Ringing impacts, about eight a second."""
    total, time = np.zeros(length + 3000), np.arange(3000) / RATE
    for start in random.integers(length, size=8 * length // RATE):
        ring = np.sin(2 * np.pi * random.uniform(200, 4000, (6, 1)) * time).sum(axis=0) + random.normal(size=3000)
        total[start : start + 3000] += ring * np.exp(-time / random.uniform(0.01, 0.06))
    return total[:length]


def _sound(kind: str, samples: Array, key: str, noise: Path, voice: Path) -> Array:
    def mixed(file: Path, snr: float, bursts: float = 0) -> Array:
        return degrade(samples, RATE, Condition((Noise("", file),), (snr, snr), bursts=bursts), key)

    def made(make: Callable[[int, np.random.Generator], Array]) -> Array:
        added = make(len(samples), generator(key))
        return np.asarray(samples + added * samples.std() / added.std() * 10 ** (5 / 20))

    forms: dict[str, Callable[[], Array]] = {
        "clean": lambda: samples,
        "quiet": lambda: samples / 10,
        "noise 5 dB": lambda: mixed(noise, 5),
        "voice 0 dB": lambda: mixed(voice, 0),
        "burst -10 dB": lambda: mixed(noise, -10, 1),
        "chords -5 dB": lambda: made(_chords),
        "knocks -5 dB": lambda: made(_knocks),
    }
    result = forms[kind]()
    return np.asarray(result / max(1, np.abs(result).max()), np.float32)


def _pictures(kind: str, video: Path) -> list[Array]:
    frames = list(read_frames(video))
    images = [frame.image.copy() for frame in frames]
    if kind == "mirrored":
        return [cv2.flip(image, 1) for image in images]
    if kind == "side-lit":
        return [(image * np.linspace(0.05, 0.7, image.shape[1])).astype(np.uint8) for image in images]
    if kind == "late":  # by 0.2 s
        return [images[max(number - 5, 0)] for number in range(len(images))]
    if kind == "backwards":  # lips that move well, and say something else
        return images[::-1]
    mouth = next(each for each in Tracker().track(frames) if each.confidence)
    if kind == "blurred":
        return [cv2.GaussianBlur(image, (0, 0), mouth.width / 14) for image in images]
    if kind == "frozen":
        return [images[min(number, len(images) * 2 // 5)] for number in range(len(images))]
    for image in images if kind == "covered" else ():
        centre = (round(mouth.centre.real), round(mouth.centre.imag))
        cv2.ellipse(image, centre, (round(0.55 * mouth.width), round(0.35 * mouth.width)), 0, 0, 360, (70,), -1)
    return images


def _write_mpeg1(path: Path, images: list[Array], samples: Array) -> None:
    with av.open(str(path), "w") as container:
        video, audio = container.add_stream("mpeg1video", 25), container.add_stream("mp2", 44100, layout="stereo")
        assert isinstance(video, av.VideoStream) and isinstance(audio, av.AudioStream)
        video.cctx.height, video.cctx.width = images[0].shape
        video.bit_rate = 1_100_000
        for image in images:
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "gray")))
        sound = av.AudioFrame.from_ndarray(np.tile(change_rate(samples, RATE, 44100), (2, 1)), "fltp", "stereo")
        sound.rate, sound.pts = 44100, 0
        container.mux([*audio.encode(sound), *video.encode(None), *audio.encode(None)])


def pairs_of(options: argparse.Namespace) -> list[tuple[str, str]]:
    return [pair for pair in PAIRS if re.search(options.only, " ".join(pair))]


@cache
def _model(folder: Path) -> Recogniser:
    return avfuse.load(folder)


def _recognise(options: argparse.Namespace, utterance: Utterance) -> dict[tuple[str, str], list[str]]:
    """By (sound, video), where an empty name means that the stream is not used."""
    assert utterance.video
    samples, pictures = read_sound(utterance.video, RATE), cache(partial(_pictures, video=utterance.video))
    found: dict[tuple[str, str], list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for sound, video in pairs_of(options):
            heard = _sound(sound, samples, utterance.key, options.noise, options.voice)
            if video == "MPEG-1":
                _write_mpeg1(path := Path(folder, "clip.mpg"), pictures(video), heard)
            else:
                write_video(
                    path := Path(folder, "clip.mp4"),
                    [(n / 25, each) for n, each in enumerate(pictures(video))],
                    [heard],
                    RATE,
                )
            uses: dict[tuple[str, str], Streams] = {(sound, video): "both", (sound, ""): "audio", ("", video): "video"}
            for pair in uses.keys() - found.keys():
                try:
                    found[pair] = _model(options.model).transcribe(path, uses[pair]).text.split()
                except avfuse.AvfuseError:  # no face, with the lips alone
                    found[pair] = []
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("--voice", type=Path, required=True)
    parser.add_argument("--only", default="", metavar="REGEX", help="the conditions to run")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth utterance")
    options = parser.parse_args()
    utterances = read_data(options.data)[:: options.every]
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(_recognise, options), utterances))
    text = {each.key: each.words for each in utterances}
    print("| Sound | Video | audio | video | fused |\n|---|---|---|---|---|")
    for sound, video in pairs_of(options):
        rates = (
            word_error_rate(text, dict(zip(text, (r[pair] for r in results), strict=True)))
            for pair in ((sound, ""), ("", video), (sound, video))
        )
        print(f"| {sound} | {video} | " + " | ".join(f"{rate:.1f}" for rate in rates) + " |")


if __name__ == "__main__":
    main()
