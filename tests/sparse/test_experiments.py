"""Small versions of the scripts in scripts/."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import gaussian_filter

from imgsub import prox

SCRIPTS = Path(__file__).parents[2] / "scripts"


def script(name, folder="experiments"):
    return SimpleNamespace(**runpy.run_path(str(SCRIPTS / folder / f"{name}.py")))


def test_structure_recovers_compact_atoms_best(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    s = script("compact_atoms", "benchmarks")
    methods = (None, None), (None, 0.016), (s.Compact(s.SHAPE), 2.0)
    plain, sparse, structured = (s.errors(*s.recover(0, *method)) for method in methods)
    assert np.less(structured, sparse).all()
    assert np.less(sparse, plain).all()


def test_compact_atoms_recognise_occluded_pictures_better_than_pca(rng):
    s = script("occluded_faces")
    people = 0.5 + gaussian_filter(rng.normal(0, 0.5, (15, 1, 16, 12)), 1.5, axes=(2, 3))
    scores = s.compare(abs(people + rng.normal(0, 0.03, (15, 4, 16, 12))), 12, rng)
    assert scores["cityblock", "Structured PCA"][0] > scores["cityblock", "PCA"][0]


def test_a_tree_fills_patches_better_than_flat_atoms(rng):
    s = script("missing_pixels")
    train, test = np.split(s.patches([s.data.camera()], 3000, rng), [2500])
    tree, flat = prox.TreeL2(prox.groups.balanced_tree([6, 2, 2])[1:] - 1), prox.L1()

    def least_error(penalty, learning):
        atoms = s.learnt(train, 42, penalty, learning, n_steps=30)
        return min(s.error(test, atoms, penalty, weight, 0.9) for weight in s.FILLING)

    assert min(least_error(tree, w) for w in (0.06, 0.12, 0.24)) < min(
        least_error(flat, w) for w in (0.12, 0.24, 0.4)
    )


def test_the_planted_tree_of_topics_is_found():
    s = script("topic_tree")
    _, cosine, edges = s.recover(100, prox.TreeL2(s.PARENTS), 0.03)
    assert cosine > 0.95
    assert edges == 1


def test_nmf_separates_two_sounds_better_than_the_svd():
    s = script("two_sounds")
    assert s.quality(0, s.NMF(8)) > s.quality(0, s.TruncatedSVD(8, random_state=0)) + 5
