"""K-means as a factorisation: one-hot codes, and centres that start far apart."""

import math
from dataclasses import dataclass, replace

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.sparse.coding import Codes, Dictionary, Mask
from imgsub.sparse.factor import Factor
from imgsub.sparse.signals import Signals


@dataclass(frozen=True)
class Nearest:
    """The coder of k-means: a coefficient of 1 for the nearest atom."""

    def __call__(self, signals: Floats, dictionary: Dictionary, known: Mask | None = None) -> Codes:
        columns = dictionary.columns[:, : dictionary.n_atoms]
        # Far from the origin, the squares would round away the differences between atoms.
        middle = columns.mean(axis=1)
        columns, rows = columns - middle[:, None], Signals(signals, known).less(middle).values
        lengths = np.square(columns).sum(axis=0) if known is None else known @ np.square(columns)
        nearest = np.argmin(lengths - 2 * (rows @ columns), axis=1).astype(np.int32)
        return Codes(np.arange(len(signals) + 1), nearest, np.ones(len(signals), signals.dtype))


def as_centres(atoms: Factor) -> Factor:
    """With no default radius, as one-hot codes fix the scale."""
    return replace(atoms, radius=atoms.bound)


def spread_centres(signals: Signals, count: int, generator: np.random.Generator) -> Floats:
    """Rows drawn by their squared distance from earlier ones (Arthur and Vassilvitskii, 2007).

    Each is the best of a few draws. Missing entries count as their column's mean.
    """
    known = signals.known
    counts = len(signals) if known is None else known.sum(axis=0).clip(1)
    mean = signals.values.sum(axis=0, dtype=float) / counts
    rows = signals.astype(float).less(mean)
    energies, chosen = rows.energies(), []
    distances, chances = np.full(len(rows), np.inf), None
    for _ in range(count):
        draws = generator.choice(len(rows), 2 + int(2 * math.log(count)), p=chances)
        trials = energies + energies[draws, None] - 2 * rows.correlate(rows[draws].to_array())
        trials = trials.clip(0, distances)
        best = trials.sum(axis=1).argmin()
        distances = trials[best]
        chances = distances / distances.sum() if distances.any() else None
        chosen.append(draws[best])
    return np.asarray(rows[np.array(chosen)].to_array() + mean, signals.values.dtype)
