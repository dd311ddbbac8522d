"""The pictures in a folder."""

import re
from pathlib import Path

from imgsub.files.formats import SUFFIXES
from imgsub.files.raw import RAW_SUFFIXES


def list_pictures(folder: Path) -> list[Path]:
    """The visible picture files directly in `folder`, with 2.png before 10.png.

    RAW files are listed, so that reading refuses them by name and none is passed over in silence.
    """
    paths = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in {*SUFFIXES, *RAW_SUFFIXES}
        and not path.name.startswith(".")
        and not path.is_dir()
    )
    return sorted(paths, key=_numeric_order)


def _numeric_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], path.name
