import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import maximum_flow

import imgsub
from imgsub.cuts import (
    GraphFlow,
    GridFlow,
    decomposed_cut,
    flow,
    graph_cut,
    grid,
    grid_cut,
    max_flow,
    parametric_graph_cut,
)
from imgsub.runtime.checks import ConvergenceWarning

TINY = [(1,), (7,), (1, 1), (1, 5), (3, 3), (2, 5), (4, 1), (2, 2, 2), (1, 3, 3)]
seeds = st.integers(0, 2**32)


def least_energy(unary, matrix):
    """By SciPy's maximum flow, for integers."""
    source, sink = np.maximum(-unary, 0).reshape(1, -1), np.maximum(unary, 0).reshape(-1, 1)
    none = csr_array((1, 1), dtype=int)
    network = block_array([[none, source, None], [None, matrix, sink], [none, None, none]])
    value = maximum_flow(network.tocsr().astype(np.int32), 0, unary.size + 1).flow_value
    return value - source.sum()


@settings(max_examples=300)
@given(seeds, st.sampled_from(TINY), st.booleans(), st.booleans(), st.sampled_from([2, 2**16]))
def test_cuts_and_recuts_match_brute_force(
    brute_force, random_grid, seed, shape, diagonals, hard, block
):
    rng = np.random.default_rng(seed)
    # Small integers make ties, and a tiny block makes seams.
    weights = [0, 1, 1, 2, 5, np.inf if hard else 9]
    forward, reverse, matrix = random_grid(
        shape, lambda s: rng.choice(weights, s) * 1.0, diagonals and len(shape) == 2
    )
    unary, costs = np.zeros(shape), [*range(-3, 4), *range(-3, 4), np.inf, -np.inf]
    flows = GridFlow(unary, forward, reverse=reverse), GraphFlow(unary.ravel(), matrix)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "_BLOCK", block)
        for _ in range(4):
            unary = np.where(rng.random(shape) < 0.6, rng.choice(costs, shape), unary)
            expected = brute_force(unary, matrix.toarray())
            for solver in flows:
                if expected is None:
                    with pytest.raises(ValueError, match="contradict"):
                        solver.solve(unary.reshape(solver.unary.shape))
                    continue
                cut = solver.solve(unary.reshape(solver.unary.shape))
                assert cut.energy == expected[0]
                np.testing.assert_array_equal(cut.mask.ravel(), expected[1].ravel())
                np.testing.assert_array_equal(
                    solver.solve(largest=True).mask.ravel(), expected[2].ravel()
                )


@pytest.mark.parametrize(
    ("shape", "diagonals"), [((70, 90), False), ((70, 90), True), ((15, 18, 20), False)]
)
@pytest.mark.parametrize("strength", [10, 400])
def test_blocks_pauses_and_strokes_agree_with_scipy(
    random_grid, rng, monkeypatch, shape, diagonals, strength
):
    monkeypatch.setattr(grid, "_BLOCK", 300)
    monkeypatch.setattr(flow, "WORK_A_CALL", 200)
    forward, reverse, matrix = random_grid(shape, lambda s: rng.integers(0, strength, s), diagonals)
    unary = rng.integers(-30, 31, shape) + np.linspace(-15, 15, shape[-1]).astype(int)
    solver = GridFlow(unary, forward, reverse=reverse)
    for stroke in range(4):
        cut = solver.solve(unary)
        assert cut.energy == least_energy(unary, matrix)
        np.testing.assert_array_equal(cut.mask.ravel(), graph_cut(unary.ravel(), matrix).mask)
        unary[3 * stroke : 3 * stroke + 2, 4:] = 10**4 * (-1) ** stroke


@pytest.mark.parametrize("heaviest", [0.3, 1e18, np.inf])
def test_lifting_a_huge_cost_restores_the_first_cut(grey, rng, heaviest):
    unary = 0.4 - grey + rng.normal(0, 0.1, grey.shape)
    across = np.full((256, 255), 0.3)
    across[0, 0] = heaviest
    solver, stroke = GridFlow(unary, [0.3, across]), unary.copy()
    first = solver.solve()
    stroke[100:110] = -1e30
    assert solver.solve(stroke).mask[100:110].all()
    again = solver.solve(unary)
    np.testing.assert_array_equal(again.mask, first.mask)
    assert again.energy == first.energy


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_result_is_the_same_on_any_threads_and_inputs_are_untouched(grey, rng, dtype):
    unary = np.tile(0.4 - grey, (2, 2)).astype(dtype) + rng.normal(0, 0.1, (512, 512)).astype(dtype)
    weights, cuts = [rng.random((511, 512), dtype), rng.random((512, 511), dtype)], []
    for array in (unary, *weights):
        array.flags.writeable = False
    for count in (1, 3):
        imgsub.set_threads(count)
        cuts.append(grid_cut(unary, weights))
    mask = cuts[0].mask
    np.testing.assert_array_equal(mask, cuts[1].mask)
    edges = sum(w[np.diff(mask, axis=axis)].sum(dtype=float) for axis, w in enumerate(weights))
    assert (
        cuts[0].energy
        == cuts[1].energy
        == pytest.approx(unary[mask].sum(dtype=float) + edges, rel=1e-12)
    )


def test_zero_weight_thresholds_the_costs():
    assert grid_cut([[-1, 0], [2, -np.inf]], 0).mask.tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("huge", [np.inf, 2.0**63])
