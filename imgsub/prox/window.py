"""The sum of the ℓ∞ norms of all overlapping windows of an image."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.groups import neighbourhoods
from imgsub.prox.penalty import Result, float_type
from imgsub.prox.window_solver import WindowSolver
from imgsub.runtime.checks import Floats, finite_floats, non_negative, whole_number

if TYPE_CHECKING:
    from imgsub.prox.overlapping import OverlappingLinf

# Sweeps run in float32, whose rounding hides gaps below the second of these.
_IMAGE_TOL, _EXACT_TOL = 3e-6, 1e-6
# A plateau settles in about as many sweeps as it is wide. After many more, flows are faster.
_SWEEPS, _SWEEPS_A_PIXEL = 500, 4


class WindowLinf:
    """``Σ max|x|`` over every full `size`×`size` window of an image, across its channels.

    An image is (height, width) or (height, width, channels). With a `shape`, the last axis of an
    array is instead a flattened image of that shape, and leading axes are a batch.

    The prox stops at a gap of `tol` × its objective, once no single window is far off either.
    The default for an image, 3e-6, leaves errors of about 1e-4 of its values. With ``tol=0`` the
    prox is exact and slower; that is the default with a `shape`, as solvers need it.

    >>> WindowLinf(2).prox([[3, 1, 0], [0, 0, -3]], 1).round(3)
    array([[ 2.,  1.,  0.],
           [ 0.,  0., -2.]])
    """

    absolute = True

    def __init__(
        self, size: int = 3, *, shape: Sequence[int] | None = None, tol: float | None = None
    ) -> None:
        if tol is None:
            tol = _IMAGE_TOL if shape is None else 0
        self.size, self.tol = whole_number("size", size, 1), non_negative("tol", tol)
        self.shape = None if shape is None else tuple(whole_number("shape", n, 1) for n in shape)
        if self.shape is not None and (len(self.shape) not in (2, 3) or min(self.shape[:2]) < size):
            raise ValueError(
                f"shape must be (height, width) or (height, width, channels), with room for a "
                f"{size}×{size} window, not {shape}"
            )

    def value(self, y: ArrayLike) -> Any:
        """The sum of the windows' largest magnitudes."""
        images, batch = self._images(y)
        peaks = np.abs(images).max(axis=-1, initial=0)
        for _ in range(self.size - 1):
            peaks = np.maximum(peaks[:, 1:], peaks[:, :-1])
            peaks = np.maximum(peaks[:, :, 1:], peaks[:, :, :-1])
        return peaks.sum(axis=(1, 2), dtype=float).reshape(batch)[()]

    def prox(self, y: ArrayLike, step: float) -> Floats:
        """The x that minimises ``½‖x − y‖² + step·value(x)``."""
        return self.solve(y, step).x

    def solve(self, y: ArrayLike, step: float) -> Result:
        """The prox with its evidence. A batch's objectives and gaps are summed."""
        given, step = np.asarray(y), non_negative("step", step)
        images, _ = self._images(given)
        parts = [self._solve_image(image, step) for image in images]
        return Result(
            np.array([part.x for part in parts], float_type(given)).reshape(given.shape),
            math.fsum(part.objective for part in parts),
            math.fsum(part.gap for part in parts),
            max((part.n_iter for part in parts), default=0),
            converged=True,
        )

    def remainder(self, y: ArrayLike, step: float) -> Floats:
        """The exact prox, whatever `tol` is."""
        return WindowLinf(self.size, shape=self.shape, tol=0).prox(y, step)

    def dual_norm(self, z: ArrayLike) -> Any:
        """The smallest step at which the prox of z is zero, exactly."""
        return self._dual(z, lambda groups, rows: groups.dual_norm(rows))

    def dual_bound(self, z: ArrayLike) -> Any:
        """An upper bound on `dual_norm` that needs no flow."""
        return self._dual(z, lambda groups, rows: groups.dual_bound(rows))

    def _dual(self, z: ArrayLike, method: Callable[["OverlappingLinf", Floats], Any]) -> Any:
        images, batch = self._images(z)
        if min(images.shape[1:3]) < self.size:
            return np.full(batch, np.inf)[()]
        rows = images.reshape(*batch, math.prod(images.shape[1:]))
        return method(self._as_groups(images.shape[1:]), rows)

    def _images(self, y: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        """`y` as (image, height, width, channel), and the shape of its batch."""
        array = finite_floats("y", y)
        if self.shape is None and array.ndim not in (2, 3):
            raise ValueError(
                f"y must be (height, width) or (height, width, channels), not {array.shape}; "
                "for flattened images, give WindowLinf their shape"
            )
        if self.shape is None:
            return np.atleast_3d(array)[None], ()
        if array.shape[-1:] != (math.prod(self.shape),):
            raise ValueError(
                f"y has shape {array.shape}, but its last axis must be a flattened {self.shape}"
            )
        return array.reshape(-1, *(*self.shape, 1)[:3]), array.shape[:-1]

    def _as_groups(self, shape: tuple[int, ...]) -> "OverlappingLinf":
        from imgsub.prox.overlapping import OverlappingLinf  # most calls need no cuts

        return OverlappingLinf(neighbourhoods(shape, (self.size, self.size, shape[2])))

    def _solve_image(self, y: Floats, step: float) -> Result:
        top = max(float(y.max(initial=0)), -float(y.min(initial=0)))
        if not step or not top or min(y.shape[:2]) < self.size:
            return Result(y, 0.0, 0.0, 0, True)
        # Units are a power of two, which costs no precision. From the clipped step on, x is zero.
        unit = 2.0 ** (math.frexp(top)[1] - 1)
        relative, n_iter = min(step / unit, 4.0 * self.size**2 * y.shape[2]), 0
        # One huge value would push the others out of float32's range.
        if self.tol >= _EXACT_TOL and relative > 1e-12:
            planes = np.ascontiguousarray(y.transpose(2, 0, 1) / unit, np.float32)
            limit = _SWEEPS + _SWEEPS_A_PIXEL * max(y.shape[:2])
            solver = WindowSolver(planes.shape, self.size)
            found = solver.solve(planes, relative, tol=self.tol, max_iter=limit)
            if found.converged:
                x = np.multiply(found.x, unit, dtype=y.dtype).transpose(1, 2, 0)
                objective, gap = found.objective * unit * unit, found.gap * unit * unit
                return Result(x, objective, gap, found.n_iter, True)
            n_iter = found.n_iter
        groups, row = self._as_groups(y.shape), y.astype(float).ravel()
        x = groups.prox(row, step)
        objective = float(np.sum((x - row) ** 2) / 2 + step * groups.value(x))
        return Result(x.reshape(y.shape), objective, 0.0, n_iter, True)
