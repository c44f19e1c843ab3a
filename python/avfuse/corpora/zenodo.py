"""Downloading GRID's videos from Zenodo: resumable, and checked against the record's checksums."""

import hashlib
import http.client
import json
import shutil
import sys
import urllib.request
import zipfile
from collections.abc import Sequence
from pathlib import Path

from avfuse.errors import AvfuseError, some
from avfuse.io.files import VIDEO_SUFFIXES, is_litter

RECORD = "https://zenodo.org/api/records/3625687"
_ATTEMPTS, _TIMEOUT = 5, 60


def _fetch_rest(url: str, target: Path) -> None:
    have = target.stat().st_size if target.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with (
        urllib.request.urlopen(request, timeout=_TIMEOUT) as response,
        target.open("ab" if response.status == 206 else "wb") as file,
    ):
        shutil.copyfileobj(response, file, 1 << 16)


def _fetch(url: str, target: Path, size: int, checksum: str) -> None:
    cause: object = "the connection closed early"
    for _ in range(_ATTEMPTS):
        if target.exists() and target.stat().st_size >= size:
            break
        try:
            _fetch_rest(url, target)
        except (OSError, http.client.HTTPException) as error:
            cause = error
    if not target.exists() or target.stat().st_size < size:
        raise AvfuseError(f"could not download {url} ({cause}); run again to resume")
    algorithm, _, expected = checksum.partition(":")
    with target.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).hexdigest()
    if found != expected:
        target.unlink()
        raise AvfuseError(f"{url}: the checksum does not match, so the download was deleted; run again")


def _unpack(archive: Path, folder: Path) -> None:
    partial = folder.with_name(f".{folder.name}.partial")
    partial.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive) as file:
        for name in map(Path, file.namelist()):
            if name.suffix.lower() in VIDEO_SUFFIXES and not any(map(is_litter, name.parts)):
                (partial / name.name).write_bytes(file.read(name.as_posix()))
    partial.replace(folder)
    archive.unlink()


def download(folder: Path, talkers: Sequence[str], record: str = RECORD) -> None:
    """Put each talker's clips (`s1` or `1`; `all` for every one) into `folder/TALKER`, unless that exists."""
    wanted = [talker if talker == "all" else "s" + talker.lower().removeprefix("s") for talker in talkers]
    if all((folder / talker).is_dir() for talker in wanted):
        return
    try:
        with urllib.request.urlopen(record, timeout=_TIMEOUT) as response:
            files = {entry["key"].removesuffix(".zip"): entry for entry in json.load(response)["files"]}
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        raise AvfuseError(f"could not read the file list at {record} ({error})") from None
    filmed = sorted((name for name in files if name[0] == "s" and name[1:].isdigit()), key=lambda name: int(name[1:]))
    wanted = filmed if "all" in wanted else wanted
    if absent := [talker for talker in wanted if talker not in filmed]:
        raise AvfuseError(f"the release has no video for {some(absent)}; it has {some(filmed, 40)}")
    folder.mkdir(parents=True, exist_ok=True)
    for talker in wanted:
        if not (folder / talker).is_dir():
            entry, archive = files[talker], folder / f".{talker}.zip"
            print(f"Downloading {talker} ({entry['size'] / 1e6:.0f} MB)", file=sys.stderr)
            _fetch(entry["links"]["self"], archive, entry["size"], entry["checksum"])
            _unpack(archive, folder / talker)
