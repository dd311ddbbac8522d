"""Kernels that shrink or clip disjoint groups of variables."""

import math

import numpy as np

from imgsub.prox.groups import Groups
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, put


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
            factor = max(0.0, 1 - step * at(groups.weights, group) / (math.sqrt(squares) + 1e-300))
            for entry in range(first, last):
                put(out, (row, at(members, entry)), factor * at(x, (row, at(members, entry))))


@jit
def clip_groups(x: Floats, groups: Groups, step: float, out: Floats, scratch: Floats) -> None:
    """The prox of Σ weight·max|group|, written to the members of groups only."""
    starts, members = groups.starts, groups.members
    for row in range(len(x)):
        for group in range(len(groups.weights)):
            first, count = at(starts, group), at(starts, group + 1) - at(starts, group)
            budget, top, mass = step * at(groups.weights, group), 0.0, 0.0
            for index in range(count):
                value = np.float64(abs(at(x, (row, at(members, first + index)))))
                put(scratch, index, value)
                top, mass = max(top, value), mass + value
            cap = 0.0
            if mass > budget:
                cap = _level(scratch, count, budget, max(top - budget, (mass - budget) / count))
            for entry in range(first, first + count):
                value = np.float64(at(x, (row, at(members, entry))))
                put(out, (row, at(members, entry)), min(max(value, -cap), cap))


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
