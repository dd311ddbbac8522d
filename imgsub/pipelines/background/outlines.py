"""From the grid's mask to the frame's, without the halo that blurs and cells give it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.masks import on_borders
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at

# The shares of the object's contrast with which a pixel stays in the mask, or joins it.
_STAYS, _JOINS = 0.2, 0.7


def full_mask(
    mask: Mask,
    residual: Floats,
    planes: Floats,
    frame: NDArray[Any],
    plate: Floats,
    scene: Floats,
    sensor: Sensor,
) -> Mask:
    """`planes` and `scene` are `frame` and `plate` on the grid, and `residual` is unexplained."""
    if not mask.any():
        return np.zeros(frame.shape[:2], bool)
    height, width = frame.shape[:2]
    full = mask.repeat(sensor.cell, axis=1)[:, :width].repeat(sensor.cell, axis=0)[:height]
    cells = np.flatnonzero(on_borders(mask))
    _retrace(cells, mask, residual, planes, scene, frame, plate, sensor.mixing, sensor.cell, full)
    return full


@jit
def _retrace(
    cells: NDArray[np.intp],
    mask: Mask,
    residual: Floats,
    planes: Floats,
    scene: Floats,
    frame: NDArray[Any],
    plate: Floats,
    mixing: Floats,
    cell: int,
    full: Mask,
) -> None:
    channels, rows, columns = residual.shape
    for index in cells:
        row, column = index // columns, index % columns
        peak = 0.0
        for v in range(max(row - 1, 0), min(row + 2, rows)):
            for u in range(max(column - 1, 0), min(column + 2, columns)):
                squares = 0.0
                for channel in range(channels):
                    squares += at(residual, (channel, v, u)) ** 2
                peak = max(peak, squares * at(mask, (v, u)))
        for y in range(row * cell, min(row * cell + cell, len(full))):
            for x in range(column * cell, min(column * cell + cell, full.shape[1])):
                squares = 0.0
                for channel in range(channels):
                    # What lighting explains is the same all over the cell.
                    place = channel, row, column
                    own = at(residual, place) - at(planes, place) + at(scene, place)
                    for source in range(channels):
                        change = at(frame, (y, x, source)) - at(plate, (y, x, source))
                        own += at(mixing, (channel, source)) * change
                    squares += own * own
                if full[y, x]:
                    full[y, x] = squares >= _STAYS**2 * peak
                elif cell > 1:
                    full[y, x] = squares > _JOINS**2 * peak
