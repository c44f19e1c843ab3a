"""A user's own corpus: `talker/clip.mp4` beside `clip.txt`, or ready data directories."""

from pathlib import Path

from avfuse.corpora.corpus import SETS, UNDEALT, Corpus, Sets, as_spoken
from avfuse.corpora.splits import complete_sets, joined, listed_sets, named_in, split_folders
from avfuse.errors import AvfuseError, some
from avfuse.io.files import SOUND_SUFFIXES, VIDEO_SUFFIXES, find_files
from avfuse.io.text import as_key, read_text, words_of
from avfuse.kaldi.datadir import Utterance, read_data
from avfuse.lang.spoken import Vocabulary

_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")


def _by_clip(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in find_files(folder, suffixes):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if files.setdefault(name, path) != path:
            raise AvfuseError(f"{path} and {files[name].name} have one name, so one transcript; rename or remove one")
    return files


def _clips(folder: Path, unseen: bool, whole: bool) -> Sets:
    """A sound file with a clip's name replaces the clip's own sound."""
    videos, sounds, texts = (_by_clip(folder, suffixes) for suffixes in (VIDEO_SUFFIXES, SOUND_SUFFIXES, (".txt",)))
    names = sorted(videos.keys() | sounds.keys())
    if not videos:
        raise AvfuseError(f"{folder} holds neither videos nor a data directory")
    if untold := [name for name in names if name not in texts]:
        raise AvfuseError(f"{folder}: there is no .txt transcript for {some(untold)}")
    nested = [name for name in texts.keys() - names if "/" in name and not name.startswith("splits/")]
    if unfilmed := [name for name in nested if Path(name).name.lower() not in _NOT_TRANSCRIPTS]:
        raise AvfuseError(f"{folder}: there is no video or sound for the transcripts {some(sorted(unfilmed))}")
    places = split_folders({Path(name).parent for name in names})
    sets: Sets = {}
    clips: dict[str, Utterance] = {}
    taken: dict[str, str] = {}
    # Training clips are named first, so that their keys do not depend on the other sets.
    for name in sorted(names, key=lambda name: (UNDEALT, *SETS).index(places[Path(name).parent][0])):
        place, parts = places[Path(name).parent]
        if unseen and not parts:
            raise AvfuseError(f"--split unseen cannot tell who is talking in {name}; give each talker a folder")
        key = "-".join(map(as_key, (*parts, Path(name).name)))
        if taken.setdefault(key, name) != name:
            key += "-" + as_key(Path(name).parent.as_posix().replace("/", "-"))
        talker = as_key(parts[0] if parts else folder.absolute().name)
        words = words_of(read_text(texts[name]))
        clips[name] = Utterance(key, talker, words, sounds.get(name) or videos[name], videos.get(name))
        sets.setdefault(place, []).append(clips[name])
    return sets if whole else listed_sets(folder / "splits", clips) or sets


def _is_data_directory(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("text", "wav.scp", "video.scp"))


def _data_directory(folder: Path, unseen: bool) -> list[Utterance]:
    utterances = read_data(folder)
    if unseen and (unknown := [each.key for each in utterances if each.speaker == each.key]):
        raise AvfuseError(
            f"--split unseen cannot tell who is talking: {folder / 'utt2spk'} must name the talker of {unknown[0]}"
        )
    return utterances


def _given_sets(folder: Path, unseen: bool, whole: bool) -> Sets:
    """The utterances as typed, in the sets that the user has put them in."""
    places = {name: place for name, place in named_in(folder).items() if place.is_dir()}
    if "train" in places and _is_data_directory(places["train"]):
        return {name: _data_directory(place, unseen) for name, place in places.items()}
    if not _is_data_directory(folder):
        return _clips(folder, unseen, whole)
    utterances = _data_directory(folder, unseen)
    listed = {} if whole else listed_sets(folder / "splits", {each.key: each for each in utterances})
    return listed or {UNDEALT: utterances}


def prepare(folder: Path, unseen: bool = False, vocabulary: Vocabulary | None = None, whole: bool = False) -> Corpus:
    """If `whole`, every clip is in one set, for folds to be made from."""
    sets, irregular = as_spoken(_given_sets(folder, unseen or whole, whole), vocabulary)
    return Corpus(joined(sets) if whole else complete_sets(sets, unseen), irregular=irregular)
