import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import imgsub
from imgsub import prox
from imgsub.prox import groups
from imgsub.runtime.checks import ConvergenceWarning

LENGTH = 7
quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)


def subtrees(parents, nodes):
    def path(node):
        return [] if node < 0 else [node, *path(parents[node])]

    return [[j for j, own in enumerate(nodes) if n in path(own)] for n in range(len(parents))]


def random_tree(rng, count, length):
    order = rng.permutation(count)
    parents = np.empty(count, int)
    parents[order] = [np.r_[-1, order[:i]][rng.integers(i + 1)] for i in range(count)]
    return parents, rng.choice([0, 0.5, 1, 2], count), rng.integers(-1, count, length)


def random_groups(rng):
    sets = [rng.permutation(LENGTH)[: rng.integers(5)] for _ in range(5)]
    return sets, rng.choice([0, 0.5, 1, 2], 5)


def sum_of_norms(sets, weights, order):
    return lambda x: sum(
        w * np.linalg.norm(x[list(s)], order) for s, w in zip(sets, weights, strict=True) if len(s)
    )


def signal(rng, shape=LENGTH):
    """Half of them are full of ties and zeros."""
    return (2 * rng.normal(size=shape)).round(rng.choice([0, 6]))


PARENTS, OVERLAPS = [-1, 0, 0, 1, 1, 2, 2], [[0, 1, 2], [2, 3], [3, 4, 5], [0, 5, 6]]
PENALTIES = {
    "l1": prox.L1(),
    "weighted": prox.L1([0, 1, 2, 3, 1, 1, 1]),
    "elastic": prox.ElasticNet(l2=0.5),
    "l1 ball": prox.L1Ball(2),
    "l2 ball": prox.L2Ball(2),
    "simplex": prox.Simplex(2),
    "runs": prox.GroupL2([[0, 1], [2, 3, 4, 5, 6]], [1, 2]),
    "group l2": prox.GroupL2([[0, 5], [1, 2, 3]]),
    "group linf": prox.GroupLinf([[0, 5], [1, 2, 3]], [2, 1]),
    "l2": prox.GroupL2(),
    "linf": prox.GroupLinf(weights=2),
    "tree l2": prox.TreeL2(PARENTS),
    "tree linf": prox.TreeLinf(PARENTS),
    "overlapping linf": prox.OverlappingLinf(OVERLAPS),
    "sorted": prox.SortedL1([3, 2, 2, 1]),
    "chain": prox.FusedLasso(),
    "fused": prox.FusedLasso(l1=0.3),
    "positive l1": prox.NonNegative(prox.L1()),
    "positive ball": prox.NonNegative(prox.L1Ball()),
    "sparse groups": prox.WithL1(prox.GroupL2([[0, 5], [1, 2, 3]]), 0.3),
    "sparse ball": prox.WithL1(prox.L2Ball(), 0.3),
    "sparse sorted": prox.WithL1(prox.SortedL1([2, 1]), 0.3),
    "all three": prox.NonNegative(prox.WithL1(prox.OverlappingLinf(OVERLAPS), 0.5)),
}
each_penalty = pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)


def test_small_cases_by_hand():
    np.testing.assert_array_equal(prox.L1Ball().prox([0.2, -0.3], 1), [0.2, -0.3])
    np.testing.assert_array_equal(prox.GroupLinf().prox([[0.2, -0.3], [3, 1]], 1), [[0, 0], [2, 1]])
    shrunk = prox.GroupL2([{0, 1}, {2, 3}]).prox([0, 0, 3, 4], 1)
    np.testing.assert_allclose(shrunk, [0, 0, 2.4, 3.2])
    x = np.array([1, -3, 2.0])
    assert prox.L1([1, 0, 2]).value(x) == 5
    assert prox.ElasticNet(l1=2, l2=1).value(x) == 19
    assert prox.SortedL1([2, 1]).value(x) == 8
    assert prox.FusedLasso(l1=1).value(x) == 15
    assert prox.WithL1(prox.GroupLinf(), 2).value(x) == 15
    for constraint in (prox.NonNegative(), prox.L1Ball(5), prox.L2Ball(3), prox.Simplex(0)):
        assert constraint.value(x) == np.inf
    np.testing.assert_array_equal(prox.Simplex().prox([1e30, 1e30, 0], 1), [0.5, 0.5, 0])


