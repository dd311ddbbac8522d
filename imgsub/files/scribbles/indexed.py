"""The palette indices of a file, which `read_picture` turns into colours."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.formats import format_of_content
from imgsub.files.picture import Picture


def read_indices(path: Path, picture: Picture) -> NDArray[Any] | None:
    """The indices behind `picture`, which was read from `path`; None if it has no palette."""
    name = format_of_content(path).name
    if name == "TIFF":
        import tifffile

        from imgsub.files.tiff import orientation_of

        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            if page.photometric != tifffile.PHOTOMETRIC.PALETTE or not picture.channel_axis:
                return None
            stored = Picture(tiff.asarray().astype(np.uint16), tiff.series[0].axes)
            return stored.upright(orientation_of(page, picture.metadata)).samples
    if name not in ("PNG", "BMP"):
        return None
    from PIL import BmpImagePlugin, ImageOps, PngImagePlugin

    opener = PngImagePlugin.PngImageFile if name == "PNG" else BmpImagePlugin.BmpImageFile
    with opener(path) as image:
        return np.asarray(ImageOps.exif_transpose(image)) if image.mode == "P" else None
