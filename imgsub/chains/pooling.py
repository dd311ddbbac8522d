"""Isotonic regression by pooling adjacent violators."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.chains.batches import along_axis, chain_weights
from imgsub.runtime.checks import Floats, axis_index, finite_floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put


def isotonic(
    y: ArrayLike, weights: ArrayLike = 1.0, *, increasing: bool = True, axis: int = -1
) -> Floats:
    """The monotone x that minimises ``Σ weights·(x − y)²`` along `axis`, in linear time.

    `weights` are positive and broadcast to `y`; a vector always runs along the chain.

    >>> isotonic([1, 3, 2, 4], [1, 3, 1, 1])
    array([1.  , 2.75, 2.75, 4.  ])
    """
    signal, masses = finite_floats("y", y), finite_floats("weights", weights)
    axis = axis_index("axis", axis, signal.ndim)
    masses = chain_weights("weights", masses, signal.shape, axis)
    if not masses.all():
        raise ValueError("weights must be above 0; leave out the samples that do not count")

    def solve(chains: Floats, batch_masses: Floats, out: Floats) -> None:
        pools, starts = np.empty((chains.shape[1], 2)), np.empty(chains.shape[1], np.int64)
        _pool(chains, batch_masses, 1.0 if increasing else -1.0, out, pools, starts)

    return along_axis(solve, signal, axis, [masses])


@jit
def _pool(
    y: Floats, weights: Floats, sign: float, x: Floats, pools: Floats, starts: NDArray[np.int64]
) -> None:
    for row in range(len(y)):
        masses, count = weights[row if len(weights) > 1 else 0], 0
        for sample in range(y.shape[1]):
            mean, start = sign * at(y, (row, sample)), sample
            mass = at(masses, sample if len(masses) > 1 else 0)
            while count and at(pools, (count - 1, 0)) > mean:
                count -= 1
                mass += at(pools, (count, 1))
                mean += (at(pools, (count, 0)) - mean) * (at(pools, (count, 1)) / mass)
                start = at(starts, count)
            put(pools, (count, 0), mean)
            put(pools, (count, 1), mass)
            put(starts, count, start)
            count += 1
        for sample in range(y.shape[1] - 1, -1, -1):
            put(x, (row, sample), sign * at(pools, (count - 1, 0)))
            count -= sample == at(starts, count - 1)
