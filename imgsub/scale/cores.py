"""A process's share of its machine: its threads, and its turn at the compiler."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from imgsub.runtime.threads import serial_blas, set_threads, thread_count

# Dask runs a task on each of its threads. Ours take turns and use them all, so that a process
# holds the scratch space of one chunk, however many threads it has.
_busy = threading.RLock()


@contextmanager
def own_share(threads: int | None = None) -> Iterator[None]:
    """Run a task alone in this process. On a worker it uses `threads`, or as many as that has."""
    with _busy, ExitStack() as stack:
        if worker := _worker():
            _compile_in_turns(Path(worker.local_directory).parent / "imgsub-compile.lock")
            stack.callback(set_threads, thread_count())
            set_threads(min(threads or worker.state.nthreads, thread_count()))
        stack.enter_context(serial_blas())
        yield


def _worker() -> Any:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.get_worker()
    return None


@functools.cache
def _compile_in_turns(lock_file: Path) -> None:
    """Extend Numba's compiler lock to all workers that share a scratch folder.

    Under that lock Numba looks in its cache, compiles and saves. So one worker compiles each
    kernel, and those that waited load it. The system frees the lock if its holder dies.
    """
    import locket
    from numba.core import event

    lock, held = locket.lock_file(lock_file), threading.local()

    class Turns(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if not (depth := getattr(held, "depth", 0)):
                lock.acquire()
            held.depth = depth + 1

        def on_end(self, _: Any) -> None:
            if depth := getattr(held, "depth", 0):
                held.depth = depth - 1
                if depth == 1:
                    lock.release()

    event.register("numba:compiler_lock", Turns())
