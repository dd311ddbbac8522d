"""A process that imports what local workers need while the client does, and then forks them.

Started one by one, the client and the workers would each wait for the other's imports.
"""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack

_ENVIRONMENT = {
    # Dask sets these for a worker, but by then the libraries are loaded.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
    # Otherwise a script in the user's folder could stand in for a library.
    "PYTHONSAFEPATH": "1",
    # It would remark on tidying up after a client that was stopped.
    "PYTHONWARNINGS": "ignore:resource_tracker",
}


def start_method(modules: Sequence[str]) -> str:
    """Begin to import `modules` for the workers, and return how to start those."""
    if sys.platform != "linux":  # elsewhere, loaded libraries may not survive a fork
        return "spawn"
    from multiprocessing import forkserver, resource_tracker

    forkserver.set_forkserver_preload(list(modules))
    with ExitStack() as stack:
        for name, value in _ENVIRONMENT.items():
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name)
            os.environ[name] = value
        resource_tracker.ensure_running()  # first, since it unblocks the signal
        # A terminal sends Ctrl-C to all, but the client is to end the others. They inherit this.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        forkserver.ensure_running()
    return "forkserver"
