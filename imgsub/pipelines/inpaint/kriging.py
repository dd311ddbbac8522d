"""Missing pixels as their expectation, under a Gaussian model of the patches like theirs.

With the similar patches as the rows of G, a patch has the covariance ``C = GᵀG / n + prior``. From
its known pixels y at the places k, its estimate is ``C[:, k] (C[k, k] + noise)⁻¹ y``. The patch
itself is left out of G, or it would only confirm its earlier estimate.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.averaging import average_patches
from imgsub.patches.extraction import Corners, accumulate, extract, taper
from imgsub.patches.matching import match
from imgsub.runtime.checks import Floats
from imgsub.runtime.dense import solve, upper_gram_rows
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import (
    LANES,
    WIDE,
    aligned_zeros,
    at,
    full,
    load,
    put,
    round_up,
    store,
    total,
)

Single = float | np.float32

_SEARCH = 32
# Only a patch that holds the `OUTSIDE` value of `average_patches` is further away than this.
_BEYOND = 1e28


class _Scratch(NamedTuple):
    distances: Floats
    found: Corners
    group: Floats  # a patch a row
    prior: Floats
    pixels: Floats  # 1 in the columns of a patch's row that are not padding
    places: NDArray[np.int64]
    products: Floats
    system: Floats
    sides: Floats
    values: Floats  # a channel a row
    spread: Floats  # the solution at its places in the patch
    corner: Floats
    trust: Floats
    window: Floats


@dataclass(frozen=True)
class KrigingPass:
    """One round of matching, estimating and averaging."""

    size: int  # even, up to 16
    group: int
    step: int
    margin: int  # patches that miss pixels only this near to their edge are left out
    # Over how badly the group fits: the weight of the prior, and the doubt in known pixels.
    prior: float = 0.04
    nugget: float = 0.02

    def estimate(self, guide: Floats, known: Floats, noise: float, progress: Progress) -> Floats:
        """(channel, y, x) from patches matched in the first; `known` is 1 where it is no guess."""

        def estimate_cell(
            layers: list[Floats], corners: Corners, sums: Floats, weights: Floats
        ) -> None:
            settings = self.margin, self.prior, self.nugget, float(noise)
            _krige(layers[0], layers[1][0], corners, *settings, self._scratch(), sums, weights)

        layers = [guide, known[None]]
        return average_patches(
            layers,
            estimate_cell,
            size=self.size,
            step=self.step,
            reach=_SEARCH // 2,
            progress=progress,
        )

    def _scratch(self) -> _Scratch:
        pixels = self.size**2
        width = round_up(pixels)
        return _Scratch(
            distances=aligned_zeros((_SEARCH, _SEARCH)),
            found=np.zeros((self.group + 1, 2), np.int64),
            group=aligned_zeros((self.group, width)),
            prior=_roughness(self.size),
            pixels=(np.arange(width) < pixels).astype(np.float32),
            places=np.zeros(width + 4, np.int64),
            products=aligned_zeros((width, width)),
            system=aligned_zeros((width, width)),
            sides=aligned_zeros((width, WIDE)),
            values=aligned_zeros((3, width)),
            spread=aligned_zeros((width,)),
            corner=aligned_zeros((4, 4)),
            trust=aligned_zeros((1,)),
            window=taper(self.size),
        )


@functools.cache
def _roughness(size: int) -> Floats:
    """The covariance of a surface whose squared differences grow with distance, as in nature."""
    y, x = np.divmod(np.arange(size**2), size)
    distances = np.hypot(y - y[:, None], x - x[:, None])
    prior = aligned_zeros((size**2, round_up(size**2)))
    prior[:, : size**2] = distances.max() - distances
    return prior


@jit
def _krige(
    guide: Floats,
    known: Floats,
    corners: Corners,
    margin: int,
    prior_weight: float,
    nugget: float,
    noise: float,
    scratch: _Scratch,
    sums: Floats,
    weights: Floats,
) -> None:
    size, found, places = len(scratch.window), scratch.found, scratch.places
    for reference in range(len(corners)):
        y, x = corners[reference, 0], corners[reference, 1]
        if not _has_gap(known, y, x, size, margin):
            continue
        count = 0
        for line in range(size):
            for column in range(size):
                put(places, count, line * size + column)
                count += at(known, (y + line, x + column)) > 0
        if not count:
            continue
        match(guide[:1], y, x, size, scratch.distances, found)
        extract(guide[0], found[1:], size, scratch.group)
        mismatch, energy = _centre_group(scratch, y, x)
        # The group says less where it fits badly. Its mean level is free.
        prior, level = np.float32(prior_weight * mismatch), np.float32(5 * (energy + mismatch))
        _fill_system(scratch, count, prior, level, noise + nugget * mismatch + 2e-5 * level)

        rows = (count + 3) // 4 * 4
        for row in range(rows):
            store(scratch.sides, (row, 0), full(scratch.sides, 0, WIDE))
        for channel in range(len(guide)):
            extract(guide[channel], found[:1], size, scratch.values[channel:])
            mean = _sum_row(scratch.values, channel, scratch.pixels) / size**2
            for row in range(count):
                scratch.sides[row, channel] = at(scratch.values, (channel, at(places, row))) - mean
            scratch.values[channel] = mean
        solve(scratch.system[:rows], scratch.sides[:rows], scratch.corner)
        scratch.trust[0] = 1 / np.sqrt(mismatch + noise + 1)
        for channel in range(len(guide)):
            _predict(scratch, count, channel, prior, level)
            patch = scratch.values[channel:]
            accumulate(
                patch, found[:1], scratch.trust, scratch.window, sums[channel], weights[channel]
            )


@inline
def _has_gap(known: Floats, y: int, x: int, size: int, margin: int) -> bool:
    """Whether a pixel is missing within the margin, which is waived at the picture's border."""
    # Beyond the picture, `known` holds `OUTSIDE`.
    top = 0 if at(known, (y - 1, x)) > 1 else margin
    left = 0 if at(known, (y, x - 1)) > 1 else margin
    bottom = size if at(known, (y + size, x)) > 1 else size - margin
    right = size if at(known, (y, x + size)) > 1 else size - margin
    for line in range(top, bottom):
        for column in range(left, right):
            if at(known, (y + line, x + column)) == 0:
                return True
    return False


