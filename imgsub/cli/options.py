"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from imgsub.cli.usage import blaming, non_negative
from imgsub.scale import CHUNK, CHUNK_SIDES

_FILES, _CORES = "Files and reports", "Cores and clusters"


def _chunk_side(value: int | None) -> int | None:
    if value not in (None, *CHUNK_SIDES):
        sides = f"{CHUNK_SIDES[0]} to {CHUNK_SIDES[-1]}"
        raise typer.BadParameter(f"{value} is not a power of two from {sides}.")
    return value


def amount(metavar: str, help: str, default: str | None = None) -> Any:
    """An option that takes a finite number of 0 or more. `default` says what None means."""
    return typer.Option(
        metavar=metavar, callback=non_negative, help=help, show_default=default or True
    )


def input_file(help: str, default: str | None = None, *, may_be_store: bool = False) -> Any:
    return typer.Option(
        metavar="FILE", exists=True, dir_okay=may_be_store, help=help, show_default=default or True
    )


def output(help: str, default: str, metavar: str = "OUT") -> Any:
    """For a string, because Path drops the trailing slash that marks a folder."""
    return typer.Option("--output", "-o", metavar=metavar, help=help, show_default=default)


Inputs = Annotated[
    list[Path],
    # An unreadable file must fail alone, not as a usage error that stops the batch.
    typer.Argument(metavar="IN...", readable=False, help="Pictures, or folders of them."),
]
Output = Annotated[
    str | None, output("The file, or a folder for several inputs.", "beside the input, lossless")
]
Dictionary = Annotated[
    Path | None, input_file("Use the atoms that imgsub learn wrote.", "the picture's own")
]
Compare = Annotated[
    bool, typer.Option("--compare", help="Also write a before/after picture beside the output.")
]
Axes = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="AXES",
        help="One letter for each axis of the file, such as ZYX or YXC: Y and X span a plane, "
        "S is RGB(A), C is independent channels.",
        show_default="as the file declares",
        rich_help_panel=_FILES,
    ),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Replace existing outputs, never an input.", rich_help_panel=_FILES
    ),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print the report as JSON.", rich_help_panel=_FILES)
]
Quiet = Annotated[
    bool,
    typer.Option("--quiet", "-q", help="Print only errors and warnings.", rich_help_panel=_FILES),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Threads, or each worker's.",
        show_default="every core",
        rich_help_panel=_CORES,
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Share out the work among N processes on this machine.",
        rich_help_panel=_CORES,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Share it out on the cluster of this Dask scheduler.",
        rich_help_panel=_CORES,
    ),
]
Chunk = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        callback=_chunk_side,
        help="For Zarr and tiled TIFF: the side of the pieces worked on.",
        show_default=str(CHUNK),
        rich_help_panel=_CORES,
    ),
]


def dictionary_argument(path: Path | None) -> dict[str, Any]:
    """The pipeline's keyword argument, if --dictionary was given."""
    if path is None:
        return {}
    from imgsub.files.models import load_dictionary

    with blaming("--dictionary", path):
        return {"dictionary": load_dictionary(path)}
