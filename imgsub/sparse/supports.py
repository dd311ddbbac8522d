"""Penalties on grids that have no cheap prox. Their `curvature` lets reweighting lower them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from imgsub.runtime.checks import Floats, non_negative, whole_number


class Compact:
    """A penalty on atoms that favours convex supports (Jenatton, Obozinski and Bach, 2010).

    It is a power mean, over all half-planes along the axes and diagonals, of the atom's norm in
    the half-plane. Atoms are the cells of a grid of `shape`, in C order.

    Args:
        shared: Each run of this many atoms has one support.
        power: From above 0 to 1. At 1 the penalty is convex; less makes supports crisper.
        decay: A cell's weight in a half-plane falls by this factor with each step from its edge.

    >>> block, scattered = [0, 1, 1, 0, 0, 0], [1, 0, 0, 0, 0, 1]
    >>> np.argmin(Compact([6]).value(np.array([block, scattered]))).item()
    0
    """

    absolute = True

    def __init__(
        self, shape: Sequence[int], *, shared: int = 1, power: float = 0.5, decay: float = 0.7
    ) -> None:
        from scipy import sparse  # slow to import

        self.shape = tuple(whole_number("shape", side, 1) for side in np.atleast_1d(shape).tolist())
        self.shared, self.power, self.decay = whole_number("shared", shared, 1), power, decay
        for name, value in ("power", power), ("decay", decay):
            if not 0 < non_negative(name, value) <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}")
        axes = np.indices(self.shape).reshape(len(self.shape), -1)
        diagonals = [a + sign * b for a, b in itertools.combinations(axes, 2) for sign in (1, -1)]
        # Cells are summed along lines first, so the work does not grow with the half-planes' area.
        lines, sides = [], []
        for heights in [*axes, *diagonals]:
            count = np.ptp(heights) + 1
            lines.append(sparse.eye_array(count, format="csr")[heights - heights.min()])
            reach = min(count, int(-14 / np.log(decay)) + 1) if decay < 1 else count
            weights = [float(decay) ** (2 * depth) for depth in range(reach)]
            after = sparse.diags_array(weights, offsets=range(reach), shape=(count, count))
            sides.append(sparse.hstack([after, after.T]))
        self._lines = sparse.csr_array(sparse.hstack(lines))
        self._sides = sparse.csr_array(sparse.block_diag(sides))

    def __repr__(self) -> str:
        return (
            f"Compact({self.shape}, shared={self.shared}, power={self.power}, decay={self.decay})"
        )

    def value(self, atoms: Floats) -> Any:
        """The penalty of each row. Atoms that share a support have equal parts of its penalty."""
        return np.repeat(self._mean(self._squares(atoms))[:, 0] / self.shared, self.shared)

    def curvature(self, atoms: Floats) -> Any:
        """The c for which ``½Σ c·x²`` plus a constant touches the penalty from above."""
        squares = self._squares(atoms)
        squares += 1e-24 * squares.max(axis=1, keepdims=True) + 1e-100
        slopes = self._mean(squares) ** (1 - self.power) * squares ** (self.power / 2 - 1)
        cells = slopes / squares.shape[1] @ self._sides.T @ self._lines.T
        return np.repeat(cells, self.shared, axis=0)

    def _squares(self, atoms: Floats) -> Any:
        count, length = np.shape(atoms)
        if length != self._lines.shape[0]:
            raise ValueError(f"shape is {self.shape}, but the atoms have {length} entries")
        if count % self.shared:
            raise ValueError(f"shared is {self.shared}, but must divide the {count} atoms")
        energy = np.square(atoms, dtype=float).reshape(-1, self.shared, length).sum(axis=1)
        return energy @ self._lines @ self._sides

    def _mean(self, squares: Floats) -> Any:
        return np.mean(squares ** (self.power / 2), axis=1, keepdims=True) ** (1 / self.power)


class Topographic:
    """``Σ ‖code[window]‖₂`` over the windows of a grid of atoms that wraps round its edges.

    Neighbours then switch on together (Kavukcuoglu, Ranzato, Fergus and LeCun, 2009). It is
    `OverlappingL2` on cyclic `neighbourhoods`, lowered by reweighting: that is much quicker than
    the prox, but leaves small values in place of zeros.

    >>> Topographic((4, 4)).value(np.eye(16)[:1])
    array([9.])
    """

    absolute = True

    def __init__(self, shape: Sequence[int], size: int = 3) -> None:
        if np.shape(shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), not {shape!r}")
        self.size = whole_number("size", size, 1)
        self.shape = tuple(whole_number("shape", side, size) for side in shape)
        self._down, self._across = (
            (np.subtract.outer(range(side), range(side)) % side < size).astype(np.float32)
            for side in self.shape
        )

    def __repr__(self) -> str:
        return f"Topographic({self.shape}, {self.size})"

    def value(self, codes: Floats) -> Any:
        """The penalty of each row."""
        return self._norms(codes).sum(axis=(1, 2), dtype=float)

    def curvature(self, codes: Floats) -> Any:
        """The c for which ``½Σ c·x²`` plus a constant touches the penalty from above."""
        norms = self._norms(codes)
        # The floor lets a window that has gone out come back.
        norms += 1e-4 * norms.max(axis=(1, 2), keepdims=True) + np.finfo(norms.dtype).tiny ** 0.5
        return (self._down.T @ (1 / norms) @ self._across.T).reshape(codes.shape)

    def _norms(self, codes: Floats) -> Any:
        if codes.shape[1] != np.prod(self.shape):
            raise ValueError(f"shape is {self.shape}, but there are {codes.shape[1]} atoms")
        return np.sqrt(self._down @ np.square(codes).reshape(-1, *self.shape) @ self._across)
