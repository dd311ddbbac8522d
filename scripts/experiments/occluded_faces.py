"""Train on clear faces, and recognise occluded ones by their nearest neighbour.

    uv run --group peers scripts/experiments/occluded_faces.py ORL_FOLDER [FIGURE]

Every method chooses its settings on occluded copies of training faces, by the same rule.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from imgsub.sparse import Compact
from imgsub.sparse.estimators import NMF, SparsePCA

SIZES = (30, 60)
METRICS = ("euclidean", "cityblock")


def occluded(faces, rng):
    """Each face with a dark or bright band, like glasses or a scarf, over a quarter of it."""
    faces, height = faces.copy(), faces.shape[1]
    for face in faces:
        top = rng.integers(height - height // 4 + 1)
        face[top : top + height // 4] = rng.choice([0.1, 0.9])
    return faces


def models(shape, size):
    return {
        "PCA": [PCA(size, random_state=0)],
        "NMF": [NMF(size, weight=w, n_steps=60) for w in (0, 0.03, 0.1, 0.3, 1)],
        "Sparse PCA": [
            SparsePCA(size, weight=w, n_steps=60) for w in (0.001, 0.003, 0.007, 0.014, 0.028)
        ],
        "Structured PCA": [
            SparsePCA(size, penalty=Compact(shape), weight=w, n_steps=60)
            for w in (0.2, 0.6, 1.5, 3, 6)
        ],
    }


def rows(faces):
    return faces.reshape(len(faces), -1)


def accuracy(gallery, probes, metric):
    """Of codes shaped (person, picture, atom)."""
    nearest = cdist(np.vstack(probes), np.vstack(gallery), metric).argmin(axis=1)
    return np.mean(nearest // gallery.shape[1] == np.arange(len(nearest)) // probes.shape[1])


def compare(faces, size, rng):
    """For each metric and method, the accuracy on half the faces of (person, picture, y, x)."""
    faces = np.array([rng.permutation(person) for person in faces])
    clear, unseen = np.split(faces, 2, axis=1)
    held, probes = (occluded(np.vstack(part.repeat(3, axis=1)), rng) for part in (clear, unseen))
    results = {}
    for name, candidates in models(faces.shape[2:], size).items():
        for model in candidates:
            model.fit(rows(np.vstack(clear)))
            gallery, own, other = (
                model.transform(rows(part)).reshape(len(faces), -1, size)
                for part in (np.vstack(clear), held, probes)
            )
            for metric in METRICS:
                # Each training face is looked up, occluded, among the others.
                validation = np.mean(
                    [
                        accuracy(np.delete(gallery, i, 1), own[:, 3 * i : 3 * i + 3], metric)
                        for i in range(gallery.shape[1])
                    ]
                )
                scores = validation, accuracy(gallery, other, metric), getattr(model, "weight", 0)
                results.setdefault((metric, name), []).append(scores)
    return {key: max(scores, key=lambda score: score[0])[1:] for key, scores in results.items()}


def main():
    from matplotlib import pyplot as plt

    people = sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())
    faces = [[Image.open(path).reduce(3) for path in sorted(who.iterdir())] for who in people]
    faces = np.array(faces, np.float32) / 255
    figure, axes = plt.subplots(1, len(SIZES), figsize=(8, 2.4), layout="constrained", sharey=True)
    for axis, size in zip(axes, SIZES, strict=True):
        runs = [compare(faces, size, np.random.default_rng(seed)) for seed in range(3)]
        for key in sorted(runs[0]):
            scores, weights = np.transpose([run[key] for run in runs])
            print(size, *key, f"{scores.mean():.1%} ± {scores.std():.1%}, weights", weights)
        names = list(models(faces.shape[2:], size))
        for shift, metric in zip((-0.2, 0.2), METRICS, strict=True):
            means = [100 * np.mean([run[metric, name][0] for run in runs]) for name in names]
            axis.barh(np.arange(len(names)) + shift, means, 0.4, label=metric)
        axis.set(title=f"{size} atoms", xlabel="Recognised (%)", xlim=(0, 100))
        axis.set_yticks(range(len(names)), names)
    axes[0].legend()
    figure.savefig(sys.argv[2] if sys.argv[2:] else "docs/occluded_faces.png", dpi=80)


if __name__ == "__main__":
    main()
