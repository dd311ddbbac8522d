"""Rows to factorise: dense or sparse, centred or not, with or without missing entries."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from imgsub.runtime.checks import Floats, finite_floats
from imgsub.runtime.threads import blocks, for_each
from imgsub.sparse.coding import Mask, with_gaps_zeroed

# Multiplications that are worth a thread's while.
_WORK_A_TASK = 2**24


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right`` on all threads, split by the columns of `right`."""
    out = np.empty((len(left), right.shape[1]), left.dtype)
    width = max(256, _WORK_A_TASK // max(left.size, 1))
    for_each(
        lambda part: np.matmul(left, right[:, part], out=out[:, part]), blocks(out.shape[1], width)
    )
    return out


@dataclass(frozen=True)
class Signals:
    """The rows of ``values − offset``. Only sparse rows have an offset: it would fill them."""

    values: Any
    known: Mask | None = None  # the other entries are zero
    offset: Floats | None = None

    @classmethod
    def checked(cls, X: Any, mask: Any = None) -> Self:
        """From an array, or anything of SciPy's that is sparse."""
        if isinstance(X, cls):
            return X
        if not hasattr(X, "tocsr"):
            X, known = with_gaps_zeroed(X, mask)
            return cls(finite_floats("X", np.atleast_2d(X), ndim=2), known)
        if mask is not None:
            raise ValueError("mask needs a dense X; what a sparse X leaves out is zero")
        from scipy.sparse import csr_array  # slow to import

        rows = csr_array(X)
        if np.isnan(rows.data).any():
            raise ValueError("a sparse X holds NaN; to have missing entries, make X dense")
        return cls(rows.astype(finite_floats("X", rows.data).dtype, copy=False))

    @property
    def is_dense(self) -> bool:
        """Whether `values` is a NumPy array."""
        return isinstance(self.values, np.ndarray)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getitem__(self, rows: Any) -> Self:
        known = None if self.known is None else self.known[rows]
        return replace(self, values=self.values[rows], known=known)

    def astype(self, dtype: Any) -> Self:
        """The same rows in another float type."""
        return replace(self, values=self.values.astype(dtype, copy=False))

    def less(self, mean: Floats) -> Self:
        """These rows with `mean` taken from each."""
        mean = mean.astype(self.values.dtype)
        if not self.is_dense:
            return replace(self, offset=mean)
        return replace(
            self, values=self.values - (mean if self.known is None else mean * self.known)
        )

    def to_array(self) -> Floats:
        """The rows as an array, which is meant for a few of them."""
        rows: Floats = self.values if self.is_dense else self.values.toarray()
        return rows if self.offset is None else rows - self.offset

    def energies(self) -> Any:
        """Each row's squared length."""
        if self.is_dense:
            return np.vecdot(self.values, self.values).astype(float)
        squares = (self.values * self.values).sum(axis=1, dtype=float)
        if self.offset is not None:
            squares += self.offset @ self.offset - 2 * (self.values @ self.offset)
        return squares

    def errors(self, codes: Floats, atoms: Floats) -> Any:
        """Each row's squared distance from ``codes @ atoms``, over its known entries."""
        if self.known is not None:
            return np.square(self.values - codes @ atoms * self.known).sum(axis=1, dtype=float)
        halfway = codes @ (atoms @ atoms.T) - 2 * self.correlate(atoms).T
        return (self.energies() + np.vecdot(halfway, codes)).clip(0)

    def correlate(self, atoms: Floats) -> Floats:
        """``atoms @ Xᵀ``."""
        out = product(atoms, self.values.T) if self.is_dense else atoms @ self.values.T
        return out if self.offset is None else out - (atoms @ self.offset)[:, None]

    def gather(self, codes: Floats) -> Floats:
        """``codesᵀ @ X``."""
        out = product(codes.T, self.values) if self.is_dense else codes.T @ self.values
        return out if self.offset is None else out - np.outer(codes.sum(axis=0), self.offset)