def test_a_narrow_arc_between_huge_ones(huge):
    cut = max_flow(csr_array(([huge, 1, huge], ([0, 1, 2], [1, 2, 3])), shape=(4, 4)), 0, 3)
    assert (cut.energy, cut.mask.tolist()) == (1, [True, True, False, False])


def test_decomposition_is_not_swamped_by_a_huge_cost(rng):
    unary = rng.standard_normal((30, 30))
    unary[0, 0], unary[9, 9] = 1e18, -1e18
    np.testing.assert_array_equal(decomposed_cut(unary, 0.5).mask, grid_cut(unary, 0.5).mask)


@given(seeds, st.sampled_from([1, 3, 150]), st.sampled_from([2, 4, 30]))
def test_graphs_with_hubs_agree_with_scipy(seed, hubs, strength):
    rng = np.random.default_rng(seed)
    joined = rng.random((150, 150)) < 0.02
    for hub in rng.choice(150, hubs):
        joined[hub] = joined[:, hub] = rng.random(150) < (0.9 if hubs < 10 else 0.2)
    np.fill_diagonal(joined, False)
    matrix = csr_array(joined * rng.integers(0, strength, joined.shape))
    solver = GraphFlow(unary := rng.integers(-30, 31, 150), matrix)
    for _ in range(3):
        assert solver.solve(unary).energy == least_energy(unary, matrix)
        unary = np.where(rng.random(150) < 0.3, rng.integers(-30, 31, 150), unary)
    t = 1 / np.pi  # no threshold, as those are rational
    expected = graph_cut(unary + t, matrix).mask
    np.testing.assert_array_equal(parametric_graph_cut(unary, matrix).smallest(t), expected)


def test_the_work_at_a_hub_grows_like_its_arcs(random_grid, rng, monkeypatch):
    saturate, steps = flow.saturate, []

    def counted(network, forests, cursor):
        outcome = saturate(network, forests, cursor)
        steps.append(flow.WORK_A_CALL - cursor[flow.BUDGET])
        return outcome

    monkeypatch.setattr(flow, "saturate", counted)

    def work(side):
        steps.clear()
        spokes = csr_array(rng.random((1, side**2)))
        matrix = block_array([[None, spokes], [spokes.T, random_grid((side, side), rng.random)[2]]])
        graph_cut(rng.standard_normal(side**2 + 1), matrix)
        return sum(steps)

    assert work(200) < 1.5 * 16 * work(50)


def test_a_node_with_hundreds_of_arcs():
    star = np.zeros((400, 400), np.uint8)
    star[0, 1:] = 200
    cut = graph_cut(np.r_[-1000, np.ones(399)], star)
    assert (cut.energy, cut.mask.all()) == (-601, True)


@pytest.mark.parametrize("method", ["douglas-rachford", "accelerated", "coordinate"])
@pytest.mark.parametrize("shape", [(30,), (24, 31), (7, 8, 9)])
def test_decomposition_reaches_the_exact_cut(random_grid, rng, method, shape):
    forward, reverse, _ = random_grid(shape, rng.random)
    unary = rng.standard_normal(shape)
    cut, exact = (
        decomposed_cut(unary, forward, reverse=reverse, method=method),
        grid_cut(unary, forward, reverse=reverse),
    )
    assert cut.converged
    assert cut.energy == pytest.approx(exact.energy)
    np.testing.assert_array_equal(cut.mask, exact.mask)


@pytest.mark.parametrize("method", ["douglas-rachford", "accelerated", "coordinate", "subgradient"])
def test_an_early_stop_warns_and_its_gap_is_true(grey, rng, method):
    unary = 0.4 - grey[::3, ::3] + rng.normal(0, 0.1, (86, 86))
    with pytest.warns(ConvergenceWarning):
        cut = decomposed_cut(unary, 1.0, method=method, max_iter=6)
    assert not cut.converged
    assert cut.energy - cut.gap <= grid_cut(unary, 1.0).energy <= cut.energy + 1e-9
    assert cut.gaps[-1] < cut.gaps[0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grid_cut(np.ones((3, 4)), -1), "negative"),
        (lambda: grid_cut(np.ones((3, 4)), [1, np.full((3, 3), np.nan)]), r"weights\[1\].*NaN"),
        (lambda: grid_cut(np.ones((3, 4)), [np.ones((3, 4)), 1]), r"\(3, 4\).*\(2, 4\)"),
        (lambda: grid_cut(np.ones((3, 4)), np.ones((3, 4))), "one array an axis"),
        (lambda: grid_cut(np.ones((3, 4)), [1, 1, 1]), "3 entries"),
        (lambda: grid_cut([np.nan, 1], 1), "unary holds NaN"),
        (lambda: grid_cut(np.ones((0, 4)), 1), "empty"),
        (lambda: GridFlow([1, 2], 1).solve([1, 2, 3]), r"\(3,\).*\(2,\)"),
        (lambda: GridFlow([1, 2], 1).solve([1, np.nan]), "NaN"),
        (lambda: graph_cut([1, 2], np.ones((3, 3))), r"\(3, 3\).*\(2, 2\)"),
        (lambda: graph_cut([1, 2], [[0, -1], [0, 0]]), "negative"),
        (lambda: max_flow(np.ones((2, 2)), 1, 1), "differ"),
        (lambda: decomposed_cut(np.ones((2, 2)), np.inf), "infinite"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
