import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgsub.sparse import lasso, learn_dictionary, omp


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 70), st.floats(0, 1))
def test_masked_codes_are_those_of_the_known_entries_alone(seed, features, atoms, share):
    rng = np.random.default_rng(seed)
    X, D = rng.normal(size=(35, features)), rng.normal(size=(atoms, features))
    mask = rng.random(X.shape) < share
    X[mask] = np.nan
    shrunk = lasso(X, D, 0.3, mask=mask).toarray()
    greedy = omp(X, D, n_nonzero=3, mask=mask).toarray()
    for row in (0, 17, 34):
        x, seen = X[row, ~mask[row]], D[:, ~mask[row]]
        pull = seen @ (x - shrunk[row] @ seen)
        assert np.abs(pull).max() < 0.3 + 1e-7
        assert np.allclose(pull[shrunk[row] != 0], 0.3 * np.sign(shrunk[row][shrunk[row] != 0]))
        if len(x):
            expected = omp(x, seen, n_nonzero=3) @ seen
            assert np.allclose(greedy[row] @ seen, expected[0])
        else:
            assert not greedy[row].any()


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_atoms_are_recovered_from_signals_with_gaps(rng, share):
    D = rng.normal(size=(12, 48))
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    X = (rng.normal(size=(6000, 12)) * (rng.random((6000, 12)) < 0.15)) @ D
    mask = rng.random(X.shape) < share
    learnt = learn_dictionary(np.where(mask, np.nan, X), 16, weight=0.1, n_steps=150, mask=mask)
    assert np.abs(D @ learnt.T).max(axis=1).min() > 0.97


def test_a_mask_of_another_shape_is_named():
    with pytest.raises(ValueError, match="mask has shape"):
        lasso(np.ones((2, 3)), np.eye(3), 1, mask=np.ones(3))
