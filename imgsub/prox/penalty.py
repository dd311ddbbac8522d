"""What a penalty is, and what the built-in ones share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, finite_floats, non_negative, real_array
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import WIDE, full, load, maximum, total
from imgsub.runtime.threads import blocks, for_each

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_VALUES_A_TASK = 2**17
_NEWTON_STEPS, _NEWTON_TOL = 100, 1e-12


class Penalty(Protocol):
    """A convex function Ω of the last axis of an array. Leading axes are a batch.

    These two methods are all that the solvers need. They measure a duality gap if there is also
    ``dual_norm(z)``, for a norm, or else ``conjugate(z)``. docs/penalties.md lists the rest.
    """

    def value(self, x: Floats, /) -> Any:
        """Ω(x), one number for each vector."""

    def prox(self, x: Floats, step: float, /) -> Floats:
        """The u that minimises ``½‖u − x‖² + step·Ω(u)``."""


@dataclass(frozen=True)
class Result:
    """A solution with its evidence: `objective` is at most `gap` above the minimum."""

    x: Floats
    objective: float
    gap: float
    n_iter: int
    converged: bool


def float_type(array: NDArray[Any]) -> type[np.floating[Any]]:
    """The type of a result: float32 stays float32."""
    return np.float32 if array.dtype.kind == "f" and array.dtype.itemsize <= 4 else np.float64


@jit
def _mass(values: Floats) -> float:
    whole = len(values) - len(values) % WIDE
    sums, mass = full(values, 0, WIDE), 0.0
    for index in range(0, whole, WIDE):
        vector = load(values, index, WIDE)
        sums += maximum(vector, 0.0 - vector)
    for index in range(whole, len(values)):
        mass += abs(values[index])
    return float(mass + total(sums))


def _checked(rows: NDArray[Any]) -> Floats:
    """`finite_floats`, in one quick pass for ordinary values: proxes are called in inner loops."""
    is_ready = rows.dtype in (np.float32, np.float64) and rows.flags.carray
    if is_ready and 1e-8 * rows.size < _mass(rows.reshape(-1)) < 1e15:
        return rows
    # A read-only array would compile every kernel once more.
    return np.require(finite_floats("x", rows), requirements=["W"])


class RowPenalty:
    """Checks a batch and shares it among threads. Subclasses see C-ordered matrices of floats."""

    #: Whether Ω depends on magnitudes alone, which lets it combine with ℓ1 and non-negativity.
    absolute = True

    def value(self, x: ArrayLike) -> Any:
        """Ω of each vector on the last axis, in float64."""
        return self._reduce(self._value, x)

    def prox(self, x: ArrayLike, step: float) -> Floats:
        """The u that minimises ``½‖u − x‖² + step·Ω(u)``, for each vector on the last axis."""
        return self._map(self._prox, x, step)

    def _value(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        raise NotImplementedError

    def _work(self, length: int) -> int:
        """How many values a vector of this length involves. Raises if the length does not fit."""
        return length

    def _map(
        self, method: Callable[[Floats, float, Floats], object], x: ArrayLike, step: float
    ) -> Floats:
        array, step = real_array("x", x), non_negative("step", step)
        out = np.empty(array.shape, float_type(array))
        if array.ndim and 0 < array.size == array.shape[-1]:
            # Solvers call this for one vector, where the batching would cost as much as the prox.
            self._work(array.size)
            if (row := _checked(array.reshape(1, -1))).dtype == out.dtype:
                method(row, step, out.reshape(1, -1))
                return out

        def run(rows: Floats, part: slice) -> None:
            goal = out.reshape(-1, rows.shape[1])[part]
            result = goal if rows.dtype == out.dtype else np.empty_like(rows)
            method(rows, step, result)
            if result is not goal:
                goal[...] = result

        self._each_block(run, array)
        return out

    def _reduce(self, method: Callable[[Floats], Floats], x: ArrayLike) -> Any:
        array = real_array("x", x)
        out = np.zeros(array.shape[:-1])

        def run(rows: Floats, part: slice) -> None:
            out.reshape(-1)[part] = method(rows.astype(float, copy=False))

        self._each_block(run, array)
        return out[()]

    def _each_block(self, task: Callable[[Floats, slice], None], array: NDArray[Any]) -> None:
        if not array.ndim:
            raise ValueError(f"x must have its variables on a last axis, but is the scalar {array}")
        work = self._work(array.shape[-1])
        if not array.size:
            return
        rows = array.reshape(-1, array.shape[-1])

        def run(part: slice) -> None:
            task(_checked(rows[part]), part)

        count = max(_VALUES_A_TASK // work, 1)
        if len(rows) <= count:
            run(slice(None))
        else:
            for_each(run, blocks(len(rows), count))


class RowNorm(RowPenalty):
    """A norm, or a seminorm: then its dual ignores the part of z that lies in `null_space`."""

    def dual_norm(self, z: ArrayLike) -> Any:
        """The largest ``z·x`` with Ω(x) ≤ 1: the smallest step at which the prox of z is zero."""
        return self.dual_bound(z)

    def dual_bound(self, z: ArrayLike) -> Any:
        """An upper bound on `dual_norm` that costs about one pass."""
        return self._reduce(self._dual_bound, z)

    def _dual_bound(self, rows: Floats) -> Floats:
        raise NotImplementedError


def dual_bound(penalty: Any, z: Floats) -> Any:
    """The cheapest upper bound that `penalty` offers on its dual norm, or else infinity."""
    method = getattr(penalty, "dual_bound", None) or getattr(penalty, "dual_norm", None)
    return method(z) if method else math.inf


def remainder(penalty: Any, x: Floats, step: float) -> Floats:
    """x less a point whose dual norm is certainly at most `step`. An exact prox is just that."""
    result: Floats = getattr(penalty, "remainder", penalty.prox)(x, step)
    return result


def null_space(penalty: Any, length: int) -> "csr_array | None":
    """Orthonormal rows that span the directions which `penalty` leaves free, if there are any."""
    method = getattr(penalty, "null_space", None)
    return method(length) if method else None


def unit_vectors(free: NDArray[np.bool_]) -> "csr_array | None":
    """The null space of a penalty that leaves these variables out."""
    if not free.any():
        return None
    from scipy.sparse import eye_array  # slow to import

    return eye_array(len(free), format="csr")[np.flatnonzero(free)]


def dual_norm_by_prox(penalty: Any, z: ArrayLike) -> Any:
    """Newton's method for the step at which the prox vanishes (Dinkelbach, 1967).

    Its iterates t rise to the dual norm, which is at most t plus the dual norm of what the prox
    leaves. That upper bound is the answer.
    """
    best = np.array(penalty.dual_bound(z), float)
    rows = np.array(z, float).reshape(best.size, np.shape(z)[-1])
    if (free := null_space(penalty, rows.shape[1])) is not None:
        rows -= rows @ free.T @ free
    upper = best.reshape(-1)
    todo = np.flatnonzero(upper)
    left = rows[todo] / upper[todo, None]
    lower = upper[todo] * np.vecdot(left, left) / penalty.value(left)
    for _ in range(_NEWTON_STEPS):
        left = penalty.prox(rows[todo] / lower[:, None], 1.0)
        excess = penalty.dual_bound(left)
        upper[todo] = np.minimum(upper[todo], lower * (1 + excess))
        if not (goes_on := excess > _NEWTON_TOL).any():
            break
        todo, left, lower = todo[goes_on], left[goes_on], lower[goes_on]
        lower *= 1 + np.vecdot(left, left) / penalty.value(left)
    return best[()]
