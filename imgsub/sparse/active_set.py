"""An orthonormal basis of the atoms in use, shared by matching pursuit and the lasso path.

A vector is never held by its features. It is a row of inner products with all `width` atoms,
followed by one *slot* for each atom in use, holding that atom's coefficient in the vector. Both
parts change linearly, so one vectorised sweep updates correlations and coefficients together, and
no triangular system is ever solved. Missing entries change only where Gram rows come from.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.dense import multiply
from imgsub.runtime.jit import inline
from imgsub.runtime.simd import (
    WIDE,
    Vector,
    aligned_zeros,
    at,
    bits,
    full,
    load,
    lowest_bit,
    round_up,
    store,
)
from imgsub.sparse.coding import Codes, Dictionary, Mask

#: Signals whose correlations with the atoms are computed in one product.
PANEL = 32


class ActiveSet(NamedTuple):
    """One thread's scratch space for coding signals one after another."""

    columns: Floats
    gram: Floats
    lengths: Floats  # each atom's squared length
    floors: Floats  # an atom with less than this outside the span counts as inside it
    outside: Floats  # each atom's squared distance from the span
    members: NDArray[np.int32]  # the atom in each slot
    basis: Floats
    residual: Floats  # its slots hold minus the code
    scores: Floats
    panel: Floats
    correlations: Floats
    tiny: float  # safe to divide by
    tolerance: float  # the floors over the lengths
    known: Mask  # for each signal, or empty if nothing is missing
    seen: NDArray[np.int32]  # how many features the current signal has, and then which

    @classmethod
    def room_for(
        cls, signals: Floats, dictionary: Dictionary, most_atoms: int, known: Mask | None
    ) -> Self:
        """Room for codes of up to `most_atoms` atoms."""
        gram, dtype = dictionary.gram, dictionary.gram.dtype
        length = len(gram) + round_up(most_atoms)
        tolerance = 2e-5 if dtype == np.float32 else 1e-12
        if known is None and not gram.size:
            known = np.ones(signals.shape, bool)
        # With `known`, each signal sets the lengths anew.
        lengths = gram.diagonal().copy() if known is None else np.zeros(len(gram), dtype)
        return cls(
            dictionary.columns,
            gram,
            lengths,
            floors=lengths * tolerance,
            outside=aligned_zeros((len(gram),), dtype),
            members=np.zeros(most_atoms, np.int32),
            basis=aligned_zeros((most_atoms, length), dtype),
            residual=aligned_zeros((length,), dtype),
            scores=aligned_zeros((length,), dtype),
            panel=np.zeros((PANEL, dictionary.n_features), dtype),
            correlations=aligned_zeros((PANEL, len(gram)), dtype),
            tiny=float(np.finfo(dtype).tiny) ** 0.7,
            tolerance=tolerance,
            known=np.zeros((0, 0), bool) if known is None else np.require(known, bool, ["C", "W"]),
            seen=np.zeros(dictionary.n_features + 1, np.int32),
        )


@inline
def begin(active: ActiveSet, signals: Floats, queue: NDArray[np.intp], turn: int) -> None:
    """Start on ``signals[queue[turn]]``, with no atom in use. Turns must come in order."""
    width, panel_row = len(active.gram), turn % PANEL
    if panel_row == 0:
        for row in range(min(PANEL, len(queue) - turn)):
            for feature in range(signals.shape[1]):
                active.panel[row, feature] = at(signals, (at(queue, turn + row), feature))
        multiply(active.panel, active.columns, active.correlations)
    if len(active.known):
        _restrict(active, at(queue, turn))
    for column in range(0, width, WIDE):
        store(active.residual, column, load(active.correlations, (panel_row, column), WIDE))
        store(active.outside, column, load(active.lengths, column, WIDE))
    for column in range(width, len(active.residual), WIDE):
        store(active.residual, column, full(active.residual, 0, WIDE))


@inline
def _restrict(active: ActiveSet, signal: int) -> None:
    """From now on, atoms have only the features that `signal` has."""
    count = 0
    for feature in range(active.known.shape[1]):
        active.seen[count + 1] = feature
        count += at(active.known, (signal, feature))
    active.seen[0] = count
    for column in range(0, len(active.gram), WIDE):
        squares = full(active.gram, 0, WIDE)
        for index in range(count):
            values = load(active.columns, (at(active.seen, index + 1), column), WIDE)
            squares += values * values
        store(active.lengths, column, squares)
        store(active.floors, column, squares * active.tolerance)


@inline
def _gram_row(active: ActiveSet, atom: int, column: int) -> Vector:
    if not len(active.known):
        return load(active.gram, (atom, column), WIDE)
    products = full(active.gram, 0, WIDE)
    for index in range(at(active.seen, 0)):
        feature = at(active.seen, index + 1)
        products += load(active.columns, (feature, column), WIDE) * at(
            active.columns, (feature, atom)
        )
    return products


@inline
def add_atom(active: ActiveSet, size: int, atom: int) -> None:
    """Make row `size` of the basis from the part of `atom` that is outside the span."""
    basis, width = active.basis, len(active.gram)
    scale = 1 / math.sqrt(at(active.outside, atom))
    for column in range(0, basis.shape[1], WIDE):
        part = _gram_row(active, atom, column) if column < width else full(basis, 0, WIDE)
        for row in range(size if column < width + size else 0):
            part -= load(basis, (row, column), WIDE) * at(basis, (row, atom))
        part *= scale
        store(basis, (size, column), part)
        if column < width:
            store(active.outside, column, load(active.outside, column, WIDE) - part * part)
    basis[size, width + size] = scale
    active.outside[atom] = 0
    active.members[size] = atom


@inline
def isolate_slot(active: ActiveSet, size: int, slot: int) -> None:
    """Rotate the basis until only its last row involves the atom in `slot`, and drop that row."""
    basis, width, last = active.basis, len(active.gram), size - 1
    for row in range(last):
        here, there = at(basis, (row, width + slot)), at(basis, (last, width + slot))
        if here != 0:
            scale = 1 / math.sqrt(here * here + there * there)
            cosine, sine = there * scale, here * scale
            for column in range(0, width + size, WIDE):
                upper, lower = load(basis, (row, column), WIDE), load(basis, (last, column), WIDE)
                store(basis, (row, column), upper * cosine - lower * sine)
                store(basis, (last, column), upper * sine + lower * cosine)
    for column in range(0, width, WIDE):
        part = load(basis, (last, column), WIDE)
        store(active.outside, column, load(active.outside, column, WIDE) + part * part)


@inline
def first_reaching(scores: Floats, top: float) -> int:
    """The first position whose score is `top`, which must be the largest."""
    for column in range(0, len(scores), WIDE):
        found = bits(load(scores, column, WIDE) >= top)
        if found:
            return column + int(lowest_bit(found))
    return 0


@inline
def write_code(active: ActiveSet, size: int, codes: Codes, entry: int) -> int:
    """Write the current code from position `entry` on, and return the position after it."""
    for slot in range(size):
        value = -at(active.residual, len(active.gram) + slot)
        if value != 0:
            codes.atoms[entry] = active.members[slot]
            codes.values[entry] = value
            entry += 1
    return entry
