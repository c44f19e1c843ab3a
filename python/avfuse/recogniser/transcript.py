"""What recognition and alignment return. Times are seconds from the start of the file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Phone:
    text: str
    start: float
    end: float
    confidence: float  # its highest posterior in the lattice, over its frames


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float
    confidence: float  # the probability that it is right
    phones: tuple[Phone, ...]
    face: int | None = None  # the id of the face that says it; None where none is seen to


@dataclass(frozen=True)
class Face:
    id: int  # from 1, from left to right
    x: float  # the mouth's mean place, in source pixels
    y: float
    mouths: tuple[tuple[float, complex, float], ...] = field(default=(), repr=False)  # in the pictures that show it


@dataclass(frozen=True)
class Segment:
    """A stretch between pauses, recognised on its own."""

    start: float
    end: float
    words: tuple[Word, ...]
    lattice: bytes = field(default=b"", repr=False)  # in Kaldi's text form


@dataclass(frozen=True)
class Unrecognised:
    """A stretch that may hold speech, and that nothing in the model's grammar and vocabulary fits."""

    start: float
    end: float
    guess: str  # the words that fit least badly
    kept: bool  # whether the guess is in the transcript: as it is where noise or a stranger may be to blame


@dataclass(frozen=True)
class Transcript:
    name: str  # the file's stem
    duration: float
    segments: tuple[Segment, ...]
    missing: tuple[str, ...] = ()  # of "sound" and "face", what was asked for and never found
    audio_weight: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # time, and the audio's share
    mouths: tuple[tuple[float, complex, float], ...] = field(default=(), repr=False)  # time, centre x + iy, crop width
    unrecognised: tuple[Unrecognised, ...] = ()
    faces: tuple[Face, ...] = ()
    offset: float | None = None  # seconds by which the sound is late; None without both sound and a face

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    @property
    def phones(self) -> tuple[Phone, ...]:
        return tuple(phone for word in self.words for phone in word.phones)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)
