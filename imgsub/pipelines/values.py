"""From any dtype and range to the float32 that kernels work in, and back."""

import sys
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import for_each, in_order, row_bands

# A few values this many times further out than all before them are no-data markers.
_LEAP, _MOST_MARKERS = 30, 4
# More of them are a bright object's noise, unless they lie too many spreads away for float32.
_RESOLVABLE = 1e5
# A tail lies this many spreads out, and holds more than this share of the distinct values.
_TAIL, _TAIL_SHARE = 1e3, 0.1
# How far from a whole number float32 rounding can move a quantised value.
_SNAP = 0.004
# The share of the mean that rounding may cost before it is replaced by dithering.
_MEAN_DRIFT = 0.003


def with_nan(image: NDArray[Any]) -> NDArray[Any]:
    """A masked array as floats with NaN in its gaps; any other as it is."""
    if not isinstance(image, np.ma.MaskedArray):
        return image
    return np.where(image.mask, np.float32("nan"), image.data)


def _reach(distances: NDArray[np.float64], spread: float) -> float:
    """How far measurements go to one side, given the distinct values' distances from the median."""
    steps = np.r_[spread, np.sort(distances[distances > spread])]
    leaps = np.flatnonzero(steps[1:] > _LEAP * steps[:-1])
    beyond = len(steps) - 1 - leaps
    leaps = leaps[(beyond <= _MOST_MARKERS) | (steps[leaps + 1] > _RESOLVABLE * spread)]
    if len(leaps):
        return float(_LEAP * steps[leaps[0]])
    # One value that stands well apart from a continuum, as −9999 does among heights.
    if len(distances) > 64 and len(steps) > 1 and steps[-1] > 3 * steps[-2]:
        return float(0.9 * steps[-1])
    # Values that the sample missed count, as long as float32 can still resolve the noise.
    return float(max(_LEAP * steps[-1], 100 * spread))


