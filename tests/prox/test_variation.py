import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from skimage.restoration import denoise_tv_chambolle

import imgsub
from imgsub.prox import tgv, tv
from imgsub.runtime.checks import ConvergenceWarning


def gradient(x, spacing):
    """Of (channel, …), as (axis, channel, …)."""
    parts = [np.diff(x, axis=a, append=x.take([-1], a)) / h for a, h in enumerate(spacing, 1)]
    return np.stack(parts)


def objective(x, y, weight, isotropic, spacing):
    squares = np.sum(gradient(x.astype(float), spacing) ** 2, axis=1)
    lengths = np.sqrt(squares.sum(axis=0)) if isotropic else np.sqrt(squares).sum(axis=0)
    return np.sum((x.astype(float) - y) ** 2) / 2 + np.sum(weight * lengths)


@pytest.fixture
def noisy(grey, rng):
    return grey[:150, :101] + rng.normal(0, 0.1, (150, 101))


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(
        [(1,), (9,), (1, 7), (6, 1), (9, 16), (40, 35), (4, 5, 17), (3, 1, 5), (50, 2), (3, 9, 2)]
    ),
    channels=st.sampled_from([1, 3]),
    isotropic=st.booleans(),
    tol=st.sampled_from([1e-2, 1e-4, 1e-7]),
    per_pixel=st.booleans(),
)
def test_the_gap_is_certified_by_a_feasible_dual(seed, shape, channels, isotropic, tol, per_pixel):
    rng = np.random.default_rng(seed)
    y, spacing = 50 + 7 * rng.standard_normal((channels, *shape)), rng.uniform(0.5, 2, len(shape))
    weight = rng.choice([0, 1, 4], shape) if per_pixel else 2.5
    result = tv(y, weight, isotropic=isotropic, tol=tol, channel_axis=0, spacing=spacing)
    primal = objective(result.x, y, weight, isotropic, spacing)
    assert result.converged
    assert result.objective == pytest.approx(primal, rel=1e-5, abs=1e-9)
    assert result.gap <= tol * result.objective + 1e-9

    long = [axis for axis, length in enumerate(shape) if length > 1]
    p = np.zeros((len(shape), *y.shape))
    if long:
        p[long] = result.state()[-len(long) :].reshape(-1, *y.shape) * spacing[long].min()
    squares = np.sum(p**2, axis=1)
    assert np.all(
        np.sqrt(squares.sum(axis=0) if isotropic else squares) <= weight * (1 + 1e-5) + 1e-9
    )
    pulled = -sum(np.diff(p[a], axis=a + 1, prepend=0) / h for a, h in enumerate(spacing))
    dual = np.sum(p * gradient(y, spacing)) - np.sum(pulled**2) / 2
    assert primal - dual == pytest.approx(result.gap, abs=max(tol / 20 * primal, 1e-9))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [0.06, 0.5])
def test_iteration_and_cuts_agree_within_the_gap(noisy, dtype, weight):
    y = noisy.astype(dtype)
    exact, iterated = tv(y, weight, tol=0), tv(y, weight)
    assert (exact.x.dtype, iterated.x.dtype) == (dtype, dtype)
    assert exact.gap < 1e-12 * exact.objective
    excess = objective(iterated.x[None], y, weight, False, (1, 1)) - exact.objective
    assert np.sum((iterated.x - exact.x) ** 2) / 2 <= excess <= iterated.gap * 1.01


def test_isotropic_agrees_with_scikit_image(noisy):
    other = denoise_tv_chambolle(noisy, 0.08, eps=1e-9, max_num_iter=3000)
    assert np.abs(tv(noisy, 0.08, isotropic=True, tol=1e-7).x - other).max() < 2e-3


@pytest.mark.parametrize(
    ("weight", "row"), [(0, [0, 0, 1, 1]), (0.2, [0.1, 0.1, 0.9, 0.9]), (2, [0.5] * 4)]
)
@pytest.mark.parametrize("isotropic", [False, True])
@pytest.mark.parametrize("rows", [(), (3,)])
def test_a_step(weight, row, isotropic, rows):
    x = tv(np.broadcast_to([0, 0, 1, 1], (*rows, 4)), weight, isotropic=isotropic, tol=1e-6).x
    np.testing.assert_allclose(x, np.broadcast_to(row, x.shape), atol=2e-3)


@pytest.mark.parametrize("solver", [tv, tgv])
def test_threads_scale_and_channel_place_change_nothing(colour, solver):
    y, results = colour[:, :90], []
    for count in (1, 4):
        imgsub.set_threads(count)
        results.append(solver(y, 0.05, channel_axis=-1, tol=1e-2))
    np.testing.assert_array_equal(results[0].x, results[1].x)
    assert results[0].gap == results[1].gap
    huge = solver(np.moveaxis(y, -1, 0) * 2.0**90, 0.05 * 2.0**90, channel_axis=0, tol=1e-2)
    np.testing.assert_array_equal(np.moveaxis(huge.x, 0, -1) / 2.0**90, results[0].x)


@pytest.mark.parametrize("solver", [tv, tgv])
def test_a_warm_start_saves_iterations_and_stays_true(noisy, solver):
    cold = solver(noisy, 0.1)
    assert solver(noisy, 0.1, start=cold).n_iter < cold.n_iter / 4
    warm, fresh = solver(noisy, 0.095, start=cold), solver(noisy, 0.095)
    assert warm.n_iter < fresh.n_iter
    assert abs(warm.objective - fresh.objective) <= max(warm.gap, fresh.gap)


