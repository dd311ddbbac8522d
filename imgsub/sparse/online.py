"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010)."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from imgsub.runtime.checks import Floats, Seed, finite_floats, whole_number
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import WIDE, at, load, store
from imgsub.runtime.threads import serial_blas
from imgsub.sparse.coding import (
    MAX_ATOMS,
    Coder,
    Codes,
    Dictionary,
    check_features,
    checked_problem,
    encode,
    padded_rows,
)
from imgsub.sparse.factor import Factor, descend
from imgsub.sparse.kmeans import Nearest, as_centres
from imgsub.sparse.penalised import exact_coder, rough_codes
from imgsub.sparse.signals import Signals

#: A factor without a penalty.
FREE = Factor()

# After t steps, the batch of step s counts (s / t) to this power: early codes came from poor atoms.
_FORGETTING = 4
# Sweeps over the atoms for each batch; a third gains nothing.
_SWEEPS = 2
# An atom is dead once its share of the code energy is this far below the typical atom's.
_DEAD_SHARE = 1e-4
# Features that are known less often than this are not made up for in full.
_RAREST = 0.1
_FAINT = 1e-3


def _unit_rows(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    # Just short of 1, so that rounding to float32 cannot leave the unit ball.
    lengths *= 1 + np.finfo(rows.dtype).eps
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), rows.dtype)


