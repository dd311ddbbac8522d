"""A Dask cluster as a `Pool`: started on loopback, or joined at an address."""

import logging
import os
import queue
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, get_worker, utils, wait
from distributed.comm import get_address_host

from imgsub.scale.cores import own_share
from imgsub.scale.pools import Item, Result, WorkersLostError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS, _WAIT_FOR_WORKERS, _POLL_SECONDS = 10, 60.0, 2.0
# Tasks sent ahead for each worker, so that none waits for the client.
_AHEAD = 2
# A terminal sends it to the workers too, but the client is to end them.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


def fitted_to_cores(workers: int, threads: int | None) -> tuple[int, int]:
    """The workers and the threads of each, cut down until their product fits the cores."""
    workers = min(workers, CPU_COUNT)
    return workers, min(threads or CPU_COUNT, CPU_COUNT // workers)


@contextmanager
def started(workers: int, threads: int | None, method: str = "spawn") -> Iterator["Cluster"]:
    """A cluster of processes on this machine, all of whose ports are on loopback.

    `method` is how `multiprocessing` starts them.
    """
    workers, threads = fitted_to_cores(workers, threads)
    with ExitStack() as stack:
        stack.enter_context(_silence())
        # Dask has the C library give memory back at once, and every temporary array is then paged
        # in afresh. Chunks need the same memory one after the other.
        environment = dict(dask.config.get("distributed.nanny.pre-spawn-environ"))
        environment["MALLOC_TRIM_THRESHOLD_"] = None
        settings = {
            "distributed.nanny.pre-spawn-environ": environment,
            "distributed.worker.multiprocessing-method": method,
            # These wake each process 150 times a second, and there is no core to spare.
            "distributed.worker.profile.enabled": False,
            "distributed.admin.tick.interval": "500ms",
        }
        stack.enter_context(dask.config.set(settings))
        # Or Dask would import pandas, for a list of modules that the fork server no longer reads.
        utils._forkserver_preload_set = True
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:8787",
            # Nothing could be spilled to disk, so a worker that paused would never go on.
            memory_limit=0,
            preload=[_IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        yield Cluster(stack.enter_context(Client(cluster, set_as_default=False)), threads)


@contextmanager
def joined(address: str, threads: int | None) -> Iterator["Cluster"]:
    """The cluster of a running scheduler. Raises OSError or ValueError unless it can serve."""
    # In two steps, since a client that fails to connect must be closed too, or it delays the exit.
    client = Client.__new__(Client)
    with _silence(), closing(client):
        try:
            client.__init__(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise OSError(f"cannot reach a Dask scheduler at {address} ({error})") from error
        cluster = Cluster(client, threads)
        cluster.check_workers()
        yield cluster


@contextmanager
def _silence() -> Iterator[None]:
    """What matters reaches the user as an exception; Dask would also log it at length."""
    loggers = map(logging.getLogger, ["distributed", "distributed.client", "tornado", "asyncio"])
    with ExitStack() as stack:
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"distributed\.")
        yield


@dataclass(frozen=True)
class _Errand:
    """What all items of one `map` share. It travels to each worker once."""

    task: Callable[[Any], Any]
    folder: Path
    threads: int | None
    workers_by_host: Counter[str]

    def itself(self) -> "_Errand":
        return self


def _run(item: Any, errand: _Errand) -> tuple[Any, Exception | None]:
    worker = get_worker()
    neighbours = errand.workers_by_host[get_address_host(worker.address)]
    share = max(CPU_COUNT // max(neighbours, 1), 1)
    try:
        with own_share(min(errand.threads or worker.state.nthreads, share)), chdir(errand.folder):
            return errand.task(item), None
    except (OSError, ValueError, MemoryError) as error:  # expected, so not for the worker's log
        return None, error


class Cluster:
    """A `Pool` whose workers see the files of this process under the same paths."""

    def __init__(self, client: Client, threads: int | None) -> None:
        self._client, self._threads = client, threads

    def check_workers(self) -> None:
        """Raise unless there are workers, and all have our version and our working folder."""
        self._workers()
        try:
            versions = set(self._client.run(version, "imgsub").values())
        except PackageNotFoundError:
            versions = {"none"}
        if others := versions - {version("imgsub")}:
            raise ValueError(
                f"every worker needs imgsub {version('imgsub')}, but one has {min(others)}"
            )
        if not all(self._client.run(os.path.isdir, str(Path.cwd())).values()):
            raise ValueError(
                f"a worker cannot see {Path.cwd()}; work in a folder that all machines share"
            )

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        on_crash: Callable[[Item, OSError], Result] | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        client, workers, waiting = self._client, self._workers(), iter(items)
        errand = _Errand(task, Path.cwd(), self._threads, Counter(map(get_address_host, workers)))
        # A task's result, unlike scattered data, is made again if its worker dies.
        shared = client.submit(errand.itself, key=f"errand-{os.urandom(8).hex()}")
        # Each worker imports what the errand needs now, also if there is one item at first.
        greetings = [
            client.submit(bool, shared, workers=[each], allow_other_workers=True, pure=False)
            for each in workers
        ]
        pending: dict[Future[Any], tuple[Item, str]] = {}
        load = Counter[str]()
        done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        counted = time.monotonic()
        try:
            while True:
                for item in waiting:
                    key = f"imgsub-{os.urandom(8).hex()}"
                    # Dask would queue all where the errand was made, and only slowly move them.
                    worker = min(workers, key=load.__getitem__)
                    load[worker] += 1
                    hint = {"workers": [worker], "allow_other_workers": True}
                    future = client.submit(partial(_run, item), shared, key=key, **hint)
                    future.add_done_callback(done.put)
                    pending[future] = item, worker
                    if len(pending) >= _AHEAD * len(workers):
                        break
                if not pending:
                    return
                while True:
                    if time.monotonic() - counted > _POLL_SECONDS:
                        workers, counted = self._workers(), time.monotonic()
                    with suppress(queue.Empty):
                        future = done.get(timeout=_POLL_SECONDS)
                        break
                item, worker = pending.pop(future)
                load[worker] -= 1
                yield item, self._result(future, on_crash and partial(on_crash, item))
        except (OSError, ValueError, MemoryError) as error:
            if not isinstance(error, WorkersLostError):
                # Tasks cannot be stopped, and must not write on while the caller tidies up.
                with suppress(TimeoutError, CancelledError), client.as_current():
                    wait(list(pending), timeout=_WAIT_FOR_WORKERS)
            raise
        finally:
            for future in [*pending, *greetings, shared]:
                future.release()

    def _result(self, future: Future[Any], on_crash: Callable[[OSError], Any] | None) -> Any:
        while True:
            try:
                # The result is lost if its worker dies now, and there may be no other.
                result, error = future.result(timeout=5 * _POLL_SECONDS)
            except TimeoutError:
                self._workers()
                continue
            except KilledWorker as killed:
                crash = OSError("the work keeps killing its worker, probably for lack of memory")
                if on_crash:
                    return on_crash(crash)
                raise crash from killed
            except CancelledError as cancelled:
                raise WorkersLostError(
                    "the scheduler stopped, or cancelled the work"
                ) from cancelled
            if error:
                raise error
            return result

    def _workers(self) -> list[str]:
        """The workers' addresses. If there are none, it waits a while for some."""
        deadline = time.monotonic() + _WAIT_FOR_WORKERS
        while True:
            try:
                if workers := list(self._client.nthreads()):
                    return workers
            except (OSError, RuntimeError, AttributeError, CancelledError) as error:
                raise WorkersLostError("the connection to the scheduler is lost") from error
            if time.monotonic() > deadline:
                raise WorkersLostError(
                    f"the scheduler has had no worker for {_WAIT_FOR_WORKERS:g} s; "
                    "start some with dask worker"
                )
            time.sleep(0.2)
