"""Colours in units where distance means visible difference."""

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import fill_gaps, halve
from imgsub.pipelines.layout import channel_groups
from imgsub.pipelines.segment.units import units_of, with_highlights
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline
from imgsub.runtime.simd import at
from imgsub.runtime.threads import for_each, row_bands

# Lightness, red against green, and yellow against blue, close to CIELAB with its chroma raised.
_OPPONENT = np.array([[0.3, 0.6, 0.1], [1.6, -2.0, 0.4], [0.7, 1.1, -1.8]], np.float32)
_WHITE = 100
# A picture's range is at least this many grains, and values this many ranges up are glare.
_GRAINS, _GLARE = 15, 3


def colour_pyramid(
    planes: NDArray[np.generic], coarsest: int
) -> tuple[list[Floats], NDArray[np.bool_] | None]:
    """(channel, y, x) as colours, halved down to `coarsest` pixels; and where there is no data.

    The first channel is lightness, and the picture's own range becomes 0 to 100.
    """
    # Grey saved as RGB, or an opaque alpha channel, must not change the result.
    kept = [
        channel
        for reads, _ in channel_groups(planes[:, None])
        for channel in range(len(planes))[reads]
        if reads == slice(3) or not (planes[channel] == planes[channel, 0, 0]).all()
    ]
    planes = planes if len(kept) == len(planes) else planes[kept or [0]]
    stride = max(1, round((planes[0].size / 4096) ** 0.5))
    units = with_highlights(units_of(planes[:, ::stride, ::stride]))
    colours = units.to_working(planes)
    missing = None
    if np.isnan(colours.min()):
        missing = np.isnan(colours.sum(axis=0))
        colours[:, missing] = np.nan
        colours = fill_gaps(colours)
    white = _dim_highlights(colours, stride, 128 * units.quantised)
    levels = [colours]
    while levels[-1][0].size > coarsest:
        levels.append(halve(levels[-1]))
    sample = levels[-1][:, ::2, ::2]
    low = sample.min()
    mixing = np.eye(len(colours), dtype=np.float32)
    if len(colours) in (3, 4):
        mixing[:3, :3] = _OPPONENT
    mixing *= _WHITE / (min(sample.max(), white) - low or np.ptp(colours) or 1)

    def convert(part: Floats) -> None:
        part[:] = np.einsum("ij,jyx->iyx", mixing, part - low)

    for level in levels:
        bands = row_bands(level.shape[1:])
        for_each(convert, [level[:, rows] for rows in bands])
    return levels, missing


def _dim_highlights(colours: Floats, stride: int, least_range: float) -> float:
    """Compress glints and hot pixels that would leave the rest no contrast; return where white is.

    Without any, that is infinite. Neither noise nor `least_range` counts as the picture's range.
    """
    low, high = np.quantile(colours[:, ::stride, ::stride], (0.02, 0.98)).tolist()
    span = max(high - low, least_range, _GRAINS * grain(colours))
    if not span or colours.max() < low + _GLARE * span:
        return np.inf
    white, glaring = low + span, colours > low + span
    colours[glaring] = white + span / 4 * np.log1p((colours[glaring] - white) / (span / 4))
    return float(white)


def grain(colours: Floats) -> float:
    """The typical colour difference between neighbouring pixels: noise, or fine texture."""
    stride = max(1, round((colours[0].size / 2048) ** 0.5))
    rows = colours[:, ::stride]
    steps = np.linalg.norm(rows[..., 1::stride] - rows[..., :-1:stride], axis=0)
    return float(np.median(steps)) if steps.size else 0.0


@inline
def squared_step(colours: Floats, y: int, x: int, v: int, u: int) -> np.float32:
    """The squared difference between the colours at (y, x) and (v, u)."""
    step = np.float32(0)
    for channel in range(len(colours)):
        step += (at(colours, (channel, y, x)) - at(colours, (channel, v, u))) ** 2
    return step
