"""Products and Cholesky solves for matrices that fit the first-level cache.

At these sizes a BLAS call costs more than its arithmetic. Everything here works on tiles of four
rows by `WIDE` columns, so row counts are multiples of 4 and rows are padded to `ROW_MULTIPLE`.
"""

import math
from typing import Any

from numpy.typing import NDArray

from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import WIDE, Vector, at, full, load, store, zip_halves

Matrix = NDArray[Any]
Tile = tuple[Vector, Vector, Vector, Vector]


@inline
def _product_tile(
    left: Matrix, right: Matrix, row: int, column: int, start: int, stop: int
) -> Tile:
    """One tile of ``left[start:stop].T @ right[start:stop]``."""
    return _product_rows(left, right, (row, row + 1, row + 2, row + 3), column, start, stop)


@inline
def _product_rows(
    left: Matrix, right: Matrix, rows: tuple[int, ...], column: int, start: int, stop: int
) -> Tile:
    a = b = c = d = full(right, 0, WIDE)
    for inner in range(start, stop):
        values = load(right, (inner, column), WIDE)
        a += values * at(left, (inner, rows[0]))
        b += values * at(left, (inner, rows[1]))
        c += values * at(left, (inner, rows[2]))
        d += values * at(left, (inner, rows[3]))
    return a, b, c, d


@inline
def _store_tile(matrix: Matrix, row: int, column: int, tile: Tile) -> None:
    store(matrix, (row, column), tile[0])
    store(matrix, (row + 1, column), tile[1])
    store(matrix, (row + 2, column), tile[2])
    store(matrix, (row + 3, column), tile[3])


@inline
def _tile_minus(matrix: Matrix, row: int, column: int, tile: Tile) -> Tile:
    return (
        load(matrix, (row, column), WIDE) - tile[0],
        load(matrix, (row + 1, column), WIDE) - tile[1],
        load(matrix, (row + 2, column), WIDE) - tile[2],
        load(matrix, (row + 3, column), WIDE) - tile[3],
    )


