"""AVLetters as released (Matthews, Cootes, Bangham, Cox and Harvey 2002): MATLAB lips and HTK cepstra."""

import re
import zlib
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.corpora.corpus import Corpus, Sets
from avfuse.corpora.splits import deal
from avfuse.errors import AvfuseError, some
from avfuse.io.files import find_files
from avfuse.io.text import as_key
from avfuse.kaldi.datadir import Utterance

FRAME_RATE = 25
_HEIGHT, _WIDTH = 60, 80
_NAME = re.compile(r"([A-Z])([123])_(.+?)(?:-lips)?", re.IGNORECASE)


def read_pictures(path: Path) -> Array:
    """(frames, 60, 80) bytes. MATLAB keeps each picture column by column."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        columns = loadmat(path, variable_names=["vid"])["vid"]
        return np.ascontiguousarray(columns.T.reshape(columns.shape[1], _WIDTH, _HEIGHT).transpose(0, 2, 1), np.uint8)
    except (KeyError, ValueError, OSError, TypeError, IndexError, MatReadError, zlib.error) as error:
        raise AvfuseError(f"{path}: not a whole MATLAB file with a 4800 x frames matrix `vid` ({error})") from None


def _by_clip(paths: list[Path]) -> dict[tuple[str, str, str], Path]:
    """By letter, repetition and talker. Where the release has noisy copies too, only `Clean` is taken."""
    clean = [path for path in paths if path.parent.name.lower() == "clean"]
    matches = ((_NAME.fullmatch(path.stem), path) for path in clean or paths)
    return {(match[1].lower(), match[2], as_key(match[3].lower())): path for match, path in matches if match}


def prepare(folder: Path, unseen: bool = False) -> Corpus:
    """Repetitions 1 and 2 train, and 3 tests. If `unseen`, a fifth of the talkers test instead."""
    lips, sounds = _by_clip(find_files(folder, (".mat",))), _by_clip(find_files(folder, (".mfcc", ".mfc")))
    if not lips:
        raise AvfuseError(f"{folder} holds no files such as Lips/A1_Anya-lips.mat")
    if unpaired := sorted(lips.keys() ^ sounds.keys()):
        raise AvfuseError(
            f"{folder}: these lack their lips or their cepstra: {some((lips | sounds)[clip].name for clip in unpaired)}"
        )
    sets: Sets = {"train": [], "test": []}
    for (letter, repetition, talker), path in lips.items():
        utterance = Utterance(
            f"{talker}-{letter}{repetition}", talker, (letter,), sounds[letter, repetition, talker], path
        )
        sets["test" if repetition == "3" else "train"].append(utterance)
    return Corpus(deal(sets["train"] + sets["test"], ["test"], unseen) if unseen else sets)
