"""Penalties made from others, in the cases where their proxes compose exactly."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.penalty import (
    Penalty,
    dual_bound,
    dual_norm_by_prox,
    float_type,
    null_space,
    remainder,
)
from imgsub.prox.plain import L1, soft_threshold
from imgsub.runtime.checks import Floats, finite_floats, non_negative

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Function = Callable[[ArrayLike], Any]


class _Composed:
    """An absolute penalty whose prox follows a shrinking of each variable alone.

    Duals are properties, so that they are missing when those of the inner penalty are.
    """

    def __init__(self, penalty: Penalty) -> None:
        if not getattr(penalty, "absolute", False):
            raise ValueError(
                f"penalty must depend on magnitudes alone (`absolute`), unlike "
                f"{type(penalty).__name__}; nest as AcrossTargets(NonNegative(WithL1(…)))"
            )
        self.penalty: Any = penalty

    def prox(self, x: ArrayLike, step: float) -> Floats:
        """The u that minimises ``½‖u − x‖² + step·value(u)``."""
        shrunk = self._shrink(x, non_negative("step", step))
        return np.asarray(self.penalty.prox(shrunk, step), float_type(np.asarray(x)))

    def remainder(self, x: ArrayLike, step: float) -> Floats:
        """x less a point whose dual norm is certainly at most `step`."""
        return remainder(self.penalty, self._shrink(x, step), step)

    @property
    def conjugate(self) -> Function:
        """The largest ``z·x − value(x)``."""
        inner = self.penalty.conjugate
        return lambda z: inner(self._shrink(z, 1.0))

    def _shrink(self, x: ArrayLike, step: float) -> Floats:
        raise NotImplementedError

    def _over_variables(self, reduction: Any, entries: Any, like: Any) -> Any:
        """Reduce `entries` to the shape of the inner penalty's answer."""
        return reduction(entries, axis=tuple(range(np.ndim(like), entries.ndim)), initial=0)


class NonNegative(_Composed):
    """The constraint x ≥ 0, plus any `penalty` that depends on magnitudes alone.

    >>> NonNegative(L1()).prox([3, -3], 1)
    array([2., 0.])
    """

    #: Variables that the inner penalty leaves free are free upwards only.
    one_sided = True

    def __init__(self, penalty: Penalty | None = None) -> None:
        super().__init__(L1(0) if penalty is None else penalty)

    def value(self, x: ArrayLike) -> Any:
        """The inner penalty's value, or infinity where a variable is negative."""
        array = finite_floats("x", x)
        inner = self.penalty.value(array)
        return np.where(self._over_variables(np.min, array, inner) < 0, np.inf, inner)[()]

    @property
    def dual_norm(self) -> Function:
        """The inner penalty's dual norm of the positive part of z."""
        inner = self.penalty.dual_norm
        return lambda z: inner(self._shrink(z, 1.0))

    def dual_bound(self, z: ArrayLike) -> Any:
        """A cheap upper bound on `dual_norm`."""
        return dual_bound(self.penalty, self._shrink(z, 1.0))

    def null_space(self, length: int) -> "csr_array | None":
        """That of the inner penalty."""
        return null_space(self.penalty, length)

    def _shrink(self, x: ArrayLike, step: float) -> Floats:
        return finite_floats("x", x).clip(0)


class WithL1(_Composed):
    """``penalty + l1·‖x‖₁``, for a `penalty` that depends on magnitudes alone.

    Around `GroupL2` it is the sparse group lasso.

    >>> from imgsub.prox import GroupL2
    >>> WithL1(GroupL2(), 1).prox([4, 5, 0.5], 1)
    array([2.4, 3.2, 0. ])
    """

    absolute = True

    def __init__(self, penalty: Penalty, l1: float) -> None:
        super().__init__(penalty)
        self.l1 = non_negative("l1", l1)
        if not self.l1:
            raise ValueError("l1 must be above 0; without that term, use the penalty alone")

    def value(self, x: ArrayLike) -> Any:
        """The sum of both terms."""
        array = finite_floats("x", x)
        inner = self.penalty.value(array)
        return inner + self.l1 * self._over_variables(np.sum, np.abs(array, dtype=float), inner)

    @property
    def dual_norm(self) -> Function:
        """The dual norm, from a few proxes: exact if they are, and otherwise an upper bound."""
        _ = self.penalty.dual_norm
        return lambda z: dual_norm_by_prox(self, z)

    def dual_bound(self, z: ArrayLike) -> Any:
        """A cheap upper bound on `dual_norm`: either term may carry z."""
        array = finite_floats("z", z)
        inner, needs = dual_bound(self.penalty, array), np.abs(array, dtype=float) / self.l1
        if np.isinf(inner).any():
            return inner
        if (free := null_space(self.penalty, array.shape[-1])) is not None:
            inner = np.maximum(inner, needs[..., free.indices].max(axis=-1))
        return np.minimum(inner, self._over_variables(np.max, needs, inner))

    def _shrink(self, x: ArrayLike, step: float) -> Floats:
        return soft_threshold(finite_floats("x", x), step * self.l1)


class AcrossTargets:
    """The sum of `penalty` over the columns of the matrix on the last two axes.

    With rows as targets, ``AcrossTargets(GroupL2())`` makes them all use the same variables.

    >>> from imgsub.prox import GroupL2
    >>> AcrossTargets(GroupL2()).prox([[3, 0.5], [4, 0.5]], 1)
    array([[2.4, 0. ],
           [3.2, 0. ]])
    """

    def __init__(self, penalty: Penalty) -> None:
        self.penalty: Any = penalty

    def value(self, x: ArrayLike) -> Any:
        """One sum for each matrix."""
        return np.sum(self.penalty.value(_columns(x)), axis=-1)

    def prox(self, x: ArrayLike, step: float) -> Floats:
        """The prox of each column."""
        return _columns(self.penalty.prox(_columns(x), step))

    def remainder(self, x: ArrayLike, step: float) -> Floats:
        """x less a point whose dual norm is certainly at most `step`."""
        return _columns(remainder(self.penalty, _columns(x), step))

    @property
    def dual_norm(self) -> Function:
        """The largest dual norm of a column."""
        inner = self.penalty.dual_norm
        return lambda z: np.max(inner(_columns(z)), axis=-1)

    @property
    def conjugate(self) -> Function:
        """The sum of the columns' conjugates."""
        inner = self.penalty.conjugate
        return lambda z: np.sum(inner(_columns(z)), axis=-1)

    def dual_bound(self, z: ArrayLike) -> Any:
        """A cheap upper bound on `dual_norm`; infinite if the inner penalty has a null space."""
        columns = _columns(z)
        if null_space(self.penalty, columns.shape[-1]) is not None:
            return np.inf
        return np.max(np.broadcast_to(dual_bound(self.penalty, columns), columns.shape[:-1]), -1)


def _columns(x: ArrayLike) -> Floats:
    array = np.asarray(x)
    if array.ndim < 2:
        raise ValueError(f"x must have a row for each target, but its shape is {array.shape}")
    return array.swapaxes(-1, -2)
