"""The lasso, solved exactly by following its path (Osborne et al., 2000; Efron et al., 2004)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, non_negative
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import WIDE, aligned_zeros, at, full, largest, load, maximum, select, store
from imgsub.sparse.active_set import (
    ActiveSet,
    add_atom,
    begin,
    first_reaching,
    isolate_slot,
    write_code,
)
from imgsub.sparse.coding import (
    Codes,
    Dictionary,
    Mask,
    checked_problem,
    sparse_codes,
    with_gaps_zeroed,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def lasso(
    X: ArrayLike, D: ArrayLike, weight: float, *, mask: ArrayLike | None = None
) -> "csr_array":
    """For each row x of `X`, the code a that minimises ``½‖x − aD‖² + weight·‖a‖₁``.

    Entries where `mask` is nonzero are missing, and left out of the norm.

    >>> lasso([[3, -1, 0]], np.eye(3), 1).toarray()
    array([[2., 0., 0.]])
    """
    X, known = with_gaps_zeroed(X, mask)
    signals, atoms = checked_problem(X, D)
    return sparse_codes(Lasso(weight), signals, atoms, known)


@dataclass(frozen=True)
class Lasso:
    """The coder behind `lasso`."""

    weight: float

    def __post_init__(self) -> None:
        non_negative("weight", self.weight)

    def __call__(self, signals: Floats, dictionary: Dictionary, known: Mask | None = None) -> Codes:
        most_atoms = min(dictionary.n_atoms, dictionary.n_features)
        active = ActiveSet.room_for(signals, dictionary, most_atoms, known)
        direction, signs = aligned_zeros((2, len(active.residual)), signals.dtype)
        codes = Codes.room_for(signals, most_atoms)
        slack = float(32 * np.finfo(signals.dtype).eps)
        weight, queue = float(self.weight), np.arange(len(signals))
        _code_all(signals, weight, slack, queue, active, direction, signs, codes)
        return codes.trimmed()


@jit
def _code_all(
    signals: Floats,
    weight: float,
    slack: float,
    queue: NDArray[np.intp],
    active: ActiveSet,
    direction: Floats,
    signs: Floats,
    codes: Codes,
) -> None:
    for signal in range(len(signals)):
        begin(active, signals, queue, signal)
        size = _follow_path(weight, slack, active, direction, signs)
        codes.starts[signal + 1] = write_code(active, size, codes, codes.starts[signal])


@inline
def _follow_path(
    weight: float, slack: float, active: ActiveSet, direction: Floats, signs: Floats
) -> int:
    """Lower the penalty from where the code is zero to `weight`; return the atoms in use.

    The residual moves along `direction`, whose inner product with each atom in use is that atom's
    sign, until another atom is as correlated as they are or a coefficient reaches zero.
    """
    residual, width, size = active.residual, len(active.gram), 0
    peak = full(residual, 0, WIDE)
    for column in range(0, len(residual), WIDE):
        overlap = load(residual, column, WIDE)
        peak = maximum(maximum(overlap, 0 - overlap), peak)
        store(direction, column, full(residual, 0, WIDE))
        store(signs, column, full(residual, 0, WIDE))
    level = float(largest(peak))

    # Paths have a few events for each slot; the cap only rules out cycling on rounded ties.
    for _ in range(100 * len(active.members)):
        if level <= weight:
            break
        rate = _score_events(level, slack, active, size, direction, signs)
        arrives = rate * (level - weight) <= 1 + slack
        step = level - weight if arrives else 1 / rate
        for column in range(0, width + size, WIDE):
            change = load(direction, column, WIDE) * step
            store(residual, column, load(residual, column, WIDE) - change)
        level -= step
        if arrives:
            break
        event = first_reaching(active.scores, rate)
        if event < width:
            sign = 1.0 if at(residual, event) > 0 else -1.0
            add_atom(active, size, event)
            _turn(active, size, direction, event, sign)
            signs[width + size] = sign
            size += 1
        else:
            isolate_slot(active, size, event - width)
            size -= 1
            _turn(active, size, direction, event, 0.0)
            active.members[event - width] = active.members[size]
            for row in range(size):
                _move(active.basis[row], width + size, event)
            _move(residual, width + size, event)
            _move(direction, width + size, event)
            _move(signs, width + size, event)
    return size


@inline
def _score_events(
    level: float, slack: float, active: ActiveSet, size: int, direction: Floats, signs: Floats
) -> float:
    """Score each atom's entry and each slot's exit by 1 / (the step to it); return the best."""
    residual, width = active.residual, len(active.gram)
    best, tiny = full(residual, 0, WIDE), full(residual, active.tiny, WIDE)
    may_enter = 1.0 if size < len(active.members) else 0.0
    for column in range(0, width + size, WIDE):
        value, slope = load(residual, column, WIDE), load(direction, column, WIDE)
        if column < width:
            rising = (1 - slack - slope) / maximum(level - value, tiny)
            falling = (1 - slack + slope) / maximum(level + value, tiny)
            usable = load(active.outside, column, WIDE) * may_enter > load(
                active.floors, column, WIDE
            )
            rates = select(usable, maximum(rising, falling), 0)
        else:
            against = 0 - load(signs, column, WIDE)
            rates = against * slope / maximum(against * value, tiny)
        store(active.scores, column, rates)
        best = maximum(rates, best)
    return float(largest(best))


@inline
def _turn(active: ActiveSet, row: int, direction: Floats, position: int, target: float) -> None:
    """Add to `direction` the multiple of a basis row that brings one entry to `target`."""
    amount = (target - at(direction, position)) / at(active.basis, (row, position))
    for column in range(0, len(active.gram) + row + 1, WIDE):
        change = load(active.basis, (row, column), WIDE) * amount
        store(direction, column, load(direction, column, WIDE) + change)


@inline
def _move(values: Floats, source: int, target: int) -> None:
    values[target] = values[source]
    values[source] = 0
