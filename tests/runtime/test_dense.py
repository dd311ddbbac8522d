import numpy as np
import pytest

from imgsub.runtime.dense import multiply, solve, transpose, upper_gram
from imgsub.runtime.simd import aligned_zeros, round_up


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "inner", "columns"), [(4, 1, 32), (32, 67, 96)])
def test_multiply_matches_numpy(rng, dtype, rows, inner, columns):
    left, right = rng.random((rows, inner), dtype), rng.random((inner, columns + 16), dtype)
    out = np.empty((rows, columns), dtype)
    multiply(left, right, out)
    np.testing.assert_allclose(out, left @ right[:, :columns], rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("size", [4, 32, 36, 100])
def test_gram_and_solve_match_numpy(rng, size):
    vectors = np.zeros((64, round_up(size)), np.float32)
    vectors[:, :size] = rng.standard_normal((64, size))
    sides = rng.standard_normal((size, 64), np.float32)
    matrix = np.zeros((size, round_up(size)), np.float32)
    upper_gram(vectors, matrix)
    gram = (vectors.T @ vectors)[:size, :size].astype(float)
    np.testing.assert_allclose(np.triu(matrix[:, :size]), np.triu(gram), atol=1e-4)

    expected = np.linalg.solve(gram + 3 * np.eye(size), sides)
    matrix[:, :size] += 3 * np.eye(size, dtype=np.float32)
    solve(matrix, sides, np.zeros((4, 4), np.float32))
    np.testing.assert_allclose(sides, expected, atol=1e-4)


def test_transpose(rng):
    source, out = rng.random((32, 64), np.float32), np.zeros((40, 32), np.float32)
    transpose(source, out)
    np.testing.assert_array_equal(out, source[:, :40].T)


def test_aligned_zeros_start_on_a_cache_line():
    assert all(aligned_zeros((length, 3)).ctypes.data % 64 == 0 for length in range(1, 20))
