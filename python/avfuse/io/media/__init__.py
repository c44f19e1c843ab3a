"""Sound and pictures from any container, as a player gives them: on one clock, whose zero is the container's start."""

from avfuse.io.media.container import Contents, probe
from avfuse.io.media.pictures import Frame, read_frames
from avfuse.io.media.sound import read_sound, sound_blocks
from avfuse.io.media.sources import ArchiveEntry, Command, MediaSource, parse_source
from avfuse.io.media.wav import change_rate, read_wav, wav_bytes, wav_seconds

__all__ = [
    "ArchiveEntry", "Command", "Contents", "Frame", "MediaSource", "change_rate", "parse_source", "probe",
    "read_frames", "read_sound", "read_wav", "sound_blocks", "wav_bytes", "wav_seconds",
]  # fmt: skip
