"""Every core function at several sizes, and what each further type or layout has to compile."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse as matrices
from skimage import data

from benchmarks.harness import Array, Row, Score, Setup
from imgsub import chains, cuts, prox, sparse

SMALL, MEDIUM, LARGE = (64, 64), (512, 512), (3000, 4096)
_ATOMS = np.random.default_rng(0).normal(0, 1 / 8, (256, 64))
_TREE, _RUNS = prox.groups.balanced_tree([7, 8]), np.arange(64).reshape(8, 8)
_WINDOWS = prox.groups.neighbourhoods((8, 8))


def picture(shape: tuple[int, int]) -> Array:
    """A noisy photograph in 8 bits, mirrored as often as it takes."""
    clean = np.pad(data.brick(), [(0, side) for side in shape], "symmetric")[: shape[0], : shape[1]]
    return (clean + np.random.default_rng(0).normal(0, 15, shape)).clip(0, 255).astype(np.uint8)


def _rows(y: Array) -> Array:
    return y if y.shape[1] == 64 else y.reshape(-1, 64)


def _graph(count: int) -> Any:
    """Each node joined to the next one, and to the one 63 further on."""
    return matrices.diags_array([20.0] * 4, offsets=[-63, -1, 1, 63], shape=(count, count))


def _with_hub(count: int) -> Any:
    """`_graph`, with its last node joined to all."""
    spokes = np.full((1, count - 1), 5.0)
    return matrices.block_array([[_graph(count - 1), spokes.T], [spokes, None]])


def _on_graph(solve: Callable[..., Any], graph: Any = _graph) -> Callable[[Array], Any]:
    return lambda y: solve(y.ravel(), graph(y.size))


def _costs(y: Array) -> Array:
    return np.abs(y[..., None] - np.array([80.0, 110, 170], np.float32))


def _prox(penalty: Any) -> Callable[[Array], Any]:
    return lambda y: penalty.prox(_rows(y), 100)


#: Calls on a picture, and whether anyone would make them on 12 megapixels.
CALLS: dict[str, tuple[Callable[[Array], Any], bool]] = {
    "tv_chain": (lambda y: chains.tv_chain(y, 20), True),
    "tv_chain, smooth": (lambda y: chains.tv_chain(np.sin(np.linspace(0, 20, y.size)), 1), True),
    "isotonic": (chains.isotonic, True),
    "change_points": (lambda y: chains.change_points(y.ravel(), count=10), True),
    "grid_cut": (lambda y: cuts.grid_cut(120.0 - y, 20), True),
    "grid_labels": (lambda y: cuts.grid_labels(_costs(y), 20), False),
    "parametric_grid_cut": (lambda y: cuts.parametric_grid_cut(y, 20), False),
    "decomposed_cut": (lambda y: cuts.decomposed_cut(120.0 - y, 20), False),
    "graph_cut": (_on_graph(lambda y, graph: cuts.graph_cut(120.0 - y, graph)), False),
    "graph_cut, hub": (_on_graph(lambda y, g: cuts.graph_cut(120.0 - y, g), _with_hub), False),
    "graph_labels": (_on_graph(lambda y, graph: cuts.graph_labels(_costs(y), graph)), False),
    "tv_graph": (_on_graph(cuts.tv_graph), False),
    "tv": (lambda y: prox.tv(y, 20, isotropic=True), True),
    "tv, two columns": (lambda y: prox.tv(y.reshape(-1, 2), 20), False),
    "tv, exact": (lambda y: prox.tv(y, 20, tol=0), False),
    "tgv": (lambda y: prox.tgv(y, 20), False),
    "WindowLinf": (lambda y: prox.WindowLinf().prox(y, 20), False),
    "L1": (_prox(prox.L1()), True),
    "L1Ball": (_prox(prox.L1Ball(500)), True),
    "GroupL2": (_prox(prox.GroupL2(_RUNS)), True),
    "GroupLinf": (_prox(prox.GroupLinf(_RUNS)), True),
    "TreeL2": (_prox(prox.TreeL2(_TREE)), True),
    "TreeLinf": (_prox(prox.TreeLinf(_TREE)), True),
    "SortedL1": (_prox(prox.SortedL1(np.linspace(1, 0, 64))), True),
    "FusedLasso": (_prox(prox.FusedLasso(l1=0.1)), True),
    "OverlappingL2": (_prox(prox.OverlappingL2(_WINDOWS, 0.1)), False),
    "OverlappingLinf": (_prox(prox.OverlappingLinf(_WINDOWS)), False),
    "TraceNorm": (lambda y: prox.TraceNorm().prox(y, 500), False),
    "fista": (lambda y: prox.fista(y, y[:, 0], prox.L1(), 1e4, intercept=True), False),
    "active_set": (lambda y: prox.active_set(y, y[:, 0], prox.L1(), 1e4, intercept=True), False),
    "complete_matrix": (lambda y: prox.complete_matrix(y, mask=y % 2), False),
    "low_rank_plus_sparse": (prox.low_rank_plus_sparse, False),
    "spatial_tree": (lambda y: prox.spatial_tree(y.reshape(16, len(y) // 4, -1)), False),
    "omp": (lambda y: sparse.omp(_rows(y), _ATOMS, n_nonzero=10), True),
    "lasso": (lambda y: sparse.lasso(_rows(y), _ATOMS, 200), True),
    "penalised_codes": (
        lambda y: sparse.penalised_codes(_rows(y), _ATOMS[:64], prox.TreeL2(_TREE), 50),
        False,
    ),
    "learn_dictionary": (
        lambda y: sparse.learn_dictionary(_rows(y), 64, weight=50, n_steps=20),
        True,
    ),
    "factorise": (lambda y: sparse.factorise(_rows(y), 8, n_steps=20), True),
}


def forms(y: Array) -> dict[str, Array]:
    """The same values in each type and layout."""
    double, frozen = y.astype(float), y.astype(float)
    frozen.flags.writeable = False
    return {
        "float64": double,
        "uint8": y,
        "uint16": y.astype(np.uint16),
        "Fortran": np.asfortranarray(double),
        "strided": double.repeat(2, axis=1)[:, ::2],
        "read-only": frozen,
        "float32": y.astype(np.float32),
    }


def _first_calls() -> None:
    """Print the seconds of each call's first run on each form. Shared kernels count once."""
    seconds: dict[str, dict[str, float]] = {name: {} for name in CALLS}
    for form, y in forms(picture(SMALL)).items():
        for name, (call, _) in CALLS.items():
            start = time.process_time()
            call(y)
            seconds[name][form] = time.process_time() - start
    print(json.dumps(seconds))


def sweep(setup: Setup) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as empty:
        code = "from benchmarks.sweep_core import _first_calls; _first_calls()"
        printed = subprocess.check_output(
            [sys.executable, "-c", code],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"NUMBA_CACHE_DIR": empty},
        )
    small, medium, large = map(picture, (SMALL, MEDIUM, LARGE))
    once = Setup(setup.data, 1)
    for name, first in json.loads(printed).items():
        call, goes_large = CALLS[name]
        call(small)
        cold, single = first.pop("float64"), first.pop("float32")
        notes = [
            f"first call {cold:.1f} s, float32 {single:.1f} s, others {max(first.values()):.1f} s",
            f"64² {1e3 * setup.timed(call, small)[1]:.2f} ms",
            f"512² {1e3 * setup.timed(call, medium)[1]:.1f} ms",
        ]
        if goes_large:
            notes.append(f"12 MP {once.timed(call, large)[1]:.2f} s")
        yield Row(f"`{name}`", Score("; ".join(notes)))
