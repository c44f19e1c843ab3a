"""MediaPipe's face networks (Apache 2.0), fetched once from its makers' wheel into the user's cache."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.kaldi.install import cache_folder

_RELEASE = "0.10.14"  # later wheels hold no networks
FAR, NEAR, MESH = "face_detection_full_range_sparse", "face_detection_short_range", "face_landmark"
_SHA256 = {
    FAR: "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    NEAR: "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    MESH: "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
}


def _download(folder: Path) -> Path:
    """By pip, which knows the user's index and proxy. The wheel is only read, so one platform's serves all."""
    wheel = ["--only-binary=:all:", "--platform=manylinux2014_x86_64", "--python-version=3.11"]
    command = [sys.executable, "-m", "pip", "download", "--no-deps", *wheel, f"--dest={folder}"]
    result = subprocess.run([*command, f"mediapipe=={_RELEASE}"], capture_output=True, text=True, check=False)
    if result.returncode:
        cause = (result.stderr.strip().splitlines() or ["pip failed"])[-1]
        raise AvfuseError(f"could not fetch the face networks of mediapipe {_RELEASE} ({cause}). Check the network")
    return next(folder.glob("*.whl"))


def _install(folder: Path) -> None:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "install.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.exists():
            return
        print(f"Fetching MediaPipe's face networks into {folder}", file=sys.stderr)
        unpacked = Path(scratch, "unpacked")
        unpacked.mkdir()
        with zipfile.ZipFile(_download(Path(scratch))) as wheel:
            members = {Path(member).name: member for member in wheel.namelist()}
            (unpacked / "LICENSE").write_bytes(wheel.read(members["LICENSE"]))
            for name, digest in _SHA256.items():
                content = wheel.read(members[f"{name}.tflite"])
                if hashlib.sha256(content).hexdigest() != digest:
                    raise AvfuseError(f"{name}.tflite in the wheel of mediapipe {_RELEASE} is not the released one")
                (unpacked / f"{name}.tflite").write_bytes(content)
        unpacked.rename(folder)


@cache
def network_folder() -> Path:
    folder = cache_folder() / f"mediapipe-{_RELEASE}"
    if not folder.exists():
        _install(folder)
    return folder
