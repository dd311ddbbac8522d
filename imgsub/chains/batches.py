"""Running a kernel over all the chains along one axis of an array."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, weight_array
from imgsub.runtime.threads import blocks, for_each

_SAMPLES_A_TASK = 2**16


def chain_weights(name: str, value: ArrayLike, shape: tuple[int, ...], axis: int) -> NDArray[Any]:
    """`weight_array`, with a vector laid along `axis`."""
    if np.ndim(value) == 1:
        value = np.reshape(value, (-1, *[1] * (len(shape) - 1 - axis)))
    return weight_array(name, value, shape)


def along_axis(
    solve: Callable[..., None], y: Floats, axis: int, weights: Sequence[NDArray[Any]]
) -> Floats:
    """Call ``solve(chains, *weights, out)`` on batches of chains, each a C-ordered matrix.

    Weights have the axes of `y`, any of length 1. They reach `solve` as float64 matrices that have
    one row if all chains share them, and one column if all links do.
    """
    out = np.empty_like(y)
    if not y.size:
        return out
    outer, inner = math.prod(y.shape[:axis]), math.prod(y.shape[axis + 1 :])

    def as_chains(array: NDArray[Any]) -> NDArray[Any]:
        length = array.shape[axis]
        if array.size == length:
            return array.reshape(1, 1, length)
        whole = np.broadcast_to(array, (*y.shape[:axis], length, *y.shape[axis + 1 :]))
        return whole.reshape(outer, length, inner).swapaxes(1, 2)

    source, target = as_chains(y), out.reshape(outer, -1, inner).swapaxes(1, 2)
    links = [as_chains(weight) for weight in weights]

    def run(place: tuple[slice, slice]) -> None:
        def matrix(array: NDArray[Any], dtype: Any) -> Floats:
            part = array if array.shape[:2] == (1, 1) else array[place]
            rows = part.shape[0] * part.shape[1]
            return np.require(part, dtype, ["C", "W"]).reshape(rows, part.shape[2])

        chains, goal = matrix(source, y.dtype), target[place]
        result = goal.reshape(chains.shape) if goal.flags.c_contiguous else np.empty_like(chains)
        solve(chains, *(matrix(link, np.float64) for link in links), result)
        if not goal.flags.c_contiguous:
            goal[...] = result.reshape(goal.shape)

    count = max(_SAMPLES_A_TASK // y.shape[axis], 1)
    rows, columns = blocks(outer, max(count // inner, 1)), blocks(inner, count)
    for_each(run, [(row, column) for row in rows for column in columns])
    return out
