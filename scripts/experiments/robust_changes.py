"""Find the change points of a signal with outliers, by the shaping penalty of a noisy cut.

    uv run --group peers scripts/experiments/robust_changes.py [FIGURE]

Each method's weights are those that recover the signal best on other draws.
"""

import sys
from itertools import product

import numpy as np
from scipy.sparse import diags_array

from imgsub.submodular import Cut, NoisyCut, ShapingPenalty

TRUTH = np.repeat([0, 2, 0.5, -1.5, 1, -0.5], [70, 25, 80, 30, 110, 85])
CHAIN = diags_array([1.0, 1.0], offsets=[-1, 1], shape=(len(TRUTH),) * 2)
WEIGHTS = 2.0 ** np.arange(-2, 5, 0.5)


def signal(seed):
    """Noise of deviation 0.2 on every sample, and of 6 on one in ten."""
    rng = np.random.default_rng(seed)
    return rng.normal(TRUTH, np.where(rng.random(len(TRUTH)) < 0.1, 6, 0.2))


def plain(y, weight):
    return ShapingPenalty(Cut(CHAIN)).prox(y, weight)


def robust(y, weight, mismatch):
    """A sample may leave its level set at the price `mismatch`. Those that do are outliers."""
    x = ShapingPenalty(NoisyCut(weight * CHAIN, mismatch)).prox(y, 1)
    _, levels, sizes = np.unique(x.round(9), return_inverse=True, return_counts=True)
    inliers = np.flatnonzero(sizes[levels] > 1)
    return x[inliers[np.searchsorted(inliers, np.arange(len(y))).clip(max=len(inliers) - 1)]]


def changes(x):
    """Where steps above a third of the smallest true one begin."""
    return np.flatnonzero(np.diff(abs(np.diff(x)) > 0.5, prepend=0) > 0) + 1


def error(method, weights, seeds):
    return np.mean([abs(method(signal(seed), *weights) - TRUTH) for seed in seeds])


def main():
    from matplotlib import pyplot as plt

    methods = {
        "Total variation": (plain, product(WEIGHTS)),
        "Noisy cut": (robust, product(WEIGHTS, [0.25, 0.5, 1])),
    }
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.6), layout="constrained", sharey=True)
    for axis, (name, (method, choices)) in zip(axes, methods.items(), strict=True):
        weights = min(choices, key=lambda weights: error(method, weights, range(100, 105)))
        print(name, np.round(weights, 2), f"mean error {error(method, weights, range(20)):.3f}")
        axis.plot(signal(0).clip(-5, 5), ".", color="0.6", markersize=3)
        axis.plot(TRUTH, "k", linewidth=0.8, label="truth")
        axis.plot(x := method(signal(0), *weights), "C1", label="estimate")
        axis.vlines(changes(x), -5.2, -4.2, "C0", label="changes")
        axis.set(title=f"{name}: {len(changes(x))} changes for 5", ylim=(-5.2, 5.2))
    axes[1].legend(loc="upper right", fontsize="small", ncols=3)
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/robust_changes.png", dpi=80)


if __name__ == "__main__":
    main()
