"""Place 12 sensors in an L-shaped hall, so that they predict a smooth field everywhere else.

uv run --group peers scripts/experiments/sensor_placement.py [FIGURE]
"""

import sys

import numpy as np
from scipy.spatial.distance import cdist

from imgsub.submodular import LogDet, MutualInformation, maximize

NOISE = 0.1  # a sensor's variance, where the field's is 1


def hall(side=30):
    """The cells of the floor, and the covariance of readings at them."""
    floor = np.ones((side, side), bool)
    floor[: side // 2, side // 2 :] = False
    distances = cdist(np.argwhere(floor), np.argwhere(floor)) / (0.3 * side)
    return floor, (1 + 2 * distances) * np.exp(-2 * distances) + NOISE * np.eye(floor.sum())


def placements(covariance, count=12):
    return {
        "Random": np.random.default_rng(0).choice(len(covariance), count, replace=False),
        "Entropy": maximize(LogDet(covariance / NOISE), count).order,
        "Mutual information": maximize(MutualInformation(covariance), count).order,
    }


def variances(covariance, sensors):
    """What the readings leave unknown of the field in each cell."""
    links = (covariance - NOISE * np.eye(len(covariance)))[sensors]
    return 1 - (links * np.linalg.solve(covariance[np.ix_(sensors, sensors)], links)).sum(axis=0)


def main():
    from matplotlib import pyplot as plt

    floor, covariance = hall()
    figure, axes = plt.subplots(1, 3, figsize=(8, 2.8), layout="constrained")
    for axis, (name, sensors) in zip(axes, placements(covariance).items(), strict=True):
        picture = np.full(floor.shape, np.nan)
        picture[floor] = variances(covariance, sensors)
        print(title := f"{name}: {picture[floor].mean():.2f}")
        shown = axis.imshow(picture, "Reds", vmin=0, vmax=1)
        axis.scatter(*np.argwhere(floor)[sensors].T[::-1], 25, "k", clip_on=False)
        axis.set_title(title)
        axis.axis("off")
    figure.colorbar(shown, ax=axes, label="variance left (mean in titles)")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/sensor_placement.png", dpi=80)


if __name__ == "__main__":
    main()
