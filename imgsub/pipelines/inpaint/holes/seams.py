"""Hiding the seams between patches by a screened Poisson equation, solved by multigrid."""

from typing import NamedTuple

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.pyramid import halve
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import at, put

# In planes that span about -1..1, a step of this size halves a tie.
_EDGE = 0.1
_CYCLES = 4
# Blocks of constant value are twice too stiff. W-cycles converge for any gain below 2.
_GAIN = 1.8
_COARSEST_SIDE = 16
_NEIGHBOURS = (np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])


class _Grid(NamedTuple):
    """Ties to the next pixel down and across, and the diagonal; all with a rim of zeros."""

    down: Floats
    across: Floats
    diagonal: Floats


def hide_seams(
    planes: Floats, gradients: Floats, hole: Mask, known: Mask, reach: int, progress: Progress
) -> None:
    """Change `planes` in the `hole` to follow `gradients` (axis, channel, y, x) more closely.

    Gradients are forward differences. A change fades over about `reach` pixels, and sooner across
    edges, so that one which does not quite meet its continuation leaves no halo.
    """
    present = hole | known
    ties = np.zeros((2, *hole.shape), np.float32)
    leak = hole * np.float32(1 / (reach + 1) ** 2)
    sides = np.zeros(planes.shape, np.float32)
    for axis, (near, far) in enumerate(_NEIGHBOURS):
        wanted = gradients[axis][:, *near]
        excess = planes[:, *far] - planes[:, *near] - wanted
        counts = (hole[near] | hole[far]) & present[near] & present[far]
        contrast = np.square(wanted).sum(axis=0) + np.square(excess).sum(axis=0) / 4
        scale = _EDGE**2 * len(planes)
        weight = counts * (scale / (scale + contrast))
        excess *= weight
        sides[:, *near] += excess
        sides[:, *far] -= excess
        leak[near] += weight * known[far]
        leak[far] += weight * known[near]
        ties[axis][near] = weight * (hole[near] & hole[far])
        progress(0.2 + 0.2 * axis)
    grids = _grids(ties[0], ties[1], leak)
    for channel, side in enumerate(sides):
        side = np.pad(side * hole, 1)
        change = np.zeros_like(side)
        for cycle in range(_CYCLES):
            _cycle(grids, change, side)
            progress(0.5 + 0.5 * (channel + cycle / _CYCLES) / len(sides))
        planes[channel] += change[1:-1, 1:-1]


def _grids(down: Floats, across: Floats, leak: Floats) -> list[_Grid]:
    """The system, and its sums over ever larger blocks."""
    diagonal = leak + down + across
    diagonal[1:] += down[:-1]
    diagonal[:, 1:] += across[:, :-1]
    grid = _Grid(*(np.pad(part, 1) for part in (down, across, diagonal)))
    if max(leak.shape) <= _COARSEST_SIDE:
        return [grid]
    odd = [(0, length % 2) for length in leak.shape]
    down, across, leak = (np.pad(part, odd) for part in (down, across, leak))
    down[::2] = across[:, ::2] = 0
    return [grid, *_grids(*(4 * halve(part) for part in (down, across, leak)))]


def _cycle(grids: list[_Grid], values: Floats, side: Floats) -> None:
    grid, *coarser = grids
    _relax(*grid, side, values, 1 if coarser else 12)
    if coarser:
        change, residual = np.zeros((2, *coarser[0].diagonal.shape), np.float32)
        _restrict(*grid, side, values, residual)
        for _ in range(2):
            _cycle(coarser, change, residual)
        _prolong(grid.diagonal, change, values)
        _relax(*grid, side, values, 2)


@inline
def _pull(down: Floats, across: Floats, side: Floats, values: Floats, y: int, x: int) -> float:
    return (  # type: ignore[no-any-return]
        at(side, (y, x))
        + at(down, (y, x)) * at(values, (y + 1, x))
        + at(down, (y - 1, x)) * at(values, (y - 1, x))
        + at(across, (y, x)) * at(values, (y, x + 1))
        + at(across, (y, x - 1)) * at(values, (y, x - 1))
    )


@jit
def _relax(
    down: Floats, across: Floats, diagonal: Floats, side: Floats, values: Floats, sweeps: int
) -> None:
    """Red-black Gauss-Seidel."""
    for colour in range(2 * sweeps):
        for y in range(1, len(values) - 1):
            for x in range(1 + (y + colour) % 2, values.shape[1] - 1, 2):
                if at(diagonal, (y, x)):
                    pull = _pull(down, across, side, values, y, x)
                    put(values, (y, x), pull / at(diagonal, (y, x)))


@jit
def _restrict(
    down: Floats, across: Floats, diagonal: Floats, side: Floats, values: Floats, sums: Floats
) -> None:
    for y in range(1, len(values) - 1):
        for x in range(1, values.shape[1] - 1):
            if at(diagonal, (y, x)):
                held = at(diagonal, (y, x)) * at(values, (y, x))
                block = (y + 1) // 2, (x + 1) // 2
                put(sums, block, at(sums, block) + _pull(down, across, side, values, y, x) - held)


@jit
def _prolong(diagonal: Floats, change: Floats, values: Floats) -> None:
    for y in range(1, len(values) - 1):
        for x in range(1, values.shape[1] - 1):
            if at(diagonal, (y, x)):
                step = _GAIN * at(change, ((y + 1) // 2, (x + 1) // 2))
                put(values, (y, x), at(values, (y, x)) + step)
