import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imgsub.cuts import expansion, graph_cut, graph_labels, grid_labels
from imgsub.cuts.edges import paired_edges


def problem(seed, count):
    """A 2×3 grid with 8 neighbours, and the same as a matrix."""
    rng = np.random.default_rng(seed)
    costs = rng.integers(0, 9, (2, 3, count)).astype(float)
    costs[..., 1:][rng.random((2, 3, count - 1)) < 0.15] = np.inf
    costs = rng.permuted(costs, axis=-1)
    index, matrix, weights = np.arange(6).reshape(2, 3), np.zeros((6, 6)), []
    for tails, heads in [
        (index[:-1], index[1:]),
        (index[:, :-1], index[:, 1:]),
        (index[:-1, :-1], index[1:, 1:]),
        (index[:-1, 1:], index[1:, :-1]),
    ]:
        weights.append(rng.integers(0, 4, tails.shape))
        matrix[tails, heads] = matrix[heads, tails] = weights[-1]
    return costs, weights, matrix


def energies(costs, matrix, labellings):
    paid = costs.reshape(6, -1)[np.arange(6), labellings].sum(-1)
    return paid + (matrix * (labellings[..., None] != labellings[..., None, :])).sum((-1, -2)) / 2


@given(st.integers(0, 10**6), st.integers(1, 4), st.booleans())
def test_no_expansion_improves_the_result(seed, count, on_grid):
    costs, weights, matrix = problem(seed, count)
    result = grid_labels(costs, weights) if on_grid else graph_labels(costs.reshape(6, -1), matrix)
    labels = result.labels.ravel()
    assert result.converged
    assert result.energy == energies(costs, matrix, labels)
    subsets = np.array(list(itertools.product([False, True], repeat=6)))
    for label in range(count):
        assert energies(costs, matrix, np.where(subsets, label, labels)).min() == result.energy
    every = np.array(list(itertools.product(range(count), repeat=6)))
    assert result.energy <= energies(costs, matrix * (1 if count < 3 else 2), every).min()


@pytest.mark.parametrize("shape", [(40,), (1, 30), (9, 11), (5, 6, 4)])
@pytest.mark.parametrize("uniform", [False, True])
def test_moves_on_few_pixels_agree_with_those_on_the_grid(rng, monkeypatch, shape, uniform):
    costs = rng.random((*shape, 4))
    weights = [0.3 * rng.random(np.diff(costs[..., 0], axis=a).shape) for a in range(len(shape))]
    if len(shape) == 2:
        weights += list(0.3 * rng.random((2, shape[0] - 1, shape[1] - 1)))
    results = []
    for share in (0, 2):
        monkeypatch.setattr(expansion, "_FEW", share)
        results.append(grid_labels(costs, 0.1 if uniform else weights).labels)
    assert np.array_equal(*results)


def test_the_lowest_cost_wins():
    assert grid_labels(1 - np.eye(4).reshape(2, 2, 4), 0).labels.tolist() == [[0, 1], [2, 3]]


def test_a_start_is_only_improved_and_left_untouched(rng):
    costs, start = rng.random((20, 20, 5)), rng.integers(0, 5, (20, 20))
    kept = start.copy()
    one = grid_labels(costs, 0.3, start=start, max_sweeps=1)
    assert not one.converged
    assert grid_labels(costs, 0.3, start=one.labels).energy < one.energy
    assert np.array_equal(start, kept)


def test_paired_edges_agree_with_a_matrix(rng):
    first, second = np.nonzero(np.triu(rng.random((30, 30)) < 0.2, 1))
    weights, unary, matrix = rng.random(len(first)), rng.normal(size=30), np.zeros((30, 30))
    matrix[first, second] = matrix[second, first] = weights
    cut = graph_cut(unary, paired_edges(30, first, second, weights))
    assert np.array_equal(cut.mask, graph_cut(unary, matrix).mask)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grid_labels([1, 2], 1), "last axis"),
        (lambda: grid_labels([[np.inf, np.inf, np.inf]], 1), "finite cost"),
        (lambda: grid_labels([[-np.inf, 0]], 1), "force"),
        (lambda: grid_labels([[0, 1]] * 2, np.inf), "finite"),
        (lambda: grid_labels([[0, 1]] * 2, 1, start=[0, 2]), "from 0 to 1"),
        (lambda: graph_labels([[0, 1]] * 2, [[0, 1], [0, 0]]), "symmetric"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("seed", range(5))
def test_no_single_expansion_improves_a_graph_of_many_rare_labels(seed):
    rng, size, count = np.random.default_rng(seed), 40, 12
    costs = np.where(rng.random((size, count)) < 0.1, rng.random((size, count)), np.inf)
    costs[np.arange(size), rng.integers(count, size=size)] = rng.random(size)
    upper = np.triu(rng.random((size, size)) * (rng.random((size, size)) < 0.2), 1)

    def total(labels):
        return costs[np.arange(size), labels].sum() + upper[labels[:, None] != labels].sum()

    result = graph_labels(costs, upper + upper.T)
    assert result.energy == pytest.approx(total(result.labels))
    for label in range(count):
        nodes = np.flatnonzero(np.isfinite(costs[:, label]) & (result.labels != label))
        for subset in range(2 ** len(nodes)):
            moved = result.labels.copy()
            moved[nodes[subset >> np.arange(len(nodes)) & 1 == 1]] = label
            assert total(moved) > result.energy - 1e-9
