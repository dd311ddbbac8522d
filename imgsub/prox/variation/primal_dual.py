"""Kernels of the primal-dual method (Chambolle and Pock, 2011) for total variation.

With D the forward differences and E their symmetrised form on vector fields, the saddle problem is

    min over x, v   max over |p| ≤ w, |q| ≤ ratio·w   ½‖x − y‖² + ⟨Dx − v, p⟩ + ⟨Ev, q⟩.

First-order total variation has no v and no q. The variables of a band lie in the order y, x, x̄, p,
v, v̄, q, where a bar marks the extrapolated value.
"""

import numpy as np
from numpy.typing import NDArray

from imgsub.prox.variation.bands import Stencil, adjoint, difference, weights_at
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    LANES,
    Vector,
    at,
    full,
    largest,
    load,
    maximum,
    minimum,
    root,
    store,
    total,
)

Y, X, X_BAR, P = range(4)
#: The columns of `steps`.
X_STEP, P_STEP, MOMENTUM, V_STEP, Q_STEP = range(5)


@inline
def _gate(band: Stencil, line: int, term: int, column: int) -> Vector:
    return load(band.gates, (at(band.kinds, line), term, column), LANES)


@inline
def _plane(band: Stencil, variable: int, channel: int) -> int:
    return variable * len(band.channels) + channel


@inline
def _get(band: Stencil, variable: int, channel: int, position: int) -> Vector:
    return load(band.state, (_plane(band, variable, channel), position), LANES)


@inline
def _slope(band: Stencil, variable: int, channel: int, axis: int, line: int, column: int) -> Vector:
    position = at(band.starts, line) + column
    return difference(band, _plane(band, variable, channel), position, axis) * _gate(
        band, line, axis, column
    )


@inline
def _project(band: Stencil, first: int, count: int, position: int, radius: Vector) -> None:
    """Scale `count` variables, in all channels together, into the ball."""
    squares = full(band.state, 1e-30, LANES)
    for plane in range(count * len(band.channels)):
        value = _get(band, first, plane, position)
        squares += value * value
    shrink = minimum(radius / root(squares), 1)
    for plane in range(count * len(band.channels)):
        store(
            band.state,
            (_plane(band, first, plane), position),
            _get(band, first, plane, position) * shrink,
        )


@inline
def _move(
    band: Stencil,
    variable: int,
    bar: int,
    channel: int,
    position: int,
    change: Vector,
    momentum: float,
) -> None:
    moved = _get(band, variable, channel, position) + change
    store(band.state, (_plane(band, variable, channel), position), moved)
    store(band.state, (_plane(band, bar, channel), position), moved + change * momentum)


@inline
def _descend(band: Stencil, line: int, steps: Floats, iteration: int) -> None:
    """The step in x, along one line."""
    step, momentum = at(steps, (iteration, X_STEP)), at(steps, (iteration, MOMENTUM))
    start = at(band.starts, line)
    for channel in range(len(band.channels)):
        for position in range(start, start + band.gates.shape[2], LANES):
            target = _get(band, Y, channel, position) - adjoint(
                band, _plane(band, P, channel), position
            )
            change = (target - _get(band, X, channel, position)) * step
            _move(band, X, X_BAR, channel, position, change, momentum)


@jit
def iterate_tv(isotropic: bool, band: Stencil, schedule: NDArray[np.int64], steps: Floats) -> None:
    """Run the lines of `schedule` whose iterations have a row in `steps`."""
    axes = len(band.offsets)
    for turn in range(len(schedule)):
        line, iteration = at(schedule, (turn, 0)), at(schedule, (turn, 1))
        if iteration >= len(steps):
            continue
        step = at(steps, (iteration, P_STEP))
        for column in range(0, band.gates.shape[2], LANES):
            position = at(band.starts, line) + column
            radius = weights_at(band, position)
            for axis in range(axes):
                for channel in range(len(band.channels)):
                    ascent = _slope(band, X_BAR, channel, axis, line, column) * step
                    value = _get(band, P + axis, channel, position) + ascent
                    if not isotropic and len(band.channels) == 1:
                        value = maximum(minimum(value, radius), 0 - radius)
                    store(band.state, (_plane(band, P + axis, channel), position), value)
                if not isotropic and len(band.channels) > 1:
                    _project(band, P + axis, 1, position, radius)
            if isotropic:
                _project(band, P, axes, position, radius)
        _descend(band, line, steps, iteration)


