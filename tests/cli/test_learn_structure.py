from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

import imgsub
from imgsub.cli import main
from imgsub.pipelines.learn import mosaic


def learnt(structure, n_atoms, n_steps, **options):
    return imgsub.learn(
        [data.camera()], n_atoms=n_atoms, n_steps=n_steps, structure=structure, **options
    )


def test_roots_are_smoother_than_leaves():
    atoms = learnt("tree", 28, 30).atoms[:, 0]
    roughness = sum(np.square(np.diff(atoms, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    assert roughness[:4].mean() < roughness[12:].mean() / 2


def test_neighbours_on_the_map_are_alike():
    spectra = abs(np.fft.fft2(learnt("grid", 64, 30).atoms)).reshape(8, 8, -1)
    near, far = (np.mean((spectra - np.roll(spectra, step, axis=0)) ** 2) for step in (1, 4))
    assert near < 0.8 * far


@pytest.mark.parametrize("structure", ["tree", "grid"])
def test_a_run_resumes_exactly_and_only_with_its_structure(structure):
    states = []
    whole = learnt(structure, 16, 4, checkpoint=states.append)
    stored = type(states[1]).from_arrays(states[1].to_arrays())
    np.testing.assert_array_equal(learnt(structure, 16, 4, resume=stored).atoms, whole.atoms)
    with pytest.raises(ValueError, match=f"structure = {structure}, not flat"):
        learnt("flat", 16, 4, resume=stored)


@pytest.mark.parametrize(("structure", "n_atoms"), [("tree", 1), ("tree", 10), ("grid", 16)])
def test_the_command_draws_the_structure(structure, n_atoms):
    Image.fromarray(data.camera()).save("a.png")
    assert main(f"learn a.png --structure {structure} --atoms {n_atoms} --steps 2".split()) == 0
    expected = mosaic(learnt(structure, n_atoms, 2), structure)
    np.testing.assert_array_equal(Image.open("a_dictionary_atoms.png"), expected)


def test_a_grid_must_be_square(capsys):
    Image.fromarray(data.camera()).save("a.png")
    assert main(["learn", "a.png", "--structure", "grid", "--atoms", "40"]) == 1
    assert "such as 36, not 40" in capsys.readouterr().err
    assert not list(Path().glob("*.npz"))
