from dataclasses import asdict

import numpy as np
import pytest

from imgsub.sparse import Lasso, OnlineLearner, Pursuit, lasso, learn_dictionary


@pytest.fixture
def planted(rng):
    """Signals that each mix three of 24 hidden atoms."""
    atoms = rng.standard_normal((24, 20))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = rng.standard_normal((4000, 24)) * (rng.random((4000, 24)).argsort(axis=1) < 3)
    return codes @ atoms + rng.normal(0, 0.01, (4000, 20)), atoms


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_planted_atoms(planted, dtype):
    signals, truth = planted
    atoms = learn_dictionary(signals.astype(dtype), 24, weight=0.15, batch_size=256, n_steps=300)
    assert atoms.dtype == dtype
    assert np.linalg.norm(atoms, axis=1).max() <= 1
    assert np.sum(np.abs(truth @ atoms.T).max(axis=1) > 0.99) >= 22


def test_one_step_is_two_sweeps_of_block_coordinate_descent(planted):
    batch = planted[0][:500]
    learner = OnlineLearner.from_signals(batch, 10)
    atoms = learner.atoms.copy()
    codes = lasso(batch, atoms, 0.1).toarray()
    for index, use in [*enumerate(codes.T)] * 2:
        best = atoms[index] + use @ (batch - codes @ atoms) / (use @ use)
        atoms[index] = best / max(1, np.linalg.norm(best))
    learner.step(batch, Lasso(0.1))
    np.testing.assert_allclose(learner.atoms, atoms, atol=1e-10)


def test_a_saved_learner_resumes_exactly(planted, tmp_path):
    batches, coder = np.split(planted[0], 10), Pursuit(n_nonzero=3)
    learner = OnlineLearner.from_signals(batches[0], 30)
    for batch in batches[:4]:
        learner.step(batch, coder)
    np.savez(tmp_path / "state.npz", **asdict(learner))
    resumed = OnlineLearner(**np.load(tmp_path / "state.npz"))
    for batch in batches[4:]:
        learner.step(batch, coder)
        resumed.step(batch, coder)
    np.testing.assert_array_equal(resumed.atoms, learner.atoms)


def test_a_dead_atom_is_replaced_by_what_is_missing(rng):
    signals = np.zeros((200, 3))
    signals[:100, 0], signals[100:, 1] = rng.uniform(1, 2, (2, 100))
    learner = OnlineLearner.from_atoms([[1, 0, 0], [0, 0, 1]])
    learner.step(signals, Lasso(0.1))
    np.testing.assert_allclose(learner.atoms, [[1, 0, 0], [0, 1, 0]], atol=1e-12)


@pytest.mark.parametrize("signals", [np.zeros((5, 4)), np.ones((1, 4))])
def test_degenerate_data_give_finite_atoms(signals):
    atoms = learn_dictionary(signals, 8, weight=0.1, batch_size=64, n_steps=40)
    assert atoms.shape == (8, 4)
    assert np.linalg.norm(atoms, axis=1).max() <= 1


def test_the_seed_decides_the_draw(planted):
    first, same, other = (
        learn_dictionary(planted[0], 8, weight=0.1, n_steps=2, rng=seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, same)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("option", [{"n_atoms": 0}, {"batch_size": 0}, {"n_steps": 1.5}])
def test_bad_arguments_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        learn_dictionary(np.ones((4, 4)), **{"n_atoms": 2, "weight": 0.1, **option})
