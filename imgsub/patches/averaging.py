"""Averaging the estimates of overlapping patches, cell by cell on the thread pool."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.extraction import PIECE, Corners
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import round_up
from imgsub.runtime.threads import for_each, in_order, row_bands

#: Given one cell of each layer and the corners of its patches, adds to the sums and the weights.
CellEstimator = Callable[[list[Floats], Corners, Floats, Floats], None]

#: The value of every pixel beyond the image: no patch that holds one is like a patch inside.
OUTSIDE = 1e16


def average_patches(
    layers: Sequence[Floats],
    estimator: CellEstimator,
    *,
    size: int,
    step: int,
    reach: int,
    progress: Progress,
) -> Floats:
    """The weighted mean of what `estimator` makes of the patches on a grid.

    Layers are (channels, height, width), at least `size` each way, and the result is shaped like
    the first, whose value it keeps where no estimate falls. Each cell comes with `reach` pixels
    around its patches. A cell fits the second-level cache and has sums of its own, which are added
    up in a fixed order.
    """
    shape = layers[0].shape
    cells = list(product(*(_runs(length - size, step) for length in shape[1:])))

    def estimate(cell: tuple[NDArray[np.int64], ...]) -> tuple[list[slice], Floats]:
        spans = [(run[0] - reach, run[-1] + round_up(size, PIECE) + reach) for run in cell]
        place = [slice(max(a, 0), min(b, n)) for (a, b), n in zip(spans, shape[1:], strict=True)]
        kept = [slice(s.start - a, s.stop - a) for (a, _), s in zip(spans, place, strict=True)]
        extent = [b - a for a, b in spans]
        local = [np.full((len(layer), *extent), OUTSIDE, np.float32) for layer in layers]
        for copy, layer in zip(local, layers, strict=True):
            copy[:, *kept] = layer[:, *place]
        corners = np.empty((len(cell[0]), len(cell[1]), 2), np.int64)
        corners[..., 0], corners[..., 1] = cell[0][:, None] - spans[0][0], cell[1] - spans[1][0]
        totals = np.zeros((2, *local[0].shape), np.float32)
        estimator(local, corners.reshape(-1, 2), totals[0], totals[1])
        return place, totals[:, :, *kept]

    sums, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for done, (place, part) in enumerate(in_order(estimate, cells), 1):
        sums[:, *place] += part[0]
        weights[:, *place] += part[1]
        progress(done / len(cells))

    def divide(rows: slice) -> None:
        with np.errstate(invalid="ignore"):
            sums[:, rows] /= weights[:, rows]
        np.copyto(sums[:, rows], layers[0][:, rows], where=~(weights[:, rows] > 0))

    for_each(divide, row_bands(shape))
    return sums


def _runs(last: int, step: int) -> list[NDArray[np.int64]]:
    """Every `step`-th position and the `last`, split into runs of about equal length."""
    positions = np.append(np.arange(0, last, step), last)
    return np.array_split(positions, -(-len(positions) // min(64, 160 // step)))
