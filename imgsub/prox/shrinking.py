"""Kernels that shrink or clip disjoint groups of variables."""

import math

import numpy as np

from imgsub.prox.groups import Groups, Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    LANES,
    Vector,
    at,
    bits,
    full,
    load,
    maximum,
    put,
    select,
    store,
    total,
)

# Groups up to a small size are clipped in bundles.
_BUNDLE, _SMALL = 16, 128
CLIP_SCRATCH = _BUNDLE * (_SMALL + 2)


@inline
def _level(values: Floats, count: int, budget: float, floor: float) -> float:
    """The t with ``Σ max(values[:count] − t, 0) = budget``, or `floor` if that is higher.

    Each pass drops values that a lower bound on t rules out (Michelot, 1986).
    """
    level = floor
    while True:
        kept, mass = 0, -budget
        for index in range(count):
            value = at(values, index)
            put(values, kept, value)
            kept += value > level
            mass += value * (value > level)
        if not kept or mass / kept <= level:
            return level
        level, count = mass / kept, kept
        if kept == 1:
            return level


@inline
def _factor(squares: float, threshold: float) -> float:
    return max(0.0, 1 - threshold / (math.sqrt(squares) + 1e-300))


@jit
def shrink_groups(x: Floats, groups: Groups, step: float, out: Floats) -> None:
    """The prox of Σ weight·‖group‖₂, written to the members of groups only."""
    starts, members = groups.starts, groups.members
    for row in range(len(x)):
        for group in range(len(groups.weights)):
            first, last, squares = at(starts, group), at(starts, group + 1), 0.0
            for entry in range(first, last):
                value = np.float64(at(x, (row, at(members, entry))))
                squares += value * value
            factor = _factor(squares, step * at(groups.weights, group))
            for entry in range(first, last):
                put(out, (row, at(members, entry)), factor * at(x, (row, at(members, entry))))


@jit
def shrink_runs(x: Floats, groups: Groups, step: float, out: Floats, lanes: Floats) -> None:
    """`shrink_groups` where groups lie end to end and fill the rows. `lanes` counts from 0.

    The rows of `x` and `out` are flattened. A vector may reach into the groups that follow.
    """
    starts, places = groups.starts, load(lanes, 0, LANES)
    for origin in range(0, len(x), starts[-1]):
        for group in range(len(groups.weights)):
            first, last = origin + at(starts, group), origin + at(starts, group + 1)
            stop = min(last, len(x) - LANES + 1)
            sums, squares, tail = full(x, 0, LANES), 0.0, first
            while tail < stop:
                values = select(places < last - tail, load(x, tail, LANES), 0)
                sums, tail = sums + values * values, tail + LANES
            for index in range(tail, last):
                squares += np.float64(at(x, index)) ** 2
            factor = _factor(squares + total(sums), step * at(groups.weights, group))
            while first < stop:
                store(out, first, load(x, first, LANES) * factor)
                first += LANES
            for index in range(tail, last):
                put(out, index, at(x, index) * factor)


@inline
def _cap_of_one(x: Floats, members: Indices, budget: float, scratch: Floats) -> float:
    top = mass = 0.0
    for index in range(len(members)):
        value = np.float64(abs(at(x, at(members, index))))
        put(scratch, index, value)
        top, mass = max(top, value), mass + value
    floor = max(top - budget, (mass - budget) / len(members), 0.0)
    return _level(scratch, len(members), budget, floor) if mass > budget else 0.0


@inline
def _caps_of_many(
    x: Floats, groups: Groups, first: int, last: int, step: float, size: int, scratch: Floats
) -> Vector:
    """`_level` for groups of at most `size`, one in each lane, with no branch for each."""
    zero = full(scratch, 0, _BUNDLE)
    for index in range(size + 1):
        store(scratch, index * _BUNDLE, zero)
    for lane in range(last - first):
        start = at(groups.starts, first + lane)
        put(scratch, size * _BUNDLE + lane, step * at(groups.weights, first + lane))
        for index in range(at(groups.starts, first + lane + 1) - start):
            put(scratch, index * _BUNDLE + lane, abs(at(x, at(groups.members, start + index))))
    budgets, levels = load(scratch, size * _BUNDLE, _BUNDLE), zero
    while True:
        mass, count = zero - budgets, zero
        for index in range(size):
            values = load(scratch, index * _BUNDLE, _BUNDLE)
            mass = select(values > levels, mass + values, mass)
            count = select(values > levels, count + 1, count)
        higher = mass / maximum(count, 1)
        if not bits(higher > levels):
            return levels
        levels = maximum(higher, levels)


@jit
def clip_groups(x: Floats, groups: Groups, step: float, out: Floats, scratch: Floats) -> None:
    """The prox of Σ weight·max|group|, written to the members of groups only.

    `scratch` is float64, and longer than a row by `CLIP_SCRATCH`.
    """
    starts, members, caps = groups.starts, groups.members, len(scratch) - _BUNDLE
    for row in range(len(x)):
        for first in range(0, len(groups.weights), _BUNDLE):
            last, size = min(first + _BUNDLE, len(groups.weights)), 0
            for group in range(first, last):
                size = max(size, at(starts, group + 1) - at(starts, group))
            if size <= _SMALL:
                store(
                    scratch, caps, _caps_of_many(x[row], groups, first, last, step, size, scratch)
                )
            for group in range(first, last):
                own, cap = (
                    members[starts[group] : starts[group + 1]],
                    at(scratch, caps + group - first),
                )
                if size > _SMALL:
                    cap = _cap_of_one(x[row], own, step * at(groups.weights, group), scratch)
                for index in range(len(own)):
                    value = np.float64(at(x, (row, at(own, index))))
                    put(out, (row, at(own, index)), min(max(value, -cap), cap))


@jit
def project_on_simplex(x: Floats, radius: float, out: Floats, scratch: Floats) -> None:
    """The nearest rows that are not negative and sum to `radius`."""
    for row in range(len(x)):
        # Measured from the largest value, the radius is not lost beside huge ones.
        top = -math.inf
        for index in range(x.shape[1]):
            top = max(top, np.float64(at(x, (row, index))))
        for index in range(x.shape[1]):
            put(scratch, index, at(x, (row, index)) - top)
        level = _level(scratch, x.shape[1], radius, -radius)
        for index in range(x.shape[1]):
            put(out, (row, index), max(at(x, (row, index)) - top - level, 0.0))
