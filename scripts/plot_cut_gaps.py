"""Plot the duality gaps of the decomposition methods on a 500×500 photograph.

uv run --group peers scripts/plot_cut_gaps.py docs/cut_gaps.png
"""

import sys
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data

from benchmarks.cuts import cut_problem
from imgsub.cuts import decomposed_cut, grid_cut
from imgsub.cuts.decomposition import ITERATIONS
from imgsub.runtime.checks import ConvergenceWarning


def main(output: str) -> None:
    photograph = color.rgb2gray(data.astronaut()[:500, :500])
    unary, weights = cut_problem(photograph, strength=1)
    decomposed_cut(unary[:9, :9], 0.1)
    grid_cut(unary, weights)
    start = time.perf_counter()
    exact = grid_cut(unary, weights)
    title = f"grid_cut: exact in {time.perf_counter() - start:.3f} s"

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    left.imshow(photograph, cmap="gray")
    left.contour(exact.mask, [0.5], colors="orange", linewidths=0.8)
    left.set(title=title, xticks=[], yticks=[])
    for method in ITERATIONS:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            cut = decomposed_cut(unary, weights, method=method, max_iter=300)
        label = f"{method}: {cut.n_iter} in {time.perf_counter() - start:.1f} s"
        right.loglog(np.arange(1, cut.n_iter + 1), np.maximum(cut.gaps, 1e-4), label=label)
    right.set(xlabel="iteration", ylabel="discrete duality gap", ylim=(1e-4, None))
    right.legend(loc="lower left", fontsize="small")
    figure.savefig(output, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["cut_gaps.png"])
