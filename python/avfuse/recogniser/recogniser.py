"""Recognising and aligning whole recordings with a `model/` folder."""

from os import PathLike
from pathlib import Path

from avfuse.arrays import Array
from avfuse.recogniser.aligner import align
from avfuse.recogniser.job import Job
from avfuse.recogniser.loaded import Loaded
from avfuse.recogniser.reader import Streams
from avfuse.recogniser.transcriber import Transcriber
from avfuse.recogniser.transcript import Transcript


class Recogniser:
    """A loaded model. `avfuse.load` makes one."""

    def __init__(self, folder: Path) -> None:
        self._loaded = Loaded(folder)
        self.model = self._loaded.model

    def transcribe(
        self,
        video: str | PathLike[str],
        streams: Streams = "both",
        visual_features: Array | None = None,
        face: str | int = "speaking",
        threads: int = 1,
    ) -> Transcript:
        """Recognise a video or sound file. Speech that the model cannot account for is listed in `unrecognised`.

        `visual_features`, (frames, dimension), are for a model that was trained on features from elsewhere.
        `face` may be "left", "right" or a face's id, for that person's words alone.
        `threads` speed up a long recording in a pretrained model's own vocabulary, and change no result.
        """
        job, weights = Job(self._loaded, Path(video), streams, visual_features, face), self.model.word_weights
        if not weights or streams == "video":  # a pretrained model proposes nothing without sound
            return Transcriber(job).run()
        proposer = self._loaded.proposer(streams, weights.skill)
        from avfuse.recogniser.dictation import Dictation

        return Dictation(job, proposer, weights.terms).run(threads)

    def align(
        self, video: str | PathLike[str], text: str, streams: Streams = "both", visual_features: Array | None = None
    ) -> Transcript:
        """Time the words and phones of a known transcript, or fail where it does not fit. Every confidence is 1."""
        return align(Job(self._loaded, Path(video), streams, visual_features), text)
