"""Inpainting one region of an image that is not at hand as a whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Sampling, Tile
from imgsub.pipelines.inpaint.api import check_something_is_known, fill_order
from imgsub.pipelines.inpaint.holes.windows import MOST_MARGIN
from imgsub.pipelines.inpaint.picture import Part, fill_picture, units_of
from imgsub.pipelines.masks import grown
from imgsub.pipelines.samples import Request
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import ignore

#: The pixels round a region that it is filled from. No missing one may be further from known ones.
CONTEXT = MOST_MARGIN

#: The origin and the step for each run of channels that is filled together, by its first and end.
UnitsByChannels = dict[tuple[int, int], tuple[float, float]]


def units_request(extent: tuple[int, ...]) -> Request:
    return Request(0, 1, Sampling(extent[1:], 32, 96))


def fit_units(crops: NDArray[Any]) -> UnitsByChannels:
    """From the answer to `units_request`, with NaN for what is missing."""
    planes = np.concatenate(list(crops[:, :, 0]), axis=1)
    runs = [(0, 3), *((channel, channel + 1) for channel in range(len(planes)))]
    return {run: units_of(planes[slice(*run)], np.zeros(planes.shape[1:], bool)) for run in runs}


def fill_region(
    planes: NDArray[Any],
    missing: Mask,
    settled: Mask,
    tile: Tile,
    units: UnitsByChannels,
    sigma: float,
    atoms: Floats | None,
) -> None:
    """Fill the part ``tile.keep`` of (channel, y, x) in place.

    Where `settled`, missing pixels hold what the neighbouring regions were filled with.
    """
    if tile.read == tile.write:
        check_something_is_known(missing, ())
    for channels, gaps in fill_order(missing):
        if tile.read != tile.write and gaps[tile.keep].any():
            _check_depth(gaps, tile)
        first, end, _ = channels.indices(len(planes))
        part = Part(tile.keep, np.logical_and.reduce(settled[channels]), units[first, end])
        fill_picture(planes[channels], gaps, sigma, atoms, ignore, part)


def _check_depth(gaps: Mask, tile: Tile) -> None:
    too_deep = ~grown(~gaps, CONTEXT)[tile.keep]
    if too_deep.any():
        y, x = np.unravel_index(too_deep.argmax(), too_deep.shape)
        raise ValueError(
            f"the hole at x = {tile.write[1].start + x}, y = {tile.write[0].start + y} is more "
            f"than {CONTEXT} pixels from any known pixel, too far to fill in chunks; leave it out "
            "of the mask, fill a crop round it in memory, or make one chunk of the picture"
        )
