"""Draw docs/brain_regression.png: three regions of a volume, recovered from noisy scores.

uv run --group peers scripts/experiments/brain_regression.py
"""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from imgsub import prox

REGIONS = {(0, -0.4, -0.35): 1, (0, 0.4, -0.3): -1, (0, 0, 0.5): 1}


def simulate(rng, shape, count):
    """Smooth random volumes in an ellipsoid, the planted map, and scores at 10 dB."""
    places = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij"), -1)
    inside = np.linalg.norm(places, axis=-1) <= 1.05
    truth = sum(
        sign * (np.linalg.norm(places - centre, axis=-1) < 0.33) for centre, sign in REGIONS.items()
    )[inside]
    images = gaussian_filter(rng.normal(size=(count, *shape)), 1, axes=(1, 2, 3), mode="wrap")
    images = images / images.std() + 0.5 * rng.normal(size=images.shape)
    y = images[:, inside] @ truth
    return images, inside, truth, y + y.std() * 10**-0.5 * rng.normal(size=count)


def path(design, y, penalty, weights=None):
    fits = prox.regularization_path(
        design, y, penalty, weights, n_weights=12, ratio=0.003, tol=1e-3
    )
    return [fit.x for _, fit in fits]


def tree_path(design, y, tree, growth):
    penalty = prox.TreeL2(tree.parents, growth**tree.depths)
    return [x @ tree.means for x in path(design @ tree.means.T, y, penalty)]


def candidates(images, inside, y):
    """For each method, its maps over a grid of settings."""
    design, tree = images[:, inside], prox.spatial_tree(images, inside)
    forest = [prox.spatial_tree(part, inside) for part in np.array_split(images, 4)]
    weights = prox.largest_weight(design, y, prox.L1()) * np.geomspace(1, 0.003, 12)
    kernel, unit = design @ design.T, np.eye(len(y))
    return {
        "Ridge": [np.linalg.solve(kernel + w * unit, y) @ design for w in np.geomspace(1, 1e5, 36)],
        "Lasso": path(design, y, prox.L1()),
        "Elastic net": [
            x for l2 in (1, 3, 10) for x in path(design, y, prox.ElasticNet(l2=l2), weights)
        ],
        "Spatial tree": [x for growth in (0.8, 0.9, 1) for x in tree_path(design, y, tree, growth)],
        "Four trees": np.mean([tree_path(design, y, one, 0.9) for one in forest], axis=0),
    }


def compare(seed, shape=(11, 18, 16), count=300):
    """Each method's map, chosen on `count` further samples, and its scores on 1,000 fresh ones."""
    images, inside, truth, y = simulate(np.random.default_rng(seed), shape, 2 * count + 1000)
    design, results = images[:, inside], {}
    for name, maps in candidates(images[:count], inside, y[:count]).items():
        errors = (np.array(maps) @ design.T - y) ** 2
        best = errors[:, count : 2 * count].mean(axis=1).argmin()
        strongest = np.argsort(-np.abs(maps[best]))[: np.count_nonzero(truth)]
        results[name] = {
            "map": maps[best],
            "unexplained": errors[best, 2 * count :].mean() / y.var(),
            "map error": np.linalg.norm(maps[best] - truth) / np.linalg.norm(truth),
            "found": (maps[best] * truth > 0)[strongest].mean(),
        }
    return inside, truth, results


def main():
    import matplotlib.pyplot as plt

    runs = [compare(seed) for seed in range(5)]
    inside, truth, first = runs[0]
    print(inside.sum(), "voxels,", np.count_nonzero(truth), "planted")
    for name in first:
        for score in ("unexplained", "map error", "found"):
            values = np.array([results[name][score] for *_, results in runs])
            print(f"{name}, {score}: {values.mean():.3f}", values.round(3))
    figure, panels = plt.subplots(1, 6, figsize=(9, 2), layout="constrained")
    maps = {"Planted": truth} | {name: result["map"] for name, result in first.items()}
    for axes, (name, values) in zip(panels, maps.items(), strict=True):
        volume = np.full(inside.shape, np.nan)
        volume[inside] = values
        axes.imshow(volume[len(volume) // 2], cmap="coolwarm", vmin=-1.2, vmax=1.2)
        axes.set_title(name)
        axes.axis("off")
    figure.savefig(Path(__file__).parents[2] / "docs/brain_regression.png", dpi=90)


if __name__ == "__main__":
    main()
