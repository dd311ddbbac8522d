"""Everything the commands print. Results go to stdout, and the rest to stderr."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TextIO

from imgsub.runtime.progress import Progress, ignore

_warnings: ContextVar[list[str]] = ContextVar("warnings")


def say(message: str) -> None:
    """Print one line on stdout."""
    _print_line(message, sys.stdout)


def say_json(value: object) -> None:
    """Print a JSON document on stdout."""
    _print(json.dumps(value, indent=2), sys.stdout)


def complain(message: str) -> None:
    """Print one line on stderr."""
    _print_line(f"imgsub: {message}", sys.stderr)


def warn(message: str, subject: Path | None = None) -> None:
    """Print a warning on stderr, and note it for the report."""
    complain("warning: " + f"{subject}: " * bool(subject) + message)
    _warnings.get([]).append(message)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Yield the list that gathers this thread's warnings."""
    noted: list[str] = []
    token = _warnings.set(noted)
    try:
        yield noted
    finally:
        _warnings.reset(token)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def repeat(lines: list[str]) -> None:
    """Print on stderr what another process printed on its own."""
    for line in lines:
        _print_line(line, sys.stderr)


@cache  # once a process, however many files compile something
def announce_compilation() -> None:
    complain("compiling for this machine; later runs start at once")


@contextmanager
def showing_work(label: str, *, quiet: bool) -> Iterator[Progress]:
    """Announce any compilation, and yield a function that takes the fraction done.

    This imports Numba, the slowest step for a small file, so it should follow every check.
    """
    from imgsub.runtime.jit import on_first_compile

    with (
        nullcontext() if quiet else on_first_compile(announce_compilation),
        progress_bar(label, quiet=quiet) as progress,
    ):
        yield progress or ignore


@contextmanager
def progress_bar(label: str, *, quiet: bool) -> Iterator[Progress | None]:
    """Yield a function that takes the fraction done, or None if nobody is watching."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(_printable(label), total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)


def _printable(text: str) -> str:
    """File names can hold line breaks, terminal escapes and bytes that are not text."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _print_line(message: str, stream: TextIO) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"  # `>&-` leaves no stream
    line = _printable(message).encode(encoding, "backslashreplace").decode(encoding)
    _print(line, stream)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        # The reader has left (`| head`), but the files are still wanted.
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
