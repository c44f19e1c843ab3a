"""From samples to normalised static features, by the pipeline that an audio model was trained with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from avfuse.arrays import Array, generator
from avfuse.audio.htk_mfcc import htk_mfcc
from avfuse.errors import AvfuseError
from avfuse.io.media import wav_bytes
from avfuse.io.objects import write_matrix
from avfuse.io.tables import ark_bytes, read_stream
from avfuse.jobs.progress import counted
from avfuse.kaldi import programs
from avfuse.pretrained import require_transformers

MISSING = -1.0  # the level of a frame without sound
_RMS = 1500 / 32768  # every utterance is brought to this level, so nothing depends on loudness
_DITHER = 1 / 32768


@dataclass(frozen=True)
class FrontEnd:
    kind: str = "plp"  # plp, mfcc or fbank, by Kaldi; or htk
    options: dict[str, str] = field(default_factory=lambda: {"window-type": "hamming", "use-energy": "false"})
    rate: int = 16000
    shift: float = 0.01  # seconds
    window: float = 0.025
    normalise: str = "mean"  # none, mean or variance
    pitch: dict[str, str] | None = None  # options of Kaldi's pitch features, where they are appended
    subsampling: int = 1  # feature frames per HMM frame
    unnormalised: int = 0  # how many of the last features are left as they are, as MFA leaves its pitch
    online_cmvn: dict[str, str] | None = None  # options of Kaldi's `apply-cmvn-online`, where a model uses it
    global_cmvn: list[list[float]] | None = None  # the training set's statistics, from which that starts
    encoder: str | None = None  # the folder of a pretrained encoder and its head, whose features are appended

    def times(self, frames: int) -> Array:
        """The centre, in seconds, of each HMM frame."""
        first = self.shift / 2 if self.options.get("snip-edges") == "false" else self.window / 2
        return first + self.shift * np.arange(0, frames, self.subsampling)


@dataclass(frozen=True)
class Sound:
    features: Array  # (frames, dimension)
    levels: Array  # (frames,) dB above one quantisation step, or MISSING
    memory: Array | None = None  # what a pretrained model reads its words from

    @property
    def heard(self) -> Array:
        return np.asarray(self.levels != MISSING)


@cache
def _dither() -> Array:
    """Kaldi's own dither depends on what came earlier in the job. Ours is the same for every utterance."""
    return generator("dither").standard_normal(1 << 16, np.float32) * np.float32(_DITHER)


def _conditioned(samples: Array, front: FrontEnd) -> tuple[Array, Array]:
    """The samples at the standard level, and their level at each frame shift."""
    hop, least = round(front.shift * front.rate), round(4 * front.window * front.rate)
    samples = np.pad(samples, (0, max(least - len(samples), 0)))
    blocks = samples[: len(samples) // hop * hop].reshape(-1, hop)
    power = blocks.var(axis=1)
    heard = power > power.max() * 1e-9
    gain = _RMS / np.sqrt(power[heard].mean()) if heard.any() else 0.0
    levels = np.where(heard, 10 * np.log10(power * (gain / _DITHER) ** 2 + 1), MISSING)
    return samples * np.float32(gain) + np.resize(_dither(), len(samples)), levels.astype(np.float32)


def _by_kaldi(program: str, options: dict[str, str], front: FrontEnd, sounds: Sequence[Array]) -> Iterator[Array]:
    flags = [f"--{name}={value}" for name, value in (options | {"sample-frequency": str(front.rate)}).items()]
    feed = (f"{number} ".encode() + wav_bytes(samples, front.rate) for number, samples in enumerate(sounds))
    with programs.stream([program, *flags, "ark:-", "ark:-"], feed=feed) as output:
        matrices = [matrix for _, matrix in read_stream(output, program)]
    if len(matrices) != len(sounds):
        raise AvfuseError(f"{program} gave features for {len(matrices)} of {len(sounds)} utterances")
    return iter(matrices)


def online_normalised(front: FrontEnd, sounds: Sequence[Sound]) -> list[Sound]:
    """Kaldi's `apply-cmvn-online`, if the front end has it. Each recording starts from the global statistics."""
    if not front.global_cmvn:
        return list(sounds)
    flags = [f"--{name}={value}" for name, value in (front.online_cmvn or {}).items()]
    feed = ark_bytes((str(number), sound.features) for number, sound in enumerate(sounds))
    with programs.scratch() as folder:
        write_matrix(folder / "global", np.array(front.global_cmvn))
        with programs.stream(["apply-cmvn-online", *flags, folder / "global", "ark:-", "ark:-"], feed=feed) as output:
            entries = zip(read_stream(output, "apply-cmvn-online"), sounds, strict=True)
            return [Sound(matrix, sound.levels) for (_, matrix), sound in entries]


def _with_encoder(folder: str, sounds: Sequence[Sound], recordings: Sequence[Array]) -> list[Sound]:
    require_transformers()
    from avfuse.pretrained.listener import listener_in

    clips = [(samples, len(sound.features)) for samples, sound in zip(recordings, sounds, strict=True)]
    heard = zip(counted(sounds), listener_in(Path(folder)).hear(clips), strict=True)
    return [Sound(np.hstack([sound.features, features]), sound.levels, memory) for sound, (features, memory) in heard]


def analyse(front: FrontEnd, recordings: Sequence[Array]) -> list[Sound]:
    """Static features, not yet normalised, of recordings at the front end's sample rate."""
    sounds, levels = zip(*(_conditioned(samples, front) for samples in recordings), strict=True)
    if front.kind == "htk":
        features: Iterable[Array] = (htk_mfcc(samples * 32768, front.rate, front.options) for samples in sounds)
    else:
        features = _by_kaldi(f"compute-{front.kind}-feats", front.options | {"dither": "0"}, front, sounds)
    if front.pitch is not None:
        pitches = _by_kaldi(
            "compute-and-process-kaldi-pitch-feats", front.pitch | {"delta-pitch-noise-stddev": "0"}, front, sounds
        )
        features = (np.hstack([a[: len(b)], b[: len(a)]]) for a, b in zip(features, pitches, strict=True))
    centre = round(front.times(1)[0] / front.shift - 0.5)
    analysed = [
        Sound(matrix, level[np.minimum(np.arange(len(matrix)) + centre, len(level) - 1)])
        for matrix, level in zip(features, levels, strict=True)
    ]
    if front.encoder:
        return _with_encoder(front.encoder, analysed, sounds)
    return online_normalised(front, analysed)


def statistics(sound: Sound) -> Array:
    """Counts, sums and sums of squares of the frames that have sound: (3, dimension)."""
    rows = sound.features[sound.heard].astype(float)
    return np.array([np.full(rows.shape[1], len(rows)), rows.sum(axis=0), np.square(rows).sum(axis=0)])


def normalised(front: FrontEnd, sound: Sound, totals: Array | None = None) -> Sound:
    """Kaldi's `apply-cmvn`, by the utterance's own statistics unless a speaker's `totals` are given."""
    count, sums, squares = statistics(sound) if totals is None else totals
    if front.normalise == "none" or not count[0]:
        return sound
    mean = sums / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 1e-10)) if front.normalise == "variance" else 1
    features = ((sound.features - mean) / spread).astype(np.float32)
    if front.unnormalised:
        features[:, -front.unnormalised :] = sound.features[:, -front.unnormalised :]
    return Sound(features, sound.levels, sound.memory)
