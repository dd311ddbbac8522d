"""The pictures in a folder."""

import re
from pathlib import Path

from imgsub.files.formats import SUFFIXES
from imgsub.files.raw import RAW_SUFFIXES

#: Extensions of pictures in formats that are not ours.
FOREIGN_SUFFIXES = RAW_SUFFIXES | frozenset(
    """.apng .avif .btf .czi .dcm .dds .dm3 .dm4 .exr .fit .fits .fts .gif .hdr .ico .ims .j2k .jp2
    .jpx .jxl .jxr .lif .lsm .mpo .mrc .nd2 .nii .oib .pam .pbm .pcx .pfm .pgm .pnm .ppm .psb .psd
    .qoi .stk .svs .tf2 .tf8 .tga .xcf""".split()  # noqa: SIM905
)


def list_pictures(folder: Path) -> list[Path]:
    """The visible picture files directly in `folder`, with 2.png before 10.png.

    Foreign formats are listed, so that reading refuses them and none is passed over in silence.
    """
    paths = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in {*SUFFIXES, *FOREIGN_SUFFIXES}
        and not path.name.startswith(".")
        and not path.is_dir()
    )
    return sorted(paths, key=_numeric_order)


def _numeric_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], path.name
