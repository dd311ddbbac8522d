"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from imgsub.runtime.checks import Floats, Seed, finite_floats, whole_number
from imgsub.runtime.jit import jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import WIDE, at, full, load, store, total
from imgsub.sparse.coding import (
    MAX_ATOMS,
    Coder,
    Codes,
    Dictionary,
    checked_problem,
    encode,
    padded_rows,
    with_gaps_zeroed,
)
from imgsub.sparse.homotopy import Lasso

# After t steps, the batch of step s counts (s / t) to this power: early codes came from poor atoms.
_FORGETTING = 4
# Sweeps over the atoms for each batch; a third gains nothing.
_SWEEPS = 2
# An atom is dead once its share of the code energy is this far below the typical atom's.
_DEAD_SHARE = 1e-4
# Features that are known less often than this are not made up for in full.
_RAREST = 0.1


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
    X, known = with_gaps_zeroed(X, mask)
    signals = finite_floats("X", X, ndim=2)
    whole_number("batch_size", batch_size, 1)
    whole_number("n_steps", n_steps, 0)
    coder, generator = Lasso(weight), np.random.default_rng(rng)
    learner = OnlineLearner.from_signals(signals, n_atoms, rng=generator)
    for step in range(n_steps):
        rows = generator.choice(len(signals), min(batch_size, len(signals)), replace=False)
        learner.step(signals[rows], coder, mask=None if known is None else ~known[rows])
        if progress:
            progress((step + 1) / n_steps)
    return learner.atoms


def _unit_rows(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    # Just short of 1, so that rounding to float32 cannot leave the unit ball.
    lengths *= 1 + np.finfo(rows.dtype).eps
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), rows.dtype)


@dataclass
class OnlineLearner:
    """The whole state of a learning run: rebuilt from its fields, it resumes exactly.

    `code_gram` and `code_signal` are running sums of ``AᵀA`` and ``AᵀX`` over the batches so far.
    """

    atoms: Floats
    code_gram: Floats
    code_signal: Floats
    n_steps: int = 0

    @classmethod
    def from_atoms(cls, atoms: ArrayLike) -> Self:
        """Start from the given atoms, scaled to unit length."""
        start = _unit_rows(finite_floats("atoms", atoms, ndim=2))
        return cls(start, np.zeros((len(start),) * 2, start.dtype), np.zeros_like(start))

    @classmethod
    def from_signals(cls, X: ArrayLike, n_atoms: int, *, rng: Seed = 0) -> Self:
        """Start from random rows of `X`, and random directions where those are too few or zero."""
        signals, generator = finite_floats("X", X, ndim=2), np.random.default_rng(rng)
        if not signals.size:
            raise ValueError(f"X has shape {signals.shape}; it needs at least one signal")
        if whole_number("n_atoms", n_atoms, 1) > MAX_ATOMS:
            raise ValueError(f"n_atoms is {n_atoms}, above the limit of {MAX_ATOMS}")
        atoms = generator.standard_normal((n_atoms, signals.shape[1])).astype(signals.dtype)
        picked = signals[generator.choice(len(signals), min(n_atoms, len(signals)), replace=False)]
        picked = picked[picked.any(axis=1)]
        atoms[: len(picked)] = picked
        return cls.from_atoms(atoms)

    def step(self, batch: ArrayLike, coder: Coder, *, mask: ArrayLike | None = None) -> None:
        """Code one batch, fold it into the statistics, and update every atom."""
        batch, known = with_gaps_zeroed(batch, mask)
        signals, _ = checked_problem(batch, self.atoms)
        signals = signals.astype(self.atoms.dtype, copy=False)
        codes = encode(coder, signals, Dictionary(self.atoms), known)

        self.n_steps += 1
        memory = (1 - 1 / self.n_steps) ** _FORGETTING
        code_gram = self.code_gram * memory
        code_signal, atoms = padded_rows(self.code_signal * memory), padded_rows(self.atoms)
        padded_signals = padded_rows(signals)
        if known is not None:
            # Missing entries take their estimate. The errors at the others grow to make up for
            # them, so that on average the atoms move as they would with nothing missing.
            estimates, share = codes.decode(atoms), known.mean(axis=0, dtype=signals.dtype)
            padded_signals -= estimates
            padded_signals *= padded_rows(known / np.maximum(share, _RAREST))
            padded_signals += estimates
        _gather_statistics(codes, padded_signals, code_gram, code_signal)

        usage = code_gram.diagonal()
        dead = np.flatnonzero(usage <= _DEAD_SHARE * np.median(usage))
        # Until the batches have held a few signals for each atom, lack of use proves nothing.
        if len(dead) and self.n_steps * len(signals) >= 4 * len(atoms):
            errors = np.square(padded_signals - codes.decode(atoms)).sum(axis=1)
            worst = np.argsort(-errors, kind="stable")[: min(len(dead), np.count_nonzero(errors))]
            dead = dead[: len(worst)]
            atoms[dead] = _unit_rows(padded_signals[worst])
            code_gram[dead] = code_gram[:, dead] = code_signal[dead] = 0

        radius = 1 - 4 * float(np.finfo(atoms.dtype).eps)
        for _ in range(_SWEEPS):
            _update_atoms(atoms, code_gram, code_signal, radius, np.empty_like(atoms[0]))
        features = slice(signals.shape[1])
        self.atoms, self.code_signal = atoms[:, features].copy(), code_signal[:, features].copy()
        self.code_gram = code_gram


@jit
def _gather_statistics(
    codes: Codes, signals: Floats, code_gram: Floats, code_signal: Floats
) -> None:
    for signal in range(len(signals)):
        first, stop = codes.starts[signal], codes.starts[signal + 1]
        for entry in range(first, stop):
            atom, value = at(codes.atoms, entry), at(codes.values, entry)
            for other in range(first, stop):
                code_gram[atom, at(codes.atoms, other)] += value * at(codes.values, other)
            for column in range(0, signals.shape[1], WIDE):
                change = load(signals, (signal, column), WIDE) * value
                store(code_signal, (atom, column), load(code_signal, (atom, column), WIDE) + change)


@jit
def _update_atoms(
    atoms: Floats, code_gram: Floats, code_signal: Floats, radius: float, moved: Floats
) -> None:
    """One sweep of block-coordinate descent: each atom to its best place in the ball."""
    for atom in range(len(atoms)):
        usage = at(code_gram, (atom, atom))
        if usage <= 0:
            continue
        squares = full(atoms, 0, WIDE)
        for column in range(0, atoms.shape[1], WIDE):
            pull = load(code_signal, (atom, column), WIDE)
            for other in range(len(atoms)):
                pull -= load(atoms, (other, column), WIDE) * at(code_gram, (atom, other))
            part = load(atoms, (atom, column), WIDE) + pull / usage
            store(moved, column, part)
            squares += part * part
        shrink = radius / max(radius, math.sqrt(total(squares)))
        for column in range(0, atoms.shape[1], WIDE):
            store(atoms, (atom, column), load(moved, column, WIDE) * shrink)
