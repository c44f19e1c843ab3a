"""The GRID corpus (Cooke, Barker, Cunningham and Shao 2006).

The words come from each file's name and the sound from the video file: the release's own alignments are
partly misfiled, and its separate audio is cut shorter than the video.
"""

import re
from pathlib import Path

from avfuse.corpora.corpus import Corpus, Sets
from avfuse.corpora.splits import complete_sets, joined, listed_sets, split_folders
from avfuse.errors import AvfuseError, some
from avfuse.io.files import VIDEO_SUFFIXES, find_files
from avfuse.jobs.messages import say
from avfuse.kaldi.datadir import Utterance
from avfuse.lang.lexicon import Lexicon

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
CODES = (
    {"b": "bin", "l": "lay", "p": "place", "s": "set"},
    {"b": "blue", "g": "green", "r": "red", "w": "white"},
    {"a": "at", "b": "by", "i": "in", "w": "with"},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {"a": "again", "n": "now", "p": "please", "s": "soon"},
)
SLOTS = tuple(tuple(code.values()) for code in CODES)
LETTER_SLOT = 3
# British letter names, and one pronunciation where CMUdict's others would only split the little data there is.
LEXICON: Lexicon = {
    word: [tuple(phones.split())]
    for word, phones in {
        "a": "EY1", "z": "Z EH1 D", "in": "IH1 N", "white": "W AY1 T", "with": "W IH1 DH",
        "zero": "Z IH1 R OW0", "again": "AH0 G EH1 N",
    }.items()
}  # fmt: skip
_NAME = re.compile("".join(f"[{''.join(code)}]" for code in CODES))


def words_in(name: str) -> tuple[str, ...]:
    return tuple(code[letter] for code, letter in zip(CODES, name, strict=True))


def _talker(folder: Path, path: Path, parts: tuple[str, ...]) -> str | None:
    """The nearest folder named like `s1`, or else the nearest of the `parts` of the clip's path."""
    for name in reversed((folder.name, *path.parent.relative_to(folder).parts)):
        if match := re.match(r"[sS]\d+", name):
            return match[0].lower()
    return parts[-1] if parts else None


def prepare(folder: Path, unseen: bool = False, whole: bool = False) -> Corpus:
    """Clips named like `bbaf2n.mpg` anywhere below a folder named after their talker, such as `s1`."""
    folder = folder.absolute()
    videos = find_files(folder, VIDEO_SUFFIXES)
    paths = [path for path in videos if _NAME.fullmatch(path.stem.lower())]
    if strays := [path.name for path in videos if not _NAME.fullmatch(path.stem.lower())]:
        say(f"  left out {len(strays)} videos whose names do not spell a GRID sentence: {some(strays)}")
    if not paths:
        raise AvfuseError(f"{folder} holds no GRID videos; --download fetches them")
    places = split_folders({path.parent.relative_to(folder) for path in paths})
    clips: dict[str, Utterance] = {}
    sets: Sets = {}
    for path in paths:
        place, parts = places[path.parent.relative_to(folder)]
        named = _talker(folder, path, parts)
        if (unseen or whole) and not named:
            raise AvfuseError(f"--split unseen cannot tell who is talking in {path}; give each talker a folder")
        talker, name = "_".join((named or folder.name).split()), path.stem.lower()
        utterance = Utterance(f"{talker}-{name}", talker, words_in(name), path, path)
        if (other := clips.setdefault(f"{talker}/{name}", utterance)) is not utterance:
            raise AvfuseError(f"{path} and {other.video} are the same sentence by the same talker; keep one")
        sets.setdefault(place, []).append(utterance)
    if whole:
        return Corpus(joined(sets), SLOTS, LEXICON)
    return Corpus(complete_sets(listed_sets(folder / "splits", clips) or sets, unseen), SLOTS, LEXICON)
