"""Codes under any penalty, for many signals at once."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.runtime.checks import Floats, finite_floats, non_negative, whole_number
from imgsub.runtime.threads import blocks, in_order, serial_blas
from imgsub.sparse.coding import check_features, sparse_codes
from imgsub.sparse.factor import Factor, descend, within
from imgsub.sparse.homotopy import Lasso
from imgsub.sparse.signals import Signals

_BLOCK = 256
# Learning needs only rough codes: sweeps from earlier codes and from zero, or proximal steps.
_WARM_SWEEPS, _COLD_SWEEPS = 3, 20
_WARM_STEPS, _COLD_STEPS, _ROUGH = 15, 48, 2e-3


def penalised_codes(
    X: Any,
    D: ArrayLike,
    penalty: Any,
    weight: float = 1.0,
    *,
    mask: ArrayLike | None = None,
    tol: float = 1e-6,
    max_iter: int = 2000,
) -> Floats:
    """For each row x of `X`, the code a that minimises ``½‖x − aD‖² + weight·penalty(a)``.

    `X` may be sparse. Entries where `mask` is nonzero are missing. Each code stops by itself, once
    a step moves it by less than `tol` of its length, or after `max_iter` steps.

    >>> from imgsub.prox import TreeL2
    >>> penalised_codes([[3, 5, 0.5]], np.eye(3), TreeL2([-1, 0, 0]))
    array([[2.4, 3.2, 0. ]])
    """
    signals, factor = Signals.checked(X, mask), Factor(penalty, weight)
    atoms = finite_floats("D", D, ndim=2).astype(signals.values.dtype)
    check_features(signals.values.shape, atoms.shape)
    non_negative("tol", tol)
    whole_number("max_iter", max_iter, 1)
    with serial_blas():
        if lasso := exact_coder(factor, signals):
            return sparse_codes(lasso, signals.values, atoms, signals.known).toarray()
        if factor.l1 == 0 and not factor.positive and signals.known is None:
            cutoff = max(atoms.shape) * float(np.finfo(atoms.dtype).eps)
            return signals.correlate(np.linalg.pinv(atoms, cutoff).T).T
        return _proximal_codes(factor, signals, atoms, None, tol, max_iter)


def exact_coder(factor: Factor, signals: Signals) -> Lasso | None:
    """The lasso, where it can stand in for `factor`."""
    fits = signals.is_dense and not factor.positive and math.isinf(factor.bound)
    return Lasso(factor.l1) if fits and factor.l1 else None


def rough_codes(factor: Factor, signals: Signals, atoms: Floats, start: Floats | None) -> Floats:
    """Codes that are good enough to learn from, and better than `start`."""
    if factor.l1 is None or signals.known is not None:
        steps = _COLD_STEPS if start is None else _WARM_STEPS
        return _proximal_codes(factor, signals, atoms, start, _ROUGH if start is None else 0, steps)
    cross, radius = signals.correlate(atoms), factor.bound * math.sqrt(len(signals))
    rows, sweeps = (
        (np.zeros_like(cross), _COLD_SWEEPS) if start is None else (start.T, _WARM_SWEEPS)
    )
    gram = atoms @ atoms.T

    def improve(part: slice) -> Floats:
        return descend(
            rows[:, part], gram, cross[:, part], factor, scale=1, radius=radius, sweeps=sweeps
        )

    return np.hstack(list(in_order(improve, _parts(factor, len(signals), 8 * _BLOCK)))).T


def _parts(factor: Factor, count: int, size: int) -> list[slice]:
    # A radius ties the signals of a batch together.
    return (blocks(count, size) if math.isinf(factor.bound) else []) or [slice(None)]


def _proximal_codes(
    factor: Factor, signals: Signals, atoms: Floats, start: Floats | None, tol: float, max_iter: int
) -> Floats:
    """FISTA, in which each signal restarts and stops by itself."""
    is_shared, blank = getattr(factor.inner, "shared", 1) > 1, np.zeros((1, len(atoms)))
    if factor.l1 is None and (is_shared or not np.ndim(factor.inner.value(blank))):
        name = type(factor.inner).__name__
        raise ValueError(f"the penalty {name} would tie signals together; use it on the atoms")
    # Among far more atoms than features, two thin products cost less than one with their Gram.
    by_gram = len(atoms) <= 4 * atoms.shape[1]
    gram = atoms @ atoms.T if by_gram else atoms.T @ atoms
    step = 1 / (float(np.linalg.eigvalsh(gram)[-1]) or 1.0)
    scaled_atoms, transition = step * atoms, np.eye(len(gram), dtype=gram.dtype) - step * gram
    radius = factor.bound * math.sqrt(len(signals))

    def solve(part: slice) -> Floats:
        pull, known = signals[part].correlate(scaled_atoms).T.copy(), signals[part].known
        codes = np.zeros_like(pull) if start is None else start[part].copy()
        done, left, ahead = codes.copy(), np.arange(len(codes)), codes
        age = np.zeros(len(codes), codes.dtype)
        for turn in range(max_iter):
            if known is None and by_gram:
                new: Floats = ahead @ transition + pull
            else:
                fitted = ahead @ atoms if known is None else ahead @ atoms * known
                new = ahead - fitted @ scaled_atoms.T + pull
            if hasattr(factor.inner, "curvature"):
                new = new.clip(0) if factor.positive else new
                new /= 1 + step * factor.weight * factor.inner.curvature(ahead if turn else new)
            elif factor.penalty is not None:
                new = factor.penalty.prox(new, step * factor.weight)
            new = within(new.T, radius).T
            stride, change = new - ahead, new - codes
            age = (age + 1) * (np.vecdot(stride, change) > 0)
            codes, ahead = new, new + (age / (age + 3))[:, None] * change
            if turn % 8 == 7:
                moving = np.vecdot(stride, stride) > tol**2 * np.vecdot(new, new)
                if not moving.any():
                    break
                if math.isinf(radius):
                    done[left] = codes
                    left, codes, ahead, age, pull = (
                        array[moving] for array in (left, codes, ahead, age, pull)
                    )
                    known = None if known is None else known[moving]
        done[left] = codes
        return done

    return np.vstack(list(in_order(solve, _parts(factor, len(signals), _BLOCK))))