@jit
def measure_tv(isotropic: bool, band: Stencil, first_line: int, sums: NDArray[np.float64]) -> None:
    """For each line, its share of the objective and of the gap, whose terms are all positive."""
    axes = len(band.offsets)
    for row in range(len(sums)):
        line = first_line + row
        objective = gap = zero = full(band.state, 0, LANES)
        for column in range(0, band.gates.shape[2], LANES):
            position = at(band.starts, line) + column
            length = squares = pairing = zero
            for axis in range(axes):
                for channel in range(len(band.channels)):
                    slope = _slope(band, X, channel, axis, line, column)
                    squares += slope * slope
                    pairing += slope * _get(band, P + axis, channel, position)
                if not isotropic or axis == axes - 1:
                    length, squares = length + root(squares), zero
            objective += length * weights_at(band, position)
            gap += length * weights_at(band, position) - pairing
            for channel in range(len(band.channels)):
                error = _get(band, X, channel, position) - _get(band, Y, channel, position)
                slack = error + adjoint(band, _plane(band, P, channel), position)
                objective += error * error * 0.5
                gap += slack * slack * 0.5
        sums[row, 0], sums[row, 1] = total(objective), total(gap)


@inline
def _bend(
    band: Stencil, field: int, channel: int, a: int, b: int, line: int, column: int
) -> Vector:
    """Entry (a, b) of E applied to the field that starts at variable `field`."""
    position, axes = at(band.starts, line) + column, len(band.offsets)
    both = difference(band, _plane(band, field + a, channel), position, b)
    both += difference(band, _plane(band, field + b, channel), position, a)
    return both * 0.5 * _gate(band, line, axes + a * axes + b, column)


@inline
def _implied_p(band: Stencil, channel: int, axis: int, position: int) -> Vector:
    """One component of Eᵀq, which p equals at the solution."""
    axes = len(band.offsets)
    return adjoint(band, _plane(band, P + (3 + axis) * axes, channel), position)


@jit
def iterate_tgv(ratio: float, band: Stencil, schedule: NDArray[np.int64], steps: Floats) -> None:
    """`iterate_tv` for the second order."""
    axes = len(band.offsets)
    v, v_bar, q = P + axes, P + 2 * axes, P + 3 * axes
    for turn in range(len(schedule)):
        line, iteration = at(schedule, (turn, 0)), at(schedule, (turn, 1))
        if iteration >= len(steps):
            continue
        start, p_step, q_step = (
            at(band.starts, line),
            steps[iteration, P_STEP],
            steps[iteration, Q_STEP],
        )
        for column in range(0, band.gates.shape[2], LANES):
            position = start + column
            for channel in range(len(band.channels)):
                for a in range(axes):
                    ascent = _slope(band, X_BAR, channel, a, line, column) - _get(
                        band, v_bar + a, channel, position
                    )
                    value = _get(band, P + a, channel, position) + ascent * p_step
                    store(band.state, (_plane(band, P + a, channel), position), value)
                    for b in range(axes):
                        ascent = _bend(band, v_bar, channel, a, b, line, column)
                        value = _get(band, q + a * axes + b, channel, position) + ascent * q_step
                        store(
                            band.state, (_plane(band, q + a * axes + b, channel), position), value
                        )
            _project(band, P, axes, position, weights_at(band, position))
            _project(band, q, axes * axes, position, weights_at(band, position) * ratio)
        _descend(band, line, steps, iteration)
        v_step = at(steps, (iteration, V_STEP))
        for position in range(start, start + band.gates.shape[2], LANES):
            for channel in range(len(band.channels)):
                for a in range(axes):
                    pull = _get(band, P + a, channel, position) - _implied_p(
                        band, channel, a, position
                    )
                    _move(band, v + a, v_bar + a, channel, position, pull * v_step, 1.0)


@jit
def measure_tgv(ratio: float, band: Stencil, first_line: int, sums: NDArray[np.float64]) -> None:
    """For each line: the objective; and with r = DᵀEᵀq, ⟨y, r⟩, ‖r‖² and the largest |Eᵀq| / w."""
    axes = len(band.offsets)
    for row in range(len(sums)):
        line = first_line + row
        objective = pairing = energy = excess = zero = full(band.state, 0, LANES)
        for column in range(0, band.gates.shape[2], LANES):
            position = at(band.starts, line) + column
            first = second = dual = zero
            for channel in range(len(band.channels)):
                residual = zero
                for a in range(axes):
                    slope = _slope(band, X, channel, a, line, column) - _get(
                        band, P + axes + a, channel, position
                    )
                    here = _implied_p(band, channel, a, position)
                    behind = _implied_p(band, channel, a, position - band.offsets[a])
                    residual += (behind - here) * at(band.scales, a)
                    first, dual = first + slope * slope, dual + here * here
                    pairing += here * _slope(band, Y, channel, a, line, column)
                    for b in range(axes):
                        bend = _bend(band, P + axes, channel, a, b, line, column)
                        second += bend * bend
                error = _get(band, X, channel, position) - _get(band, Y, channel, position)
                objective += error * error * 0.5
                energy += residual * residual
            weights = weights_at(band, position)
            objective += (root(first) + root(second) * ratio) * weights
            excess = maximum(root(dual) / weights, excess)
        sums[row, 0], sums[row, 1] = total(objective), total(pairing)
        sums[row, 2], sums[row, 3] = total(energy), largest(excess)
