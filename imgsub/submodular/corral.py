"""The point of a convex hull that is nearest to the origin, kept as vertices come and go.

This is the inner part of Wolfe's algorithm (1976). It updates a QR factorisation of the vertices,
each with a constant coordinate appended. The usual Cholesky factor of their Gram matrix would
square the condition number, and lose half the digits of the certificate.
"""

import math

import numpy as np

from imgsub.cuts.network import Doubles
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    ROW_MULTIPLE,
    WIDE,
    aligned_zeros,
    full,
    load,
    round_up,
    store,
    total,
)
from imgsub.submodular.network import Indices

_DEPENDENT = 1e-14


class Corral:
    """Affinely independent vertices, whose hull has its nearest point in its interior."""

    def __init__(self, first: Doubles) -> None:
        self._n, self._count = len(first), 0
        # A power of two, so that scaling rounds nothing.
        self._unit = 2.0 ** math.frexp(np.abs(first).max(initial=0))[1]
        self._vertices = self._q = self._r = self._weights = np.zeros((0, 0))
        self._slots: Indices = np.zeros(0, np.intp)
        self._point = aligned_zeros((round_up(self._n + 1),), float)
        self.add(first)

    def nearest(self) -> Doubles:
        """A convex combination of the vertices."""
        return np.asarray(self._point[: self._n] * self._unit, float)

    def add(self, vertex: Doubles) -> bool:
        """Move to the nearest point of the larger hull. False if rounding leaves no way to."""
        if self._count == len(self._slots):
            self._grow()
        row = self._vertices[self._slots[self._count]]
        row[: self._n], row[self._n] = vertex / self._unit, 1
        arrays = self._vertices, self._slots, self._q, self._r, self._weights, self._point
        self._count, moved = _admit(*arrays, self._n, self._count)
        return moved

    def _grow(self) -> None:
        room, width = round_up(3 * self._count // 2 + ROW_MULTIPLE), len(self._point)
        self._vertices, self._q = (_enlarged(a, room, width) for a in (self._vertices, self._q))
        # Shifting a row of R runs one vector past its last entry.
        self._r, self._weights = (
            _enlarged(self._r, room, room + ROW_MULTIPLE + 8),
            _enlarged(self._weights, 2, room),
        )
        self._slots = np.r_[self._slots, self._count : room]


def _enlarged(matrix: Doubles, rows: int, columns: int) -> Doubles:
    larger = aligned_zeros((rows, columns), float)
    larger[: len(matrix), : matrix.shape[1]] = matrix
    return larger


@inline
def _dot(first: Doubles, second: Doubles, start: int, stop: int) -> float:
    """Of the whole vectors that hold this range."""
    sums = full(first, 0, WIDE)
    for index in range(start - start % WIDE, stop, WIDE):
        sums += load(first, index, WIDE) * load(second, index, WIDE)
    return float(total(sums))


@inline
def _add_multiple(goal: Doubles, factor: float, source: Doubles) -> None:
    for index in range(0, len(goal), WIDE):
        store(goal, index, load(goal, index, WIDE) + load(source, index, WIDE) * factor)


@inline
def _rotate(rows: Doubles, row: int, cos: float, sin: float, start: int, stop: int) -> None:
    for index in range(start - start % WIDE, stop, WIDE):
        upper, lower = load(rows, (row, index), WIDE), load(rows, (row + 1, index), WIDE)
        store(rows, (row, index), upper * cos + lower * sin)
        store(rows, (row + 1, index), lower * cos - upper * sin)


@inline
def _append_column(vertex: Doubles, q: Doubles, r: Doubles, count: int) -> bool:
    """Gram–Schmidt, repeated if most of the vertex cancels. False if all of it does."""
    left, width = q[count], len(vertex)
    for index in range(width):
        left[index] = vertex[index]
    for row in range(count):
        r[row, count] = 0
    length = after = math.sqrt(_dot(left, left, 0, width))
    for _ in range(2):
        for row in range(count):
            share = _dot(q[row], left, 0, width)
            r[row, count] += share
            _add_multiple(left, -share, q[row])
        after = math.sqrt(_dot(left, left, 0, width))
        if after > 0.1 * length:
            break
    if not after > _DEPENDENT * length:
        return False
    r[count, count] = after
    for index in range(width):
        left[index] /= after
    return True


@inline
def _drop(slots: Indices, q: Doubles, r: Doubles, weights: Doubles, gone: int, count: int) -> None:
    """Remove a column of R, and make it triangular again by Givens rotations."""
    for row in range(count):
        line = r[row]
        for index in range(max(gone, row - 1), count - 1, WIDE):
            store(line, index, load(line, index + 1, WIDE))
    for row in range(gone, count - 1):
        slots[row], slots[row + 1], weights[row] = slots[row + 1], slots[row], weights[row + 1]
        length = math.sqrt(r[row, row] ** 2 + r[row + 1, row] ** 2)
        cos, sin = r[row, row] / length, r[row + 1, row] / length
        _rotate(r, row, cos, sin, row, count - 1)
        _rotate(q, row, cos, sin, 0, q.shape[1])
        r[row + 1, row] = 0


@jit
def _admit(
    vertices: Doubles,
    slots: Indices,
    q: Doubles,
    r: Doubles,
    both_weights: Doubles,
    point: Doubles,
    n: int,
    count: int,
) -> tuple[int, bool]:
    weights, affine, newest = both_weights[0], both_weights[1], slots[count]
    if not _append_column(vertices[newest], q, r, count):
        return count, False
    weights[count] = 0
    count += 1
    while True:
        # The affine hull's nearest point is the least-squares fit to the constant coordinate.
        for row in range(len(affine)):
            affine[row] = 0
        mass = 0.0
        for row in range(count - 1, -1, -1):
            affine[row] = (q[row, n] - _dot(r[row], affine, row, count)) / r[row, row]
            mass += affine[row]
        step, gone = 1.0, -1
        for row in range(count):
            affine[row] /= mass
            if affine[row] < 0 and weights[row] <= step * (weights[row] - affine[row]):
                step, gone = weights[row] / (weights[row] - affine[row]), row
        for row in range(count):
            weights[row] = max((1 - step) * weights[row] + step * affine[row], 0.0)
        if gone < 0:
            break
        _drop(slots, q, r, weights, gone, count)
        count -= 1
    for index in range(len(point)):
        point[index] = 0
    for row in range(count):
        _add_multiple(point, weights[row], vertices[slots[row]])
    return count, slots[count - 1] == newest
