"""Between a file and its regions: the array to segment, and masks and cut-outs to write."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import full_scale
from imgsub.files.hues import Colour
from imgsub.files.picture import Metadata, Picture


def spatial_pixels(picture: Picture) -> NDArray[Any]:
    """The pixels as (Y, X, channel) or (depth, Y, X, channel), with NaN for no-data.

    Raises ValueError if the picture has further axes, such as time.
    """
    return _spatial(picture, picture.pixels_with_nan())


def hidden_pixels(picture: Picture) -> NDArray[np.bool_]:
    """True where a pixel is transparent or has no data, as (Y, X) or (depth, Y, X)."""
    pixels = spatial_pixels(picture)
    hidden = np.zeros(pixels.shape[:-1], bool)
    if pixels.dtype.kind == "f":
        hidden |= ~np.isfinite(pixels).all(axis=-1)
    if picture.alpha is not None:
        hidden |= ~(_spatial(picture, picture.alpha) > 0).all(axis=-1)
    return hidden


def label_picture(
    labels: NDArray[Any], source: Picture, colours: Mapping[int, Colour] | None = None
) -> Picture:
    """Labels with the geometry of `source` and none of its other metadata.

    With `colours`, a PNG file shows them and holds the labels as palette indices.
    """
    axes = "ZYX"[-labels.ndim :]
    metadata = geometry_of(source, labels, axes)
    if colours and labels.dtype == np.uint8:
        palette = (colours.get(index, (0, 0, 0)) for index in range(max(colours) + 1))
        metadata = replace(metadata, palette=b"".join(map(bytes, palette)))
    return Picture(labels, axes, metadata)


def cutout_picture(samples: NDArray[Any], source: Picture) -> Picture:
    """(Y, X, colours + alpha) with the profile and EXIF of `source`."""
    kept = source.metadata
    geometry = geometry_of(source, samples, "YXS")
    return Picture.from_plane(
        samples, replace(geometry, icc=kept.icc, exif=kept.exif, png_chunks=kept.png_chunks)
    )


def apply_own_alpha(samples: NDArray[Any], source: Picture) -> None:
    """Multiply a cut-out's alpha by that of `source`, and erase what is left under alpha 0."""
    alpha = samples[..., -1]
    if source.alpha is not None:
        opacity = source.alpha.reshape(alpha.shape) / np.float32(full_scale(source.alpha.dtype))
        product = alpha * np.nan_to_num(opacity).clip(0, 1)
        alpha[...] = product if alpha.dtype.kind == "f" else np.rint(product)
    samples[(alpha == 0) | hidden_pixels(source)] = 0


def _spatial(picture: Picture, pixels: NDArray[Any]) -> NDArray[Any]:
    leading = [axis for axis in picture.axes if axis not in "YXS"]
    depth = picture.depth_axis
    for axis, (letter, length) in enumerate(zip(leading, pixels.shape, strict=False)):
        if length > 1 and letter != "C" and axis != depth:
            raise ValueError(
                f"axis {letter} of {picture.axes} counts {length} separate pictures; "
                "save them one to a file, or name it Z (depth) or C (channels) with --axes"
            )
    space = [len(leading), len(leading) + 1]
    if depth is not None and pixels.shape[depth] > 1:
        space.insert(0, depth)
    moved = np.moveaxis(pixels, space, range(len(space)))
    return moved.reshape(*moved.shape[: len(space)], math.prod(moved.shape[len(space) :]))


def geometry_of(source: Picture, samples: NDArray[Any], axes: str) -> Metadata:
    """The metadata that places `samples` on the grid of `source`."""
    kept = source.metadata
    if not kept.calibrated:
        return Metadata(dpi=kept.dpi)
    from imgsub.files.calibration import restated

    options = restated(kept.tiff_options, samples.shape, samples.dtype.name, axes)
    return Metadata(dpi=kept.dpi, tiff_options=options, calibrated=True, spacing=kept.spacing)