@pytest.mark.parametrize("solver", [tv, tgv])
def test_it_says_when_it_did_not_converge(noisy, solver):
    with pytest.warns(ConvergenceWarning, match="after 21 iterations"):
        result = solver(noisy, 0.3, max_iter=21)
    assert not result.converged
    assert result.objective - result.gap <= solver(noisy, 0.3).objective <= result.objective


@pytest.mark.parametrize("solver", [tv, tgv])
def test_nothing_to_do(noisy, solver):
    for y, weight in (noisy, 0), (np.full((9, 9), 0.3), 1):
        result = solver(y, weight)
        assert result.converged
        np.testing.assert_array_equal(result.x, y)


@pytest.mark.parametrize("marker", [1e8, -3.4e38])
@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"isotropic": True}])
def test_a_marker_without_weight_changes_nothing_else(noisy, marker, options):
    y, weight = noisy.astype(np.float32), np.full(noisy.shape, 0.1)
    weight[0, 0] = 0
    expected = tv(y, weight, **options)
    y[0, 0] = marker
    result = tv(y, weight, **options)
    assert result.objective == pytest.approx(expected.objective, rel=2e-4)
    np.testing.assert_allclose(result.x.ravel()[1:], expected.x.ravel()[1:], atol=0.02)


@pytest.mark.parametrize("solver", [tv, tgv])
def test_a_short_last_axis_gives_the_transposed_result(rng, solver):
    y, weight = rng.random((7, 40, 3)), rng.uniform(0.05, 0.1, (7, 40, 3))
    thin = solver(y, weight, spacing=(1, 2, 3), tol=1e-5)
    wide = solver(y.swapaxes(1, 2), weight.swapaxes(1, 2), spacing=(1, 3, 2), tol=1e-5)
    np.testing.assert_allclose(thin.x, wide.x.swapaxes(1, 2), atol=2e-3)


def test_tgv_converges_on_a_clean_ramp():
    ramp = np.add.outer(np.linspace(0, 1, 128), np.linspace(0, 0.7, 128))
    result = tgv(ramp, 0.1)
    assert result.converged
    np.testing.assert_allclose(result.x, ramp, atol=1e-3)


def test_an_overwhelming_weight_gives_the_mean(noisy):
    for weight, isotropic in (50, True), (50, False), (1e30, False):
        np.testing.assert_allclose(
            tv(noisy, weight, isotropic=isotropic).x, noisy.mean(), atol=1e-3
        )


def test_tgv_agrees_with_a_general_minimiser(rng):
    y, weight, ratio, (tall, wide) = rng.random((4, 5)), 0.1, 0.7, (2.0, 0.5)

    def smoothed(values, softness):
        x, down, across = np.split(values, [20, 35])
        x, down, across = x.reshape(4, 5), down.reshape(3, 5), across.reshape(4, 4)
        first, second = np.zeros((2, 4, 5))
        first[:-1] += (np.diff(x, axis=0) / tall - down) ** 2
        first[:, :-1] += (np.diff(x, axis=1) / wide - across) ** 2
        second[:-2] += (np.diff(down, axis=0) / tall) ** 2
        second[:, :-2] += (np.diff(across, axis=1) / wide) ** 2
        second[:-1, :-1] += (np.diff(down, axis=1) / wide + np.diff(across, axis=0) / tall) ** 2 / 2
        lengths = np.sqrt(first + softness**2) + ratio * np.sqrt(second + softness**2)
        return np.sum((x - y) ** 2) / 2 + weight * lengths.sum()

    values = np.r_[y.ravel(), np.zeros(31)]
    for softness in (1e-2, 1e-3, 1e-4, 1e-5):
        values = minimize(smoothed, values, (softness,), method="BFGS").x
    result = tgv(y, weight, ratio=ratio, spacing=(tall, wide), tol=1e-5)
    assert result.objective == pytest.approx(smoothed(values, 0), rel=2e-4)
    assert result.objective - result.gap <= smoothed(values, 0)
    np.testing.assert_allclose(result.x.ravel(), values[:20], atol=2e-3)


@pytest.mark.parametrize("shape", [(200,), (60, 70), (12, 20, 30)])
def test_tgv_keeps_a_ramp_smooth_where_tv_makes_steps(rng, shape):
    ramp = np.indices(shape).sum(axis=0) / 50
    y = ramp + rng.normal(0, 0.1, shape)
    assert np.std(tgv(y, 0.15).x - ramp) < 0.7 * np.std(tv(y, 0.15, isotropic=True).x - ramp)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda y: tv(y, -1), "negative"),
        (lambda y: tv(y * np.nan, 1), "y holds NaN"),
        (lambda y: tv(y, np.ones((4, 4))), r"\(4, 4\).*\(3, 4\)"),
        (lambda y: tv(y, 1, spacing=(1, 0)), "spacing"),
        (lambda y: tv(y, 1, tol=-1), "tol"),
        (lambda y: tv(y, 1, channel_axis=2), "channel_axis"),
        (lambda y: tv(y[:0], 1), "empty"),
        (lambda y: tv(y, 1, start=tv(y.T, 1)), "start"),
        (lambda y: tgv(y, 1, ratio=0), "ratio"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.ones((3, 4)))
