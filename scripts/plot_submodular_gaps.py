"""Plot the gap of every minimiser of submodular functions on the two Genrmf networks.

uv run --group peers scripts/plot_submodular_gaps.py docs/submodular_gaps.png
"""

import sys
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse import coo_array
from submodular_methods import METHODS

from benchmarks.submodular import GENRMF, genrmf, source_side
from imgsub.runtime.checks import ConvergenceWarning
from imgsub.runtime.threads import serial_blas
from imgsub.submodular import minimize
from imgsub.submodular.descent import Search

OURS = ["min-norm-point", "decomposition", "conditional-gradient", "subgradient"]
TOL, MAX_ITER, FLOOR = 1e-9, 5000, 1e-2
# The work of these grows with each iteration.
LIMITS = {"cutting planes": 128, "analytic centres": 256, "ellipsoid": 1024, "Iwata–Orlin": 2048}


def by_direction(capacities, side):
    """The network's function as a sum: arcs along rows, along columns, and between frames."""
    arcs = coo_array(capacities)
    kinds = np.where(arcs.row // side**2 < arcs.col // side**2, 2, abs(arcs.row - arcs.col) > 1)
    parts = (coo_array((arcs.data * (kinds == kind), arcs.coords)) for kind in range(3))
    return sum(map(source_side, parts))


def gaps(method, capacities, side):
    F = by_direction(capacities, side) if method == "decomposition" else source_side(capacities)
    if method in OURS:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return minimize(F, method=method, tol=TOL, max_iter=MAX_ITER).gaps
    search = Search(np.zeros(F.n))
    with serial_blas():
        search.run(F, METHODS[method](F), TOL, LIMITS.get(method, MAX_ITER))
    return search.gaps


def main(output: str) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained", sharey=True)
    for axis, (name, (side, frames)) in zip(axes, GENRMF.items(), strict=True):
        for method in [*OURS, *METHODS]:
            gaps(method, genrmf(2, 2), 2)  # loads the kernels
            start = time.process_time()
            found = gaps(method, genrmf(side, frames), side)
            seconds = time.process_time() - start
            print(f"{name}, {method}: gap {found[-1]:.3g} after {len(found)} in {seconds:.2f} s")
            steps, style = np.arange(1, len(found) + 1), "-" if method in OURS else "--"
            axis.loglog(steps, np.maximum(found, FLOOR), style, label=method)
        axis.set(title=f"Genrmf-{name}", xlabel="iteration", ylim=(FLOOR, None))
    axes[0].set(ylabel="duality gap")
    figure.legend(handles=axes[0].lines, loc="outside right center")
    figure.savefig(output, dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["submodular_gaps.png"])
