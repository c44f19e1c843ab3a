"""The recordings in a user's folder, each with its transcript if it has one."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from avfuse.corpora import cues
from avfuse.corpora.corpus import SETS, UNDEALT
from avfuse.corpora.splits import listed_sets, split_folders
from avfuse.errors import AvfuseError, some
from avfuse.io.files import SOUND_SUFFIXES, VIDEO_SUFFIXES, find_files
from avfuse.io.media import probe
from avfuse.io.text import as_key, read_text, words_of
from avfuse.kaldi.datadir import MAX_UTTERANCE, Utterance

_NOT_TRANSCRIPTS = ("readme", "license", "licence", "lexicon")


@dataclass(frozen=True)
class Clip:
    place: str  # the set that the user has put it in, or UNDEALT
    recording: Utterance  # without words
    transcript: Path | None

    def utterances(self) -> list[Utterance]:
        """As typed: the whole recording or, if its transcript has times, its parts."""
        assert self.transcript
        if self.transcript.suffix.lower() in cues.SUFFIXES:
            return cues.segments_of(self.recording, cues.read_cues(self.transcript))
        text = read_text(self.transcript)
        return cues.segments_of(self.recording, cues.word_times(text)) or [
            replace(self.recording, words=words_of(text))
        ]


def by_clip(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in find_files(folder, suffixes):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if files.setdefault(name, path) != path:
            raise AvfuseError(f"{path} and {files[name].name} have one name, so one transcript; rename or remove one")
    return files


def _transcripts(folder: Path, media: dict[str, Path]) -> dict[str, Path]:
    """`CLIP.txt` comes first, unless the recording is too long to be one utterance."""
    texts, timed = by_clip(folder, (".txt",)), dict[str, list[Path]]()
    nested = [name for name in texts.keys() - media if "/" in name and not name.startswith("splits/")]
    if unfilmed := [name for name in nested if Path(name).name.lower() not in _NOT_TRANSCRIPTS]:
        raise AvfuseError(f"{folder}: there is no video or sound for the transcripts {some(sorted(unfilmed))}")
    for path in find_files(folder, cues.SUFFIXES):
        name = path.relative_to(folder).with_suffix("").as_posix()
        timed.setdefault(name if name in media else re.sub(r"\.[a-z]{2,3}(-\w+)?$", "", name), []).append(path)
    for name in timed.keys() & media:
        if name not in texts or probe(media[name]).seconds > MAX_UTTERANCE:
            texts[name], *others = sorted(timed[name], key=lambda path: cues.SUFFIXES.index(path.suffix.lower()))
            if rivals := [path.name for path in others if path.stem != texts[name].stem]:
                raise AvfuseError(f"{texts[name]} and {some(rivals)} are all subtitles of one video; keep what is said")
    return texts


def find_clips(folder: Path, unseen: bool, whole: bool) -> list[Clip]:
    """A sound file with a clip's name replaces the clip's own sound. If `whole`, the lists in `splits/` are ignored."""
    folder = folder.absolute()
    videos, sounds = by_clip(folder, VIDEO_SUFFIXES), by_clip(folder, SOUND_SUFFIXES)
    if not videos:
        raise AvfuseError(f"{folder} holds neither videos nor a data directory")
    media = videos | sounds
    texts, places = _transcripts(folder, media), split_folders({Path(name).parent for name in media})
    clips: dict[str, Clip] = {}
    taken: dict[str, str] = {}
    # Training clips are named first, so that their keys do not depend on the other sets.
    for name in sorted(sorted(media), key=lambda name: (UNDEALT, *SETS).index(places[Path(name).parent][0])):
        place, parts = places[Path(name).parent]
        if unseen and not parts:
            raise AvfuseError(f"--split unseen cannot tell who is talking in {name}; give each talker a folder")
        key = "-".join(map(as_key, (*parts, Path(name).name)))
        if taken.setdefault(key, name) != name:
            key += "-" + as_key(Path(name).parent.as_posix().replace("/", "-"))
        talker = as_key(parts[0] if parts else folder.name)
        clips[name] = Clip(place, Utterance(key, talker, (), media[name], videos.get(name)), texts.get(name))
    listed = {} if whole else listed_sets(folder / "splits", {name: clip.recording for name, clip in clips.items()})
    by_key = {clip.recording.key: clip for clip in clips.values()}
    chosen = [replace(by_key[each.key], place=place) for place, own in listed.items() for each in own]
    return chosen if listed else list(clips.values())
