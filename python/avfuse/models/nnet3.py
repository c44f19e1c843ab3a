"""Running one of Kaldi's nnet3 networks. Each recording's i-vectors come from that recording alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.arrays import Array
from avfuse.audio.frontend import FrontEnd, Sound, normalised, online_normalised
from avfuse.io.objects import read_matrix
from avfuse.io.tables import ark_bytes, read_stream
from avfuse.io.text import write_lines
from avfuse.kaldi import programs
from avfuse.models.streams import details_of, front_end_of, views_of
from avfuse.models.views import Observation, features

IVECTOR_PERIOD = "10"  # frames; Kaldi's default
# The options of `ivector-extract-online2` that name a file, and those files in a stream's folder.
EXTRACTOR_FILES = {
    "ivector-extractor": "ivector.ie",
    "diag-ubm": "ivector.dubm",
    "lda-matrix": "ivector.mat",
    "global-cmvn-stats": "ivector.stats",
    "splice-config": "ivector.splice.conf",
    "cmvn-config": "ivector.cmvn.conf",
}


def _flags(options: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items()]


def _numbered(matrices: Sequence[Array]) -> Iterator[bytes | memoryview]:
    return ark_bytes((str(number), matrix) for number, matrix in enumerate(matrices))


def ivectors(folder: Path, options: Mapping[str, str], recordings: Sequence[Array]) -> list[Array]:
    """Each recording's online i-vectors, (periods, dimension), from its features before any normalisation."""
    files = {option: folder / name for option, name in EXTRACTOR_FILES.items()}
    columns = read_matrix(files["global-cmvn-stats"]).shape[1] - 1  # an extractor usually takes no pitch
    with programs.scratch() as tmp:
        write_lines(tmp / "spk2utt", (f"{number} {number}" for number in range(len(recordings))))
        command = ["ivector-extract-online2", "--num-threads=1", *_flags(files), *_flags(options)]
        feed = _numbered([rows[:, :columns] for rows in recordings])
        with programs.stream([*command, f"ark:{tmp / 'spk2utt'}", "ark,o:-", "ark:-"], feed=feed) as output:
            return [rows for _, rows in read_stream(output, command[0])]


class Network:
    """The network of a stream's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._views, self._details = folder, views_of(folder), details_of(folder)
        priors = self._details["priors"]
        options = {"frame-subsampling-factor": front_end_of(folder).subsampling, "use-priors": str(priors).lower()}
        self._flags = ["--use-gpu=no", *_flags(options | self._details.get("chunks", {}))]
        self._model = folder / ("final.mdl" if priors else "final.raw")

    def _write_ivectors(self, path: Path, sounds: Sequence[Sound]) -> list[str]:
        """The flags that give them to the network. A speaker's one i-vector is that of the recording's last frame."""
        options, recordings = self._details["ivectors"], [sound.features for sound in sounds]
        if self._details["one_ivector"]:
            found = ivectors(self._folder, options | {"ivector-period": "1"}, recordings)
            path.write_bytes(b"".join(_numbered([rows[-1] for rows in found])))
            return [f"--ivectors=ark,o:{path}"]
        path.write_bytes(b"".join(_numbered(ivectors(self._folder, options, recordings))))
        return [f"--online-ivectors=ark,o:{path}", f"--online-ivector-period={options['ivector-period']}"]

    def _normalised(self, sounds: Sequence[Sound]) -> list[Sound]:
        """The extractor needs the features as they come, so the network's own normalisation has waited until now."""
        front = FrontEnd(**self._details["network_front_end"])
        return [normalised(front, sound) for sound in online_normalised(front, sounds)]

    def __call__(self, observations: Sequence[Observation]) -> Iterator[Array]:
        """Each utterance's outputs, (frames, pdfs)."""
        flags = self._flags
        with programs.scratch() as tmp:
            if "ivectors" in self._details:
                sounds = [each.sound for each in observations if each.sound]
                flags = flags + self._write_ivectors(tmp / "ivectors", sounds)
                pairs = zip(observations, self._normalised(sounds), strict=True)
                observations = [replace(each, sound=sound) for each, sound in pairs]
            feed = _numbered([features(self._views, each) for each in observations])
            with programs.stream(["nnet3-compute", *flags, self._model, "ark:-", "ark:-"], feed=feed) as output:
                yield from (rows for _, rows in read_stream(output, "nnet3-compute"))
