"""Sums of ℓ2 or ℓ∞ norms over groups of variables, and the case where groups are disjoint."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.groups import Groups
from imgsub.prox.penalty import RowNorm, unit_vectors
from imgsub.prox.shrinking import CLIP_SCRATCH, clip_groups, shrink_groups, shrink_runs
from imgsub.runtime.checks import Floats
from imgsub.runtime.simd import LANES

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SumOfNorms(RowNorm):
    """``Σ weights[g]·‖x[groups[g]]‖``. Variables in no group are free."""

    _euclidean: ClassVar[bool]

    def __init__(self, groups: Iterable[ArrayLike], weights: ArrayLike = 1.0) -> None:
        self._groups = Groups.checked(groups, weights)
        self._least_length = int(self._groups.members.max(initial=-1)) + 1

    def null_space(self, length: int) -> "csr_array | None":
        """A unit vector for each variable in no group."""
        self._work(length)
        return unit_vectors(np.bincount(self._for(length).members, minlength=length) == 0)

    def _for(self, length: int) -> Groups:
        return self._groups

    def _work(self, length: int) -> int:
        if length < self._least_length:
            raise ValueError(
                f"groups names variable {self._least_length - 1}, but the last axis has only "
                f"{length}; variables count from 0"
            )
        return max(length, len(self._groups.members))

    def _value(self, rows: Floats) -> Floats:
        starts, members, weights = self._for(rows.shape[1])
        entries, firsts = rows[:, members], starts[:-1]
        if self._euclidean:
            return np.einsum("ij,j", np.sqrt(np.add.reduceat(entries**2, firsts, 1)), weights)  # type: ignore[no-any-return]
        return np.einsum("ij,j", np.maximum.reduceat(np.abs(entries), firsts, 1), weights)  # type: ignore[no-any-return]

    def _dual_bound(self, rows: Floats) -> Floats:
        # Split each variable among its groups by their weights. For disjoint groups that is exact.
        groups, power = self._for(rows.shape[1]), 2 if self._euclidean else 1
        costs = np.bincount(groups.members, groups.weights[groups.owners()])
        shares = np.abs(rows[:, groups.members] / costs[groups.members]) ** power
        sums: Floats = np.add.reduceat(shares, groups.starts[:-1], 1).max(axis=1, initial=0)
        return sums ** (1 / power)


class _Disjoint(SumOfNorms):
    def __init__(self, groups: Iterable[ArrayLike] | None = None, weights: ArrayLike = 1.0) -> None:
        self._is_whole = groups is None
        super().__init__([[0]] if groups is None else groups, weights)
        self._is_in_order = bool((np.diff(self._groups.members) == 1).all())
        if (counts := np.bincount(self._groups.members)).max(initial=0) > 1:
            raise ValueError(
                f"groups has variable {counts.argmax()} in several groups; for that, use "
                + ("OverlappingL2 or TreeL2" if self._euclidean else "OverlappingLinf or TreeLinf")
            )

    def _for(self, length: int) -> Groups:
        if self._is_whole and len(self._groups.weights):
            return Groups(np.array([0, length]), np.arange(length), self._groups.weights)
        return self._groups

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        groups = self._for(rows.shape[1])
        if len(groups.members) < rows.shape[1]:
            out[...] = rows
        if self._euclidean and self._is_in_order and len(groups.members) == rows.shape[1]:
            lanes = np.arange(LANES, dtype=rows.dtype)
            shrink_runs(rows.reshape(-1), groups, step, out.reshape(-1), lanes)
        elif self._euclidean:
            shrink_groups(rows, groups, step, out)
        else:
            clip_groups(rows, groups, step, out, np.empty(rows.shape[1] + CLIP_SCRATCH))


class GroupL2(_Disjoint):
    """The group lasso, ``Σ weights[g]·‖x[groups[g]]‖₂``, for disjoint lists of variables.

    Without `groups`, all variables are one group.

    >>> GroupL2([[0, 1], [2, 3]]).prox([0, 0, 3, 4], 1)
    array([0. , 0. , 2.4, 3.2])
    """

    _euclidean = True


class GroupLinf(_Disjoint):
    """``Σ weights[g]·max|x[groups[g]]|`` for disjoint lists of variables.

    Without `groups`, all variables are one group: the maximum norm.

    >>> GroupLinf().prox([3, 1], 1)
    array([2., 1.])
    """

    _euclidean = False
