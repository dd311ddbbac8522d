"""From a hard mask to a cut-out with soft edges and none of the old background's colour."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.patches.tiles import Tile, tiles
from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.pipelines.masks import on_borders
from imgsub.pipelines.segment.matting.alpha import unmix
from imgsub.pipelines.segment.matting.widths import Widths
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats, real_array
from imgsub.runtime.simd import round_up
from imgsub.runtime.threads import for_each

_TILE = 768


def cut_out(
    image: ArrayLike, mask: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> NDArray[Any]:
    """The object in `mask` as (y, x, channels + 1), in the image's dtype, with straight alpha last.

    Full alpha is the largest integer of the dtype, or 1 for floats. Opaque pixels keep their
    values, transparent ones are zero, and those between get the object's estimated colour. NaN and
    no-data pixels follow the mask.

    >>> row = np.array([[200] * 8 + [140] + [0] * 8], np.uint8)
    >>> cut_out(row, row > 100)[0, 7:10].tolist()
    [[200, 255], [200, 179], [0, 0]]
    """
    planes = channels_first(real_array("image", image), channel_axis)
    inside = np.ascontiguousarray(real_array("mask", mask), bool)
    if planes.ndim != 3:
        raise ValueError(f"image has shape {np.shape(image)}; cut out one 2-D picture at a time")
    if np.shape(mask) != planes.shape[1:]:
        raise ValueError(f"mask has shape {np.shape(mask)}, but needs to be of {planes.shape[1:]}")
    opaque = np.iinfo(planes.dtype).max if planes.dtype.kind in "iu" else 1
    result = np.zeros((*inside.shape, len(planes) + 1), planes.dtype)
    layers = np.moveaxis(result, -1, 0)
    for layer, values in zip(layers, [*planes, planes.dtype.type(opaque)], strict=True):
        np.copyto(layer, values, where=inside)
    outline = on_borders(inside)
    if planes.dtype.kind == "b" or not outline.any():
        return result
    widths = Widths.measure(planes, inside, outline)
    reach = round_up(math.ceil(widths.radii.max()) + 2, 2**widths.halvings)

    def soften(tile: Tile) -> None:
        near = tuple(slice(max(part.start - reach, 0), part.stop + reach) for part in tile.write)
        if inside[near].all() or not inside[near].any():
            return
        working = widths.units.to_working(planes[:, *tile.read])
        local = widths._replace(corner=np.array([[part.start] for part in tile.read]))
        band, alpha, colours = unmix(working, inside[tile.read], local)
        kept = alpha != band.inside
        for position, part in zip(band.positions, tile.keep, strict=True):
            kept &= (part.start <= position) & (position < part.stop)
        where = (slice(None), *band.positions[:, kept])
        layers[:, *tile.read][where] = _pixels(
            planes[:, *tile.read][where], colours[:, kept], alpha[kept], widths.units, opaque
        )

    for_each(soften, tiles(inside.shape, max(_TILE, 8 * reach), 2 * reach))
    return result


def _pixels(
    original: NDArray[Any], colours: Floats, alpha: Floats, units: Units, opaque: int
) -> NDArray[Any]:
    """Working colours and alpha as (channels + 1, pixels) of the picture's own type."""
    values = np.vstack(
        [colours * np.float64(units.step) + units.origin, alpha * np.float64(opaque)]
    )
    if original.dtype.kind != "f":
        values = np.rint(values.clip(np.iinfo(original.dtype).min, np.nextafter(opaque, 0)))
    pixels = values.astype(original.dtype)
    pixels[:-1, alpha == 1], pixels[-1, alpha == 1] = original[:, alpha == 1], opaque
    pixels[:, pixels[-1] == 0] = 0
    return pixels
