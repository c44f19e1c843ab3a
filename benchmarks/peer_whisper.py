"""The peer for Whisper with lips: faster-whisper, int8, with a beam of 5. It prints a line for each file.

python benchmarks/peer_whisper.py CONVERTED-MODEL FILE...
"""

import os
import sys
from pathlib import Path

from avfuse.io.media.sound import read_sound
from faster_whisper import WhisperModel

model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=len(os.sched_getaffinity(0)))
for name in sys.argv[2:]:
    samples = read_sound(Path(name), 16000)  # its own reader does not work with PyAV 19
    segments, _ = model.transcribe(samples, language="en", beam_size=5, without_timestamps=len(sys.argv) > 3)
    print(*(segment.text.strip() for segment in segments))