@dataclass
class OnlineLearner:
    """The whole state of a learning run: rebuilt from its fields, it resumes exactly.

    `code_gram` and `code_signal` are running sums of ``AᵀA`` and ``AᵀX`` over the batches so far,
    and `n_signals` is that of their sizes.
    """

    atoms: Floats
    code_gram: Floats
    code_signal: Floats
    n_steps: int = 0
    n_signals: float = 0.0

    @classmethod
    def from_atoms(cls, atoms: ArrayLike) -> Self:
        """Start from the given atoms, scaled to unit length."""
        start = _unit_rows(finite_floats("atoms", atoms, ndim=2))
        return cls(start, np.zeros((len(start),) * 2, start.dtype), np.zeros_like(start))

    @classmethod
    def from_signals(cls, X: Any, n_atoms: int, *, rng: Seed = 0, atoms: Factor = FREE) -> Self:
        """Start from random rows of `X`, and random directions where those are too few or zero."""
        signals, generator = Signals.checked(X), np.random.default_rng(rng)
        shape, dtype = signals.values.shape, signals.values.dtype
        if not all(shape):
            raise ValueError(f"X has shape {shape}; it needs at least one signal")
        if whole_number("n_atoms", n_atoms, 1) > MAX_ATOMS:
            raise ValueError(f"n_atoms is {n_atoms}, above the limit of {MAX_ATOMS}")
        start = generator.standard_normal((n_atoms, shape[1])).astype(dtype)
        picked = signals[
            generator.choice(shape[0], min(n_atoms, shape[0]), replace=False)
        ].to_array()
        picked = picked[picked.any(axis=1)]
        start[: len(picked)] = picked
        learner = cls.from_atoms(np.abs(start) if atoms.positive else start)
        if atoms.shrinks:
            # Small enough for the codes to fill their ball: else the first shrinking takes all.
            learner.atoms *= math.sqrt(max(signals.energies().mean(), 0) / n_atoms) / 2 or 1
        elif atoms.is_set:
            learner.atoms = atoms.penalty.prox(learner.atoms, 1.0)
        elif atoms.radius == math.inf:
            learner.atoms[: len(picked)] = picked
        return learner

    def step(
        self,
        batch: Any,
        coder: Coder | Factor,
        *,
        atoms: Factor = FREE,
        mask: ArrayLike | None = None,
        start: Floats | None = None,
        forget: bool = False,
    ) -> Codes | Floats:
        """Code one batch, fold it into the statistics, update every atom, and return the codes.

        With a `Factor` as coder, the batch may be sparse, and `start` may hold its earlier codes.
        If every batch is the whole of the data, `forget` the ones before.
        """
        signals = Signals.checked(batch, mask).astype(self.atoms.dtype)
        # A centre with a single signal is alive, however large the other clusters are.
        is_kmeans = isinstance(coder, Nearest)
        atoms, least = (as_centres(atoms), 0) if is_kmeans else (atoms.as_atoms(), _DEAD_SHARE)
        check_features(signals.values.shape, self.atoms.shape)
        if isinstance(coder, Factor):
            coder = coder.as_codes(atoms)
            coder = coder if forget or start is not None else exact_coder(coder, signals) or coder
        memory = 0.0 if forget else (1 - 1 / (int(self.n_steps) + 1)) ** _FORGETTING
        gram, cross = self.code_gram * memory, self.code_signal * memory
        codes: Codes | Floats
        with serial_blas() if isinstance(coder, Factor) or atoms.l1 is None else nullcontext():
            if isinstance(coder, Factor):
                probes = self._probes(signals) if atoms.shrinks and start is None else self.atoms
                codes = rough_codes(coder, signals, probes, start)
                if signals.known is not None:
                    signals = _completed(signals, codes @ self.atoms, forget)
                gram += codes.T @ codes
                cross += signals.gather(codes)
            else:
                signals = Signals(signals.to_array(), signals.known)
                checked_problem(signals.values, self.atoms)
                codes = encode(coder, signals.values, Dictionary(self.atoms), signals.known)
                if signals.known is not None:
                    signals = _completed(signals, self._decode(codes), forget)
                cross = padded_rows(cross)
                _gather_statistics(codes, padded_rows(signals.values), gram, cross)
                cross = cross[:, : self.atoms.shape[1]].copy()
            count = float(self.n_signals) * memory + len(signals)
            rows = self.atoms
            if not atoms.shrinks:
                rows = self._revived(signals, codes, atoms, gram, cross, least)
            self.atoms = descend(
                rows, gram, cross, atoms, scale=count, radius=atoms.bound, sweeps=_SWEEPS
            )
        self.code_gram, self.code_signal = gram, cross
        self.n_steps, self.n_signals = int(self.n_steps) + 1, count
        return codes

    def _probes(self, signals: Signals) -> Floats:
        """Faint signals in place of atoms that a penalty has zeroed, so that they may return."""
        probes, gone = self.atoms.copy(), np.flatnonzero(~self.atoms.any(axis=1))
        probes[gone] = _FAINT * signals[gone % len(signals)].to_array()
        return probes

    def _decode(self, codes: Codes) -> Floats:
        return codes.decode(padded_rows(self.atoms))[:, : self.atoms.shape[1]]

    def _revived(
        self,
        signals: Signals,
        codes: Codes | Floats,
        atoms: Factor,
        gram: Floats,
        cross: Floats,
        least: float,
    ) -> Floats:
        """The atoms, with the signals coded worst in place of dead ones, whose sums are cleared."""
        usage = gram.diagonal()
        dead = np.flatnonzero(usage <= least * np.median(usage))
        # Until the batches have held a few signals for each atom, lack of use proves nothing.
        if not len(dead) or (self.n_steps + 1) * len(signals) < 4 * len(self.atoms):
            return self.atoms
        if isinstance(codes, Codes):
            errors = np.square(padded_rows(signals.values - self._decode(codes))).sum(axis=1)
        else:
            errors = signals.errors(codes, self.atoms)
        worst = np.argsort(-errors, kind="stable")[: min(len(dead), np.count_nonzero(errors))]
        dead, fresh, rows = dead[: len(worst)], signals[worst].to_array(), self.atoms.copy()
        if atoms.is_set:
            rows[dead] = atoms.penalty.prox(fresh, 1.0)
        else:
            fresh = fresh.clip(0) if atoms.positive else fresh
            rows[dead] = fresh if math.isinf(atoms.bound) else _unit_rows(fresh) * atoms.bound
        gram[dead] = gram[:, dead] = cross[dead] = 0
        return rows


def _completed(signals: Signals, estimates: Floats, is_whole: bool) -> Signals:
    """Missing entries take their estimate.

    In a random batch, the errors at the others grow to make up for them, so that on average the
    atoms move as they would with nothing missing.
    """
    assert signals.known is not None
    share = 1 if is_whole else signals.known.mean(axis=0, dtype=estimates.dtype).clip(_RAREST)
    return Signals(
        (signals.values - estimates) * (signals.known / np.asarray(share, estimates.dtype))
        + estimates
    )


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
