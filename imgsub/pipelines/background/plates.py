"""The empty scene at the frames' full resolution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.background.lighting import Light
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.grids import cell_bands
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put
from imgsub.runtime.threads import blocks, for_each

_PIXELS_A_BAND = 2**17


def relight(plate: Floats, light: Light, sensor: Sensor, out: NDArray[Any]) -> None:
    """Write the plate under `light` to `out`, of (channel, y, x) and any type."""
    offset = sensor.to_values(light.offset) + sensor.origin * (1 - light.gain)
    full = Light(light.gain, offset, light.cell * sensor.cell)

    def draw(rows: slice) -> None:
        values = full.on(plate[rows].transpose(2, 0, 1), rows.start)
        if out.dtype.kind in "iu":
            limits = np.iinfo(out.dtype)
            highest = np.nextafter(np.float32(limits.max + 1), 0)
            np.rint(values, out=values).clip(limits.min, highest, out=values)
        out[:, rows] = values > 0.5 if out.dtype == bool else values

    for_each(draw, blocks(len(plate), max(1, _PIXELS_A_BAND // plate.shape[1])))


def blend(
    plate: Floats,
    frame: NDArray[Any],
    rates: Floats,
    cell: int,
    out: Floats,
    shifts: Floats | None = None,
) -> None:
    """Move `plate` towards `frame` by each cell's rate, and then by its (channel) shift."""
    moves = np.zeros((plate.shape[2], *rates.shape), np.float32) if shifts is None else shifts
    old, seen, new = (picture.reshape(len(plate), -1) for picture in (plate, frame, out))

    def move(band: slice) -> None:
        scratch = np.empty((2, old.shape[1]), np.float32)
        _blend(old, seen, rates, moves, cell, band.start, band.stop, scratch, new)

    for_each(move, cell_bands(frame, cell))


@jit
def _blend(
    plate: Floats,
    frame: NDArray[Any],
    rates: Floats,
    shifts: Floats,
    cell: int,
    start: int,
    stop: int,
    scratch: Floats,
    out: Floats,
) -> None:
    rate, shift, channels = scratch[0], scratch[1], len(shifts)
    for row in range(start, stop):
        for column in range(rates.shape[1]):
            for x in range(column * cell, min(column * cell + cell, len(rate) // channels)):
                for channel in range(channels):
                    put(rate, x * channels + channel, at(rates, (row, column)))
                    put(shift, x * channels + channel, at(shifts, (channel, row, column)))
        for y in range(row * cell, min(row * cell + cell, len(plate))):
            old, seen, new = plate[y], frame[y], out[y]
            for x in range(len(new)):
                new[x] = old[x] + rate[x] * (np.float32(seen[x]) - old[x]) + shift[x]
