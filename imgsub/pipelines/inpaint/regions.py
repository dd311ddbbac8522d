"""Inpainting one region of an image that is not at hand as a whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Tile
from imgsub.pipelines.inpaint.channels import check_something_is_known, fill_order
from imgsub.pipelines.inpaint.holes.windows import MOST_MARGIN
from imgsub.pipelines.inpaint.model import Model, as_one_picture, sampling
from imgsub.pipelines.inpaint.picture import Part, fill_picture, fill_whole
from imgsub.pipelines.inpaint.scaling import Scaling
from imgsub.pipelines.masks import grown
from imgsub.pipelines.samples import Request
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import ignore

#: The pixels round a region that it is filled from. No missing one may be further from known ones.
CONTEXT = MOST_MARGIN

#: The model of each run of channels that may be filled together, by its first and its end.
Models = dict[tuple[int, int], Model]


def request(extent: tuple[int, ...]) -> Request:
    return Request(0, 1, sampling(extent[1:]))


def fit_models(crops: NDArray[Any], extent: tuple[int, ...], atoms: Floats | None) -> Models:
    """From the answer to `request`, with NaN for what is missing."""
    crops, count = crops[:, :, 0], crops.shape[1]
    planes, _ = as_one_picture(crops)
    scalings = {
        run: Scaling.of(*as_one_picture(crops[:, slice(*run)]))
        for run in [(0, 3), *((channel, channel + 1) for channel in range(count))]
    }
    if atoms is not None:
        return {run: Model.given(each, atoms) for run, each in scalings.items()}
    # Colours can share their gaps in the sample and not in a region, or the other way round.
    by_channel: dict[int, Model] = {}
    for channels, _ in fill_order(np.isnan(planes)):
        first, end, _ = channels.indices(count)
        if first not in by_channel:
            model = Model.fit(scalings[first, end], crops[:, channels], extent[1:])
            by_channel |= dict.fromkeys(range(first, end), model)
    return {run: by_channel[run[0]]._replace(scaling=each) for run, each in scalings.items()}


def fill_only_region(
    planes: NDArray[Any], missing: Mask, sigma: float, atoms: Floats | None
) -> None:
    """Fill (channel, y, x) in place, if it is the whole picture."""
    check_something_is_known(missing, ())
    for channels, gaps in fill_order(missing):
        fill_whole(planes[channels], gaps, sigma, atoms, ignore)


def fill_region(
    planes: NDArray[Any], missing: Mask, settled: Mask, tile: Tile, models: Models, sigma: float
) -> None:
    """Fill the part ``tile.keep`` of (channel, y, x) in place.

    Where `settled`, missing pixels hold what the neighbouring regions were filled with.
    """
    corner = tile.read[0].start, tile.read[1].start
    for channels, gaps in fill_order(missing):
        if gaps[tile.keep].any():
            _check_depth(gaps, tile)
            model = models[channels.indices(len(planes))[:2]]
            part = Part(tile.keep, np.logical_and.reduce(settled[channels]), corner)
            fill_picture(planes[channels], gaps, sigma, model, ignore, part)


def _check_depth(gaps: Mask, tile: Tile) -> None:
    too_deep = ~grown(~gaps, CONTEXT)[tile.keep]
    if too_deep.any():
        y, x = np.unravel_index(too_deep.argmax(), too_deep.shape)
        raise ValueError(
            f"the hole at x = {tile.write[1].start + x}, y = {tile.write[0].start + y} is more "
            f"than {CONTEXT} pixels from any known pixel, too far to fill in chunks; leave it out "
            "of the mask, fill a crop round it in memory, or make one chunk of the picture"
        )
