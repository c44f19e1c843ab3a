"""Downloading GRID's videos from Zenodo: resumable, and checked against the record's checksums."""

import hashlib
import http.client
import json
import sys
import time
import urllib.error
import urllib.request
import zipfile
from collections.abc import Callable, Sequence
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any

from avfuse import __version__
from avfuse.errors import AvfuseError, some
from avfuse.io.files import VIDEO_SUFFIXES, is_litter

RECORD = "https://zenodo.org/api/records/3625687"
_ATTEMPTS = 6  # in a row that bring nothing new
_TIMEOUT, _LONGEST_PAUSE = 60, 600  # seconds
_AGENT = {"User-Agent": f"avfuse/{__version__}"}
_FAILURES = (OSError, http.client.HTTPException)


def _pause(error: Exception, failures: int) -> float | None:
    """Seconds to wait before asking again, which the server may set; None where that is of no use."""
    usual = 2.0 ** (failures - 1)
    if not isinstance(error, urllib.error.HTTPError):
        return usual
    if error.code < 500 and error.code not in (408, 429):
        return None
    asked = error.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        usual = max(usual, int(asked))
    elif date := parsedate_tz(asked):
        usual = max(usual, mktime_tz(date) - time.time())
    return usual if usual <= _LONGEST_PAUSE else None


def _persist[T](attempt: Callable[[], T]) -> T:
    for failures in range(1, _ATTEMPTS):
        try:
            return attempt()
        except _FAILURES as error:
            if (seconds := _pause(error, failures)) is None:
                raise
            print(f"  {error}; trying again in {seconds:.0f} s", file=sys.stderr)
            time.sleep(seconds)
    return attempt()


def _read_record(url: str) -> Any:
    with urllib.request.urlopen(urllib.request.Request(url, headers=_AGENT), timeout=_TIMEOUT) as response:
        return json.load(response)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_more(url: str, target: Path, have: int) -> None:
    """Make `target` longer than `have` bytes. A connection that drops after that is no failure."""
    start = _size(target)
    request = urllib.request.Request(url, headers=_AGENT | ({"Range": f"bytes={start}-"} if start else {}))
    try:
        with (
            urllib.request.urlopen(request, timeout=_TIMEOUT) as response,
            target.open("ab" if response.status == 206 else "wb") as file,
        ):
            while chunk := response.read1(1 << 16):
                file.write(chunk)
    except _FAILURES:
        if _size(target) <= have:
            raise
    if _size(target) <= have:
        raise ConnectionError("the connection closed early")


def _fetch(url: str, target: Path, size: int, checksum: str) -> None:
    try:
        while (have := _size(target)) < size:
            _persist(lambda: _fetch_more(url, target, have))
    except _FAILURES as error:
        raise AvfuseError(f"could not download {url} ({error}); run again to resume") from None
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
        entries = _persist(lambda: _read_record(record))["files"]
        files = {entry["key"].removesuffix(".zip"): entry for entry in entries}
    except (*_FAILURES, ValueError, KeyError) as error:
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
