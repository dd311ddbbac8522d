"""Arguments and options that mean the same in every command."""

import math
from pathlib import Path
from typing import Annotated

import typer


def non_negative(value: float | None) -> float | None:
    """Typer's own `min` lets NaN and infinity through."""
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter(f"{value} is not a finite number of 0 or more.")
    return value


Inputs = Annotated[
    list[Path],
    # An unreadable file must fail alone, not as a usage error that stops the batch.
    typer.Argument(metavar="IN", readable=False, help="Pictures, or folders of them."),
]
# A string, because Path drops the trailing slash that marks a folder.
Output = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="Output file, or folder for several inputs. Default: beside the input, lossless.",
    ),
]
Axes = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="AXES",
        help="One letter for each axis of the file, such as ZYX or YXC: Y and X span a plane, "
        "S is RGB(A), C is independent channels. Default: as the file declares.",
    ),
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use. Default: every core.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing outputs (never an input).")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors and warnings.")]
