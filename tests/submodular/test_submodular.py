import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from imgsub import chains, cuts, prox
from imgsub import submodular as sub
from imgsub.runtime.checks import ConvergenceWarning
from imgsub.sparse import Factor, factorise

quick = settings(max_examples=4, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


def subsets(n):
    return np.array(list(itertools.product([False, True], repeat=n)), bool).reshape(2**n, n)


def graph(rng, n):
    return rng.integers(0, 4, (n, n)) * (rng.random((n, n)) < 0.5)


def cut_of(weights, mask):
    return weights[mask][:, ~mask].sum()


def example(kind, rng, n):
    """A built-in function with ties, and its definition."""
    weights, table = graph(rng, n), graph(rng, n + 3)[:n]
    gram, big = table @ table.T, graph(rng, n + 2)
    cov, masses, regions = gram + np.eye(n), rng.integers(0, 3, n), rng.integers(0, 2, n)
    edges, prices = rng.integers(0, 5, (n, 2)), rng.integers(0, 3, n + 3)

    def logdet(mask):
        return np.linalg.slogdet(cov[mask][:, mask])[1]

    def entropy(mask):
        shares = np.unique(table[mask].T, axis=0, return_counts=True)[1] / (n + 3)
        return -(shares * np.log(shares)).sum() if mask.any() else 0

    def rank(mask):
        links = sparse.coo_array((np.ones(mask.sum()), edges[mask].T), shape=(5, 5))
        return 5 - connected_components(links, directed=False)[0]

    def flow(mask):
        sides = (np.r_[True, rest] for rest in subsets(n + 1) if not (rest[:n] & mask).any())
        return min(cut_of(big, side) for side in sides)

    def noisy(mask):
        return min(cut_of(weights, other) + 1.5 * (other != mask).sum() for other in subsets(n))

    return {
        "modular": (sub.Modular(masses), lambda m: masses @ m),
        "size": (sub.Concave(lambda t: 1 + 3 * t**0.5, n), lambda m: 1 + 3 * m.sum() ** 0.5),
        "regions": (
            sub.Concave(np.sqrt, n, weights=masses, regions=regions),
            lambda m: np.sqrt(np.bincount(regions, masses * m)).sum(),
        ),
        "cover": (sub.SetCover(table, prices), lambda m: prices @ table[m].any(axis=0)),
        "cut": (sub.Cut(weights), lambda m: cut_of(weights, m)),
        "hidden": (
            sub.HiddenCut(big, n),
            lambda m: min(cut_of(big, np.r_[m, rest]) for rest in subsets(2)),
        ),
        "noisy": (sub.NoisyCut(weights, 1.5), noisy),
        "flow": (sub.Flow(big, 0, np.arange(1, n + 1)), flow),
        "entropy": (sub.Entropy(table.T), entropy),
        "logdet": (sub.LogDet(cov), logdet),
        "information": (
            sub.MutualInformation(cov),
            lambda m: (logdet(m) + logdet(~m) - logdet(m | ~m)) / 2,
        ),
        "spectral": (sub.Spectral(gram), lambda m: np.linalg.svdvals(table[m]).sum()),
        "rank": (sub.GraphicRank(edges), rank),
        "facility": (sub.FacilityLocation(table), lambda m: table[m].max(0, initial=0).sum()),
    }[kind]


KINDS = [
    "modular",
    "size",
    "regions",
    "cover",
    "cut",
    "hidden",
    "noisy",
    "flow",
    "entropy",
    "logdet",
    "information",
    "spectral",
    "rank",
    "facility",
]
METHODS = ["auto", "min-norm-point", "conditional-gradient", "subgradient", "decomposition"]


def opaque(F):
    return sub.Oracle(F, F.n)


def tabulate(function, n):
    return np.array([function(mask) for mask in subsets(n)], float)


def assert_certified(result, values, exact):
    masks, tiny = subsets(len(result.subset)), 1e-10 * (1 + np.abs(values).max())
    assert result.value == pytest.approx(values[(masks == result.subset).all(1)][0], abs=tiny)
    assert (masks @ result.base <= values - values[0] + tiny).all()
    bound = values[0] + result.base.clip(max=0).sum()
    assert result.value - result.gap == pytest.approx(bound, abs=tiny)
    assert result.gap <= tiny or not exact


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(seed=seeds, n=st.integers(2, 5))
def test_functions_match_their_definitions(kind, seed, n):
    rng = np.random.default_rng(seed)
    F, definition = example(kind, rng, n)
    order, growth = rng.permutation(n), F._growth()
    values = [definition(np.isin(np.arange(n), order[:size])) for size in range(n + 1)]
    assert [F(order[:size]) for size in range(n + 1)] == pytest.approx(values)
    assert F.gains(order) == pytest.approx(np.diff(values), abs=1e-9)
    for size, gain in enumerate(np.diff(values)):
        assert growth.gains(order[size:])[0] == pytest.approx(gain, abs=1e-9)
        growth.add(order[size])
    shrinkage = F._shrinkage()
    for size in range(n, 0, -1):
        losses = [F(np.delete(order[:size], rank)) - values[size] for rank in range(size)]
        assert shrinkage.gains(order[:size]) == pytest.approx(losses, abs=1e-9)
        shrinkage.add(order[size - 1])
    sub.check_submodular(F, trials=3)


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(seed=seeds, n=st.integers(1, 5))
def test_sums_and_minors_are_minimised(kind, seed, n):
    rng = np.random.default_rng(seed)
    (F, f), (G, g) = example(kind, rng, n + 2), example("cover", rng, n + 2)
    unary = rng.integers(-5, 2, n + 2)
    whole = sum([np.float64(2) * F, G * 0.5, sub.Modular(unary)])
    minor = whole.contract([0]).restrict(np.arange(n))

    def definition(mask):
        mask = np.r_[True, mask, False]
        return 2 * f(mask) + g(mask) / 2 + unary @ mask

    values = tabulate(definition, n)
    for method in METHODS[:2]:
        assert_certified(sub.minimize(minor, method=method), values - values[0], exact=True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1, 2, 7, 12])
