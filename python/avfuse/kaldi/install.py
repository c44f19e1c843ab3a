"""Finding the user's Kaldi and sox, or installing conda-forge's builds into a user cache."""

import os
import platform
import shutil
import sys
from functools import cache
from pathlib import Path

from avfuse.errors import AvfuseError

_PACKAGES = {"kaldi": "kaldi ==5.5.1172 cpu*", "sox": "sox"}
_PROOF = {"kaldi": ("latgen-faster-mapped", "gmm-est", "compute-plp-feats", "fstcompile", "arpa2fst"), "sox": ("sox",)}
_PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "x86_64"), ("Darwin", "arm64")}


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("AVFUSE_CACHE") or base / "avfuse").absolute()


def _has(package: str, folders: list[str]) -> bool:
    path = os.pathsep.join([*folders, os.environ.get("PATH", "")])
    return all(shutil.which(program, path=path) for program in _PROOF[package])


def _from_root() -> list[str]:
    if not (name := os.environ.get("KALDI_ROOT")):
        return []
    root = Path(name).absolute()
    found = [*sorted(root.glob("src/*bin")), root / "tools/openfst/bin", root / "bin"]
    folders = [str(folder) for folder in found if folder.is_dir()]
    if not _has("kaldi", folders):
        raise AvfuseError(f"KALDI_ROOT={name} holds no compiled Kaldi; build it, or unset KALDI_ROOT")
    return folders


def _install(packages: list[str], prefix: Path) -> None:
    import asyncio

    import rattler
    from filelock import FileLock

    if (platform.system(), platform.machine()) not in _PLATFORMS:
        raise AvfuseError(
            f"conda-forge has no Kaldi for {platform.system()} on {platform.machine()}. "
            "On Windows, run avfuse inside WSL 2; elsewhere, compile Kaldi and set KALDI_ROOT"
        )

    async def fetch() -> None:
        specs = [_PACKAGES[package] for package in packages]
        gateway = rattler.Gateway(cache_dir=prefix.parent / "repodata")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.parent / "install.lock"):
        if (prefix / ".done").exists():
            return
        print(f"Installing {' and '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(fetch())
        except Exception as error:  # rattler's errors share no base class
            raise AvfuseError(
                f"could not install {' and '.join(packages)} from conda-forge ({error}). "
                "Check the network, or install Kaldi yourself and set KALDI_ROOT"
            ) from None
        (prefix / ".done").touch()


@cache
def program_folders() -> tuple[str, ...]:
    """The folders that PATH needs for Kaldi and sox. What the user lacks is installed, once."""
    folders = _from_root()
    if missing := [package for package in _PACKAGES if not _has(package, folders)]:
        prefix = cache_folder() / "-".join([*missing, "5.5.1172"] if "kaldi" in missing else missing)
        if not (prefix / ".done").exists():
            _install(missing, prefix)
        folders.append(str(prefix / "bin"))
    return tuple(folders)


def search_path() -> str:
    return os.pathsep.join([*program_folders(), os.environ.get("PATH", "")])