def centre_and_spread(values: NDArray[np.float64]) -> tuple[float, float]:
    """The median of sorted, distinct, finite `values`, and the distance between their quartiles.

    Round a narrow bell curve nearly all values are tiny, and the quartiles say nothing of its peak.
    If they rise like that beyond what float32 resolves, the spread is the height of the peak.
    """
    low, centre, high = values[len(values) * np.arange(1, 4) // 4].tolist()
    spread = min(high - low, sys.float_info.max)
    with np.errstate(over="ignore"):
        distances = np.abs(values - centre)
        tail = np.sort(distances[distances > _TAIL * spread])
        is_apart = tail >= 1e9 * np.r_[_TAIL * spread, tail[:-1]]
    tail = tail[~np.logical_or.accumulate(is_apart)]
    is_bell = (
        len(tail) > max(_MOST_MARKERS, _TAIL_SHARE * len(values))
        and tail[-1] > _RESOLVABLE * spread
        and tail[-1] > _LEAP * tail[len(tail) // 10]  # a bright object's values lie together
    )
    return centre, float(tail[-1]) if is_bell else spread


def _snapped(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """`values`, with those that are nearly whole made so."""
    whole = np.rint(values)
    errors = values - whole
    is_apart = np.abs(errors, out=errors) >= _SNAP
    return np.where(is_apart, values, whole) if is_apart.any() else whole


def _moves_mean(drift: float, mass: float) -> bool:
    return bool(abs(drift) > _MEAN_DRIFT * mass)


@dataclass(frozen=True)
class Units:
    """``working = (value − origin) / step``.

    Quantised data become whole numbers, the very same ones whether they came as ``a``, ``a * 257``
    or ``a / 255``. Greedy coding and matching would magnify even a difference in the last bit.
    """

    origin: float
    step: float
    quantised: bool
    lowest: float  # the range of measurements
    highest: float
    #: Whether `add` dithers, if that is not for each call to decide.
    dithers: bool | None = None

    @classmethod
    def of(cls, sample: NDArray[Any]) -> Self:
        """Units that suit a sample of an image."""
        stride = (sample.size >> 16) | 1
        values = np.unique(sample.ravel()[::stride]).astype(np.float64)
        values = values[np.isfinite(values)]
        if len(values) < 2:
            return cls(float(values[0]) if len(values) else 0.0, 1.0, False, -1e12, 1e12)
        origin, spread = centre_and_spread(values)
        with np.errstate(over="ignore"):
            gap = float(np.diff(values).min())
            lowest, highest = [
                origin + side * _reach(side * (values - origin), spread) for side in (-1, 1)
            ]
        values = values[(lowest <= values) & (values <= highest)]
        if spread < 2**17 * gap:
            step = spread / round(spread / gap)
            levels = (values[np.abs(values - origin) < 2**18 * step] - origin) / step
            if np.abs(levels - np.rint(levels)).max() < _SNAP:
                return cls(origin, step, True, lowest, highest)
        return cls(origin, spread / 1024, False, lowest, highest)

    def rounding_like(self, exact: NDArray[np.float64], dtype: np.dtype[Any]) -> Self:
        """Units that dither everywhere or nowhere, as suits a sample of the `exact` result."""
        exact = exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        drift, mass = (np.rint(exact) - exact).sum(), np.abs(exact).sum()
        return replace(self, dithers=_moves_mean(drift, mass))

    def to_working(self, planes: NDArray[Any]) -> Floats:
        """`planes` in these units, with NaN for whatever is not a usable number."""
        working = np.empty(planes.shape, np.float32)
        lowest, highest = np.nan_to_num([self.lowest, self.highest])  # finite

        def convert(rows: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                part = planes[..., rows, :].astype(np.float64, order="C")
                # NaN fails the comparisons. Masked steps are slow, and most bands need none.
                if not lowest <= part.min() <= part.max() <= highest:
                    part[(part < lowest) | (part > highest)] = np.nan
                part -= self.origin
                part /= self.step
                if self.quantised and planes.dtype.kind == "f":
                    part = _snapped(part)
            working[..., rows, :] = part

        for_each(convert, row_bands(planes.shape))
        return working

    def add(self, change: Floats, planes: NDArray[Any]) -> None:
        """Add a `change` in these units to `planes`; integers are rounded and saturated.

        Rounding a faint background of, say, 0.3 photons would wipe it out. If rounding moves the
        mean like that, an ordered dither picks between the two nearest integers instead.
        """
        kind, change = planes.dtype.kind, np.broadcast_to(change, planes.shape)

        def exact(rows: slice) -> NDArray[np.float64]:
            part: NDArray[np.float64] = np.multiply(change[..., rows, :], self.step, dtype=float)
            part += planes[..., rows, :]
            if kind in "iu":
                limits = np.iinfo(planes.dtype)
                np.clip(part, limits.min, np.nextafter(limits.max, 0), out=part)
            elif kind == "b":
                np.clip(part, 0, 1, out=part)
            return part

        def sums(rows: slice) -> tuple[float, float]:
            part = exact(rows)
            return float((np.rint(part) - part).sum()), float(
                np.abs(part).sum(where=change[..., rows, :] != 0)
            )

        dithers = kind in "iu" and self.dithers
        if dithers is None:
            dithers = _moves_mean(*np.sum(list(in_order(sums, row_bands(planes.shape))), axis=0))

        def write(rows: slice) -> None:
            part = exact(rows)
            if dithers:
                # Multiples of the plastic number's inverse powers spread evenly over the plane.
                y, x = np.ogrid[rows, : planes.shape[-1]]
                part = np.ceil(part - (0.7548776662 * x + 0.5698402910 * y) % 1)
            # Untouched pixels stay bit for bit, even integers too long for a float.
            values, changed = part if kind == "f" else np.rint(part), change[..., rows, :] != 0
            np.copyto(planes[..., rows, :], values, "unsafe", where=changed)

        for_each(write, row_bands(planes.shape))
