from itertools import product

import numpy as np
import pytest
from scipy.sparse import coo_array


@pytest.fixture(scope="session")
def brute_force():
    """The least energy, and the smallest and largest sets that have it; None if it is infinite."""

    def solve(unary, matrix):
        sets = np.array(list(product([False, True], repeat=unary.size)))
        costs = unary.ravel()
        cuts = np.where(sets[:, :, None] > sets[:, None], matrix, 0).sum(axis=(1, 2))
        energies = cuts + sets @ np.where(np.isinf(costs), 0, costs)
        energies[(np.isinf(costs) & (sets != (costs < 0))).any(axis=1)] = np.inf
        if energies.min() == np.inf:
            return None
        best = sets[energies <= energies.min() + 1e-9].reshape(-1, *unary.shape)
        return energies.min(), best.all(axis=0), best.any(axis=0)

    return solve


@pytest.fixture(scope="session")
def random_grid():
    """Weights in both directions for a grid, and the same as a sparse matrix."""

    def make(shape, draw, diagonals=False):
        ids = np.arange(np.prod(shape)).reshape(shape)
        pairs = [(np.delete(ids, -1, axis), np.delete(ids, 0, axis)) for axis in range(len(shape))]
        if diagonals:
            pairs += [(ids[:-1, :-1], ids[1:, 1:]), (ids[:-1, 1:], ids[1:, :-1])]
        forward, reverse = ([draw(tails.shape) for tails, _ in pairs] for _ in range(2))
        tails, heads = zip(*pairs, strict=True)
        values, rows, columns = (
            np.concatenate([part.ravel() for part in parts])
            for parts in (forward + reverse, tails + heads, heads + tails)
        )
        return forward, reverse, coo_array((values, (rows, columns)), shape=(ids.size,) * 2)

    return make