@each_penalty
@quick
@given(seeds, st.sampled_from([0.05, 0.6, 3]))
def test_the_prox_is_optimal(penalty, seed, step):
    rng = np.random.default_rng(seed)
    y = signal(rng)
    x = penalty.prox(y, step)
    slope, value = (y - x) / step, penalty.value(x)
    if hasattr(penalty, "conjugate"):
        assert value + penalty.conjugate(slope) == pytest.approx(slope @ x, abs=1e-9)
    else:
        assert penalty.dual_norm(slope) <= 1 + 1e-9
        assert value == pytest.approx(slope @ x, abs=1e-9)
    # With no use of duals: the slope is a subgradient, as seen from points all round.
    moves = rng.normal(size=(300, LENGTH)) * (rng.random((300, LENGTH)) < 0.4)
    moves *= 10.0 ** rng.integers(-3, 1, (300, 1))
    assert (penalty.value(x + moves) >= value + moves @ slope - 1e-4).all()


@each_penalty
def test_batches_types_and_copies(penalty):
    y = signal(np.random.default_rng(0), (2, 3, LENGTH))
    y.flags.writeable = False
    expected = np.apply_along_axis(penalty.prox, -1, y, 0.5)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(penalty)).prox(y, 0.5), expected, atol=1e-12
    )
    np.testing.assert_allclose(
        penalty.value(expected), np.apply_along_axis(penalty.value, -1, expected)
    )
    single = penalty.prox(np.asfortranarray(y, "f4"), 0.5)
    assert single.dtype == penalty.prox(y.astype("f4") * 1e-20, 1e300).dtype == np.float32
    np.testing.assert_allclose(single, expected, atol=1e-5)
    assert np.isfinite(penalty.value(single)).all()
    assert penalty.prox(y[:0], 1).shape == (0, 3, LENGTH)
    np.testing.assert_allclose(penalty.prox(expected, 0), expected, atol=1e-12)
    for bad in (np.nan, -np.inf):
        with pytest.raises(ValueError, match="NaN"):
            penalty.prox(np.full((9, LENGTH), bad), 1)
    with pytest.raises(ValueError, match="step"):
        penalty.prox(y, -1)


@pytest.mark.parametrize("name", [n for n, p in PENALTIES.items() if hasattr(p, "dual_norm")])
def test_the_dual_norm_is_where_the_prox_vanishes(name):
    penalty = PENALTIES[name]
    if not hasattr(penalty, "conjugate"):
        for z in np.random.default_rng(1).normal(size=(5, LENGTH)):
            limit = penalty.dual_norm(z)
            assert penalty.dual_bound(z) >= limit * (1 - 1e-12)
            assert penalty.value(penalty.prox(z, limit * (1 + 1e-7))) < 1e-12
            assert not limit or penalty.value(penalty.prox(z, limit * (1 - 1e-5))) > 0
    assert penalty.dual_norm(np.zeros(LENGTH)) == 0


@quick
@given(seeds)
def test_overlapping_linf_against_all_subsets(seed):
    rng = np.random.default_rng(seed)
    (sets, weights), y = random_groups(rng), signal(rng)
    penalty, norm = prox.OverlappingLinf(sets, weights), sum_of_norms(sets, weights, np.inf)
    subsets = np.array(list(itertools.product([0.0, 1.0], repeat=LENGTH)))
    costs, x = np.array([norm(subset) for subset in subsets]), penalty.prox(y, 0.7)
    assert penalty.value(y) == pytest.approx(norm(y))
    assert (subsets @ np.abs(y - x) <= 0.7 * costs + 1e-9).all()
    assert (y - x) @ x == pytest.approx(0.7 * norm(x), abs=1e-9)
    z = y * [norm(unit) > 0 for unit in np.eye(LENGTH)]
    ratios = (subsets @ np.abs(z))[costs > 0] / costs[costs > 0]
    assert penalty.dual_norm(y) == pytest.approx(ratios.max(initial=0))


