"""Where the parts of a Kaldi model lie: in a recipe, in an unpacked release, or as Vosk arranges them."""

import filecmp
from collections.abc import Iterable
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.files import is_litter

_DEEPEST = 5  # as in release/s5/exp/chain/tdnn


def is_vosk(source: Path) -> bool:
    """Its model is in `am/`. The oldest lie loose beside their graph and `ivector/`."""
    return source.absolute().name == "am" or ((source / "ivector").is_dir() and any(source.glob("HCL*.fst")))


def release_of(source: Path) -> Path:
    """The top of the recipe that has the model under `exp/`, or of a Vosk model. Otherwise the model's own folder."""
    source = source.absolute()
    if source.name == "am":
        return source.parent
    return next((parent.parent for parent in source.parents if parent.name == "exp"), source)


def nearby_folders(source: Path) -> list[Path]:
    """Where a model's configuration and phones may be, nearest first."""
    top = release_of(source)
    own = [source, source / "conf", *sorted(source.glob("graph*")), source / "lang"]
    return [*own, top / "conf", top / "graph", top / "data/lang_chain", *sorted(top.glob("data/lang*"))]


def nearest(source: Path, *patterns: str) -> list[Path]:
    """The matching files of the first nearby folder that has any."""
    for folder in nearby_folders(source):
        if found := sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
            return found
    return []


def extractor_folders(source: Path) -> list[Path]:
    """The model's own i-vector extractor if it has one, and otherwise all those of its release."""
    top = release_of(source)
    for home, patterns in ((source, (".", "*vector*", "extractor*")), (top, ("*", "exp/*", "exp/*/*"))):
        if found := sorted(path.parent for pattern in patterns for path in home.glob(f"{pattern}/final.ie")):
            return found
    return []


def distinct(files: Iterable[Path]) -> list[Path]:
    """The first of each set of files with the same contents."""
    kept: list[Path] = []
    for path in files:
        if not any(filecmp.cmp(path, other, shallow=False) for other in kept):
            kept.append(path)
    return kept


def model_folder(top: Path) -> Path:
    """The folder of the one `final.mdl` at or below `top`; or `top`, if there is none.

    A network is preferred to the GMMs that aligned its data, and its online folder has the fuller configuration.
    """
    if (top / "final.mdl").exists():
        return top
    models = [path for depth in range(1, _DEEPEST + 1) for path in sorted(top.glob("*/" * depth + "final.mdl"))]
    models = [path for path in models if path.is_file() and not any(map(is_litter, path.relative_to(top).parts))]
    networks = [path for path in models if b"<Nnet3>" in path.read_bytes()]
    found = distinct(sorted(networks or models, key=lambda path: not (path.parent / "conf").is_dir()))
    if len(found) > 1:
        raise AvfuseError(f"{top} holds several models; name one: {some(str(path.parent) for path in found)}")
    return found[0].parent if found else top
