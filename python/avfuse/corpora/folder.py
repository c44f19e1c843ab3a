"""A user's own corpus: `talker/clip.mp4` beside `clip.txt`, or ready data directories."""

from pathlib import Path

from avfuse.corpora.corpus import SETS, Corpus, listed_sets, split_corpus
from avfuse.errors import AvfuseError, some
from avfuse.io.files import SOUND_SUFFIXES, VIDEO_SUFFIXES, find_files
from avfuse.io.text import as_key, read_text, spoken_words
from avfuse.kaldi.datadir import Utterance, read_data

_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")


def _by_clip(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in find_files(folder, suffixes):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if files.setdefault(name, path) != path:
            raise AvfuseError(f"{path} and {files[name].name} have one name, so one transcript; rename or remove one")
    return files


def read_clips(folder: Path) -> dict[str, Utterance]:
    """By `talker/clip`. A sound file with a clip's name replaces the clip's own sound."""
    videos, sounds, texts = (_by_clip(folder, suffixes) for suffixes in (VIDEO_SUFFIXES, SOUND_SUFFIXES, (".txt",)))
    names = sorted(videos.keys() | sounds.keys())
    if not videos:
        raise AvfuseError(f"{folder} holds neither videos nor a data directory")
    if untold := [name for name in names if name not in texts]:
        raise AvfuseError(f"{folder}: there is no .txt transcript for {some(untold)}")
    if unfilmed := [
        name for name in texts.keys() - names if "/" in name and Path(name).name.lower() not in _NOT_TRANSCRIPTS
    ]:
        raise AvfuseError(f"{folder}: there is no video or sound for the transcripts {some(sorted(unfilmed))}")
    clips = {}
    for name in names:
        parts = [as_key(part) for part in name.split("/")]
        talker = parts[0] if len(parts) > 1 else as_key(folder.name)
        words = spoken_words(read_text(texts[name]))
        clips[name] = Utterance("-".join(parts), talker, words, sounds.get(name) or videos[name], videos.get(name))
    return clips


def prepare(folder: Path, unseen: bool = False) -> Corpus:
    if (folder / "train" / "text").exists():
        places = {name: folder / name for name in SETS}
        if not places["tune"].exists() and (folder / "dev").exists():
            places["tune"] = folder / "dev"
        return Corpus({name: read_data(place) for name, place in places.items()})
    ready = any((folder / name).exists() for name in ("text", "wav.scp", "video.scp"))
    clips = {utterance.key: utterance for utterance in read_data(folder)} if ready else read_clips(folder)
    listed = (folder / "splits").is_dir()
    return Corpus(listed_sets(folder / "splits", clips) if listed else split_corpus(list(clips.values()), unseen))
