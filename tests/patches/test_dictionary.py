import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from imgsub import PatchDictionary


def random_atoms(channels, size, count=5):
    atoms = np.random.default_rng(size).normal(size=(count, channels, size, size))
    atoms -= atoms.mean(axis=(2, 3), keepdims=True)
    return atoms / np.sqrt(np.square(atoms).sum(axis=(1, 2, 3), keepdims=True))


@given(st.sampled_from([1, 3]), st.integers(4, 16), st.sampled_from([1, 3]), st.integers(4, 16))
def test_converted_atoms_have_unit_norm_and_no_mean(channels, size, new_channels, new_size):
    atoms = PatchDictionary(random_atoms(channels, size)).atoms_for(new_channels, new_size)
    assert atoms.shape[1:] == (new_channels, new_size, new_size)
    assert atoms.dtype == np.float32
    assert_allclose(np.square(atoms).sum(axis=(1, 2, 3)), 1, atol=1e-5)
    assert_allclose(atoms.mean(axis=(2, 3)), 0, atol=1e-6)


def test_a_pattern_survives_in_any_colour():
    grey = random_atoms(1, 8, count=1)
    tinted = grey * np.reshape([0.8, 0, -0.6], (3, 1, 1))
    assert abs(np.vdot(PatchDictionary(tinted).atoms_for(1), grey)) == pytest.approx(1, abs=1e-5)
    basis = PatchDictionary(grey).atoms_for(3).reshape(3, -1)
    assert_allclose(basis.T @ basis @ tinted.ravel(), tinted.ravel(), atol=1e-5)


def test_it_keeps_a_read_only_copy():
    atoms = random_atoms(1, 8).astype(np.float32)
    kept = PatchDictionary(atoms).atoms
    assert atoms.flags.writeable
    assert not kept.flags.writeable
    assert not np.shares_memory(atoms, kept)


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (np.zeros((4, 64)), "4 axes"),
        (random_atoms(2, 8), "1 or 3 channels"),
        (random_atoms(1, 8)[..., :7], "shape"),
        (2 * random_atoms(1, 8), "norm 2"),
        (0 * random_atoms(1, 8), "norm 0"),
        (np.nan * random_atoms(1, 8), "NaN"),
    ],
)
def test_bad_atoms_are_refused(atoms, cause):
    with pytest.raises(ValueError, match=cause):
        PatchDictionary(atoms)
