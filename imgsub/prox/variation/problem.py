"""A total-variation problem, checked and brought to a standard layout and scale."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from imgsub.prox.variation.bands import Bands
from imgsub.prox.variation.primal_dual import Y
from imgsub.runtime.checks import Floats, axis_index, finite_floats, weight_array
from imgsub.runtime.samples import sample_of


class Problem:
    """Signals as (channel, …) with two further axes at least, centred and of about unit range."""

    def __init__(
        self,
        y: ArrayLike,
        weight: ArrayLike,
        channel_axis: int | None,
        spacing: Sequence[float] | None,
    ) -> None:
        self.given = finite_floats("y", y)
        self._channel_axis = channel_axis
        if channel_axis is None:
            signal = self.given[None]
        else:
            self._channel_axis = axis_index("channel_axis", channel_axis, self.given.ndim)
            signal = np.moveaxis(self.given, self._channel_axis, 0)
        self._moved_shape, grid = signal.shape, signal.shape[1:]
        if not signal.size or not 1 <= len(grid) <= 4:
            raise ValueError(
                f"y has shape {self.given.shape}; it needs 1 to 4 axes besides any channels, "
                "and none may be empty"
            )
        weights = weight_array("weight", finite_floats("weight", weight), grid)
        sizes = finite_floats("spacing", np.ones(len(grid)) if spacing is None else spacing)
        if sizes.shape != (len(grid),) or sizes.min() <= 0:
            raise ValueError(
                f"spacing must be {len(grid)} numbers above 0, one an axis, not {spacing}"
            )

        # Axes of length 1 hold no differences, and would only shorten the steps.
        kept = [axis for axis, length in enumerate(grid) if length > 1]
        lead = (1,) * max(2 - len(kept), 0)
        self.n_axes = len(kept)
        self.signal = signal.reshape(len(signal), *lead, *(grid[axis] for axis in kept))
        #: The smallest spacing; `scales` are relative to it, and so at most 1.
        self.finest = float(min(sizes[kept], default=1))
        self.scales = np.r_[np.zeros(len(lead)), self.finest / sizes[kept]]

        # From the bulk of the distinct values, so that outliers and markers do not set the scale.
        values = np.unique(sample_of(signal))
        low, middle, high = values[len(values) * np.arange(1, 4) // 4].tolist()
        extent = max(float(signal.max()) / 2 - middle / 2, middle / 2 - float(signal.min()) / 2)
        spread = max(high - low, 1e-100 * extent) if high > low else extent
        # A power of two, so that scaling rounds nothing.
        self.unit = 2.0 ** math.frexp(spread)[1]
        self.origin = middle
        #: The type to start in.
        self.precision: type = np.float32 if extent < 100 * self.unit else np.float64
        #: No dual variable can use a larger weight.
        self.enough = (
            8 * max(extent / self.unit, 1) * signal.size / min(self.scales[len(lead) :], default=1)
        )
        weights = weights.reshape(*lead, *(weights.shape[axis] for axis in kept)).astype(float)
        self.weights = np.minimum(weights / (self.finest * self.unit), 1e12 * self.enough)

    def strength(self) -> float:
        """The mean weight over the mean difference between neighbours, in a sample of lines."""
        lines = self.signal.reshape(-1, self.signal.shape[-1])
        steps = np.abs(np.diff(lines[:: len(lines) // 64 + 1].astype(float) / self.unit))
        return float(self.weights.mean() / (steps.mean() if steps.any() else 1))

    def working(self, values: Floats) -> Floats:
        """Signals in the caller's layout and units, as one variable of a band."""
        moved = (
            values[None]
            if self._channel_axis is None
            else np.moveaxis(values, self._channel_axis, 0)
        )
        dtype = np.result_type(values, self.precision)
        scaled: Floats = np.subtract(moved.reshape(1, *self.signal.shape), self.origin, dtype=dtype)
        scaled /= self.unit
        return scaled

    def restored(self, x: Floats) -> Floats:
        """The inverse of `working`; it overwrites `x`."""
        x *= self.unit
        x += self.origin
        moved = x.reshape(self._moved_shape)
        return moved[0] if self._channel_axis is None else np.moveaxis(moved, 0, self._channel_axis)

    def bands(self, variables: int, dtype: DTypeLike, x: Floats | None) -> Bands:
        """Blank state but for y, and x and x̄, which start from `x` or else from y."""
        bands = Bands(self.signal.shape, variables, self.weights, self.scales, dtype)
        y = self.working(self.given.astype(np.result_type(self.given, dtype), copy=False))
        for variable, values in enumerate([y, *[y if x is None else x] * 2], Y):
            bands.write(variable, values)
        return bands
