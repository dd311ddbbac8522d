"""Denoising by total variation, with the weight chosen to minimise the estimated error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from imgsub.patches.pyramid import fill_gaps
from imgsub.patches.tiles import Region, Sampling, Tile
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.picture import WEAKEST, Picture
from imgsub.pipelines.denoise.stitching import Piece
from imgsub.pipelines.options import Quality, Variation
from imgsub.pipelines.samples import Request
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, ignore

if TYPE_CHECKING:
    from imgsub.prox import TVResult

_TOLERANCES = {"best": 1e-5, "balanced": 1e-4, "fast": 1e-3}
# The second order's gap overstates its error about this many times.
_SECOND_ORDER_SLACK = 20
# Trial weights lie this factor apart, and the probe is this share of the noise.
_FACTOR, _PROBE = 1.3, 0.15
SAMPLE_PIXELS, _SAMPLE_DEPTH = 2**17, 16


@dataclass(frozen=True)
class Solve:
    """One picture's or volume's weight, in its own units, and how far its solve came.

    The last two are for an image solved in chunks, and in its own units.
    """

    weight: float
    relative_gap: float
    n_iter: int
    converged: bool
    #: The most by which two chunks disagree about a pixel on their border.
    seam: float | None = None
    #: A bound on the root mean square distance to the whole image's solution; first order only.
    distance: float | None = None


@dataclass(frozen=True)
class VariationDenoiser:
    """`spacing` is along (z, y, x), and 1 along the finer of y and x."""

    variation: Variation
    quality: Quality
    spacing: Sequence[float]

    def solve(
        self,
        picture: Picture,
        keep: Region,
        level: float,
        noise: NoiseModel | None,
        progress: Progress = ignore,
    ) -> tuple[Solve, Piece]:
        """Denoise the picture at once with the weight `level`. The piece is its part `keep`."""
        weight, count = level * picture.units.step, picture.source[:, *keep].size
        if level < WEAKEST:
            return Solve(weight, 0.0, 0, True), Piece(0.0, 0.0, count, 0.0, {})
        everything = (slice(None),) * 2
        with picture.editing(Tile(everything, everything, everything)) as planes:
            weights = level * _deviations(planes, noise)
            result = self._solve(planes, weights, _TOLERANCES[self.quality], progress)
            # The second order's gap is no sum of local terms, so its duals are of no use.
            spacing = () if self.variation == "tgv" else self.spacing
            piece = Piece.of(result, keep, float(weights.max()), spacing)
            # The first order never leaves the input's range, and the second has no reason to.
            np.clip(result.x, planes.min(), planes.max(), out=planes)
            gap = result.gap / (result.objective or 1)
            solve = Solve(weight, gap, result.n_iter, result.converged)
            del result  # the largest arrays, before the edit is written back
        return solve, piece

    def _solve(
        self, planes: Floats, weights: Floats, tol: float, progress: Progress = ignore
    ) -> "TVResult":
        from imgsub.prox import tgv, tv  # the other methods start sooner without it

        if self.variation == "tgv":
            tol = min(tol * _SECOND_ORDER_SLACK, 1e-2)
            return tgv(
                planes, weights, tol=tol, channel_axis=0, spacing=self.spacing, progress=progress
            )
        isotropic = self.variation == "isotropic"
        return tv(
            planes,
            weights,
            isotropic=isotropic,
            tol=tol,
            channel_axis=0,
            spacing=self.spacing,
            progress=progress,
        )

    def best_weight(self, crops: Floats, noise: NoiseModel, rng: np.random.Generator) -> float:
        """The weight of least risk by Stein's estimate, whose divergence a random probe measures
        (Ramani, Blu and Unser, 2008). `crops` answer `weight_request`."""
        if noise.sigma < WEAKEST:
            return 0.0
        sample = np.concatenate(list(fill_gaps(crops)), axis=-2)
        deviations = _deviations(sample, noise)
        probe = noise.draw(sample.swapaxes(0, 1).shape, rng).swapaxes(0, 1) * deviations
        first_guess = 0.7 * float(np.sqrt(noise.variances(0).sum() * len(sample)))

        @cache
        def risk(steps: int) -> float:
            weights = first_guess * _FACTOR**steps * deviations
            x, probed = (self._solve(y, weights, 1e-3).x for y in (sample, sample + _PROBE * probe))
            return float(np.sum((x - sample) ** 2 + 2 / _PROBE * probe * (probed - x), dtype=float))

        best, direction = 0, 1 if risk(1) < risk(0) else -1
        while -16 < best < 6 and risk(best + direction) < risk(best):
            best += direction
        before, here, after = (risk(best + offset) for offset in (-1, 0, 1))
        bend = before - 2 * here + after
        vertex = np.clip((before - after) / (2 * bend), -0.5, 0.5) if bend > 0 else 0
        return float(first_guess * _FACTOR ** (best + vertex))


def _deviations(planes: Floats, noise: NoiseModel | None) -> Floats:
    """The noise's deviation at each pixel over the typical one, or just 1."""
    gain = None if noise is None or not len(noise.gain) else noise.gain_map(planes.mean(axis=0))
    return np.ones((), np.float32) if gain is None else np.sqrt(gain)


def weight_request(extent: tuple[int, ...]) -> Request:
    """Blocks from the middle planes of (z, y, x), to choose the weight on."""
    depth, side = min(extent[0], _SAMPLE_DEPTH), 64 if extent[0] < 8 else 32
    sampling = Sampling(extent[1:], side, SAMPLE_PIXELS // (depth * side**2))
    return Request((extent[0] - depth) // 2, depth, sampling)
