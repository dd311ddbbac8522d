"""Cluster two moons from a few labels, by the least mutual information between the clusters.

uv run --group peers scripts/experiments/two_moons.py [FIGURE]
"""

import sys

import numpy as np
from scipy.spatial.distance import cdist

from imgsub.submodular import MutualInformation, minimize


def moons(seed, count=400, labels=4):
    """Points, whether each lies on the upper moon, and which of them are labelled."""
    rng, is_upper = np.random.default_rng(seed), np.arange(count) % 2 == 0
    angles = rng.uniform(0, np.pi, count)
    points = np.c_[np.cos(angles) - 0.5, np.sin(angles) - 0.25] * np.where(is_upper, 1, -1)[:, None]
    return points + rng.normal(0, 0.07, points.shape), is_upper, np.arange(count) < labels


def by_information(points, is_upper, is_labelled):
    """The split across which a smooth Gaussian process tells least, given the labels."""
    covariance = np.exp(-cdist(points, points, "sqeuclidean") / 0.05) + 0.1 * np.eye(len(points))
    found = is_upper & is_labelled
    F = MutualInformation(covariance).contract(found).restrict(~is_labelled[~found])
    found[~is_labelled] = minimize(F).subset
    return found


def by_nearest_label(points, is_upper, is_labelled):
    return is_upper[is_labelled][cdist(points, points[is_labelled]).argmin(axis=1)]


def main():
    from matplotlib import pyplot as plt

    methods = {"Nearest label": by_nearest_label, "Least mutual information": by_information}
    figure, axes = plt.subplots(1, 2, figsize=(7, 2.4), layout="constrained")
    for axis, (name, method) in zip(axes, methods.items(), strict=True):
        errors = [np.mean(method(*moons(seed)) != moons(seed)[1]) for seed in range(10)]
        print(f"{name}: {np.mean(errors):.1%} wrong, at worst {max(errors):.1%}")
        points, _, is_labelled = data = moons(0)
        colours = np.where(method(*data), "C1", "C0")
        axis.scatter(*points.T, 8, colours)
        axis.scatter(*points[is_labelled].T, 90, colours[is_labelled], marker="s", edgecolors="k")
        axis.set(title=f"{name}: {errors[0]:.0%} wrong", xticks=[], yticks=[], aspect=1)
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/two_moons.png", dpi=80)


if __name__ == "__main__":
    main()