@jit
def multiply(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Fill `out` with ``left @ right``; `right` may have further columns, which are ignored."""
    for column in range(0, out.shape[1], WIDE):
        for row in range(0, len(out), 4):
            _store_tile(out, row, column, _product_tile(left.T, right, row, column, 0, len(right)))


@jit
def upper_gram(vectors: Matrix, out: Matrix) -> None:
    """Fill at least the upper triangle of `out` with ``vectors.T @ vectors``."""
    for column in range(0, out.shape[1], WIDE):
        for row in range(0, min(len(out), column + WIDE), 4):
            tile = _product_tile(vectors, vectors, row, column, 0, len(vectors))
            _store_tile(out, row, column, tile)


@jit
def upper_gram_rows(vectors: Matrix, picks: NDArray[Any], out: Matrix) -> None:
    """Fill row i of `out` with row ``picks[i]`` of that triangle; `picks` must not decrease."""
    for column in range(0, out.shape[1], WIDE):
        for row in range(0, len(picks), 4):
            rows = at(picks, row), at(picks, row + 1), at(picks, row + 2), at(picks, row + 3)
            if rows[0] < column + WIDE:
                tile = _product_rows(vectors, vectors, rows, column, 0, len(vectors))
                _store_tile(out, row, column, tile)


@inline
def _finish_rows(factor: Matrix, row: int, tile: Tile) -> Tile:
    """Forward substitution within the four rows from `row`."""
    a = tile[0] * at(factor, (row, row))
    b = (tile[1] - a * at(factor, (row, row + 1))) * at(factor, (row + 1, row + 1))
    c = tile[2] - a * at(factor, (row, row + 2)) - b * at(factor, (row + 1, row + 2))
    c *= at(factor, (row + 2, row + 2))
    d = tile[3] - a * at(factor, (row, row + 3)) - b * at(factor, (row + 1, row + 3))
    d = (d - c * at(factor, (row + 2, row + 3))) * at(factor, (row + 3, row + 3))
    return a, b, c, d


@jit
def solve(matrix: Matrix, sides: Matrix, corner: Matrix) -> None:
    """Replace `sides` by the solution of a positive definite system, by Cholesky.

    Only the upper triangle of `matrix` is read. It becomes the factor, with the reciprocals of
    its diagonal. `corner` is 4×4 scratch space.
    """
    size = len(matrix)
    for row in range(0, size, 4):
        first = row - row % WIDE
        for column in range(first, size, WIDE):
            tile = _product_tile(matrix, matrix, row, column, 0, row)
            tile = _tile_minus(matrix, row, column, tile)
            if column == first:
                _store_tile(matrix, row, column, tile)
                _factor_corner(matrix, row, corner)
            _store_tile(matrix, row, column, _finish_rows(corner, 0, tile))
        for i in range(4):
            store(matrix, (row + i, row), load(corner, (i, 0), 4))
        for column in range(0, sides.shape[1], WIDE):
            tile = _tile_minus(
                sides, row, column, _product_tile(matrix, sides, row, column, 0, row)
            )
            _store_tile(sides, row, column, _finish_rows(corner, 0, tile))

    for row in range(size - 4, -1, -4):
        for column in range(0, sides.shape[1], WIDE):
            tile = _product_tile(matrix.T, sides, row, column, row + 4, size)
            a, b, c, d = _tile_minus(sides, row, column, tile)
            d *= at(matrix, (row + 3, row + 3))
            c = (c - d * at(matrix, (row + 2, row + 3))) * at(matrix, (row + 2, row + 2))
            b = b - d * at(matrix, (row + 1, row + 3)) - c * at(matrix, (row + 1, row + 2))
            b *= at(matrix, (row + 1, row + 1))
            a = a - d * at(matrix, (row, row + 3)) - c * at(matrix, (row, row + 2))
            a = (a - b * at(matrix, (row, row + 1))) * at(matrix, (row, row))
            _store_tile(sides, row, column, (a, b, c, d))


@inline
def _factor_corner(matrix: Matrix, row: int, corner: Matrix) -> None:
    """Factor the 4×4 block on the diagonal at `row` into `corner`."""
    for i in range(4):
        values = load(matrix, (row + i, row), 4)
        for above in range(i):
            values -= load(corner, (above, 0), 4) * at(corner, (above, i))
        store(corner, (i, 0), values)
        reciprocal = 1 / math.sqrt(at(corner, (i, i)))
        store(corner, (i, 0), values * reciprocal)
        corner[i, i] = reciprocal


@inline
def _interleave(rows: tuple[Vector, ...]) -> tuple[Vector, ...]:
    a, b = zip_halves(rows[0], rows[4])
    c, d = zip_halves(rows[1], rows[5])
    e, f = zip_halves(rows[2], rows[6])
    g, h = zip_halves(rows[3], rows[7])
    return a, b, c, d, e, f, g, h


@jit
def transpose(source: Matrix, out: Matrix) -> None:
    """Fill `out` with ``source.T``; both sides are multiples of 8."""
    for i in range(0, len(source), 8):
        for j in range(0, len(out), 8):
            block = (
                load(source, (i, j), 8),
                load(source, (i + 1, j), 8),
                load(source, (i + 2, j), 8),
                load(source, (i + 3, j), 8),
                load(source, (i + 4, j), 8),
                load(source, (i + 5, j), 8),
                load(source, (i + 6, j), 8),
                load(source, (i + 7, j), 8),
            )
            # Three perfect shuffles of eight rows transpose them.
            turned = _interleave(_interleave(_interleave(block)))
            _store_tile(out, j, i, (turned[0], turned[1], turned[2], turned[3]))
            _store_tile(out, j + 4, i, (turned[4], turned[5], turned[6], turned[7]))