@quick
@given(seed=seeds)
def test_every_method_agrees_with_brute_force(method, n, seed):
    rng = np.random.default_rng(seed)
    weights, unary, masks = graph(rng, n), rng.integers(-6, 4, n), subsets(n)
    F = sub.Cut(weights) + sub.Concave(lambda t: 7 + t.clip(max=3), n) + sub.Modular(unary)
    values = ((masks @ weights) * ~masks).sum(1) + 7 + masks.sum(1).clip(max=3) + masks @ unary
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = sub.minimize(F, method=method, max_iter=300)
    assert result.value == values.min()
    assert_certified(result, values, exact=method in METHODS[:2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_every_method_works_at_any_scale(method, scale):
    rng = np.random.default_rng(0)
    F = sub.Cut(graph(rng, 9)) + sub.Concave(np.sqrt, 9) - sub.Modular(4 * rng.normal(size=9))
    result = sub.minimize(scale * F, method=method, tol=1e-3)
    assert result.converged
    assert result.value / scale == pytest.approx(tabulate(F, 9).min())


@pytest.mark.parametrize("n", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_no_elements_and_one(kind, n):
    F = example(kind, np.random.default_rng(0), 3)[0].restrict(np.arange(n))
    values = tabulate(F, n)
    for method in METHODS:
        assert sub.minimize(F, method=method).value == pytest.approx(values.min())
    assert sub.maximize(F).value == sub.maximize(F, 5).value == pytest.approx(values.max())
    assert sub.minimize_with_size(F, n).value == pytest.approx(values[-1])


def test_large_sums_with_concave_terms_take_few_cuts():
    rng, n = np.random.default_rng(0), 1200
    links = sparse.diags_array([0.3, 0.3], offsets=[-1, 1], shape=(n, n))
    regions = sub.Concave(np.sqrt, n, weights=rng.random(n), regions=rng.integers(40, size=n))
    F = sub.Cut(links) + 3 * regions + sub.Modular(rng.normal(size=n))
    F = F.contract(np.arange(50))
    fast, slow = sub.minimize(F), sub.minimize(F, method="min-norm-point")
    assert fast.value == pytest.approx(slow.value, rel=1e-12)
    assert fast.gap < 1e-9
    assert fast.n_iter < 30


def test_ties_do_not_slow_a_cut_with_region_terms():
    line, same = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(60, 60)), sparse.eye(60)
    regions = (np.arange(60)[:, None] // 20 * 3 + np.arange(60) // 20).ravel()
    F = sub.Cut(sparse.kron(line, same) + sparse.kron(same, line))
    F += sub.Concave(lambda t: np.minimum(t, 400 - t), 3600, regions=regions)
    F += sub.Modular(np.random.default_rng(0).integers(-4, 5, 3600))
    result = sub.minimize(F)
    assert (result.value, result.gap) == (sub.minimize(F, method="decomposition").value, 0)
    assert result.n_iter <= 6
    with pytest.warns(ConvergenceWarning):
        early = sub.minimize(F, max_iter=1)
    assert early.value - early.gap == pytest.approx(early.base.clip(max=0).sum())


@settings(quick, max_examples=40)
@given(seed=seeds, n=st.integers(1, 12))
def test_cuts_under_concave_terms_against_brute_force(seed, n):
    rng, masks = np.random.default_rng(seed), subsets(n)
    weights, unary = graph(rng, n) / 4, rng.integers(-4, 2, n)
    F, values = sub.Cut(weights) + sub.Modular(unary), ((masks @ weights) * ~masks).sum(1)
    for g in np.sqrt, lambda t: 5 + np.minimum(t, 0.7) - t / 3, lambda t: t * (3 - t) / 5:
        masses, regions = rng.integers(0, 8, n) / rng.choice([1, 10]), rng.integers(0, 3, n)
        F += 2 * sub.Concave(g, n, weights=masses, regions=regions)
        values += sum(2 * g(masks @ (masses * (regions == one))) for one in set(regions))
    assert_certified(sub.minimize(F), values + masks @ unary, exact=True)


@pytest.mark.parametrize("link", [0, 1e-5])
def test_a_nearly_flat_function_does_not_take_a_cut_for_each_size(link):
    n, sizes = 400, np.arange(401)
    unary, path = np.linspace(-1, 1, n), np.eye(n, k=1) + np.eye(n, k=-1)
    F = sub.Concave(lambda t: t * (n - t) / n, n) + sub.Modular(unary) + link * sub.Cut(path)
    values = sizes * (n - sizes) / n + np.r_[0, unary.cumsum()] + link * (sizes % n > 0)
    result = sub.minimize(F)
    assert (result.value, result.gap) == pytest.approx((values.min(), 0), abs=1e-10)
    assert result.n_iter < 30


def test_a_dent_between_the_checked_sizes_is_reported():
    dented = sub.Concave(lambda t: np.where(t == 1, -1, np.sqrt(t)), 2, weights=[1, 3])
    with pytest.raises(sub.NotSubmodularError):
        sub.minimize(dented + sub.Modular([-5, 5]))


def test_heavy_arcs_leave_the_value_exact():
    F = sub.Cut([[0, 1e18, 0.25], [1e18, 0, 0], [0, 0, 0]]) + sub.Modular([-1, -1, 5])
    assert sub.minimize(F).value == -1.75


def test_rounding_is_not_taken_for_a_violation():
    unary = np.random.default_rng(0).normal(size=8)
    single = sub.Oracle(lambda mask: np.float32(1000 + mask @ unary), 8)
    shifted = sub.Oracle(lambda mask: 1e12 * mask[0] + mask @ unary, 8).contract([0])
    for F in single, shifted:
        sub.check_submodular(F, trials=5)
        assert sub.parametric_minimize(F).lower == pytest.approx(-unary[-F.n :], abs=1e-3)


def test_an_interrupt_passes_through_an_oracle():
    def function(mask):
        if mask.sum() == 2:
            raise KeyboardInterrupt
        return 0

    with pytest.raises(KeyboardInterrupt):
        sub.minimize(sub.Oracle(function, 3))


def test_categories_may_be_text_or_large_integers():
    for samples in [["a"], ["b"]], [[2**60], [2**60 + 1]]:
        assert sub.Entropy(samples)({0}) == pytest.approx(np.log(2))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_minimum_norm_point_equals_max_flow(scale):
    rng = np.random.default_rng(0)
    weights, unary = sparse.random_array((150, 150), density=0.03, rng=rng), rng.normal(size=150)
    result = sub.minimize(scale * (sub.Cut(weights) + sub.Modular(unary)), method="min-norm-point")
    assert result.value / scale == pytest.approx(cuts.graph_cut(unary, weights).energy, rel=1e-12)
    assert result.gap / scale < 1e-10


@settings(quick, max_examples=20)
@given(seed=seeds, huge=st.sampled_from([1e6, 1e9, 1e13]))
def test_huge_costs_do_not_drown_small_ones(seed, huge):
    rng = np.random.default_rng(seed)
    weights, unary = graph(rng, 12) / 4, np.r_[huge, rng.normal(size=11) - 0.5]
    result = sub.minimize(opaque(sub.Cut(weights) + sub.Modular(unary)))
    assert result.value == pytest.approx(cuts.graph_cut(unary, weights).energy, abs=1e-9)
    assert result.gap < 1e-9


def test_oracles_keep_their_constant_and_may_change_the_mask():
    def function(mask):
        value = 100 + mask @ [1, -2, 0.5]
        mask[:] = True
        return value

    result = sub.minimize(F := sub.Oracle(function, 3))
    assert (result.subset.tolist(), result.value, result.gap) == ([False, True, False], 98, 0)
    assert sub.lovasz(F, [0, 1, 0]) == -2
    assert sub.minimize(sub.Oracle(lambda mask: 4, 0)).value == 4
    assert sub.minimize(sub.Oracle(lambda mask: 4, 3)).value == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sub.minimize(sub.Oracle(lambda m: np.nan if m[1] else 0, 3)), "returned NaN"),
        (lambda: sub.minimize(sub.Oracle(lambda m: 1 // int(2 - m.sum()), 3)), "ZeroDivision"),
        (lambda: sub.Oracle(lambda m: None, 3), "must return a number"),
        (lambda: sub.minimize(len), "use Oracle"),
        (lambda: sub.minimize(sub.Oracle(lambda m: m.sum() ** 2, 4)), "not submodular"),
        (lambda: sub.maximize(sub.Oracle(lambda m: m.sum() ** 2, 4), 2), "not submodular"),
        (lambda: sub.maximize(sub.Oracle(lambda m: m.sum() ** 2, 4)), "not submodular"),
        (lambda: sub.parametric_minimize(sub.Oracle(lambda m: m.sum() ** 2, 4)), "not submodular"),
        (lambda: sub.Modular([1]) - sub.Cut([[0]]), "only for a Modular"),
        (lambda: sub.Concave(lambda t: float(t) ** 0.5, 4), "must map arrays"),
        (lambda: sub.Cut([[0, 1j], [0, 0]]), "real numbers"),
        (lambda: sub.check_submodular(sub.Oracle(np.all, 6)), "not submodular"),
        (lambda: -1 * sub.Modular([1]), "factor"),
        (lambda: sub.Modular([1]) + sub.Modular([1, 2]), "same n"),
        (lambda: sub.Modular([1, 2, 3])([0, 1, 1]), "distinct"),
        (lambda: sub.Cut([[0, -1], [0, 0]]), "negative"),
        (lambda: sub.Concave(np.square, 4), "concave"),
        (lambda: sub.LogDet(np.ones((2, 2))), "positive definite"),
        (lambda: sub.LovaszNorm(sub.Cut(np.ones((2, 2)))), "non-decreasing"),
        (lambda: sub.ShapingPenalty(sub.Modular([1])), "symmetric"),
        (lambda: sub.LovaszNorm(sub.Modular([1])).prox([1, 2], 1), "2 variables"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@settings(quick, max_examples=30)
@given(seed=seeds, method=st.sampled_from(METHODS))
def test_random_tables_are_reported(seed, method):
    values = np.random.default_rng(seed).normal(size=2**10)
    with pytest.raises(sub.NotSubmodularError):
        sub.minimize(sub.Oracle(lambda m: values[m @ 2 ** np.arange(10)], 10), method=method)


def test_greedy_solves_the_linear_programme_and_the_spanning_tree():
    rng = np.random.default_rng(0)
    (F, f), x = example("information", rng, 6), rng.normal(size=6)
    best = linprog(-x, subsets(6), tabulate(f, 6), np.ones((1, 6)), [0], bounds=(None, None))
    assert sub.lovasz(F, x) == pytest.approx(-best.fun)
    lengths = np.triu(rng.random((9, 9)), 1)
    tree = sub.greedy_base(sub.GraphicRank(np.argwhere(lengths)), lengths[lengths > 0])
    assert tree @ lengths[lengths > 0] == pytest.approx(-minimum_spanning_tree(-lengths).sum())


@pytest.mark.parametrize(
    "kind", ["size", "regions", "cut", "cover", "information", "facility", "rank"]
)
@quick
@given(seed=seeds, size=st.integers(0, 7))
def test_chains_sizes_and_maxima_against_brute_force(kind, seed, size):
    rng = np.random.default_rng(seed)
    (G, g), unary, masks = example(kind, rng, 7), rng.integers(-3, 2, 7), subsets(7)
    F, plain = G + sub.Modular(unary), tabulate(g, 7)
    values, sizes = plain + masks @ unary, masks.sum(axis=1)
    for slopes in (np.ones(7), rng.integers(1, 4, 7)):
        chain = sub.parametric_minimize(F, slopes)
        for t in rng.normal(size=5):
            best = chain.smallest(t)
            assert F(best) + t * slopes @ best == pytest.approx(min(values + t * (masks @ slopes)))
    assert sub.minimize(F).levels.sum() == pytest.approx(values[0] - values[-1], abs=1e-9)
    for at_most, allowed in ((False, sizes == size), (True, sizes <= size)):
        result = sub.minimize_with_size(F, size, at_most=at_most)
        assert result.subset.sum() in sizes[allowed]
        assert result.value - result.gap - 1e-9 <= values[allowed].min() <= result.value + 1e-9
    for H, table in ((F, values), (G, plain)):
        for limit, method in ((size, "lazy"), (size, "stochastic"), (None, "lazy")):
            result = sub.maximize(H, limit, method=method)
            best = table[sizes <= (7 if limit is None else limit)].max()
            assert result.value - 1e-9 <= best <= result.bound + 1e-9
            assert result.value >= 0.63 * best or not H.monotone
    local = sub.maximize(F)
    assert values[(masks != local.subset).sum(axis=1) == 1].max() <= local.value + 1e-9


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_lazy_greedy_picks_as_plain_greedy(dtype):
    similarity = np.random.default_rng(0).random((300, 700)).astype(dtype)
    best, picks = np.zeros(700), []
    for _ in range(20):
        picks.append(np.maximum(similarity, best).sum(axis=1).argmax())
        best = np.maximum(best, similarity[picks[-1]])
    F = sub.FacilityLocation(similarity)
    assert sub.maximize(F, 20).order.tolist() == picks
    assert sub.maximize(F, 20, method="stochastic").value > 0.99 * best.sum()


def special_cases():
    n, parents = 7, prox.groups.balanced_tree([2, 2])
    ancestors, path = np.eye(n), np.eye(n, k=1) + np.eye(n, k=-1)
    for node in range(1, n):
        ancestors[node] += ancestors[parents[node]]
    groups, size = np.arange(n) % 3, sub.Concave(np.sqrt, n)
    return [
        (sub.ShapingPenalty, sub.Cut(path), prox.FusedLasso()),
        (sub.LovaszNorm, sub.SetCover(ancestors), prox.TreeLinf(parents)),
        (sub.LovaszNorm, size, prox.SortedL1(np.diff(np.sqrt(np.arange(n + 1))))),
        (
            sub.L2Relaxation,
            sub.SetCover(np.eye(3)[groups]),
            prox.GroupL2(prox.groups.from_labels(groups)),
        ),
        (sub.L2Relaxation, sub.Modular([0, 1, 4, 1, 1, 9, 1]), prox.L1([0, 1, 2, 1, 1, 3, 1])),
    ]


@pytest.mark.parametrize("wrap", [opaque, lambda F: F], ids=["generic", "dispatched"])
@pytest.mark.parametrize(("make", "F", "dedicated"), special_cases())
def test_penalties_equal_the_dedicated_ones(make, F, dedicated, wrap):
    rng, penalty = np.random.default_rng(0), make(wrap(F))
    x = np.r_[3 * rng.normal(size=(3, 7)), rng.integers(-2, 3, (3, 7)), np.zeros((1, 7))]
    assert penalty.value(x) == pytest.approx(dedicated.value(x))
    for step in (0, 0.3, 2):
        assert penalty.prox(x, step) == pytest.approx(dedicated.prox(x, step), abs=1e-10)
    assert penalty.prox(x[0].astype("f4"), 1).dtype == "f4"
    assert penalty.dual_norm(x[2:]) == pytest.approx(dedicated.dual_norm(x[2:]))
    design, y = rng.normal(size=(40, 7)), rng.normal(size=40)
    ours, theirs = (prox.fista(design, y, each, 2) for each in (penalty, dedicated))
    assert ours.converged
    assert ours.objective - ours.gap <= theirs.objective + 1e-9
    assert ours.gap < 1e-4 * ours.objective
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-5)


@pytest.mark.parametrize("kind", ["size", "cover", "facility", "rank"])
@quick
@given(seed=seeds)
def test_the_l2_prox_is_optimal(kind, seed):
    rng = np.random.default_rng(seed)
    (F, f), x = example(kind, rng, 6), 3 * rng.normal(size=6) * 10.0 ** rng.choice([0, 0, -7], 6)
    penalty, values = sub.L2Relaxation(F), tabulate(f, 6)
    dual = x - (shrunk := penalty.prox(x, 1))
    assert (subsets(6) @ dual**2 <= values - values[0] + 1e-9).all()
    assert dual @ shrunk == pytest.approx(penalty.value(shrunk), abs=1e-7 * np.abs(x).max())


@settings(quick, max_examples=20)
@given(seed=seeds, n=st.integers(1, 30))
def test_weighted_regions_have_the_generic_levels(seed, n):
    rng = np.random.default_rng(seed)
    weights, regions, slopes = rng.integers(0, 4, n), rng.integers(0, 3, n), rng.integers(1, 3, n)
    F = sub.Concave(lambda t: 3 + np.sqrt(t) - t / 3, n, weights=weights, regions=regions)
    F += sub.Modular(rng.integers(-2, 3, n))
    given = rng.random(n) < rng.choice([0, 0.3])
    ours, plain = F.contract(given), opaque(F).contract(given)
    for rates in 1, slopes[~given]:
        found, wanted = (sub.parametric_minimize(G, rates).lower for G in (ours, plain))
        assert found == pytest.approx(wanted, abs=1e-9)
    assert sub.maximize(ours, 2).value == pytest.approx(sub.maximize(plain, 2).value)
    members = np.arange(ours.n)
    assert ours._shrinkage().gains(members) == pytest.approx(plain._shrinkage().gains(members))
    assert F.restrict(given)([]) == F([])


def test_hidden_nodes_follow_a_long_order():
    rng = np.random.default_rng(0)
    F, order = sub.HiddenCut(graph(rng, 60) * (rng.random((60, 60)) < 0.2), 35), rng.permutation(35)
    costs = np.r_[np.full(35, np.inf), np.zeros(25)]
    for element, value in zip(order, F.gains(order).cumsum(), strict=True):
        costs[element] = -np.inf
        assert cuts.graph_cut(costs, F._network().matrix()).energy == value


@pytest.mark.parametrize("side", ["codes", "atoms"])
@pytest.mark.parametrize(("make", "F", "dedicated"), special_cases()[:4])
def test_penalties_work_unchanged_in_dictionary_learning(make, F, dedicated, side):
    X = np.random.default_rng(0).normal(size=(40, 7))
    ours, theirs, plain = (
        factorise(X, 7, n_steps=3, batch_size=20, **{side: Factor(penalty, 0.05)}).atoms
        for penalty in (make(F), dedicated, None)
    )
    assert ours == pytest.approx(theirs, abs=1e-6)
    assert np.abs(ours - plain).max() > 1e-2


def test_an_oracle_gives_codes_and_atoms():
    X = np.random.default_rng(0).normal(size=(6, 5)).astype("f4")
    ours = sub.LovaszNorm(sub.Oracle(np.any, 3))
    atoms = [
        factorise(X, 3, codes=Factor(p, 0.5), n_steps=2).atoms for p in (ours, prox.GroupLinf())
    ]
    assert atoms[0] == pytest.approx(atoms[1], abs=1e-4)


def test_a_long_generic_prox_is_exact():
    y = np.random.default_rng(0).normal(size=120)
    steps = sub.Oracle(lambda mask: np.count_nonzero(mask[1:] != mask[:-1]), 120)
    assert sub.ShapingPenalty(steps).prox(y, 1) == pytest.approx(chains.tv_chain(y, 1), abs=1e-10)


@pytest.mark.parametrize("kind", ["cut", "noisy", "information", "oracle"])
@quick
@given(seed=seeds, scale=st.sampled_from([1e-9, 1, 1e9]))
def test_the_shaping_dual_against_brute_force(kind, seed, scale):
    rng, masks = np.random.default_rng(seed), subsets(7)
    links = graph(rng, 7) * (rng.random((7, 7)) < 0.4)
    links = links + links.T
    F = {
        "cut": sub.Cut(links),
        "noisy": sub.NoisyCut(links, 1.5),
        "information": sub.MutualInformation(links + np.diag(links.sum(axis=1) + 1)),
        "oracle": opaque(sub.Cut(links)),
    }[kind]
    penalty, values = sub.ShapingPenalty(scale * F), tabulate(F, 7)
    free, z = penalty.null_space(7).toarray(), rng.normal(size=7)
    assert len(free) == connected_components(links)[0]
    sums, costly = masks @ (z - z @ free.T @ free), values > 1e-12
    dual = (sums[costly] / values[costly]).max(initial=0)
    assert scale * penalty.dual_norm(z) == pytest.approx(dual)
    assert dual <= scale * penalty.dual_bound(z) <= 2.001 * dual


@pytest.mark.parametrize("links", [[[0, 1, 0], [0, 0, 1], [0, 0, 0]], [1, 1e-11]])
def test_one_way_or_faint_links_converge_without_a_gap(links):
    weights = links if np.ndim(links) == 2 else np.diag(links, 1) + np.diag(links, -1)
    penalty, y = sub.ShapingPenalty(sub.Cut(weights)), np.array([3.0, 0, 1])
    fit = prox.fista(None, y, penalty, 0.5)
    assert (fit.converged, fit.gap, penalty.dual_norm(y)) == (True, np.inf, np.inf)
    assert fit.x == pytest.approx(cuts.tv_graph(y, np.multiply(weights, 0.5)), abs=1e-5)


def test_a_gentle_prox_asks_the_oracle_little():
    sizes, x = [], np.arange(1.0, 17)
    penalty = sub.LovaszNorm(sub.Oracle(lambda m: sizes.append(m.sum()) or m.sum() ** 0.5, 16))
    sizes.clear()
    assert penalty.prox(x, 1) == pytest.approx(x - np.diff(np.sqrt(np.arange(17)))[::-1])
    assert len(sizes) <= 3 * 16


@pytest.mark.parametrize(
    ("gains", "message"),
    [
        (lambda F, order, start: np.ones(len(order)), r"order\[start:\] has length"),
        (lambda F, order, start: np.full(len(order) - start, np.nan), "NaN"),
    ],
)
def test_a_subclass_with_faulty_gains_is_refused(gains, message):
    F = type("Own", (sub.SetFunction,), {"n": 3, "_gains": gains})()
    for use in sub.check_submodular, lambda F: F.contract([0])([0]), lambda F: sub.maximize(F, 2):
        with pytest.raises(ValueError, match=message):
            use(F)


def test_a_subclass_without_n_is_told_so():
    with pytest.raises(ValueError, match="Own must set n"):
        sub.minimize(type("Own", (sub.SetFunction,), {})())
