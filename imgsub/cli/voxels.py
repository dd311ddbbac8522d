"""`--spacing`, which `denoise` and `segment` share."""

from typing import Any

import typer

from imgsub.cli.usage import bad, numbers_in

Sizes = tuple[float, ...]


def option(purpose: str) -> Any:
    help = f"{purpose} voxel size, or Y,X for a picture."
    return typer.Option(metavar="Z,Y,X", help=help, show_default="the file's calibration")


def parse(text: str | None) -> Sizes | None:
    if text is None:
        return None
    if len(sizes := numbers_in(text)) not in (2, 3) or min(sizes) <= 0:
        raise bad("--spacing", f"{text!r} is not Z,Y,X or Y,X in positive numbers")
    return sizes


def check(sizes: Sizes | None, axes: str, *, has_depth: bool) -> None:
    """Raise ValueError unless they suit a picture with these axes."""
    kind, wanted = ("a", "Z,Y,X") if has_depth else ("no", "Y,X")
    if sizes and len(sizes) != 2 + has_depth:
        raise ValueError(f"axes {axes} have {kind} depth axis, so --spacing takes {wanted}")
