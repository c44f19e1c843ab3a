"""Audio-only corpora to train an external model on: a Kaldi data directory, LibriSpeech or TIMIT."""

from dataclasses import replace
from pathlib import Path

from avfuse.corpora.corpus import as_spoken
from avfuse.errors import AvfuseError, some
from avfuse.io.files import find_files
from avfuse.io.text import read_table, read_text, words_of
from avfuse.jobs.messages import say
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import Vocabulary


def _librispeech(transcripts: list[Path]) -> list[Utterance]:
    """`READER-CHAPTER.trans.txt` beside one FLAC file per line."""
    return [
        Utterance(key, key.partition("-")[0], words_of(text), path.with_name(f"{key}.flac"))
        for path in transcripts
        for key, text in read_table(path).items()
    ]


def _timit(folder: Path, texts: list[Path]) -> list[Utterance]:
    """`TRAIN/DR1/FCJF0/SI648.TXT` beside SPHERE files. The SA sentences, which everyone says, are left out."""
    sounds = {path.with_suffix(""): path for path in find_files(folder, (".wav", ".sph"))}
    spoken = [path for path in texts if path.with_suffix("") in sounds and path.stem[:2].lower() in ("si", "sx")]
    training = [path for path in spoken if "train" in (part.lower() for part in path.relative_to(folder).parts)]
    return [
        Utterance(
            f"{path.parent.name}-{path.stem}".lower(),
            path.parent.name.lower(),
            words_of(read_text(path))[2:],
            sounds[path.with_suffix("")],
        )
        for path in training or spoken
    ]


def _as_typed(folder: Path) -> list[Utterance]:
    if (folder / "wav.scp").exists():
        return [replace(utterance, video=None) for utterance in read_data(folder) if utterance.sound]
    texts = find_files(folder, (".txt",))
    utterances = _librispeech([path for path in texts if path.name.endswith(".trans.txt")]) or _timit(
        folder.absolute(), texts
    )
    if not utterances:
        raise AvfuseError(f"{folder} is neither a Kaldi data directory, LibriSpeech nor TIMIT")
    return sorted(utterances, key=lambda utterance: utterance.key)


def read_external(folder: Path, vocabulary: Vocabulary | None = None) -> list[Utterance]:
    """Utterances with an empty transcript are left out, and counted."""
    sets, empty = as_spoken({"train": _as_typed(folder)}, vocabulary)
    if not sets["train"]:
        raise AvfuseError(f"{folder} has no utterance with both sound and words")
    if empty:
        say(f"  left out {len(empty)} utterances with an empty transcript: {some(key for _, key, _ in empty)}")
    return sets["train"]
