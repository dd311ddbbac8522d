"""Recover a planted hierarchy of topics from sparse word counts.

uv run --group peers scripts/experiments/topic_tree.py [FIGURE]
"""

import sys

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from imgsub import prox
from imgsub.sparse.estimators import NMF

PARENTS = prox.groups.balanced_tree([3, 2])
WORDS_A_TOPIC, LENGTH = 30, 100
WEIGHTS = (0, 0.03, 0.1, 0.2, 0.4, 0.8)


def corpus(seed, count=1000):
    """Each document mixes the topics on the path from the root to one node below it."""
    rng, size = np.random.default_rng(seed), len(PARENTS)
    topics = np.kron(np.eye(size), np.ones(WORDS_A_TOPIC))
    topics *= rng.uniform(0.3, 1, topics.shape)
    topics /= topics.sum(axis=1, keepdims=True)
    shares = np.zeros((count, size))
    for share, node in zip(shares, rng.integers(1, size, count), strict=True):
        while node >= 0:
            share[node], node = rng.gamma(3), PARENTS[node]
    rates = LENGTH * shares / shares.sum(axis=1, keepdims=True) @ topics
    counts = csr_array(rng.poisson(rates + 0.02).astype(np.float32))
    return counts, topics / np.linalg.norm(topics, axis=1, keepdims=True)


def recover(seed, penalty, weight, restarts=4):
    """The topics in planted order, their mean cosine, and the share of the tree's edges found."""
    counts, truth = corpus(seed)

    def objective(model):
        codes = model.transform(counts)
        return weight * penalty.value(codes).mean() - model.score(counts)

    options = {"penalty": penalty, "weight": weight, "n_steps": 60}
    runs = [NMF(len(truth), **options, random_state=run).fit(counts) for run in range(restarts)]
    found = min(runs, key=objective).components_
    atom_of = linear_sum_assignment(-truth @ found.T)[1]
    edges = np.mean(PARENTS[atom_of[1:]] == atom_of[PARENTS[1:]])
    return found[atom_of], np.vecdot(found[atom_of], truth).mean(), edges


def main():
    from matplotlib import pyplot as plt

    shown = {"Planted": corpus(0)[1]}
    for name, penalty in ("Flat NMF", prox.L1()), ("Tree", prox.TreeL2(PARENTS)):
        scores = {w: sum(recover(s, penalty, w)[1] for s in range(100, 103)) for w in WEIGHTS}
        weight = max(scores, key=scores.get)
        topics, cosines, edges = zip(*(recover(s, penalty, weight) for s in range(10)), strict=True)
        print(f"{name}, weight {weight}: cosine {np.mean(cosines):.3f}, edges {np.mean(edges):.0%}")
        shown[name] = topics[0]
    figure, axes = plt.subplots(1, 3, figsize=(8, 2.4), layout="constrained", sharey=True)
    for axis, (name, topics) in zip(axes, shown.items(), strict=True):
        axis.imshow(topics, aspect="auto", cmap="Greys", vmax=0.25, interpolation="nearest")
        axis.set(title=name, xlabel="Word")
    axes[0].set(ylabel="Topic")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/topic_tree.png", dpi=80)


if __name__ == "__main__":
    main()
