"""The total-variation prox along an axis, threaded over chains and within long ones."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains.batches import along_axis, chain_weights
from imgsub.chains.taut_string import scratch_for, solve_rows
from imgsub.runtime.checks import Floats, axis_index, finite_floats
from imgsub.runtime.threads import for_each

# A long chain is cut about this often, at a jump that shows within a window of this many samples.
_STRETCH, _WINDOW = 2**17, 2**10


def tv_chain(
    y: ArrayLike, weight: ArrayLike, *, axis: int = -1, down: ArrayLike | None = None
) -> Floats:
    """The exact minimiser of ``½‖x − y‖² + Σ weight·|x[i+1] − x[i]|`` along `axis`.

    `weight` is a scalar or broadcasts to ``np.diff(y, axis=axis)``; a vector always runs along the
    chain. With `down`, `weight` is the cost of rising only and `down` that of falling. An infinite
    cost forbids the move. Time is linear in the size of `y`, whatever it holds.

    >>> tv_chain([0, 0, 1, 1], 0.2)
    array([0.1, 0.1, 0.9, 0.9])
    >>> tv_chain([0, 2, 1, 3], 0, down=np.inf)
    array([0. , 1.5, 1.5, 3. ])
    """
    signal = finite_floats("y", y)
    axis = axis_index("axis", axis, signal.ndim)
    links = tuple(max(length - (index == axis), 0) for index, length in enumerate(signal.shape))
    rising = chain_weights("weight", weight, links, axis)
    falling = rising if down is None else chain_weights("down", down, links, axis)
    return along_axis(_solve, signal, axis, [rising, falling])


def _solve(y: Floats, up: Floats, down: Floats, x: Floats) -> None:
    length = y.shape[1]
    if length < 2 * _STRETCH:
        solve_rows(y, up, down, 0.0, 0.0, x, scratch_for(length))
        return

    def stretch(start: int, stop: int, before: float, after: float, out: Floats) -> Floats:
        ups, downs = (w[:, start:stop] if w.shape[1] > 1 else w for w in (up, down))
        solve_rows(y[:, start:stop], ups, downs, before, after, out, scratch_for(stop - start))
        return out.ravel()

    def bounds(link: int) -> tuple[float, float]:
        return -float(down[0, link % down.shape[1]]), float(up[0, link % up.shape[1]])

    # Whatever u is at a window's ends, the solution lies between those for its extremes.
    ends = [(0, 0.0)]
    for start in range(_STRETCH, length - _STRETCH // 2, _STRETCH):
        stop = start + _WINDOW
        (before_low, before_high), (after_low, after_high) = bounds(start - 1), bounds(stop - 1)
        # Far larger weights than the window's values could not show a jump, only rounding.
        if max(before_high - before_low, after_high - after_low) > _STRETCH * np.ptp(
            y[0, start:stop]
        ):
            continue
        lowest = stretch(start, stop, before_high, after_low, np.empty_like(x[:, start:stop]))
        highest = stretch(start, stop, before_low, after_high, np.empty_like(x[:, start:stop]))
        rises, falls = lowest[1:] > highest[:-1], highest[1:] < lowest[:-1]
        link = int(np.argmax(rises | falls))
        if rises[link] or falls[link]:
            ends.append((start + link + 1, bounds(start + link)[int(rises[link])]))

    def solve_between(pair: tuple[tuple[int, float], tuple[int, float]]) -> None:
        (start, before), (stop, after) = pair
        stretch(start, stop, before, after, x[:, start:stop])

    for_each(solve_between, pairwise([*ends, (length, 0.0)]))
