"""Fill 8×8 patches with 50% to 90% of their pixels missing, by a tree of atoms and by flat ones.

    uv run --group peers scripts/experiments/missing_pixels.py [FIGURE]

Each method chooses its weights for learning and for filling on the same validation patches.
"""

import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage import color, data

from imgsub import prox
from imgsub.sparse import penalised_codes
from imgsub.sparse.estimators import DictionaryLearning

SHARES = (0.5, 0.6, 0.7, 0.8, 0.9)
LEARNING = 0.03, 0.06, 0.12, 0.24, 0.4, 0.6, 0.75, 0.9
FILLING = 0.0008, 0.002, 0.005, 0.012, 0.03, 0.06, 0.1


def patches(pictures, count, rng):
    """Centred patches of unit length, from where there is some contrast."""
    greys = [color.rgb2gray(p) if p.ndim == 3 else p / 255 for p in pictures]
    rows = np.vstack([sliding_window_view(p, (8, 8))[::3, ::3].reshape(-1, 64) for p in greys])
    rows = rng.permutation(rows[rows.std(axis=1) > 0.03])[:count].astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def error(X, atoms, penalty, weight, share):
    """The mean over the patches of the missing pixels' summed squared error."""
    mask = np.random.default_rng(0).random(X.shape) < share
    codes = penalised_codes(X, atoms, penalty, weight, mask=mask, tol=1e-3, max_iter=200)
    return np.sum((X - codes @ atoms) ** 2 * mask) / len(X)


def learnt(train, n_atoms, penalty, weight, n_steps=80):
    options = {"penalty": penalty, "weight": weight, "batch_size": 256, "n_steps": n_steps}
    return DictionaryLearning(n_atoms, **options).fit(train).components_


def main():
    from matplotlib import pyplot as plt

    rng, parents = np.random.default_rng(0), prox.groups.balanced_tree([10, 2, 2])
    train = patches([data.astronaut(), data.coffee(), data.coins(), data.rocket()], 20300, rng)
    train, validation = train[300:], train[:300]
    test = patches([data.camera(), data.chelsea()], 2000, rng)
    figure, axis = plt.subplots(figsize=(5, 3), layout="constrained")
    # Centred patches have nothing in common for a root to hold, so its children are the roots.
    tree = prox.TreeL2(parents[1:] - 1)
    for name, penalty in ("Flat", prox.L1()), ("Tree", tree):
        settings = [
            (atoms, penalty, weight, first)
            for first in LEARNING
            for atoms in [learnt(train, len(parents) - 1, penalty, first)]
            for weight in FILLING
        ]
        errors = []
        for share in SHARES:
            best = min(settings, key=lambda setting: error(validation, *setting[:3], share))
            errors.append(error(test, *best[:3], share))
            print(f"{name}, {share:.0%} missing: {errors[-1]:.4f} at", best[3], best[2], flush=True)
        axis.plot(100 * np.array(SHARES), errors, "o-", label=name)
    axis.set(xlabel="Pixels missing (%)", ylabel="Squared error of a unit patch")
    axis.legend()
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/missing_pixels.png", dpi=80)


if __name__ == "__main__":
    main()
