"""What every coder takes and gives, and the loop that spreads signals over threads."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, finite_floats, real_array
from imgsub.runtime.dense import multiply
from imgsub.runtime.jit import jit
from imgsub.runtime.missing import masked_entries
from imgsub.runtime.simd import WIDE, aligned_zeros, at, full, load, round_up, store
from imgsub.runtime.threads import blocks, in_order

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Mask = NDArray[np.bool_]

#: The Gram matrix of this many atoms takes 8 GB in float64.
MAX_ATOMS = 32768


def padded_rows(matrix: Floats) -> Floats:
    """An aligned copy with zero columns added, so that its rows hold whole vectors."""
    padded = aligned_zeros((len(matrix), round_up(matrix.shape[1])), matrix.dtype)
    padded[:, : matrix.shape[1]] = matrix
    return padded


class Dictionary:
    """Atoms, laid out for coding many signals, with their Gram matrix.

    Without it, coders compute the rows that they need, and give the same codes.
    """

    def __init__(self, atoms: Floats, *, with_gram: bool = True) -> None:
        self.n_atoms, self.n_features = atoms.shape
        width = round_up(self.n_atoms)
        # Rows that lie a power of two apart would evict each other from the cache.
        self.columns = aligned_zeros((self.n_features, width + 16), atoms.dtype)
        self.columns[:, : self.n_atoms] = atoms.T
        rows = np.zeros((width, self.n_features), atoms.dtype)
        rows[: self.n_atoms] = atoms
        self.gram = aligned_zeros((width, width if with_gram else 0), atoms.dtype)
        multiply(rows, self.columns, self.gram)


class Codes(NamedTuple):
    """Sparse codes as compressed rows: signal i uses ``atoms[starts[i]:starts[i + 1]]``."""

    starts: NDArray[np.int64]
    atoms: NDArray[np.int32]
    values: Floats

    @classmethod
    def room_for(cls, signals: Floats, most_atoms: int) -> Self:
        """Blank codes for a kernel to fill."""
        size = len(signals) * most_atoms
        starts = np.zeros(len(signals) + 1, np.int64)
        return cls(starts, np.empty(size, np.int32), np.empty(size, signals.dtype))

    def trimmed(self) -> "Codes":
        """The same codes without the room that was left unused."""
        used = self.starts[-1]
        return Codes(self.starts, self.atoms[:used].copy(), self.values[:used].copy())

    @classmethod
    def joined(cls, parts: Sequence["Codes"]) -> Self:
        """The codes of several runs of signals, one after another."""
        counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        atoms = np.concatenate([part.atoms for part in parts])
        return cls(np.cumsum(counts), atoms, np.concatenate([part.values for part in parts]))

    def decode(self, atoms: Floats) -> Floats:
        """``codes @ atoms``, for atoms from `padded_rows`."""
        signals = np.empty((len(self.starts) - 1, atoms.shape[1]), atoms.dtype)
        _decode(self.starts, self.atoms, self.values, atoms, signals)
        return signals

    def to_csr(self, n_atoms: int) -> "csr_array":
        """The codes as a SciPy array in canonical form."""
        from scipy.sparse import csr_array  # slow to import, and the pipelines do without it

        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        matrix = csr_array((self.values, self.atoms, starts), shape=(len(starts) - 1, n_atoms))
        matrix.sort_indices()
        return matrix


#: Codes C-ordered signals of the dictionary's type, on the calling thread. The learner takes any
#: coder, so a new penalty needs only a new one of these. Where entries are missing they are zero,
#: and a third argument marks the known ones.
Coder = Callable[..., Codes]


@jit
def _decode(
    starts: NDArray[np.int64], used: NDArray[np.int32], values: Floats, atoms: Floats, out: Floats
) -> None:
    for signal in range(len(out)):
        for column in range(0, out.shape[1], WIDE):
            part = full(out, 0, WIDE)
            for entry in range(starts[signal], starts[signal + 1]):
                part += load(atoms, (at(used, entry), column), WIDE) * at(values, entry)
            store(out, (signal, column), part)


def encode(
    coder: Coder, signals: Floats, dictionary: Dictionary, known: Mask | None = None
) -> Codes:
    """Code `signals` on all threads."""
    # Each signal's code is its own, so the size of the blocks changes no result. They are kept
    # short enough for Ctrl-C even when every code is dense.
    rank = min(dictionary.n_atoms, dictionary.n_features)
    longest = 2**31 // (dictionary.n_atoms * dictionary.n_features * rank)
    size = max(4, min(longest, round_up(len(signals) // 4 + 1)))
    parts = blocks(len(signals), size) or [slice(0)]

    def code(part: slice) -> Codes:
        # A read-only block would compile the kernel once more.
        block = np.require(signals[part], requirements=["W"])
        return coder(block, dictionary, *([] if known is None else [known[part]]))

    return Codes.joined(list(in_order(code, parts)))


def sparse_codes(coder: Coder, signals: Floats, atoms: Floats, known: Mask | None) -> "csr_array":
    """`encode` for atoms that serve this call alone, and a coder that can do without their Gram."""
    # Signals with gaps cannot use that matrix, and a few signals read little of it.
    with_gram = known is None and 2 * len(signals) * min(atoms.shape) >= len(atoms)
    dictionary = Dictionary(atoms, with_gram=with_gram)
    return encode(coder, signals, dictionary, known).to_csr(len(atoms))


def with_gaps_zeroed(X: ArrayLike, mask: ArrayLike | None) -> tuple[ArrayLike, Mask | None]:
    """`X` with zeros where it is masked or `mask` is nonzero, and which entries are known."""
    if mask is None and not np.ma.is_masked(X):
        return X, None
    signals = real_array("X", X)
    known = ~masked_entries("X", X, mask)
    return np.where(known, signals, 0), np.atleast_2d(known)


def check_features(signals: tuple[int, ...], atoms: tuple[int, ...]) -> None:
    """Refuse these shapes unless signals and atoms have the same length."""
    if signals[1:] != atoms[1:] or not all(atoms):
        raise ValueError(
            f"X has shape {signals} and D has shape {atoms}; rows of X are signals "
            "and rows of D are atoms, so both need the same, non-zero number of columns"
        )


def checked_problem(X: ArrayLike, D: ArrayLike) -> tuple[Floats, Floats]:
    """Signals and atoms as matrices of the signals' float type; one signal becomes one row."""
    signals = np.atleast_2d(finite_floats("X", X))
    atoms = finite_floats("D", D, ndim=2)
    check_features(signals.shape, atoms.shape)
    for name, matrix in ("X", signals), ("D", atoms):
        peak = (
            1 if matrix.dtype == np.float32 else max(matrix.max(initial=0), -matrix.min(initial=0))
        )
        if peak and not 1e-60 < peak < 1e60:
            raise ValueError(f"{name} reaches {peak:.3g}; scale it to between 1e-60 and 1e60")
    if len(atoms) > MAX_ATOMS:
        raise ValueError(f"D has {len(atoms)} atoms, above the limit of {MAX_ATOMS}")
    dtype = np.result_type(signals, finite_floats("D", atoms.astype(signals.dtype, copy=False)))
    return signals.astype(dtype, copy=False), atoms.astype(dtype, copy=False)
