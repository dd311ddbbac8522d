"""Grid cuts against PyMaxflow."""

import ctypes
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from PIL import Image

from benchmarks.harness import Array, Row, Score, Setup
from imgsub.cuts import GridFlow, grid_cut

STRENGTHS = 0.1, 1, 5


def cut_problem(clean: Array, strength: float) -> tuple[Array, list[Array]]:
    """Unary costs from a noisy copy of `clean`, and weights that are low across its edges."""
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    steps = [np.diff(clean, axis=axis) for axis in range(clean.ndim)]
    return 0.4 - noisy, [strength * np.exp(-50 * step**2) for step in steps]


def _pictures(setup: Setup) -> dict[str, Array]:
    photograph = max(setup.pictures("set12"), key=np.size) / 255
    large = Image.fromarray(setup.pictures("large")[0]).convert("L").resize((2048, 2048))
    pan = np.stack([photograph[150 + shift :][:128, 200:328] for shift in range(128)])
    return {"512²": photograph, "2048²": np.asarray(large) / 255, "128³": pan}


def _pymaxflow(unary: Array, weights: list[Array]) -> tuple[float, float]:
    """The least energy, and the seconds of the solve alone."""
    import maxflow

    graph = maxflow.GraphFloat(unary.size, unary.size * unary.ndim)
    nodes = graph.add_grid_nodes(unary.shape)
    for axis, weight in enumerate(weights):
        is_axis = np.arange(unary.ndim) == axis
        structure = np.zeros((3,) * unary.ndim)
        structure[tuple(1 + is_axis)] = 1
        padded = np.pad(weight, [(0, int(along)) for along in is_axis])
        graph.add_grid_edges(nodes, padded, structure, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(unary, 0), np.maximum(-unary, 0))
    start = time.perf_counter()
    flow = graph.maxflow()
    seconds = time.perf_counter() - start
    return flow + np.minimum(unary, 0).sum(), seconds


def _peak_growth(solver: Callable[..., object], clean: Array) -> int:
    """By how many bytes a solve raises the resident memory (Linux only)."""
    solver(*cut_problem(clean[:70], 5))
    problem = cut_problem(clean, 0.1)
    ctypes.CDLL(None).malloc_trim(0)  # or the solver would reuse freed memory unseen

    def peak() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    solver(*problem)
    return peak() - before


def cold(setup: Setup) -> Iterator[Row]:
    ratios = []
    for name, clean in _pictures(setup).items():
        grid_cut(*cut_problem(clean[:70], 5))
        for strength in STRENGTHS:
            problem = cut_problem(clean, strength)
            cut, seconds = setup.timed(grid_cut, *problem)
            least, peer = min(
                (_pymaxflow(*problem) for _ in range(setup.repeats)), key=lambda r: r[1]
            )
            ratios.append(peer / seconds)
            ours, theirs = (
                Score(f"energy {cut.energy:.2f}", seconds),
                Score(f"energy {least:.2f}", peer),
            )
            yield Row(f"`grid_cut`, {name}, strength {strength}", ours, "PyMaxflow's solve", theirs)
        if clean.size > 10**6:
            ours, theirs = (
                Score(f"{_peak_growth(solver, clean) / clean.size:.0f} bytes a node")
                for solver in (grid_cut, _pymaxflow)
            )
            yield Row(f"`grid_cut`, {name}, memory", ours, "PyMaxflow", theirs)
    yield Row("`grid_cut`, geometric mean", Score(f"{geometric_mean(ratios):.1f}× PyMaxflow"))


def strokes(setup: Setup) -> Iterator[Row]:
    """Nine 6×60 strokes in turn, each forcing the label that its first pixel does not have."""
    for name, clean in list(_pictures(setup).items())[:2]:
        for strength in STRENGTHS:
            unary, weights = cut_problem(clean, strength)
            cold_seconds = setup.timed(grid_cut, unary, weights)[1]
            flow, times = GridFlow(unary, weights), []
            cut = flow.solve()
            for y, x in np.random.default_rng(0).integers(0, len(clean) - 60, (9, 2)):
                unary[y : y + 6, x : x + 60] = np.inf if cut.mask[y, x] else -np.inf
                start = time.perf_counter()
                cut = flow.solve(unary)
                times.append(time.perf_counter() - start)
            ours = Score(f"slowest {1000 * max(times):.1f} ms", median(times))
            yield Row(
                f"Median re-solve after a stroke, {name}, strength {strength}",
                ours,
                "a cold solve",
                Score("", cold_seconds),
            )
