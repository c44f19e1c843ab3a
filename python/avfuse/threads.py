"""The process's memory, and threads for work that releases the interpreter's lock: NumPy, Numba and Kaldi."""

import ctypes
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's names
_KEPT, _UNMAPPED = 128 << 20, 32 << 20  # bytes
KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(_KEPT), "MALLOC_MMAP_THRESHOLD_": str(_UNMAPPED)}  # for programs


def keep_freed_memory() -> None:
    """glibc gives large arrays back to the system at once, and then pays a page fault for every page of the next."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _UNMAPPED)
        mallopt(_M_TRIM_THRESHOLD, _KEPT)


def threaded_map[T, U](function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """`map`, in order, that reads only a little ahead, so that a large table is never in memory whole."""
    if threads == 1:
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
