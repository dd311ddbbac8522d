import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from imgsub.sparse import Nearest, factorise

CENTRES = 10 * np.indices((3, 4)).reshape(2, -1).T


def misses(found, centres):
    return cdist(centres, found).min(axis=1).max()


@pytest.mark.parametrize("batch_size", [None, 64])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("offset", "dtype"), [(0, np.float64), (1e5, np.float32)])
def test_every_cluster_is_found(rng, batch_size, form, offset, dtype):
    X = form((CENTRES.repeat(40, axis=0) + rng.normal(offset, 0.5, (480, 2))).astype(dtype))
    for seed in range(3):
        run = factorise(X, 12, codes=Nearest(), batch_size=batch_size, n_steps=20, rng=seed)
        assert misses(run.atoms, CENTRES + offset) < 1
        assert run.n_steps < 5 or batch_size


def test_a_cluster_of_one_stays_beside_large_ones(rng):
    centres = np.array([[0.0], [9], [1e4]])
    X = centres.repeat([20000, 20000, 1], axis=0) + rng.normal(0, 0.1, (40001, 1))
    assert misses(factorise(X, 3, codes=Nearest()).atoms, centres) < 1


def test_masked_entries_do_not_move_centres(rng):
    centres = rng.normal(50, 10, (4, 20))
    gaps = rng.random((200, 20)) < 0.2
    X = np.ma.masked_array(centres.repeat(50, axis=0) + 999 * gaps, gaps)
    assert misses(factorise(X, 4, codes=Nearest(), n_steps=20).atoms, centres) < 1e-3


def test_there_may_be_more_centres_than_rows():
    assert misses(factorise(np.eye(2), 5, codes=Nearest()).atoms, np.eye(2)) < 1e-9
