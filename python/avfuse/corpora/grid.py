"""The GRID corpus (Cooke, Barker, Cunningham and Shao 2006).

The words come from each file's name and the sound from the video file: the release's own alignments are
partly misfiled, and its separate audio is cut shorter than the video.
"""

import re
from pathlib import Path

from avfuse.corpora.corpus import Corpus, listed_sets, split_corpus
from avfuse.errors import AvfuseError, some
from avfuse.io.files import VIDEO_SUFFIXES, find_files
from avfuse.jobs.work import say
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


def prepare(folder: Path, unseen: bool = False) -> Corpus:
    """Clips named like `bbaf2n.mpg` anywhere below a folder named after their talker, such as `s1`."""
    clips: dict[str, Utterance] = {}
    strays = []
    for path in find_files(folder, VIDEO_SUFFIXES):
        if not _NAME.fullmatch(name := path.stem.lower()):
            strays.append(path.name)
            continue
        parents = [parent.name for parent in path.parents][: len(path.parts) - len(folder.absolute().parts)]
        numbered = (match[0].lower() for parent in parents if (match := re.match(r"[sS]\d+", parent)))
        talker = next(numbered, "_".join(path.parent.name.split()))
        utterance = Utterance(f"{talker}-{name}", talker, words_in(name), path, path)
        if (other := clips.setdefault(f"{talker}/{name}", utterance)) is not utterance:
            raise AvfuseError(f"{path} and {other.video} are the same sentence by the same talker; keep one")
    if strays:
        say(f"  left out {len(strays)} videos whose names do not spell a GRID sentence: {some(strays)}")
    if not clips:
        raise AvfuseError(f"{folder} holds no GRID videos; --download fetches them")
    listed = (folder / "splits").is_dir()
    return Corpus(
        listed_sets(folder / "splits", clips) if listed else split_corpus(list(clips.values()), unseen), SLOTS, LEXICON
    )
