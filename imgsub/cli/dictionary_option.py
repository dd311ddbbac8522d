"""`--dictionary`, which `denoise` and `inpaint` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from imgsub.cli.targets import cause_of

DictionaryFile = Annotated[
    Path | None,
    typer.Option(
        "--dictionary",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="Use the atoms that `imgsub learn` wrote. Default: learn from each picture itself.",
    ),
]


def dictionary_argument(path: Path | None) -> dict[str, Any]:
    """The pipeline's keyword argument, if the option was given."""
    if path is None:
        return {}
    from imgsub.files.models import load_dictionary

    try:
        return {"dictionary": load_dictionary(path)}
    except (OSError, ValueError) as error:
        raise typer.BadParameter(
            f"{path}: {cause_of(error)}", param_hint="'--dictionary'"
        ) from error
