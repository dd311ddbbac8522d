"""The decorator that compiles every kernel, and the disk cache behind it."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit the lock, held for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def jit(function: Kernel) -> Kernel:
    """Compile a serial kernel on first use: cached, and free of the GIL.

    Kernels allocate nothing; their callers pass in scratch space. That lets them run without
    Numba's reference counting, which would otherwise cost more than the smallest of them.
    """
    kernel = numba.njit(
        function, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
    )
    # Numba raises RuntimeError when it finds no folder to write to: then compile every time.
    with suppress(RuntimeError):
        kernel._cache = _KernelCache(function)
    return cast(Kernel, kernel)


def inline(function: Kernel) -> Kernel:
    """Compile a piece of a kernel into its callers. Python itself cannot call it."""
    piece = numba.extending.register_jitable(error_model="numpy", _nrt=False, forceinline=True)
    return cast(Kernel, piece(function))


@functools.cache
def _source_stamp(module: str) -> bytes:
    """Hash a module's source with that of every imgsub module that it imports names from."""
    path = _ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = re.findall(rb"^from (imgsub[\w.]*) import", source, re.MULTILINE)
    stamps = [_source_stamp(name.decode()) for name in imported]
    return hashlib.sha256(b"".join([source, *stamps])).digest()


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, made stale by edits to imported kernels too, and never a cause of failure."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        if function.__module__.startswith("imgsub."):
            self._cache_file = caching.IndexDataCacheFile(
                self.cache_path, self._impl.filename_base, _source_stamp(function.__module__)
            )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first import all its implementations and scipy.linalg, which takes longer
        # than denoising a small picture. Kernels that allocate nothing need none of them.
        with suppress(OSError):
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._pending = [callback]

    def on_start(self, _: Any) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once, from any thread, if a kernel is missing from the cache."""
    with event.install_listener("numba:compile", _FirstCompile(callback)):
        yield
