"""Labels of like intensity, told apart by connection and distance to their strokes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.pipelines.masks import pieces_of
from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import blocks

# Distances are measured on a grid of about this many cells, and interpolated.
_CELLS, _SLAB = 2**17, 2**21


def share_out(
    region: Mask,
    scribbles: NDArray[Any],
    numbers: NDArray[Any],
    spacing: Doubles,
    labels: NDArray[Any],
) -> None:
    """Give each voxel of `region` in `labels` one of `numbers`.

    A connected part with strokes of one number takes it, and a part with none takes the nearest.
    In a part with strokes of several, each voxel takes the nearest of those.
    """
    from scipy import ndimage  # slow to import

    parts, count = pieces_of(region)
    cell = (region.size * spacing.prod() / _CELLS) ** (1 / region.ndim)
    steps = np.maximum(np.rint(cell / spacing), 1).astype(int)
    coarse = tuple((np.array(region.shape) - 1) // steps + 2)
    slabs = blocks(len(region), max(_SLAB // region[0].size, 1))
    claims, maps = np.zeros((len(numbers), count + 1), bool), []
    for claim, number in zip(claims, numbers, strict=True):
        far, is_found = np.ones(coarse, bool), False
        for only_inside in (True, False):
            for slab in slabs if not is_found else ():
                marked = scribbles[slab] == number
                places = np.argwhere(marked & region[slab] if only_inside else marked)
                places[:, 0] += slab.start
                claim[parts[*places.T]] = True
                far[*((places + steps // 2) // steps).T] = False
            is_found = not far.all()
        maps.append(ndimage.distance_transform_edt(far, steps * spacing).astype(np.float32))

    # One voxel stands for each part that no stroke touches.
    samples = np.zeros(count + 1, np.intp)
    for slab in slabs:
        inside = np.flatnonzero(region[slab])
        samples[parts[slab].take(inside)] = inside + slab.start * region[0].size
    cells = np.array(np.unravel_index(samples, region.shape)) // steps[:, None]
    nearest = np.argmin([distances[*cells] for distances in maps], axis=0)
    claimants = claims.sum(axis=0)
    winners = numbers[np.where(claimants > 0, claims.argmax(axis=0), nearest)]
    claimants[0] = 0
    for slab in slabs:
        np.copyto(labels[slab], winners[parts[slab]], "unsafe", where=region[slab])
        if not (contested := (claimants > 1)[parts[slab]]).any():
            continue
        least = np.full(contested.shape, math.inf, np.float32)
        for claim, number, distances in zip(claims, numbers, maps, strict=True):
            fine = _interpolated(distances, steps, (slab, *map(slice, region.shape[1:])))
            wins = contested & claim[parts[slab]] & (fine < least)
            np.copyto(least, fine, where=wins)
            labels[slab][wins] = number


def _interpolated(coarse: Floats, steps: NDArray[np.intp], box: tuple[slice, ...]) -> Floats:
    for axis, (step, part) in enumerate(zip(steps, box, strict=True)):
        before, offsets = np.divmod(np.arange(part.start or 0, part.stop), step)
        shares = (offsets / step).astype(np.float32).reshape(-1, *[1] * (len(box) - axis - 1))
        low = coarse.take(before, axis)
        coarse = low + shares * (coarse.take(before + 1, axis) - low)
    return coarse
