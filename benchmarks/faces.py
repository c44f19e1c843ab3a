"""Who is speaking, and how late the sound is: on videos that are made from the clips of a data directory.

python benchmarks/faces.py MODEL DATA-DIR SCRATCH-DIR [--noise FILE --snr DB] ROW...
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import avfuse
import numpy as np
from avfuse.arrays import Array
from avfuse.audio.noise import Condition, Noise, degrade
from avfuse.io.encode import write_video
from avfuse.io.media import read_frames, read_sound
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import spoken_words
from avfuse.recogniser.recogniser import Recogniser
from avfuse.scoring.words import word_errors

_RATE, _FPS = 16000, 25
_OFFSETS = (-0.4, -0.32, -0.24, -0.16, -0.08, 0.08, 0.16, 0.24, 0.32, 0.4)
_TURNS = 4


@dataclass(frozen=True)
class Trial:
    model: Recogniser
    clips: Sequence[Utterance]
    condition: Condition
    scratch: Path

    def sound(self, clip: Utterance) -> Array:
        """As long as the pictures."""
        assert clip.video
        samples, length = read_sound(clip.video, _RATE), len(_pictures(clip)) * _RATE // _FPS
        noisy = degrade(np.pad(samples, (0, length))[:length], _RATE, self.condition, clip.key)
        return np.asarray(noisy / max(1, np.abs(noisy).max()))

    def write(self, pictures: Sequence[Array], sound: Array) -> Path:
        write_video(self.scratch / "clip.mp4", ((n / _FPS, each) for n, each in enumerate(pictures)), [sound], _RATE)
        return self.scratch / "clip.mp4"

    def errors(self, clips: Sequence[Utterance], video: Path, face: str = "speaking") -> int:
        said = [word for clip in clips for word in clip.words]
        return int(word_errors([said], [spoken_words(self.model.transcribe(video, face=face).text)])[0])

    def talkers(self) -> list[list[Utterance]]:
        names = dict.fromkeys(clip.speaker for clip in self.clips)
        return [[clip for clip in self.clips if clip.speaker == name] for name in names]


def _pictures(clip: Utterance, count: int | None = None) -> list[Array]:
    """To reach `count`, they run forwards and backwards."""
    assert clip.video
    own = [frame.image.copy() for frame in read_frames(clip.video)]
    return ((own + own[::-1]) * 9)[: count or len(own)]


def _beside(speaker: Utterance, mute: Utterance, is_left: bool) -> list[Array]:
    own = _pictures(speaker)
    return [np.hstack(pair if is_left else pair[::-1]) for pair in zip(own, _pictures(mute, len(own)), strict=True)]


def two_faces(trial: Trial) -> str:
    """Each sentence beside another talker, who mouths a different one."""
    talkers, right = trial.talkers(), 0
    for own, others in zip(talkers, talkers[1:] + talkers[:1], strict=True):
        for number, clip in enumerate(own):
            is_left, mute = number % 2 == 0, others[(number + 3) % len(others)]
            words = trial.model.transcribe(trial.write(_beside(clip, mute, is_left), trial.sound(clip))).words
            right += 2 * sum(word.face == (1 if is_left else 2) for word in words) > len(words)
    return f"the right face for {right} of {len(trial.clips)} sentences"


def turns(trial: Trial) -> str:
    """Two talkers take turns, and the one who is not heard goes on mouthing."""
    talkers, alone, chosen, words = trial.talkers(), 0, 0, 0
    for left, right in zip(talkers, talkers[1:] + talkers[:1], strict=True):
        for first in range(0, len(left), _TURNS):
            own, pictures, sounds = left[first : first + _TURNS], list[Array](), []
            for number, clip in enumerate(own, first):
                other = right[number % len(right)]
                pictures += _beside(clip, right[(number + 3) % len(right)], True)
                pictures += _beside(other, left[(number + 3) % len(left)], False)
                sounds += [trial.sound(clip), trial.sound(other)]
                alone += trial.errors([clip], trial.write(_pictures(clip), sounds[-2]))
                words += len(clip.words)
            chosen += trial.errors(own, trial.write(pictures, np.concatenate(sounds)), "left")
    return f"WER {100 * chosen / words:.1f} with --face left, and {100 * alone / words:.1f} on the clips alone"


def offsets(trial: Trial) -> str:
    """Each clip as it is, and with its sound moved by one of the offsets."""
    found, errors, words = 0, np.zeros(2), sum(len(clip.words) for clip in trial.clips)
    for number, clip in enumerate(trial.clips):
        offset, pictures, sound = _OFFSETS[number % len(_OFFSETS)], _pictures(clip), trial.sound(clip)
        errors[0] += trial.errors([clip], trial.write(pictures, sound))
        late = round(offset * _FPS)  # pictures are cut and held, so that no speech is lost
        moved = [pictures[min(max(n + late, 0), len(pictures) - 1)] for n in range(len(pictures))]
        transcript = trial.model.transcribe(trial.write(moved, sound))
        errors[1] += word_errors([clip.words], [spoken_words(transcript.text)])[0]
        found += transcript.offset is not None and abs(transcript.offset - offset) < 0.041
    in_step, shifted = 100 * errors / words
    return f"{found} of {len(trial.clips)} found within 40 ms; WER {shifted:.2f}, and {in_step:.2f} in step"


def main() -> None:
    rows = {"two-faces": two_faces, "turns": turns, "offsets": offsets}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("rows", nargs="+", choices=rows)
    parser.add_argument("--noise", type=Path)
    parser.add_argument("--snr", type=float, default=0)
    options = parser.parse_args()
    condition = Condition((Noise("noise", options.noise),), (options.snr,) * 2) if options.noise else Condition()
    trial = Trial(avfuse.load(options.model), read_data(options.data), condition, options.scratch)
    for name in options.rows:
        print(f"{name}: {rows[name](trial)}", flush=True)


if __name__ == "__main__":
    main()
