"""LRS2, LRS3 and TCD-TIMIT, which are known by their layouts and have their own splits."""

import re
from pathlib import Path

from avfuse.corpora.clips import Clip, by_clip
from avfuse.corpora.corpus import UNDEALT, Sets, shuffled
from avfuse.errors import AvfuseError
from avfuse.io.files import SOUND_SUFFIXES, VIDEO_SUFFIXES
from avfuse.io.text import as_key, read_lines, read_text, words_of
from avfuse.kaldi.datadir import Utterance

_LRS2_LISTS = {"pretrain": "train", "train": "train", "val": "tune", "test": "test"}
_TUNE_UTTERANCES = 1200  # about as many as LRS2 has
# The speaker-independent split of Harte and Gillen (2015), which leaves out three volunteers for their accents.
_TCD_TEST = "08F 09F 15F 18M 25M 28M 33F 34M 36F 41M 44F 45F 49F 54M 55F 56M 58F"
_TCD_LEFT_OUT = ("27M", "35M", "53M")


def _lrs_clips(folder: Path, prefix: str = "") -> dict[str, list[Utterance]]:
    """By `programme/number`. A programme stands for a talker."""
    clips = {}
    for name, video in by_clip(folder, VIDEO_SUFFIXES).items() if folder.is_dir() else ():
        talker, text = as_key(name.partition("/")[0]), video.with_suffix(".txt")
        if not text.exists():
            raise AvfuseError(f"{video} has no {text.name} beside it")
        recording = Utterance(f"{talker}-{prefix}{as_key(video.stem)}", talker, (), video, video)
        clips[name] = Clip(UNDEALT, recording, text).utterances()
    return clips


def _lrs2(folder: Path) -> Sets | None:
    """`main/` and `pretrain/`, perhaps in `mvlrs_v1/`, with the lists that are released beside them."""
    root = folder / "mvlrs_v1" if (folder / "mvlrs_v1").is_dir() else folder
    if not (root / "main").is_dir():
        return None
    homes = (
        root,
        folder,
        root / "filelists",
        folder / "filelists",
        *([root.parent] if root.name == "mvlrs_v1" else []),
    )
    lists = next((home for home in homes if (home / "test.txt").is_file()), None)
    if not lists:
        if root.name == "mvlrs_v1":
            raise AvfuseError(f"{folder} holds LRS2 without its split: put train.txt, val.txt and test.txt there")
        return None
    main, sets = _lrs_clips(root / "main"), Sets()
    for name, place in _LRS2_LISTS.items():
        path = lists / f"{name}.txt"
        clips = _lrs_clips(root / name, name) if name == "pretrain" else main
        named = [line.split()[0] for _, line in read_lines(path)] if path.exists() else []
        if found := [each for clip in dict.fromkeys(named) for each in clips.get(clip, ())]:
            sets[place] = sets.get(place, []) + found
    return sets


def _with_tune_talkers(sets: Sets, candidates: list[Utterance]) -> Sets:
    """A tune set of whole talkers from the `candidates`, who then do not train."""
    talkers: dict[str, list[Utterance]] = {}
    for each in shuffled(candidates):
        talkers.setdefault(each.speaker, []).append(each)
    tune: list[Utterance] = []
    for own in list(talkers.values())[:-1]:
        if len(tune) < min(_TUNE_UTTERANCES, len(candidates) / 10):
            tune += own
    tuners = {each.speaker for each in tune}
    train = [each for each in sets["train"] if each.speaker not in tuners]
    return {name: own for name, own in (sets | {"train": train, "tune": tune}).items() if own}


def _lrs3(folder: Path) -> Sets | None:
    """`pretrain/` repeats what `trainval/` says, so a talker who tunes leaves both."""
    first = next(folder.glob("trainval/*/*.txt"), None)
    parts = {path.name for path in folder.glob("[!.]*") if path.is_dir()}
    if not first or parts - {"pretrain", "trainval", "test"} or not read_text(first).startswith("Text:"):
        return None
    pretrain, trainval, test = (
        [each for own in _lrs_clips(folder / name, prefix).values() for each in own]
        for name, prefix in (("pretrain", "pretrain"), ("trainval", ""), ("test", "test"))
    )
    return _with_tune_talkers({"train": pretrain + trainval, "test": test}, trainval)


def _tcd_talker(folder: Path) -> list[Utterance]:
    talker = folder.parents[1].name
    videos, sounds, texts = (
        {name.lower(): path for name, path in by_clip(folder, suffixes).items()}
        for suffixes in (VIDEO_SUFFIXES, SOUND_SUFFIXES, (".txt",))
    )
    utterances = []
    for name, video in videos.items():
        if name not in texts:
            raise AvfuseError(f"{video} has no .txt transcript beside it")
        words = words_of(re.sub(r"^\s*\d+\s+\d+\s", "", read_text(texts[name]), flags=re.MULTILINE))
        key = as_key(f"{talker}-{video.stem.lower()}")
        utterances.append(Utterance(key, as_key(talker), words, sounds.get(name, video), video))
    return utterances


def _tcd_timit(folder: Path) -> Sets | None:
    """The volunteers, as the straight camera saw them."""
    homes = sorted([*folder.glob("volunteers/*/Clips/straightcam"), *folder.glob("[0-9][0-9][MF]/Clips/straightcam")])
    if not homes:
        return None
    spoken = [each for home in homes if home.parents[1].name not in _TCD_LEFT_OUT for each in _tcd_talker(home)]
    train, test = ([each for each in spoken if (each.speaker in _TCD_TEST.split()) == flag] for flag in (False, True))
    return _with_tune_talkers({"train": train, "test": test}, train)


def released_sets(folder: Path) -> Sets | None:
    """The utterances as typed, in the corpus's own sets; None for any other folder, or one with the user's split."""
    if (folder / "splits").is_dir() and any(path.stem != "folds" for path in (folder / "splits").glob("[!.]*")):
        return None
    return _lrs2(folder.absolute()) or _lrs3(folder.absolute()) or _tcd_timit(folder.absolute())
