"""Draw docs/structured_sparsity.png: solvers on a tree, and supports that ℓ1 misses.

uv run --group peers scripts/plot_structured_sparsity.py
"""

import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse import csr_array

from imgsub import prox

SIDE = 20


def subgradient_descent(design, y, subtrees, weight, rate, callback):
    x = np.zeros(design.shape[1])
    for n_iter in range(1, 5001):
        lengths = np.sqrt(subtrees @ x**2)
        pulls = subtrees.T @ np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        x = x - rate / np.sqrt(n_iter) * (design.T @ (design @ x - y) + weight * pulls * x)
        callback(x)


def race(axes, rng):
    """Distance to the minimum against time, on a binary tree of 511 variables."""
    parents = prox.groups.balanced_tree([2] * 8)
    subtrees, used = np.eye(511), np.ones(511, bool)
    for node in range(1, 511):
        subtrees[:, node] += subtrees[:, parents[node]]
        used[node] = used[parents[node]] and rng.random() < 0.75
    design = rng.normal(size=(256, 511)) / 16
    y = design @ (used * rng.normal(size=511)) + 0.05 * rng.normal(size=256)
    penalty, weight, subtrees = prox.TreeL2(parents), 0.01, csr_array(subtrees)
    best = prox.fista(design, y, penalty, weight, tol=1e-11).objective

    def trace(solver, *arguments, **options):
        notes, start = [], time.perf_counter()
        solver(
            design,
            y,
            *arguments,
            callback=lambda x: notes.append((time.perf_counter(), x)),
            **options,
        )
        times, iterates = map(np.array, zip(*notes, strict=True))
        values = np.sum((iterates @ design.T - y) ** 2, axis=1) / 2 + weight * penalty.value(
            iterates
        )
        return 1000 * (times - start), np.minimum.accumulate(values) / best - 1

    tuned = [trace(subgradient_descent, subtrees, weight, rate) for rate in (0.1, 0.3, 0.5, 1)]
    curves = {
        "subgradient (best of 4 rates)": min(tuned, key=lambda curve: curve[1][-1]),
        "ISTA": trace(prox.ista, penalty, weight, tol=1e-7),
        "FISTA": trace(prox.fista, penalty, weight, tol=1e-7),
    }
    for name, (times, errors) in curves.items():
        axes.loglog(times, errors.clip(1e-16), label=name)
        reached = min(np.count_nonzero(errors > 1e-8), len(errors) - 1)
        print(
            f"{name}: {errors[reached]:.0e} after {reached + 1} iterations, {times[reached]:.1f} ms"
        )
    axes.set(
        xlabel="milliseconds", ylabel="objective / minimum − 1", xlim=(0.1, 30_000), ylim=(1e-9, 10)
    )
    axes.set_title("A tree of 511 variables")
    axes.legend(loc="lower right", fontsize="small")


def recover(panels, rng, trials=5):
    """A diamond on a grid from 100 noisy measurements; each penalty gets its best weight."""
    down, across = np.indices((SIDE, SIDE))
    support = (abs(down - 8) + abs(across - 11) <= 4).ravel()
    diamonds = prox.groups.diamonds((SIDE, SIDE))
    penalties = {
        "ℓ1": prox.L1(),
        "ℓ1 + 3×3 windows": prox.WithL1(prox.WindowLinf(shape=(SIDE, SIDE)), 1),
        "diamonds": prox.OverlappingL2(diamonds, [len(group) ** -2.0 for group in diamonds]),
    }
    mistakes, pictures = {name: [] for name in penalties}, {}
    for _ in range(trials):
        truth = support * rng.choice([-1, 1], SIDE**2) * rng.uniform(0.7, 1, SIDE**2)
        design = rng.normal(size=(100, SIDE**2)) / 10
        y = design @ truth + 0.02 * rng.normal(size=100)
        pictures.setdefault("truth", truth)
        for name, penalty in penalties.items():
            path = prox.regularization_path(design, y, penalty, n_weights=8, ratio=1e-3, tol=1e-2)
            x = min((fit.x for _, fit in path), key=lambda x: np.linalg.norm(x - truth))
            mistakes[name].append(int(np.sum((np.abs(x) > 0.2) != support)))
            pictures.setdefault(name, x)
    for panel, (name, x) in zip(panels, pictures.items(), strict=True):
        panel.imshow(np.abs(x).reshape(SIDE, SIDE), cmap="gray_r", vmin=0, vmax=1)
        panel.set(xticks=[], yticks=[], title=name)
    for name, counts in mistakes.items():
        print(f"{name}: cells wrongly above or below 0.2, of {SIDE**2}: {counts}")


def main():
    figure, axes = plt.subplot_mosaic("AABC;AADE", figsize=(9, 4.4), layout="constrained")
    race(axes["A"], np.random.default_rng(0))
    recover([axes[key] for key in "BCDE"], np.random.default_rng(0))
    figure.savefig(Path(__file__).parents[1] / "docs" / "structured_sparsity.png", dpi=100)


if __name__ == "__main__":
    main()
