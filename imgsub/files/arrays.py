"""Picture files as plain arrays."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.files.derived import geometry_of, likeness_of
from imgsub.files.formats import output_format, read_picture, write_picture
from imgsub.files.mask_file import MaskFile
from imgsub.files.missing import Mask
from imgsub.files.picture import Picture
from imgsub.pipelines.values import with_nan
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
    elif _has_channels_last(picture):
        pixels = np.moveaxis(pixels, 0, -1)
    return np.require(pixels, requirements=["C", "W"])


def read_mask(path: str | os.PathLike[str], image: ArrayLike) -> Mask:
    """True where a mask file, however it was painted, marks `image` as missing."""
    picture = as_picture("image", image)
    mask = MaskFile.read(Path(path)).mask_for(picture)
    return np.broadcast_to(mask, picture.planes.shape[:-1]).copy()


def write_image(
    path: str | os.PathLike[str],
    image: ArrayLike,
    *,
    like: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write an array in the format that the extension names, if that can hold its values.

    `like` is the file that `image` was made from, whose colour profile, EXIF and calibration are
    kept. Booleans are black and white.
    """
    target, picture = Path(path), as_picture("image", image)
    format, is_mask = output_format(target), picture.samples.dtype == bool
    if not overwrite and os.path.lexists(target):
        raise FileExistsError(f"{target} already exists; pass overwrite=True to replace it")
    if is_mask and format.name != "NumPy":
        picture = replace(picture, samples=picture.samples * np.uint8(255))
    if like is not None:
        picture = _like(read_picture(Path(like)), picture, is_mask)
        if lost := format.metadata_lost(picture):
            warnings.warn(f"{format.name} has no place for the {', '.join(lost)}", stacklevel=2)
    write_picture(target, picture, overwrite=overwrite)


def _has_channels_last(picture: Picture) -> bool:
    return picture.axes == "YXC" and picture.samples.shape[-1] <= 4


def _like(source: Picture, picture: Picture, is_mask: bool) -> Picture:
    """`picture` with as much of the metadata of `source` as is true of it."""
    samples, kept = picture.samples, source.metadata
    copy = replace(source, samples=np.empty_like(source.samples))
    view = copy.samples if _has_channels_last(copy) else copy.planes
    view = view if view.shape[-1] > 1 else view[..., 0]
    if not is_mask and (view.shape, view.dtype) == (samples.shape, samples.dtype):
        view[...] = samples
        if kept.nodata is not None and samples.dtype.kind == "f":
            view[np.isnan(samples)] = kept.nodata
        return copy
    shape, whole = picture.planes.shape[:-1], source.planes.shape[:-1]
    if shape == whole and source.axes.replace("S", "") in ("ZYX", "TYX"):
        picture = picture.with_axes(source.axes.replace("S", "")[0] + picture.axes[1:])
    elif shape != whole[-2:]:
        raise ValueError(
            f"image is {samples.dtype} of shape {samples.shape}, but like holds {view.dtype} of "
            f"shape {view.shape}; give those, or one plane of that size, or leave like out"
        )
    has_its_colours = not is_mask and picture.channel_axis == source.channel_axis
    metadata_of = likeness_of if has_its_colours else geometry_of
    return replace(picture, metadata=metadata_of(source, samples, picture.axes))


def as_picture(name: str, image: ArrayLike) -> Picture:
    """Wrap an array, whose last axis is colour and alpha if it is a third one of up to 4.

    What a masked array hides becomes NaN.
    """
    if isinstance(image, np.ma.MaskedArray) and np.ma.is_masked(image):
        image = with_nan(image)
    samples = real_array(name, image)
    axes = "YXS" if samples.ndim > 2 and samples.shape[-1] <= 4 else "YX"
    picture = Picture(samples, axes.rjust(samples.ndim, "Q"))
    picture.check()
    return picture
