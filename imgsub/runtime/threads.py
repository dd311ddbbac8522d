"""The one thread pool. Work is split into fixed blocks, so results do not depend on its size."""

import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_requested: int | None = None
_local = threading.local()


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on; None means one for each core that the process may use."""
    global _requested
    if count is not None and (count != int(count) or count < 1):
        raise ValueError(f"the thread count must be a whole number of at least 1, not {count}")
    _requested = None if count is None else int(count)


def thread_count() -> int:
    """The number of threads that work is spread over."""
    if _requested is not None:
        return _requested
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def blocks(length: int, size: int) -> list[slice]:
    """Cover ``range(length)`` with consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def row_bands(shape: tuple[int, ...]) -> list[slice]:
    """Runs of the rows of (..., y, x) that stay in the cache, with a few temporary copies."""
    return blocks(shape[-2], max(1, 2**16 // max(1, math.prod(shape[:-2]) * shape[-1])))


def _mark_worker() -> None:
    _local.in_pool = True


@functools.lru_cache(maxsize=1)
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(size, "imgsub", initializer=_mark_worker)


def in_order(task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield ``task(item)`` for each item in turn, computing a few ahead on the pool."""
    size = thread_count()
    if size == 1 or len(items) <= 1 or getattr(_local, "in_pool", False):
        yield from map(task, items)
        return
    pool = _pool(size, os.getpid())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > 3 * size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def for_each(task: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run `task` on every item, on the pool, and wait for all."""
    deque(in_order(task, list(items)), maxlen=0)


class _BlasLimit:
    """Counts the callers inside `serial_blas`, so that the last one out lifts the limit."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers = 0
        self.controller = ThreadpoolController()
        self.lift: Callable[[], None] = lambda: None

    def let_go(self) -> None:
        """threadpoolctl 3.8 ignores other threads until the one that set a limit leaves a block."""
        with self.controller.limit():
            pass


_blas_limits: dict[int, _BlasLimit] = {}  # by process


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own would spin on our cores and change how sums round."""
    # Callers that come first together must share a count, or one would restore the other's limit.
    limit = _blas_limits.get(os.getpid()) or _blas_limits.setdefault(os.getpid(), _BlasLimit())
    with limit.lock:
        if not limit.callers:
            limit.lift = limit.controller.limit(limits=1, user_api="blas").restore_original_limits
            limit.let_go()
        limit.callers += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.callers -= 1
            if not limit.callers:
                limit.lift()
                limit.let_go()
