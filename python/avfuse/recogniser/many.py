"""Many files through one model, on several cores."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from avfuse.errors import AvfuseError, describe
from avfuse.jobs.runner import launcher, run_tasks
from avfuse.kaldi import programs
from avfuse.recogniser.transcript import Transcript

Read = Callable[[Path], Transcript]
_BATCH = 16  # files for each job, between one lot of results and the next
FEWEST_FORKED = 3  # files: fewer are read one after another


def _attempt(read: Read, file: Path) -> Transcript | AvfuseError:
    try:
        return read(file)
    except (AvfuseError, OSError) as error:
        return AvfuseError(describe(error))


def _in_job(read: Read, file: Path, scratch: Path) -> Transcript | AvfuseError:
    tempfile.tempdir = str(scratch)  # a fork runs no clean-up when it ends
    return _attempt(read, file)


def _may_fork() -> bool:
    if "torch" not in sys.modules:
        return True
    from avfuse.devices import may_load_before_forking

    return may_load_before_forking()


def each_file(read: Read, files: Sequence[Path], jobs: int) -> Iterator[Transcript | AvfuseError]:
    """In order. The first file is read alone, which loads the model that the jobs then share."""
    yield _attempt(read, files[0])
    if jobs == 1 or len(files) < FEWEST_FORKED or not _may_fork():
        yield from (_attempt(read, file) for file in files[1:])
        return
    launcher.nj = jobs
    for start in range(1, len(files), _BATCH * jobs):
        with programs.scratch() as scratch:
            tasks = [partial(_in_job, read, file, scratch) for file in files[start : start + _BATCH * jobs]]
            results = run_tasks(scratch / "batch", "files", tasks, len(tasks))
        yield from results
