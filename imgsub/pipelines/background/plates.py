"""The empty scene at the frames' full resolution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.background.lighting import Light
from imgsub.pipelines.background.sensor import Sensor
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put


def relit(plate: Floats, light: Light, sensor: Sensor) -> Floats:
    """The plate under `light`, as (channel, y, x)."""
    offset = sensor.to_values(light.offset) + sensor.origin * (1 - light.gain)
    return Light(light.gain, offset, light.cell * sensor.cell).on(plate.transpose(2, 0, 1))


def blended(
    plate: Floats, frame: NDArray[Any], rates: Floats, cell: int, shifts: Floats | None = None
) -> Floats:
    """A new plate, moved towards `frame` by each cell's rate, and then by its (channel) shift."""
    height, width, channels = plate.shape
    out, rows = np.empty_like(plate), (height, width * channels)
    moves = np.zeros((channels, *rates.shape), np.float32) if shifts is None else shifts
    scratch = np.empty((2, rows[1]), np.float32)
    _blend(plate.reshape(rows), frame.reshape(rows), rates, moves, cell, scratch, out.reshape(rows))
    return out


@jit
def _blend(
    plate: Floats,
    frame: NDArray[Any],
    rates: Floats,
    shifts: Floats,
    cell: int,
    scratch: Floats,
    out: Floats,
) -> None:
    rate, shift, channels = scratch[0], scratch[1], len(shifts)
    for row in range(len(rates)):
        for column in range(rates.shape[1]):
            for x in range(column * cell, min(column * cell + cell, len(rate) // channels)):
                for channel in range(channels):
                    put(rate, x * channels + channel, at(rates, (row, column)))
                    put(shift, x * channels + channel, at(shifts, (channel, row, column)))
        for y in range(row * cell, min(row * cell + cell, len(plate))):
            old, seen, new = plate[y], frame[y], out[y]
            for x in range(len(new)):
                new[x] = old[x] + rate[x] * (np.float32(seen[x]) - old[x]) + shift[x]
