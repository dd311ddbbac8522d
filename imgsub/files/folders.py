"""The pictures in a folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from imgsub.files.formats import SUFFIXES
from imgsub.files.raw import RAW_SUFFIXES
from imgsub.files.stores import is_zarr, names_zarr

#: Extensions of pictures in formats that are not ours.
FOREIGN_SUFFIXES = RAW_SUFFIXES | frozenset(
    """.apng .avif .btf .czi .dcm .dds .dm3 .dm4 .exr .fit .fits .fts .gif .hdr .ico .ims .j2k .jp2
    .jpx .jxl .jxr .lif .lsm .mpo .mrc .nd2 .nii .oib .pam .pbm .pcx .pfm .pgm .pnm .ppm .psb .psd
    .qoi .stk .svs .tf2 .tf8 .tga .xcf""".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset(
    ".avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv".split()  # noqa: SIM905
)


def list_pictures(folder: Path) -> list[Path]:
    """The visible picture files directly in `folder`, with 2.png before 10.png.

    Foreign formats are listed, so that reading refuses them and none is passed over in silence.
    """
    paths = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in {*SUFFIXES, *FOREIGN_SUFFIXES} and not path.is_dir()
    )
    return _listed(paths)


def list_stores(folder: Path) -> list[Path]:
    """The visible Zarr stores directly in `folder`."""
    return _listed(path for path in folder.iterdir() if names_zarr(path) and is_zarr(path))


def list_videos(folder: Path) -> list[Path]:
    """The visible videos directly in `folder`."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in VIDEO_SUFFIXES)
    return _listed(path for path in paths if not path.is_dir())


def _listed(paths: Iterable[Path]) -> list[Path]:
    return sorted((path for path in paths if not path.name.startswith(".")), key=_numeric_order)


def _numeric_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], path.name
