"""Usage errors, and the option values that several commands read alike."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from imgsub.cli.targets import FAILURES, cause_of


def bad(option: str, problem: str) -> typer.BadParameter:
    """The error that ends a command with status 2, before it does anything."""
    return typer.BadParameter(f"{problem}.", param_hint=f"'{option}'")


@contextmanager
def blaming(option: str, path: Path | None = None) -> Iterator[None]:
    """Make a failure within a usage error."""
    try:
        yield
    except FAILURES as error:
        raise bad(option, f"{path}: " * bool(path) + cause_of(error)) from error


def non_negative(value: float | None) -> float | None:
    """Typer's own `min` lets NaN and infinity through."""
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter(f"{value} is not a finite number of 0 or more.")
    return value


def numbers_in(text: str) -> tuple[float, ...]:
    """Finite numbers between commas; none if there is anything else."""
    with suppress(ValueError):
        if all(map(math.isfinite, numbers := tuple(map(float, text.split(","))))):
            return numbers
    return ()


def colour_in(text: str) -> tuple[int, int, int] | None:
    """The colour that CSS means by it. A shell takes # for a comment, so that may be left out."""
    from PIL import ImageColor

    with suppress(ValueError):
        red, green, blue, *_ = ImageColor.getrgb(re.sub(r"^(?=[0-9a-fA-F]{6}$)", "#", text))
        return min(red, 255), min(green, 255), min(blue, 255)
    return None
