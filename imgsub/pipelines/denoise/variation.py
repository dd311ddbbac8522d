"""Denoising by total variation, with the weight chosen to minimise the estimated error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from imgsub.patches.pyramid import fill_gaps
from imgsub.patches.tiles import Tile, sample_crops
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.picture import WEAKEST, Picture
from imgsub.pipelines.options import Quality, Variation
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, ignore, stages

if TYPE_CHECKING:
    from imgsub.prox import TVResult

_TOLERANCES = {"best": 1e-5, "balanced": 1e-4, "fast": 1e-3}
# The second order's gap overstates its error about this many times.
_SECOND_ORDER_SLACK = 20
# Trial weights lie this factor apart, and the probe is this share of the noise.
_FACTOR, _PROBE = 1.3, 0.15
_SAMPLE_PIXELS, _SAMPLE_DEPTH = 2**17, 16


@dataclass(frozen=True)
class Solve:
    """One picture's or volume's weight, in its own units, and how far its solve came."""

    weight: float
    relative_gap: float
    n_iter: int
    converged: bool


@dataclass(frozen=True)
class VariationDenoiser:
    """`spacing` is along (z, y, x), and 1 along the finer of y and x."""

    variation: Variation
    quality: Quality
    spacing: Sequence[float]

    def clean(
        self,
        picture: Picture,
        noise: NoiseModel | None,
        weight: float | None,
        strength: float,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Solve:
        """Denoise the whole picture at once, with `weight` or one that suits the `noise`."""
        choosing, solving = stages(progress, [4 * _SAMPLE_PIXELS, picture.source[0].size])
        if noise is None:
            level = picture.in_working_units((weight or 0) * strength)
        else:
            level = strength * self._best_weight(picture, noise, rng)
        choosing(1.0)
        if level < WEAKEST:
            return Solve(level * picture.units.step, 0.0, 0, True)
        everything = (slice(None),) * 2
        with picture.editing(Tile(everything, everything, everything)) as planes:
            weights = level * _deviations(planes, noise)
            result = self._solve(planes, weights, _TOLERANCES[self.quality], solving)
            # The first order never leaves the input's range, and the second has no reason to.
            np.clip(result.x, planes.min(), planes.max(), out=planes)
            gap = result.gap / (result.objective or 1)
            solve = Solve(level * picture.units.step, gap, result.n_iter, result.converged)
            del result  # the largest arrays, before the edit is written back
        return solve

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

    def _best_weight(self, picture: Picture, noise: NoiseModel, rng: np.random.Generator) -> float:
        """The weight of least risk by Stein's estimate, whose divergence a random probe measures
        (Ramani, Blu and Unser, 2008)."""
        if noise.sigma < WEAKEST:
            return 0.0
        sample = _sample(picture)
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


def _sample(picture: Picture) -> Floats:
    """Blocks from the middle planes, joined along y, as (channel, z, y, x)."""
    channels, depth, height, width = picture.source.shape
    first = max(depth - _SAMPLE_DEPTH, 0) // 2
    planes = picture.source[:, first : first + _SAMPLE_DEPTH].reshape(-1, height, width)
    side = 64 if depth < 8 else 32
    crops = sample_crops(planes, side, _SAMPLE_PIXELS * channels // (len(planes) * side**2))
    joined = np.concatenate(list(fill_gaps(picture.units.to_working(crops))), axis=1)
    return joined.reshape(channels, -1, *joined.shape[1:])
