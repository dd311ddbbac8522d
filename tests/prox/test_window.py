import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import imgsub
from imgsub.prox import WindowLinf, WindowSolver, window, window_solver

EXACT = WindowLinf(tol=0)


def objective(x, y, step, size=3):
    windows = sliding_window_view(np.abs(np.atleast_3d(x)), (size, size), axis=(0, 1))
    return np.sum((x.astype(float) - y) ** 2) / 2 + step * windows.max(axis=(2, 3, 4)).sum()


def blobs(seed, shape=(40, 110, 3)):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=shape) * (rng.random(shape[:2]) < 0.02)[..., None]
    y[5 + seed : 20 + seed, 40 + 2 * seed : 60 + 2 * seed] += 2
    return y


def planes_of(y):
    return np.ascontiguousarray(y.transpose(2, 0, 1), np.float32)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(3, 12),
    st.integers(3, 110),
    st.sampled_from([(3, ()), (3, (3,)), (2, ())]),
    st.sampled_from([1e-9, 1e-4, 0.05, 0.4, 0.8, 2.0, 1e9]),
    st.sampled_from([0, 3]),
)
def test_sweeps_agree_with_parametric_flow(height, width, kind, step, decimals):
    size, channels = kind
    y = np.random.default_rng(width).normal(size=(height, width, *channels)).round(decimals)
    result, exact = WindowLinf(size).solve(y, step), WindowLinf(size, tol=0).prox(y, step)
    assert np.abs(result.x - exact).max() < 1e-3
    reached, rounding = objective(result.x, y, step, size), 1e-6 * result.objective + 1e-9
    assert result.objective == pytest.approx(reached, rel=1e-5, abs=1e-6)
    assert reached - objective(exact, y, step, size) <= result.gap + rounding + 1e-6
    assert 0 < result.n_iter < 500


def test_the_exact_prox_is_optimal():
    y, step = blobs(0)[:12, 35:50], 0.5
    x = EXACT.prox(y, step)
    assert EXACT.dual_norm(y - x) == pytest.approx(step)
    assert np.vdot(y - x, x) == pytest.approx(step * EXACT.value(x))
    assert step * EXACT.value(x) + np.sum((x - y) ** 2) / 2 == pytest.approx(objective(x, y, step))


@pytest.mark.parametrize("unit", [1e-30, 255, 1e30])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_units_and_types(unit, dtype):
    y = (blobs(1) * unit).astype(dtype)
    y.flags.writeable = False
    x = WindowLinf().prox(y, 0.5 * unit)
    assert x.dtype == dtype
    np.testing.assert_allclose(x / unit, EXACT.prox(blobs(1), 0.5), atol=1e-3)


@pytest.mark.parametrize("huge", [1e7, 1e30])
def test_one_huge_value_spoils_no_others(huge):
    y = blobs(2)
    y[0, 0] = 1000
    expected = EXACT.prox(y, 0.5)
    y[0, 0] = huge
    np.testing.assert_allclose(WindowLinf().prox(y, 0.5)[1:], expected[1:], atol=1e-3)


def test_flows_take_over_from_slow_sweeps(monkeypatch):
    monkeypatch.setattr(window, "_SWEEPS", 2)
    monkeypatch.setattr(window, "_SWEEPS_A_PIXEL", 0)
    np.testing.assert_array_equal(WindowLinf().prox(blobs(0), 1), EXACT.prox(blobs(0), 1))


def test_nothing_to_do():
    y = np.arange(10.0).reshape(2, 5)
    assert WindowLinf().value(y) == 0
    for result in (WindowLinf().prox(y, 1), WindowLinf(2).prox(y, 0)):
        np.testing.assert_array_equal(result, y)
        assert not np.shares_memory(result, y)


def test_flattened_batches():
    images = np.random.default_rng(0).normal(size=(2, 5, 6))
    flat, rows = WindowLinf(shape=(5, 6), tol=3e-6), images.reshape(2, 30)
    np.testing.assert_array_equal(
        flat.prox(rows, 0.3)[1], WindowLinf().prox(images[1], 0.3).ravel()
    )
    assert flat.value(rows)[1] == WindowLinf().value(images[1])
    assert flat.dual_norm(rows)[1] == pytest.approx(WindowLinf().dual_norm(images[1]))


def test_a_stream_follows_its_frames():
    solver = WindowSolver((3, 40, 110))
    for frame, step in enumerate([0.5, 0.5, 0.8, 0.0, 0.3]):
        y = blobs(frame)
        result = solver.solve(planes_of(y), step, tol=1e-5)
        assert result.converged
        np.testing.assert_allclose(result.x, planes_of(EXACT.prox(y, step)), atol=2e-3)
    assert not solver.run(np.zeros(solver.shape, np.float32), 0.3, sweeps=1).any()


def test_warm_starts_add_up():
    planes, solver = planes_of(blobs(0)), WindowSolver((3, 40, 110))
    exact = planes_of(EXACT.prox(blobs(0), 0.5))
    errors = [np.linalg.norm(solver.run(planes, 0.5, sweeps=4) - exact) for _ in range(10)]
    assert errors[-1] < errors[0] / 4 < 0.02 * np.linalg.norm(exact)


def test_a_loose_gap_is_a_true_bound():
    y = blobs(3)
    result = WindowSolver((3, 40, 110)).solve(planes_of(y), 0.5, tol=0, max_iter=2)
    excess = objective(result.x.transpose(1, 2, 0), y, 0.5) - EXACT.solve(y, 0.5).objective
    assert not result.converged
    assert 0 < excess <= result.gap


def test_bands_do_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr(window_solver, "_PIXELS_A_BAND", 1)
    results = []
    for count in (1, 3):
        imgsub.set_threads(count)
        results.append(WindowLinf().prox(blobs(0), 0.5))
    imgsub.set_threads(None)
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], EXACT.prox(blobs(0), 0.5), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WindowLinf(0), "size"),
        (lambda: WindowLinf(shape=(2, 9)), "room"),
        (lambda: WindowLinf().prox(np.ones(9), 1), "their shape"),
        (lambda: WindowLinf(shape=(3, 3)).prox(np.ones(8), 1), "flattened"),
        (lambda: WindowLinf().prox(np.full((3, 3), np.nan), 1), "NaN"),
        (lambda: WindowLinf().prox(np.ones((3, 3)), -1), "step"),
        (lambda: WindowSolver((3, 2, 9)), "room"),
        (lambda: WindowSolver((1, 3, 3)).run(np.ones((1, 3, 3)), 1, sweeps=1), "float32"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
