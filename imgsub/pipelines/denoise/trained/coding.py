"""A convolutional dictionary on two scales, and a fixed number of steps of coding on it.

Atoms span 6×6 pixels, at every second one; the coarser scale codes the codes of the finer.
A step changes the codes by what their overlapping neighbours leave to explain, and shrinks that
change by the sizes in its group. Nothing adds a constant, so a flat input gives no correction.
``scripts/train_denoiser.py`` trains it all for the final error (Mairal, Bach and Ponce, 2012;
Gregor and LeCun, 2010).
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from imgsub.pipelines.denoise.trained.kernels import INPUTS, RUN, add_filtered, code, gather
from imgsub.runtime.checks import Floats
from imgsub.runtime.simd import aligned_zeros, round_up
from imgsub.runtime.threads import blocks, for_each, thread_count


class _Scale(NamedTuple):
    """Filters are (y, x, source, target); those of the steps have a leading axis."""

    analysis: Floats  # from the finer scale, or from the cells
    overlaps: Floats
    groups: Floats
    offsets: Floats  # (step, condition, atom)
    synthesis: Floats  # back again


@dataclass(frozen=True)
class Coder:
    """Trained parameters, from the finest scale to the coarsest."""

    scales: tuple[_Scale, ...]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read arrays that are stored as 8-bit levels, with a unit for each target."""
        with np.load(path) as stored:

            def array(name: str) -> Floats:
                levels = stored[name]
                padded = aligned_zeros((*levels.shape[:-1], round_up(levels.shape[-1])))
                padded[..., : levels.shape[-1]] = levels * stored[f"{name}.unit"]
                return padded

            scales = range(len(stored) // (2 * len(_Scale._fields)))
            return cls(
                tuple(_Scale(*(array(f"{s}.{part}") for part in _Scale._fields)) for s in scales)
            )

    @property
    def grain(self) -> int:
        """The pixels along a cell of the coarsest scale; planes are multiples of it."""
        return 1 << len(self.scales)

    def __call__(self, planes: Floats, conditions: Floats) -> Floats:
        """What to add to the estimate, given the planes noisy, estimate, guide and deviation."""
        rows, columns = (length // 2 for length in planes.shape[1:])
        out = _grid(rows, columns, self.scales[0].synthesis.shape[-1])
        self._add_coded(cells(planes), 0, columns, conditions, out)
        result: Floats = np.empty_like(planes[0])
        for place, (y, x) in enumerate(np.ndindex(2, 2)):
            result[y::2, x::2] = out[1:-1, 1 : columns + 1, place]
        result *= planes[-1]
        return result

    def _add_coded(
        self, source: Floats, depth: int, columns: int, conditions: Floats, out: Floats
    ) -> None:
        """Code `source` from one scale down, and add what the codes stand for to `out`."""
        scale, rows = self.scales[depth], (len(source) - 2) >> (depth > 0)
        widest = max(scale.analysis.shape[-1], scale.synthesis.shape[-1])
        codes, spare = (_grid(rows, columns, scale.analysis.shape[-1]) for _ in range(2))
        bands = blocks(rows, -(-rows // thread_count()))
        jobs = [(band.start, band.stop, aligned_zeros((3, 1, RUN, widest))) for band in bands]

        def run(kernel: Callable[..., None], *arrays: Floats) -> None:
            for_each(lambda job: kernel(*arrays, columns, *job), jobs)

        run(add_filtered, source, scale.analysis, codes)
        for step, offsets in enumerate((conditions @ scale.offsets).astype(np.float32)):
            if step == len(scale.offsets) // 2 and depth + 1 < len(self.scales):
                self._add_coded(codes, depth + 1, columns // 2, conditions, codes)
            run(code, codes, scale.overlaps[step], scale.groups[step], offsets, spare)
            codes, spare = spare, codes
        run(add_filtered, codes, scale.synthesis, out)


def cells(planes: Floats) -> Floats:
    """What the atoms see: a grid with a cell for each 2×2 pixels."""
    grid = _grid(planes.shape[1] // 2, planes.shape[2] // 2, INPUTS)
    gather(np.ascontiguousarray(planes), grid)
    return grid


def _grid(rows: int, columns: int, channels: int) -> Floats:
    # Wide enough for the last run of the next coarser scale to read.
    return aligned_zeros((rows + 2, round_up(columns, 2 * RUN) + 2, channels))