@inline
def _centre_group(scratch: _Scratch, y: int, x: int) -> tuple[float, float]:
    """Make G; return half the mean squared difference from the patch, and G's mean square."""
    group, found, half = scratch.group, scratch.found, len(scratch.distances) // 2
    pixels, scale = len(scratch.window) ** 2, 1 / np.sqrt(len(group))
    differences, squares = 0.0, full(group, 0, LANES)
    for row in range(len(group)):
        distance = scratch.distances[found[row + 1, 0] - y + half, found[row + 1, 1] - x + half]
        weight = scale if distance < _BEYOND else 0.0
        differences += distance * weight * weight
        mean = _sum_row(group, row, scratch.pixels) / pixels
        for column in range(0, group.shape[1], LANES):
            part = (load(group, (row, column), LANES) - mean) * weight
            part *= load(scratch.pixels, column, LANES)
            store(group, (row, column), part)
            squares += part * part
    return differences / (2 * pixels) + 1e-4, total(squares) / pixels


@inline
def _fill_system(
    scratch: _Scratch, count: int, prior: Single, level: Single, noise: Single
) -> None:
    """The upper triangle of ``C[k, k] + noise``, padded to a multiple of 4."""
    places, system, products = scratch.places, scratch.system, scratch.products
    rows = (count + 3) // 4 * 4
    places[count:rows] = places[count - 1]
    upper_gram_rows(scratch.group, places[:rows], products)
    for row in range(rows):
        place = at(places, row)
        for column in range(0, system.shape[1], LANES):
            part = load(products, (row, column), LANES) + level
            store(
                products, (row, column), part + load(scratch.prior, (place, column), LANES) * prior
            )
            store(system, (row, column), full(system, 0, LANES))
        for column in range(row, count):
            put(system, (row, column), at(products, (row, at(places, column))))
        system[row, row] += noise


@inline
def _predict(scratch: _Scratch, count: int, channel: int, prior: Single, level: Single) -> None:
    """Add C times the solution to the channel's values, without ever forming C."""
    values, spread, group = scratch.values, scratch.spread, scratch.group
    spread[:] = 0
    shift = 0.0
    for row in range(count):
        place, amount = at(scratch.places, row), at(scratch.sides, (row, channel))
        put(spread, place, amount)
        shift += amount * level
        _add_row(values, channel, scratch.prior, place, amount * prior)
    for row in range(len(group)):
        _add_row(values, channel, group, row, _sum_row(group, row, spread))
    for column in range(values.shape[1]):
        values[channel, column] += shift


@inline
def _add_row(target: Floats, into: int, matrix: Floats, row: int, weight: Single) -> None:
    for column in range(0, matrix.shape[1], LANES):
        part = load(matrix, (row, column), LANES) * weight
        store(target, (into, column), load(target, (into, column), LANES) + part)


@inline
def _sum_row(matrix: Floats, row: int, weights: Floats) -> float:
    whole = full(matrix, 0, LANES)
    for column in range(0, matrix.shape[1], LANES):
        whole += load(matrix, (row, column), LANES) * load(weights, column, LANES)
    return float(total(whole))
