"""A convolutional dictionary on three scales, and a fixed number of steps of coding on it.

Atoms span 6×6 pixels, at every second one; each coarser scale codes the codes of the finer.
A step changes the codes by what their overlapping neighbours leave to explain, and shrinks that
change by the sizes in its group. Nothing adds a constant, so a flat input gives no correction.
``scripts/train_denoiser.py`` trains it all for the final error (Mairal, Bach and Ponce, 2012;
Gregor and LeCun, 2010).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.denoise.trained.kernels import (
    INPUTS,
    LEVELS,
    RUN,
    Filter,
    Grid,
    Scratch,
    add_filtered,
    code,
    gather,
)
from imgsub.runtime.checks import Floats
from imgsub.runtime.simd import ROW_MULTIPLE, aligned_zeros, round_up
from imgsub.runtime.threads import blocks, for_each, thread_count


class _Scale(NamedTuple):
    analysis: Filter  # from the finer scale, or from the cells
    overlaps: list[Filter]  # one a step
    groups: list[Filter]
    offsets: Floats  # (step, condition, atom)
    synthesis: Filter  # back again

    @classmethod
    def of(cls, stored: Mapping[str, NDArray[Any]], depth: int) -> Self:
        analysis, overlaps, groups, offsets, synthesis = (
            (stored[f"{depth}.{part}"], stored[f"{depth}.{part}.unit"]) for part in cls._fields
        )
        overlapping, grouping = (list(map(_packed, *steps)) for steps in (overlaps, groups))
        return cls(
            _packed(*analysis), overlapping, grouping, np.multiply(*offsets), _packed(*synthesis)
        )


def _packed(levels: NDArray[np.int8], units: Floats) -> Filter:
    """From taps as (y, x, source, target)."""
    *window, sources, targets = levels.shape
    pairs = aligned_zeros((*window, sources // 2, round_up(targets), 2), np.int16)
    pairs[..., :targets, :] = levels.reshape(*window, -1, 2, targets).swapaxes(-1, -2)
    return Filter(pairs.view(np.int32)[..., 0], np.pad(units.ravel(), (0, -targets % ROW_MULTIPLE)))


@dataclass(frozen=True)
class Coder:
    """Trained parameters, from the finest scale to the coarsest."""

    scales: tuple[_Scale, ...]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read arrays that are stored as 8-bit levels, with a unit for each target."""
        with np.load(path) as stored:
            depths = range(len(stored) // (2 * len(_Scale._fields)))
            return cls(tuple(_Scale.of(stored, depth) for depth in depths))

    @property
    def grain(self) -> int:
        """The pixels along a cell of the coarsest scale; planes are multiples of it."""
        return 1 << len(self.scales)

    def __call__(self, planes: Floats, conditions: Floats) -> Floats:
        """What to add to the estimate, given the planes noisy, estimate, guide and deviation."""
        rows, columns = (length // 2 for length in planes.shape[1:])
        out = _grid(rows, columns, len(self.scales[0].synthesis.units))
        self._add_coded(cells(planes), 0, columns, conditions, out)
        result: Floats = np.empty_like(planes[0])
        for place, (y, x) in enumerate(np.ndindex(2, 2)):
            result[y::2, x::2] = out[1:-1, 1 : columns + 1, place]
        result *= planes[-1] / LEVELS
        return result

    def _add_coded(
        self, source: Grid, depth: int, columns: int, conditions: Floats, out: Grid
    ) -> None:
        """Code `source` from one scale down, and add what the codes stand for to `out`."""
        scale, rows = self.scales[depth], (len(source) - 2) >> (depth > 0)
        atoms = len(scale.analysis.units)
        widest = max(atoms, len(scale.synthesis.units))
        codes, spare = (_grid(rows, columns, atoms) for _ in range(2))
        bands = blocks(rows, -(-rows // thread_count()))
        jobs = [(band.start, band.stop, Scratch.of(widest)) for band in bands]

        def run(kernel: Callable[..., None], *arrays: Grid | Filter | Floats) -> None:
            for_each(lambda job: kernel(*arrays, columns, *job), jobs)

        run(add_filtered, source, scale.analysis, codes)
        for step, offsets in enumerate((conditions @ scale.offsets).astype(np.float32)):
            if step == len(scale.offsets) // 2 and depth + 1 < len(self.scales):
                self._add_coded(codes, depth + 1, columns // 2, conditions, codes)
            run(code, codes, scale.overlaps[step], scale.groups[step], offsets, spare)
            codes, spare = spare, codes
        run(add_filtered, codes, scale.synthesis, out)


def cells(planes: Floats) -> Grid:
    """What the atoms see: a grid with a cell for each 2×2 pixels."""
    grid = _grid(planes.shape[1] // 2, planes.shape[2] // 2, INPUTS)
    gather(np.ascontiguousarray(planes), grid)
    return grid


def _grid(rows: int, columns: int, channels: int) -> Grid:
    # Wide enough for the last run of the next coarser scale to read.
    return aligned_zeros((rows + 2, round_up(columns, 2 * RUN) + 2, channels), np.int16)