def by_projections(y, sets, radii):
    """Projected gradient on the dual, with all groups moving at once."""
    masks = np.array([np.isin(np.arange(len(y)), s) for s in sets])
    duals = np.zeros(masks.shape)
    for _ in range(2000):
        duals += masks * (y - duals.sum(axis=0)) / len(sets)
        duals *= np.minimum(1, radii / (np.linalg.norm(duals, axis=1) + 1e-300))[:, None]
    return y - duals.sum(axis=0)


@quick
@given(seeds)
def test_overlapping_l2_against_another_solver(seed):
    rng = np.random.default_rng(seed)
    (sets, weights), y = random_groups(rng), signal(rng)
    penalty, norm = prox.OverlappingL2(sets, weights), sum_of_norms(sets, weights, 2)
    result, other = penalty.solve(y, 0.7), by_projections(y, sets, 0.7 * weights)
    np.testing.assert_allclose(result.x, other, atol=5e-3)
    assert result.objective == pytest.approx(np.sum((result.x - y) ** 2) / 2 + 0.7 * norm(result.x))
    rough = prox.OverlappingL2(sets, weights, max_iter=1).solve(y, 0.7)
    assert rough.objective - rough.gap <= np.sum((other - y) ** 2) / 2 + 0.7 * norm(other) + 1e-12
    assert penalty.value(penalty.prox(y, 1.01 * penalty.dual_norm(y))) == 0


def test_overlapping_l2_warns_at_its_limit():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        prox.OverlappingL2(OVERLAPS, max_iter=1).prox(np.arange(7.0), 1)


@quick
@given(seeds, st.integers(1, 30), st.integers(1, 60), st.sampled_from([0.05, 0.6, 3]))
def test_trees_agree_with_their_groups(seed, count, length, step):
    rng = np.random.default_rng(seed)
    (parents, weights, nodes), y = random_tree(rng, count, length), signal(rng, (3, length))
    sets = subtrees(parents, nodes)
    for kind, general in ((prox.TreeL2, prox.OverlappingL2), (prox.TreeLinf, prox.OverlappingLinf)):
        tree, other = kind(parents, weights, nodes=nodes), general(sets, weights)
        np.testing.assert_allclose(tree.prox(y, step), other.prox(y, step), atol=1e-4)
        np.testing.assert_allclose(tree.value(y), other.value(y))
        np.testing.assert_allclose(tree.dual_bound(y), other.dual_bound(y))


def test_a_very_deep_tree():
    count = 200_000
    penalty, y = prox.TreeLinf(np.arange(count) - 1), np.random.default_rng(0).normal(size=count)
    x = penalty.prox(y, 0.01)
    assert (y - x) @ x == pytest.approx(0.01 * penalty.value(x))
    assert (np.abs(y - x).cumsum() <= 0.01 * np.arange(1, count + 1) + 1e-7).all()


@quick
@given(seeds, st.sampled_from([1, 5, 40, 300]), st.booleans(), st.sampled_from(["f4", "f8"]))
def test_disjoint_groups_of_every_size(seed, size, shuffled, dtype):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(21), rng.integers(1, size + 1, 21))
    sets = groups.from_labels(rng.permutation(labels) if shuffled else labels)
    y = signal(rng, (2, len(labels))).astype(dtype)
    shrunk, clipped = prox.GroupL2(sets).prox(y, 2), prox.GroupLinf(sets).prox(y, 2)
    for members in sets:
        part = y[:, members]
        factor = 1 - 2 / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 2)
        np.testing.assert_allclose(shrunk[:, members], factor * part, atol=1e-5)
        sums = np.sort(np.abs(part))[:, ::-1].cumsum(axis=1)
        cap = ((sums - 2) / np.arange(1, len(members) + 1)).max(axis=1, keepdims=True).clip(0)
        np.testing.assert_allclose(clipped[:, members], part.clip(-cap, cap), atol=1e-5)


