"""A step's output folders. It writes aside, and its files move into place only once they are whole.

Each folder keeps a list of what each step put there, and nothing else in it is ever replaced or deleted.
"""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.text import read_json, write_json

_STAMP, _ASIDE = ".done", ".partial"
_opened: dict[Path, Path] = {}


def output(folder: Path) -> Path:
    """An empty folder in which the running step writes what is to appear in `folder`."""
    if folder not in _opened:
        shutil.rmtree(folder / _ASIDE, ignore_errors=True)
        _opened[folder] = folder / _ASIDE / folder.name
        _opened[folder].mkdir(parents=True)
    return _opened[folder]


def scratch_in(out: Path, name: str) -> Path:
    """A new folder for what a step needs only while it runs. Jobs on other machines can reach it."""
    aside = next(parent for parent in out.parents if parent.name == _ASIDE)
    return Path(tempfile.mkdtemp(prefix=f"{name}.", dir=aside))


def adopt(out: Path, scratch: Path) -> None:
    """Make a scratch folder's files part of the step's output."""
    shutil.copytree(scratch, out, dirs_exist_ok=True)


def stamp_of(folder: Path, step: str) -> Path:
    return folder / f"{_STAMP}.{step}"


def _listed(stamp: Path) -> set[Path]:
    names = read_json(stamp).get("files", []) if stamp.exists() else []
    return {stamp.parent / name for name in names if ".." not in Path(name).parts and not Path(name).is_absolute()}


def _list(stamp: Path, files: Iterable[Path]) -> None:
    write_json(stamp, {"files": sorted(str(file.relative_to(stamp.parent)) for file in files)})


def _delete(files: Iterable[Path], top: Path) -> None:
    """The files, and the folders below `top` that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in file.parents[: len(file.parts) - len(top.parts) - 1]:
                parent.rmdir()


def remove_outputs(folder: Path) -> None:
    """Delete what any step has put into `folder`, and the folder too if nothing else is there."""
    shutil.rmtree(folder / _ASIDE, ignore_errors=True)
    _opened.pop(folder, None)
    for stamp in sorted(folder.glob(f"{_STAMP}*")):
        _delete([*_listed(stamp), stamp], folder)
    with suppress(OSError):
        folder.rmdir()


def claim(folder: Path, names: Iterable[str]) -> None:
    """Count these files as a step's, though none has listed them."""
    _list(folder / _STAMP, (folder / name for name in names))


def _files_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.is_symlink() or path.is_file()]


def _move(source: Path, target: Path) -> None:
    """A file that comes out the same keeps its date, so the steps that read it stay up to date."""
    if source.is_symlink() or target.is_symlink():
        same = source.is_symlink() and target.is_symlink() and source.readlink() == target.readlink()
    else:
        same = target.is_file() and filecmp.cmp(source, target, shallow=False)
    if not same:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, target)


def _with_final_paths(table: bytes) -> bytes:
    for folder, aside in _opened.items():
        table = table.replace(os.fsencode(aside), os.fsencode(folder))
    return table


def _publish(folder: Path, aside: Path, stamp: Path, displace: bool) -> list[Path]:
    moves = {folder / source.relative_to(aside): source for source in _files_in(aside)}
    parents = {parent for target in moves for parent in target.parents if parent.is_relative_to(folder)}
    lists = {each: _listed(each) for parent in parents for each in parent.glob(f"{_STAMP}*")}
    displaced = [each for each, files in lists.items() if displace and each != stamp and files & moves.keys()]
    displaced += folder.glob(_STAMP)  # avfuse 0.1 had one step to a folder
    ours = _listed(stamp).union(*map(_listed, displaced))
    foreign = [path for path in moves if os.path.lexists(path) and path not in ours and path.parent.name != "log"]
    if foreign:
        names = some(str(path.relative_to(folder)) for path in foreign)
        raise AvfuseError(f"{folder} holds files that this step did not write ({names}); move them, or write elsewhere")
    _list(stamp, ours | moves.keys())  # first, so that nothing of ours is unlisted if the run is killed here
    _delete([*displaced, *(ours - moves.keys())], folder)
    for target, source in moves.items():
        if target.suffix == ".scp":
            source.write_bytes(_with_final_paths(source.read_bytes()))
        _move(source, target)
    _list(stamp, moves)
    shutil.rmtree(aside.parent)
    return [path for path in moves if path.parent.name != "log"]


def publish(step: str, displace: bool) -> list[Path]:
    """Move the running step's files into place, instead of those that it wrote last time. Returns them.

    With `displace`, another step's result is cleared away if its files are in the way.
    """
    files = [
        file for folder, aside in _opened.items() for file in _publish(folder, aside, stamp_of(folder, step), displace)
    ]
    _opened.clear()
    return files
