"""Picture files as plain arrays, for callers who need none of their metadata."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.files.formats import output_format, read_picture, write_picture
from imgsub.files.missing import Mask, MaskFile
from imgsub.files.picture import Picture
from imgsub.runtime.checks import real_array


def read_image(path: str | os.PathLike[str], *, axes: str | None = None) -> NDArray[Any]:
    """A picture as (y, x) or (y, x, channel), upright and at its full depth, with any alpha last.

    The planes of a stack come first. Pixels that the file marks as no-data are NaN. `axes`
    replaces those that the file declares.
    """
    picture = read_picture(Path(path), axes=axes)
    pixels = picture.pixels_with_nan()
    if picture.alpha is not None:
        colours = pixels if picture.channel_axis else pixels[..., None]
        pixels = np.concatenate([colours, picture.alpha[..., None]], axis=-1)
    elif picture.axes == "YXC" and len(pixels) <= 4:
        pixels = np.moveaxis(pixels, 0, -1)
    return np.require(pixels, requirements=["C", "W"])


def read_mask(path: str | os.PathLike[str], image: ArrayLike) -> Mask:
    """True where a mask file, however it was painted, marks `image` as missing."""
    picture = as_picture("image", image)
    mask = MaskFile.read(Path(path)).mask_for(picture)
    return np.broadcast_to(mask, picture.planes.shape[:-1]).copy()


def write_image(path: str | os.PathLike[str], image: ArrayLike, *, overwrite: bool = False) -> None:
    """Write an array in the format that the extension names, if that can hold its values.

    Booleans are black and white.
    """
    target, samples = Path(path), real_array("image", image)
    if samples.dtype == bool and output_format(target).name != "NumPy":
        samples = samples * np.uint8(255)
    write_picture(target, as_picture("image", samples), overwrite=overwrite)


def as_picture(name: str, image: ArrayLike) -> Picture:
    """Wrap an array, whose last axis is colour and alpha if it is a third one of up to 4."""
    samples = real_array(name, image)
    axes = "YXS" if samples.ndim > 2 and samples.shape[-1] <= 4 else "YX"
    picture = Picture(samples, axes.rjust(samples.ndim, "Q"))
    picture.check()
    return picture
