"""Pictures made from another, such as masks and cut-outs, and what they keep of its metadata."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import opacity_of
from imgsub.files.hues import Colour
from imgsub.files.picture import Metadata, Picture
from imgsub.files.spatial import hidden_pixels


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
    return Picture.from_plane(samples, likeness_of(source, samples, "YXS"))


def apply_own_alpha(samples: NDArray[Any], source: Picture) -> None:
    """Multiply a cut-out's alpha by that of `source`, and erase what is left under alpha 0."""
    alpha = samples[..., -1]
    if source.alpha is not None:
        product = alpha * opacity_of(source.alpha.reshape(alpha.shape))
        alpha[...] = product if alpha.dtype.kind == "f" else np.rint(product)
    erased = (alpha == 0) | hidden_pixels(source)
    for channel in np.moveaxis(samples, -1, 0):
        np.copyto(channel, channel.dtype.type(0), where=erased)


def geometry_of(source: Picture, samples: NDArray[Any], axes: str) -> Metadata:
    """The metadata that places `samples` on the grid of `source`."""
    kept = source.metadata
    if not kept.calibrated:
        return Metadata(dpi=kept.dpi)
    from imgsub.files.calibration import restated

    options = restated(kept.tiff_options, samples.shape, samples.dtype.name, axes)
    return Metadata(dpi=kept.dpi, tiff_options=options, calibrated=True, spacing=kept.spacing)


def likeness_of(source: Picture, samples: NDArray[Any], axes: str) -> Metadata:
    """`geometry_of` with the profile and EXIF, for samples in the colours of `source`."""
    kept, geometry = source.metadata, geometry_of(source, samples, axes)
    return replace(geometry, icc=kept.icc, exif=kept.exif, png_chunks=kept.png_chunks)
