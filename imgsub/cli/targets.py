"""Whether an output may be written, and errors that name it."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from imgsub.cli import console

if TYPE_CHECKING:
    from imgsub.files import Format, Picture

#: A file's device and inode, which see through links and case; None if there is no file.
Identity = tuple[int, int] | None
#: What bad input and the system raise, as opposed to bugs.
FAILURES = (OSError, ValueError, MemoryError)


def names_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112 (never raises)


def warn_of_losses(target: Path, format: "Format", picture: "Picture") -> None:
    if lost := format.metadata_lost(picture):
        console.warn(f"{format.name} cannot keep the {', '.join(lost)}", target)


def check_writable(target: Path, protected: Mapping[Identity, str], *, force: bool) -> None:
    """Raise unless `target` can be written. `protected` says why a file must stay, even so."""
    with writing(target):
        check_replaceable(target, protected, force=force)
        tempfile.TemporaryFile(dir=target.parent).close()


def check_store(
    target: Path, inputs: Iterable[Path], protected: Mapping[Identity, str], *, force: bool
) -> None:
    """Like `check_writable`, for a Zarr store, which is replaced with all that lies in it."""
    # With NumPy, which help does without.
    from imgsub.files.stores import added_later, is_zarr, run_that_wrote

    with writing(target):
        place = target.resolve()
        _check_unprotected(target, protected)
        for folder in place.parents:
            if identity_of(folder) in protected and is_zarr(folder):
                raise ValueError(f"{target} would lie in the input {folder}; choose another output")
        if os.path.lexists(target):
            if target.is_symlink() or run_that_wrote(target) is None:
                raise ValueError(f"{target} exists, and is not a store that imgsub wrote; move it")
            if held := [path for path in inputs if path.resolve().is_relative_to(place)]:
                raise ValueError(f"{target} holds the input {held[0]}; choose another output")
            if added := added_later(target):
                raise ValueError(
                    f"{target} exists, and imgsub did not write {added[0]}; move that, "
                    "or choose another output"
                )
            if not force:
                raise ValueError(f"{target} already exists; --force replaces it")
        tempfile.TemporaryFile(dir=target.parent).close()


def check_replaceable(target: Path, protected: Mapping[Identity, str], *, force: bool) -> None:
    if target.exists() or target.is_symlink():
        _check_unprotected(target, protected)
        if target.exists() and not target.is_file():
            raise ValueError(f"{target} exists and is not a file")
        if not force:
            raise ValueError(f"{target} already exists; --force replaces it")


def _check_unprotected(target: Path, protected: Mapping[Identity, str]) -> None:
    if (identity := identity_of(target)) and identity in protected:
        raise ValueError(f"{target} {protected[identity]}; choose another output")


def identity_of(path: Path) -> Identity:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    return " ".join((getattr(error, "strerror", None) or str(error)).splitlines()).strip()


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Name the output in the system's errors, which would otherwise seem to be the input's."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {target}: {cause_of(error)}") from error
