"""Order-recursive orthogonal matching pursuit."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, non_negative, whole_number
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import WIDE, at, full, largest, load, maximum, select, store
from imgsub.sparse.active_set import ActiveSet, add_atom, begin, first_reaching, write_code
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


def omp(
    X: ArrayLike,
    D: ArrayLike,
    *,
    n_nonzero: int | None = None,
    max_residual: float | None = None,
    mask: ArrayLike | None = None,
) -> "csr_array":
    """Code each row x of `X` greedily on the rows of `D`, which may have any lengths.

    Each step adds the atom that leaves the smallest ``‖x − aD‖²`` once all coefficients are
    refitted (Cotter et al., 1999). It stops at `n_nonzero` atoms, when that *squared* norm is at
    most `max_residual`, or when no atom helps. Give either limit or both. Entries where `mask` is
    nonzero are missing, and left out of the norm.

    >>> omp([[3, 0, 1]], np.eye(3), n_nonzero=1).toarray()
    array([[3., 0., 0.]])
    """
    X, known = with_gaps_zeroed(X, mask)
    signals, atoms = checked_problem(X, D)
    coder = Pursuit(n_nonzero, max_residual)
    return sparse_codes(coder, signals, atoms, known)


@dataclass(frozen=True)
class Pursuit:
    """The coder behind `omp`."""

    n_nonzero: int | None = None
    max_residual: float | None = None

    def __post_init__(self) -> None:
        if self.n_nonzero is None and self.max_residual is None:
            raise ValueError("give n_nonzero, max_residual or both, to say when coding stops")
        if self.n_nonzero is not None:
            whole_number("n_nonzero", self.n_nonzero, 0)
        if self.max_residual is not None:
            non_negative("max_residual", self.max_residual)

    def __call__(self, signals: Floats, dictionary: Dictionary, known: Mask | None = None) -> Codes:
        most_atoms = min(dictionary.n_atoms, dictionary.n_features)
        if self.n_nonzero is not None:
            most_atoms = min(most_atoms, self.n_nonzero)
        energies = np.einsum("ij,ij->i", signals, signals)
        bound = float(self.max_residual or 0)
        wanted = np.flatnonzero(energies > bound)
        active = ActiveSet.room_for(signals, dictionary, most_atoms, known)
        codes = Codes.room_for(signals, most_atoms)
        # A gain this far below the signal's energy is rounding error.
        resolution = float(30 * np.finfo(signals.dtype).eps) ** 2
        _pursue(signals, energies, wanted, bound, resolution, active, codes)
        np.maximum.accumulate(codes.starts, out=codes.starts)
        return codes.trimmed()


@jit
def _pursue(
    signals: Floats,
    energies: Floats,
    wanted: NDArray[np.intp],
    bound: float,
    resolution: float,
    active: ActiveSet,
    codes: Codes,
) -> None:
    residual, width, entry = active.residual, len(active.gram), 0
    for turn in range(len(wanted)):
        begin(active, signals, wanted, turn)
        energy = left = float(energies[wanted[turn]])
        size = 0
        while size < len(active.members) and (left > bound or bound == 0):
            best = full(residual, 0, WIDE)
            for column in range(0, width, WIDE):
                overlap, outside = load(residual, column, WIDE), load(active.outside, column, WIDE)
                usable = outside > load(active.floors, column, WIDE)
                gains = select(usable, overlap * overlap / outside, 0)
                store(active.scores, column, gains)
                best = maximum(gains, best)
            gain = largest(best)
            if gain <= resolution * energy:
                break
            atom = first_reaching(active.scores, gain)
            step = at(residual, atom) / math.sqrt(at(active.outside, atom))
            add_atom(active, size, atom)
            for column in range(0, width + size + 1, WIDE):
                change = load(active.basis, (size, column), WIDE) * step
                store(residual, column, load(residual, column, WIDE) - change)
            left -= gain
            size += 1
        entry = write_code(active, size, codes, entry)
        codes.starts[wanted[turn] + 1] = entry
