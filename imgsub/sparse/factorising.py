"""Whole runs of the online learner, under any penalties."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.runtime.checks import Floats, Seed, non_negative, whole_number
from imgsub.runtime.progress import Progress, ignore
from imgsub.runtime.threads import serial_blas
from imgsub.sparse.coding import Coder
from imgsub.sparse.factor import Factor
from imgsub.sparse.homotopy import Lasso
from imgsub.sparse.kmeans import Nearest, spread_centres
from imgsub.sparse.online import FREE, OnlineLearner
from imgsub.sparse.signals import Signals

# Momentum grows while the objective falls, and is cut when it rises (Ang and Gillis, 2019).
_MOMENTUM, _GROWTH, _CUT, _MOST_MOMENTUM = 0.5, 1.1, 1.5, 0.95
# The tolerance applies to the mean fall over this many steps.
_PATIENCE = 5
# Trying every swap of two atoms costs the cube of their number.
_MOST_TO_ARRANGE, _ARRANGE_EVERY, _SAMPLE = 32, 10, 256
# The first centres of k-means are chosen among this many batches.
_SEEDING = 10


def factorise(
    X: Any,
    n_atoms: int,
    *,
    codes: Factor | Coder = FREE,
    atoms: Factor = FREE,
    batch_size: int | None = None,
    n_steps: int = 200,
    tol: float = 1e-4,
    mask: ArrayLike | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> OnlineLearner:
    """Minimise the mean of ``½‖x − aD‖² + codes(a)`` over the rows of `X`, plus ``atoms(D)``.

    It takes `n_steps` random batches. Without `batch_size`, every step takes all rows and improves
    on their earlier codes, until the objective falls by less than `tol` of itself in a step.
    K-means then stops once no row changes its centre; other coders take all the steps.

    >>> from imgsub.prox import NonNegative
    >>> parts = Factor(NonNegative())
    >>> factorise([[3, 4], [6, 8]], 1, codes=parts, atoms=parts).atoms.round(3)
    array([[0.6, 0.8]])
    """
    signals, generator = Signals.checked(X, mask), np.random.default_rng(rng)
    whole_number("n_steps", n_steps, 0)
    non_negative("tol", tol)
    size = len(signals) if batch_size is None else whole_number("batch_size", batch_size, 1)
    learner, report = (
        OnlineLearner.from_signals(signals, n_atoms, rng=generator, atoms=atoms),
        progress or ignore,
    )
    with serial_blas():
        if batch_size is None and isinstance(codes, Factor):
            _alternate(learner, signals, codes, atoms, n_steps, tol, report)
            report(1.0)
            return learner
        if isinstance(codes, Nearest) and atoms.bound == math.inf and not atoms.is_set:
            sample = _drawn(signals, _SEEDING * max(size, n_atoms), generator)
            learner.atoms = spread_centres(sample, n_atoms, generator)
        last = None
        for step in range(n_steps):
            batch = signals if batch_size is None else _drawn(signals, size, generator)
            found = learner.step(batch, codes, atoms=atoms, forget=batch_size is None)
            if isinstance(found, np.ndarray):
                assert isinstance(codes, Factor)
                _arrange(learner, found, codes)
            elif isinstance(codes, Nearest) and batch_size is None and signals.known is None:
                if last is not None and np.array_equal(found.atoms, last) and not atoms.shrinks:
                    report(1.0)
                    break
                last = found.atoms
            report((step + 1) / n_steps)
    return learner


def _drawn(signals: Signals, count: int, generator: np.random.Generator) -> Signals:
    return signals[generator.choice(len(signals), min(count, len(signals)), replace=False)]


def learn_dictionary(
    X: ArrayLike,
    n_atoms: int,
    *,
    weight: float,
    batch_size: int = 512,
    n_steps: int = 200,
    mask: ArrayLike | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Floats:
    """Learn atoms of norm at most 1 that minimise the mean of ``½‖x − aD‖² + weight·‖a‖₁``.

    It starts from random rows of `X` and takes `n_steps` batches of `batch_size` rows. To stream,
    pause or resume, use `OnlineLearner`. Entries where `mask` is nonzero are missing.

    >>> X = np.tile([[3.0, 4.0], [-6.0, -8.0]], (50, 1))
    >>> abs(learn_dictionary(X, 1, weight=0.1, n_steps=5)).round(3)
    array([[0.6, 0.8]])
    """
    if np.ndim(X) != 2:
        raise ValueError(f"X must be a dense array with 2 axes, but its shape is {np.shape(X)}")
    return factorise(
        X,
        n_atoms,
        codes=Lasso(weight),
        batch_size=whole_number("batch_size", batch_size, 1),
        n_steps=n_steps,
        mask=mask,
        rng=rng,
        progress=progress,
    ).atoms


def _arrange(learner: OnlineLearner, codes: Floats, factor: Factor) -> list[int] | None:
    """Now and then, swap atoms while that lowers the codes' penalty; return any new order.

    Descent alone seldom moves an atom to another place in a tree or on a grid.
    """
    count, is_structured = codes.shape[1], factor.l1 is None and factor.shrinks
    if not is_structured or count > _MOST_TO_ARRANGE or learner.n_steps % _ARRANGE_EVERY:
        return None
    sample, order = codes[:: -(-len(codes) // _SAMPLE)], list(range(count))
    least, before = factor.cost(sample), math.inf
    while least < before:
        before = least
        for first, second in itertools.combinations(range(count), 2):
            trial = order.copy()
            trial[first], trial[second] = order[second], order[first]
            if (cost := factor.cost(sample.take(trial, axis=1))) < least * (1 - 1e-6):
                least, order = cost, trial
    if order == sorted(order):
        return None
    learner.atoms, learner.code_signal = learner.atoms[order], learner.code_signal[order]
    learner.code_gram = learner.code_gram[np.ix_(order, order)]
    return order


def _alternate(
    learner: OnlineLearner,
    signals: Signals,
    codes: Factor,
    atoms: Factor,
    n_steps: int,
    tol: float,
    progress: Progress,
) -> None:
    """Steps on all the rows, each from a little beyond where the last one ended."""
    energy, momentum, history = signals.energies().sum(), _MOMENTUM, [math.inf] * _PATIENCE
    last_atoms, last_codes, start = learner.atoms, None, None
    for step in range(n_steps):
        found = learner.step(signals, codes, atoms=atoms, start=start, forget=True)
        assert isinstance(found, np.ndarray)
        if (order := _arrange(learner, found, codes)) is not None:
            found, last_codes = found[:, order], None
        new = learner.atoms
        if signals.known is None:
            halfway = learner.code_gram @ new - 2 * learner.code_signal
            error = energy + np.vecdot(halfway, new).sum(dtype=float)
        else:
            error = signals.errors(found, new).sum()
        objective = (error / 2 + codes.cost(found)) / len(signals) + atoms.cost(new)
        recent = [*history[-_PATIENCE:], objective]
        if step == n_steps - 1 or max(recent) - min(recent) <= _PATIENCE * tol * abs(objective):
            return
        start = found
        if objective > history[-1]:
            momentum /= _CUT
        elif last_codes is not None:
            learner.atoms = new + momentum * (new - last_atoms)
            start = found + momentum * (found - last_codes)
            momentum = min(momentum * _GROWTH, _MOST_MOMENTUM)
            if atoms.positive:
                learner.atoms.clip(0, out=learner.atoms)
        history.append(objective)
        last_atoms, last_codes = new, found
        progress((step + 1) / n_steps)
