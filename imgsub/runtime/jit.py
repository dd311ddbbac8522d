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
    # Numba raises RuntimeError for a function without a source file: then compile every time.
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


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The last resort, where Numba would give up its cache for want of a folder to write to."""

    def ensure_cache_path(self) -> None:
        pass


class _Locating(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, made stale by edits to imported kernels too, and never a cause of failure.

    It also loads from the read-only folders that Numba passes over.
    """

    _impl_class = _Locating
    failure: OSError | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        if function.__module__.startswith("imgsub."):
            self._cache_file = self._file_in(self.cache_path)

    def _file_in(self, folder: str) -> Any:
        stamp = _source_stamp(self._py_func.__module__)
        return caching.IndexDataCacheFile(folder, self._impl.filename_base, stamp)

    def _files(self) -> Iterator[Any]:
        yield self._cache_file
        if self._py_func.__module__.startswith("imgsub."):
            usual = caching.InTreeCacheLocator, caching.UserWideCacheLocator
            for kind in (caching.UserProvidedCacheLocator,) if numba.config.CACHE_DIR else usual:
                locator = kind(self._py_func, self._py_func.__code__.co_filename)
                yield self._file_in(locator.get_cache_path())

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first import all its implementations and scipy.linalg, which takes longer
        # than denoising a small picture. Kernels that allocate nothing need none of them.
        key = self._index_key(signature, target_context.codegen())
        for file in self._files():
            with suppress(OSError):
                if (stored := file.load(key)) is not None:
                    return self._impl.rebuild(target_context, stored)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            self.failure = error


@contextmanager
def insisting_on_cache() -> Iterator[None]:
    """Raise OSError on leaving, if a kernel compiled meanwhile could not be stored."""
    with event.install_recorder("numba:compile") as recorder:
        yield
    for _, record in recorder.buffer:
        if failure := getattr(record.data["dispatcher"]._cache, "failure", None):
            raise failure


def cache_folder() -> Path | None:
    """The folder under which new kernels are stored, or None if none is writable."""
    locator = _Locating(jit).locator
    if isinstance(locator, _ReadOnlyLocator):
        return None
    beside_source = isinstance(locator, caching.InTreeCacheLocator)
    return _ROOT / "imgsub" if beside_source else Path(locator.get_cache_path()).parent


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
