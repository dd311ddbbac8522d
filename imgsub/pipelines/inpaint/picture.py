"""One grey or RGB picture: its units, and which method fills which of its pixels."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Region
from imgsub.pipelines.inpaint.holes import fill_holes
from imgsub.pipelines.inpaint.holes.windows import plan
from imgsub.pipelines.inpaint.limits import limits
from imgsub.pipelines.inpaint.scattered import fill_scattered
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages
from imgsub.runtime.threads import blocks, for_each

# A hole has a pixel that is more than this far from any known one.
_DEPTH = 8
# It takes in the parts joined to it that are deeper than this, and their ragged rim.
_ARM_DEPTH = 4
# Known pixels are strewn if this share of their neighbours is missing.
_STREWN = 0.2
# Values this many levels out are markers or faults. Their squares must still fit float32.
_WILD = 1e9


class Part(NamedTuple):
    """For a picture that is a window of a larger one, which is filled window by window."""

    keep: Region  # the only pixels that need filling
    settled: Mask  # those that hold an earlier window's fill
    units: tuple[float, float]  # of the larger picture


def fill_picture(
    planes: NDArray[Any],
    missing: Mask,
    sigma: float,
    atoms: Floats | None,
    progress: Progress,
    part: Part | None = None,
) -> None:
    """Fill (channel, y, x) in place. The known pixels have white noise of `sigma`."""
    if not (missing[part.keep] if part else missing).any():
        return
    origin, step = part.units if part else units_of(planes, missing)
    thick = None
    if part:
        # A hole goes on from what earlier windows made of it, so that no seam crosses it.
        thick = thick_parts(missing)
        missing = missing & ~(thick & part.settled)
    working, unknown = np.empty(planes.shape, np.float32), missing.copy()
    bands = blocks(len(missing), max(1, 2**15 // missing.shape[1]))

    def read(rows: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            values = (planes[:, rows].astype(float) - origin) / step
        unknown[rows] |= ~(np.abs(values) < _WILD).all(axis=0)
        values[:, unknown[rows]] = 0
        working[:, rows] = values

    for_each(read, bands)
    if unknown.all():
        raise ValueError("every known pixel is infinite, so there is nothing to fill from")
    holes = (thick_parts(unknown) if thick is None else thick) & missing
    scattered = wanted = unknown & ~holes
    if part:
        wanted = scattered & _needed(holes, part.keep)
    first, second = stages(progress, [wanted.sum() + 1, 10 * holes.sum() + 1])
    fill_scattered(working, unknown, wanted, (sigma / step) ** 2, atoms, first)
    if (holes[part.keep] if part else holes).any():
        fill_holes(working, holes, unusable=scattered, keep=part and part.keep, progress=second)
    lowest, highest = limits(planes, ~unknown, bands)

    def write(rows: slice) -> None:
        with np.errstate(over="ignore"):
            values = working[:, rows][:, missing[rows]].astype(float) * step + origin
        values = values.clip(lowest, highest)
        planes[:, rows][:, missing[rows]] = values if planes.dtype.kind == "f" else np.rint(values)

    for_each(write, bands)


def _needed(holes: Mask, keep: Region) -> Mask:
    """The pixels at `keep`, and those from which the holes there are filled."""
    needed = np.zeros_like(holes)
    for region in [keep, *(window.read for window in plan(holes, keep))]:
        needed[region] = True
    return needed


def units_of(planes: NDArray[Any], missing: Mask) -> tuple[float, float]:
    """An origin and a step with which the known values span about 255 levels."""
    known = np.flatnonzero(~missing)
    sample = planes[:, *np.divmod(known[:: len(known) // 20_000 | 1], missing.shape[1])]
    values = np.unique(sample[np.isfinite(sample)]).astype(float)
    if not len(values):
        return 0.0, 1.0
    low, middle, high = values[len(values) * np.arange(1, 4) // 4].tolist()
    return middle, (high / 128 - low / 128) or abs(middle) / 128 or 1.0


def thick_parts(missing: Mask) -> Mask:
    """The thick parts of the mask. Where little is known anywhere, wide gaps are mere chance."""
    beside = np.count_nonzero(missing[:, 1:] != missing[:, :-1])
    density = beside / (2 * np.count_nonzero(~missing) + 1)
    chance_area = 20 / -math.log(min(max(density, 0.01), 0.999))
    depth = max(_DEPTH, math.ceil(chance_area**0.5 / 2))
    cores = ~grown(~missing, depth)
    if not cores.any():
        return cores
    if density >= _STREWN:
        # Known pixels would stand out from the copied patches, so the hole stops short of them.
        return grown(cores, depth)
    from scipy import ndimage  # slow to import

    # Where a stroke narrows or tapers, it would otherwise turn from texture to a blur.
    arms, count = ndimage.label(~grown(~missing, _ARM_DEPTH), np.ones((3, 3)))
    is_joined = np.zeros(count + 1, bool)
    is_joined[arms[cores]] = True
    joined: Mask = is_joined[arms]
    return grown(joined, _ARM_DEPTH + 2) & missing
