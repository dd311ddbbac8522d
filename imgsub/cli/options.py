"""Arguments and options that mean the same in every command."""

import math
from pathlib import Path
from typing import Annotated

import typer

from imgsub.scale import CHUNK, CHUNK_SIDES


def non_negative(value: float | None) -> float | None:
    """Typer's own `min` lets NaN and infinity through."""
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter(f"{value} is not a finite number of 0 or more.")
    return value


def _chunk_side(value: int | None) -> int | None:
    if value not in (None, *CHUNK_SIDES):
        sides = f"{CHUNK_SIDES[0]} to {CHUNK_SIDES[-1]}"
        raise typer.BadParameter(f"{value} is not a power of two from {sides}.")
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
    int | None,
    typer.Option(min=1, metavar="N", help="Threads, or each worker's. Default: every core."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Share out files and chunks among N processes on this machine."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Share them out on the cluster of this Dask scheduler."),
]
Chunk = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        callback=_chunk_side,
        help=f"For Zarr and tiled TIFF: the side of the pieces worked on. Default: {CHUNK}.",
    ),
]
Compare = Annotated[
    bool, typer.Option("--compare", help="Also write a before/after picture beside the output.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing outputs (never an input).")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors and warnings.")]