def test_the_fused_dual_norm_against_a_linear_programme():
    z = np.random.default_rng(0).normal(size=LENGTH)
    terms = np.c_[np.diff(np.eye(LENGTH)), 0.3 * np.eye(LENGTH)]
    eye, ones = np.eye(terms.shape[1]), np.ones((terms.shape[1], 1))
    limits = np.block([[eye, -ones], [-eye, -ones]])
    cost, equal = np.r_[0 * ones[:, 0], 1], np.c_[terms, np.zeros(LENGTH)]
    best = linprog(cost, limits, np.zeros(len(limits)), equal, z, bounds=(None, None))
    assert prox.FusedLasso(l1=0.3).dual_norm(z) == pytest.approx(best.fun)


@pytest.mark.parametrize("penalty", [prox.TraceNorm(), prox.AcrossTargets(prox.GroupLinf())])
def test_penalties_on_matrices(penalty):
    y = np.random.default_rng(0).normal(size=(2, 4, 6)).astype("f4")
    x = penalty.prox(y, 1.5)
    assert x.dtype == np.float32
    np.testing.assert_allclose(penalty.dual_norm(y - x), [1.5, 1.5], rtol=1e-5)
    np.testing.assert_allclose(np.sum((y - x) * x, axis=(1, 2)), 1.5 * penalty.value(x), rtol=1e-5)


def test_the_thread_count_changes_nothing():
    y, results = np.random.default_rng(0).normal(size=(30_000, LENGTH)), []
    for count in (1, 3):
        imgsub.set_threads(count)
        results.append([PENALTIES[name].prox(y, 1) for name in ("runs", "tree linf")])
    imgsub.set_threads(None)
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0][1][-1], PENALTIES["tree linf"].prox(y[-1], 1))


@pytest.mark.parametrize("build", [groups.rectangles, groups.diamonds])
def test_half_planes_leave_convex_supports(build):
    y = np.random.default_rng(0).normal(size=(9, 9)) * 0.02
    down, across = np.indices(y.shape)
    y[abs(down - 4) + abs(across - 4) <= 2] += 3
    kept = prox.OverlappingLinf(build(y.shape)).prox(y.ravel(), 0.5).reshape(y.shape) != 0
    box = np.maximum(abs(down - 4), abs(across - 4)) <= 2
    np.testing.assert_array_equal(kept, box if build is groups.rectangles else y > 2)


def test_neighbourhoods():
    assert groups.neighbourhoods((2, 3), 2).tolist() == [[0, 1, 3, 4], [1, 2, 4, 5]]
    assert groups.neighbourhoods(3, 2, cyclic=True).tolist() == [[0, 1], [1, 2], [2, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prox.GroupL2([0, 0, 1]), "lists of variables"),
        (lambda: prox.GroupL2([[0.5]]), "whole numbers"),
        (lambda: prox.GroupL2([[-1]]), "whole numbers"),
        (lambda: prox.GroupL2([[0, 1], [1]]), "OverlappingL2"),
        (lambda: prox.OverlappingL2([[0, 0]]), "twice"),
        (lambda: prox.GroupLinf([[0, 5]]).prox([1, 2], 1), "variable 5"),
        (lambda: prox.GroupL2([[0], [1]], [1, 2, 3]), "weights"),
        (lambda: prox.L1([1, -1]), "negative"),
        (lambda: prox.L1([1, 1]).prox([1, 2, 3], 1), "2 entries"),
        (lambda: prox.L1().prox(3, 1), "last axis"),
        (lambda: prox.TreeL2([1, 0]), "circle"),
        (lambda: prox.TreeL2([-1, 2]), "parents"),
        (lambda: prox.TreeLinf([-1, 0]).prox([1, 2, 3], 1), "2 variables"),
        (lambda: prox.SortedL1([1, 2]), "never rise"),
        (lambda: prox.ElasticNet(l2=0), "use L1"),
        (lambda: prox.NonNegative(prox.FusedLasso()), "magnitudes"),
        (lambda: prox.TraceNorm().prox([1, 2], 1), "matrix"),
        (lambda: groups.neighbourhoods((2, 2), 3), "fit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
