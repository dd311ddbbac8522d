"""Joint estimation of groups of similar patches, guided by an earlier estimate.

With a group's noisy patches Y and guide patches G as the columns of two matrices, and N the
diagonal matrix of noise energy in each row, the linear filter that best restores G from noise is

    Ŷ = Y − N (G Gᵀ + N)⁻¹ Y.

This mixes the pixels of each patch (as in NL-Bayes; Lebrun, Buades and Morel, 2013). On the
transposed matrices it mixes the patches instead (as in NL-Ridge; Herbreteau and Kervrann, 2022).
Either costs one Cholesky factorisation a group. Their errors differ, so one of each beats two of
either.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imgsub.patches.averaging import average_patches
from imgsub.patches.extraction import Corners, accumulate, extract, taper
from imgsub.patches.matching import match
from imgsub.runtime.checks import Floats
from imgsub.runtime.dense import solve, transpose, upper_gram
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import LANES, aligned_zeros, at, full, load, round_up, store, total
from imgsub.runtime.threads import for_each, row_bands

# Keeps the factorisation within float32 when the noise is far weaker than the signal. It is left
# out of the correction, so its effect is to remove less.
_LOADING = 1 + 5e-5


class _Scratch(NamedTuple):
    distances: Floats
    found: Corners
    guide: Floats  # a patch a row
    noisy: Floats
    turned: Floats  # a pixel a row
    sides: Floats
    gram: Floats
    energies: Floats  # the diagonal of N
    pixels: Floats  # 1 in the columns of a patch's row that are not padding
    corner: Floats
    trust: Floats
    window: Floats


@dataclass(frozen=True)
class GroupedPass:
    """One round of matching, filtering and averaging."""

    mixes_pixels: bool
    size: int  # 6, 8, 10 or 12
    group: int  # a multiple of 32
    step: int
    search: int = 32  # the side of the search window, a multiple of 32
    noise_weight: float = 0.9
    feedback: float = 0.0  # the share of what the guide lacks that it gets back beforehand
    overshoot: float = 0.0  # how far the result continues away from the guide

    def estimate(
        self,
        noisy: Floats,
        guide: Floats,
        variances: Floats,
        gain: Floats | None,
        progress: Progress,
    ) -> Floats:
        """Filter each (channel, y, x) plane, on groups that are matched in the first."""
        levels = np.asarray(variances * self.noise_weight, np.float32)

        def filter_cell(
            layers: list[Floats], corners: Corners, sums: Floats, weights: Floats
        ) -> None:
            cell, cell_guide = layers[:2]
            if self.feedback:
                cell_guide = cell_guide + self.feedback * (cell - cell_guide)
            cell_gain = cell[:0] if gain is None else layers[2]
            arguments = cell, cell_guide, cell_gain, levels, corners, self.mixes_pixels
            _filter_groups(*arguments, self._scratch(), sums, weights)

        result = average_patches(
            [noisy, guide] if gain is None else [noisy, guide, gain],
            filter_cell,
            size=self.size,
            step=self.step,
            reach=self.search // 2,
            progress=progress,
        )

        def overshoot(rows: slice) -> None:
            result[:, rows] += self.overshoot * (result[:, rows] - guide[:, rows])

        if self.overshoot:
            for_each(overshoot, row_bands(result.shape))
        return result

    def _scratch(self) -> _Scratch:
        pixels = self.size**2
        width = round_up(pixels)
        unknowns = pixels if self.mixes_pixels else self.group
        return _Scratch(
            distances=aligned_zeros((self.search, self.search)),
            found=np.zeros((self.group, 2), np.int64),
            guide=aligned_zeros((self.group, width)),
            noisy=aligned_zeros((self.group, width)),
            turned=aligned_zeros((round_up(pixels, 8), self.group)),
            sides=aligned_zeros((self.group, width)),
            gram=aligned_zeros((unknowns, round_up(unknowns))),
            energies=aligned_zeros((round_up(unknowns),)),
            pixels=(np.arange(width) < pixels).astype(np.float32),
            corner=aligned_zeros((4, 4)),
            trust=aligned_zeros((self.group,)),
            window=taper(self.size),
        )


@jit
def _filter_groups(
    noisy: Floats,
    guide: Floats,
    gain: Floats,
    variances: Floats,
    corners: Corners,
    mixes_pixels: bool,
    scratch: _Scratch,
    sums: Floats,
    weights: Floats,
) -> None:
    size, found, energies = len(scratch.window), scratch.found, scratch.energies
    pixels, turned, sides = size * size, scratch.turned, scratch.sides
    # The matrix whose columns are the unknowns: its Gram matrix is the one to factor.
    across = scratch.guide if mixes_pixels else turned[:pixels]
    energies[:] = len(across)
    for reference in range(len(corners)):
        match(
            guide[:1], corners[reference, 0], corners[reference, 1], size, scratch.distances, found
        )
        if len(gain):
            extract(gain[0], found, size, scratch.guide)
            if not mixes_pixels:
                transpose(scratch.guide, turned)
            _sum_rows(across, energies)
        for channel in range(len(noisy)):
            extract(noisy[channel], found, size, scratch.noisy)
            extract(guide[channel], found, size, scratch.guide)
            mean = _mean(scratch.noisy) / pixels
            _shift(scratch.guide, mean, scratch.pixels, scratch.guide)
            _shift(scratch.noisy, mean, scratch.pixels, sides)
            if not mixes_pixels:
                transpose(scratch.guide, turned)
            upper_gram(across, scratch.gram)
            if mixes_pixels:
                transpose(sides, turned)
            unknowns = turned[:pixels] if mixes_pixels else sides
            freedom = _noise_part(scratch, variances[channel], unknowns)
            if mixes_pixels:
                transpose(turned, sides)
            for patch in range(len(found)):
                scratch.trust[patch] = 1 / (0.3 + freedom)
                for column in range(0, pixels, LANES):
                    place = patch, column
                    cleaned = load(scratch.noisy, place, LANES) - load(sides, place, LANES)
                    store(scratch.noisy, place, cleaned)
            accumulate(
                scratch.noisy, found, scratch.trust, scratch.window, sums[channel], weights[channel]
            )


@inline
def _noise_part(scratch: _Scratch, variance: float, values: Floats) -> float:
    """Replace `values` by ``N (gram + N)⁻¹ values``; return about how many directions survive."""
    gram, energies = scratch.gram, scratch.energies
    for row in range(len(gram)):
        gram[row, row] = at(gram, (row, row)) * _LOADING + variance * at(energies, row)
    solve(gram, values, scratch.corner)
    freedom = 0.0
    for row in range(len(gram)):
        energy = variance * at(energies, row)
        freedom += 1 - energy * at(gram, (row, row)) * at(gram, (row, row))
        for column in range(0, values.shape[1], LANES):
            store(values, (row, column), load(values, (row, column), LANES) * energy)
    return freedom


@inline
def _sum_rows(matrix: Floats, out: Floats) -> None:
    for column in range(0, len(out), LANES):
        part = full(matrix, 0, LANES)
        for row in range(len(matrix)):
            part += load(matrix, (row, column), LANES)
        store(out, column, part)


@inline
def _mean(matrix: Floats) -> float:
    """The mean of the rows' sums."""
    whole = full(matrix, 0, 32)
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], 32):
            whole += load(matrix, (row, column), 32)
    return float(total(whole) / len(matrix))


@inline
def _shift(matrix: Floats, amount: float, columns: Floats, out: Floats) -> None:
    """``out = matrix − amount · columns``, row by row."""
    for column in range(0, len(columns), LANES):
        part = load(columns, column, LANES) * amount
        for row in range(len(matrix)):
            store(out, (row, column), load(matrix, (row, column), LANES) - part)
