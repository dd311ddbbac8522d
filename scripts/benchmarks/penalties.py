"""Structured proxes and FISTA against SPAMS."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csc_matrix

from benchmarks.harness import Array, Row, Score, Setup
from imgsub import prox
from imgsub.runtime.threads import thread_count

TOL = 1e-6


def _graph(groups: Array, length: int) -> dict[str, Any]:
    """Groups of equal size, as SPAMS takes them."""
    count, size = groups.shape
    members = (np.ones(groups.size, bool), groups.ravel(), size * np.arange(count + 1))
    return {
        "eta_g": np.ones(count),
        "groups": csc_matrix((count, count), dtype=bool),
        "groups_var": csc_matrix(members, shape=(length, count)),
    }


def _tree(branching: list[int], dtype: str = "float64") -> tuple[Array, dict[str, Any]]:
    """The parents of a balanced tree in depth-first order, and the same as SPAMS takes it."""
    parents: list[int] = []

    def grow(parent: int, depth: int) -> None:
        node = len(parents)
        parents.append(parent)
        for _ in range(branching[depth] if depth < len(branching) else 0):
            grow(node, depth + 1)

    grow(-1, 0)
    count = len(parents)
    links = (np.ones(count - 1, bool), (np.arange(1, count), parents[1:]))
    return np.array(parents), {
        "eta_g": np.ones(count, dtype),
        "groups": csc_matrix(links, shape=(count, count)),
        "own_variables": np.arange(count, dtype=np.int32),
        "N_own_variables": np.ones(count, np.int32),
    }


def windows(setup: Setup) -> Iterator[Row]:
    import spams

    rng, penalty = np.random.default_rng(0), prox.WindowLinf()
    blobs = gaussian_filter(rng.normal(size=(240, 320)), 10)[..., None] > 0.035
    for kind, channels, steps in (("grey", 1, (0.05, 0.3, 0.7)), ("colour", 3, (0.1, 0.6, 3))):
        noise = rng.normal(size=(240, 320, channels))
        objects = blobs * rng.uniform(0.3, 0.6, channels) + 0.05 * noise
        graph = _graph(prox.groups.neighbourhoods(noise.shape, (3, 3, channels)), noise.size)
        options = {"regul": "graph", "numThreads": thread_count()}
        penalty.prox(noise[:9, :9], 1)
        cases = [("noise", noise, step) for step in steps]
        for name, y, step in [*cases, ("blobs", objects, 0.02), ("blobs", objects, 0.5)]:
            exact, exact_seconds = setup.timed(prox.WindowLinf(tol=0).prox, y, step)
            ours = setup.timed(penalty.prox, y, step)
            column = np.asfortranarray(y.reshape(-1, 1))
            theirs = setup.timed(spams.proximalGraph, column, graph, lambda1=step, **options)
            scores = [
                Score(f"error {np.abs(x.reshape(y.shape) - exact).max():.0e}", seconds)
                for x, seconds in (ours, theirs)
            ]
            work = f"`WindowLinf`, {kind} {name}, step {step} (exact: {exact_seconds:.2g} s)"
            yield Row(work, scores[0], "SPAMS", scores[1])


def proxes(setup: Setup) -> Iterator[Row]:
    import spams

    rng, threads = np.random.default_rng(0), {"numThreads": thread_count()}
    for dtype in ("float32", "float64"):
        for count, branching, size in ((10_000, [2] * 8, 7), (1, [4] * 9, 25)):
            parents, tree = _tree(branching, dtype)
            X = rng.normal(size=(count, len(parents))).astype(dtype)
            groups = np.arange(len(parents)).reshape(-1, size)
            flat = {"size_group": size}
            contests = [
                (prox.TreeL2(parents), 0.3, spams.proximalTree, [tree], "tree-l2", {}),
                (prox.TreeLinf(parents), 0.3, spams.proximalTree, [tree], "tree-linf", {}),
                (prox.GroupL2(groups), size**0.5, spams.proximalFlat, [], "group-lasso-l2", flat),
                (
                    prox.GroupLinf(groups),
                    size / 3,
                    spams.proximalFlat,
                    [],
                    "group-lasso-linf",
                    flat,
                ),
            ]
            for penalty, step, peer, structure, name, options in contests:
                penalty.prox(X[:1], step)
                x, seconds = setup.timed(penalty.prox, X, step)
                other, theirs = setup.timed(
                    peer, X.T, *structure, lambda1=step, regul=name, **options, **threads
                )
                work = f"`{type(penalty).__name__}`, {count:,} × {len(parents):,}, {dtype}"
                difference = f"differs by {np.abs(other.T - x).max():.0e}"
                yield Row(work, Score("", seconds), "SPAMS", Score(difference, theirs))


def solvers(setup: Setup) -> Iterator[Row]:
    import spams

    rng = np.random.default_rng(0)
    parents, tree = _tree([2] * 8)
    fives = prox.GroupL2(np.arange(2000).reshape(-1, 5))
    contests = [
        (prox.L1(), (200, 500), 1, "square", spams.fistaFlat, [], {"regul": "l1"}),
        (prox.L1(), (1000, 5000), 1, "square", spams.fistaFlat, [], {"regul": "l1"}),
        (prox.L1(), (100, 200), 100, "square", spams.fistaFlat, [], {"regul": "l1"}),
        (prox.L1(), (500, 2000), 1, "logistic", spams.fistaFlat, [], {"regul": "l1"}),
        (
            fives,
            (500, 2000),
            1,
            "square",
            spams.fistaFlat,
            [],
            {"regul": "group-lasso-l2", "size_group": 5},
        ),
        (
            prox.TreeL2(parents),
            (256, 511),
            1,
            "square",
            spams.fistaTree,
            [tree],
            {"regul": "tree-l2"},
        ),
        (
            prox.TreeLinf(parents),
            (256, 511),
            1,
            "square",
            spams.fistaTree,
            [tree],
            {"regul": "tree-linf"},
        ),
    ]
    for penalty, (n, length), targets, loss, peer, structure, options in contests:
        design = np.asfortranarray(rng.normal(size=(n, length)) / n**0.5)
        truth = rng.normal(size=(targets, length)) * (np.arange(length) < n // 10)
        y = truth @ design.T + 0.05 * rng.normal(size=(targets, n))
        y = np.sign(y) if loss == "logistic" else y
        weight = 0.05 * prox.largest_weight(design, y, penalty, loss=loss)
        # SPAMS averages the logistic loss, and sums the square one.
        scale = n if loss == "logistic" else 1
        (found, report), theirs = setup.timed(
            peer,
            y.T,
            design,
            np.zeros((length, targets), order="F"),
            *structure,
            True,
            loss=loss,
            lambda1=weight / scale,
            tol=TOL,
            L0=0.1 / scale,
            it0=10,
            max_it=10_000,
            numThreads=thread_count(),
            **options,
        )
        tol = TOL
        if report[2].min() < 0:
            # SPAMS has stopped by another rule. One step from its answer shows the gap it reached.
            with warnings.catch_warnings(action="ignore"):
                there = prox.fista(design, y, penalty, weight, start=found.T, tol=0, max_iter=1)
            tol = there.gap / there.objective
        fit, seconds = setup.timed(prox.fista, design, y, penalty, weight, loss=loss, tol=tol)
        work = f"`fista`, `{type(penalty).__name__}`, {loss}, {n} × {length}, {targets} target(s)"
        ours = Score(f"{fit.objective:.7g}, gap {fit.gap / fit.objective:.0e}", seconds)
        gap = f"gap {report[2].max() if report[2].min() >= 0 else tol:.0e}"
        reached = f"{scale * report[0].sum():.7g}, {gap}"
        yield Row(work, ours, "SPAMS", Score(reached, theirs))
