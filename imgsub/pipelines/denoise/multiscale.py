"""The passes of each method, and their run from the coarsest scale to the finest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from imgsub.patches.pyramid import add_doubled, halve, local_mean
from imgsub.patches.tiles import tiles
from imgsub.pipelines.denoise.dictionary import DictionaryPass
from imgsub.pipelines.denoise.grouped import GroupedPass
from imgsub.pipelines.denoise.noise import NoiseModel, from_opponent, to_opponent
from imgsub.pipelines.denoise.picture import Picture
from imgsub.pipelines.denoise.trained import corrected
from imgsub.pipelines.options import Method, Quality
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages

_TILE, OVERLAP = 2048, 48
# Smaller planes are mirrored up to this size, in which every patch finds a full group.
_SMALLEST = 20
_ENOUGH_PHOTONS = 3


@dataclass(frozen=True)
class Recipe:
    """What runs at each scale."""

    dictionary: DictionaryPass
    grouped: tuple[GroupedPass, ...]
    #: Under white noise, how much of the coarser scale's result each pass takes over. Under
    #: correlated noise, whose blotches are too large for a patch, luma takes more and chroma all.
    coarse_shares: tuple[float, ...]
    #: In how many orientations the trained dictionary corrects the result.
    views: int = 0
    #: A last pass, guided by the corrected result.
    regrouped: GroupedPass | None = None


_PIXELS = GroupedPass(True, size=8, group=64, step=8, search=64, overshoot=0.55)
_PATCHES = GroupedPass(False, 6, 32, step=4, noise_weight=1.0, feedback=0.07, overshoot=-0.1)

RECIPES: dict[tuple[Method, Quality], Recipe] = {
    ("nonlocal", "best"): Recipe(
        DictionaryPass(n_atoms=256, n_steps=60, step=1, tolerance=1.05),
        (replace(_PIXELS, size=10, step=4, overshoot=0.7), replace(_PATCHES, step=2, search=64)),
        coarse_shares=(1.0, 0.4, 0.3),
        views=8,
        regrouped=replace(_PIXELS, size=10, step=6, overshoot=-0.75),
    ),
    ("nonlocal", "balanced"): Recipe(
        DictionaryPass(n_atoms=128, n_steps=16, step=2, tolerance=1.05),
        (_PIXELS, _PATCHES),
        coarse_shares=(1.0, 0.4, 0.3),
        views=1,
    ),
    ("nonlocal", "fast"): Recipe(
        DictionaryPass(n_atoms=64, n_steps=10, step=2, tolerance=1.07),
        (GroupedPass(False, size=8, group=32, step=6, overshoot=0.15),),
        coarse_shares=(1.0, 0.4),
        views=1,
    ),
    ("dictionary", "best"): Recipe(
        DictionaryPass(n_atoms=256, n_steps=250, step=1, tolerance=1.11), (), coarse_shares=(0.5,)
    ),
    ("dictionary", "balanced"): Recipe(
        DictionaryPass(n_atoms=256, n_steps=70, step=1, tolerance=1.11), (), coarse_shares=(0.5,)
    ),
    ("dictionary", "fast"): Recipe(
        DictionaryPass(n_atoms=128, n_steps=15, step=2, tolerance=1.12), (), coarse_shares=(0.5,)
    ),
}


@dataclass(frozen=True)
class Denoiser:
    """All that is fitted once for an image, so that every tile of it is treated alike."""

    recipe: Recipe
    noise: NoiseModel
    atoms: Floats

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        noise: NoiseModel,
        crops: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        """Learn the dictionary on grey or RGB (crop, channel, y, x), which may hold NaN."""
        planes = to_opponent(crops)
        gains = noise.gain_map(planes[:, 0])
        atoms = recipe.dictionary.learn(planes, noise.variances(0), gains, rng, progress)
        return cls(recipe, noise, atoms)

    def __call__(self, noisy: Floats, progress: Progress) -> Floats:
        """Denoise finite grey or RGB (channel, y, x)."""
        height, width = noisy.shape[1:]
        recipe, planes = self.recipe, to_opponent(noisy)
        first, second, third = stages(progress, [10, recipe.views, 2 * bool(recipe.regrouped)])
        estimate = self._estimate(planes, 0, first)
        if not self.noise.is_correlated:
            # Matching favours patches with fewer photons, which would darken faint pictures.
            estimate += local_mean(planes - estimate, halvings=4)
        if recipe.views:
            better = corrected(planes, estimate, self.noise, recipe.views, second)
            if recipe.regrouped and min(height, width) >= _SMALLEST:
                noise = self.noise.variances(0), self.noise.gain_map(better[:1])
                better = recipe.regrouped.estimate(planes, better, *noise, third)
            change = (better - estimate) * self._trust(estimate[:1])
            estimate += change - local_mean(change, halvings=5)
        return from_opponent(estimate)

    def _trust(self, luma: Floats) -> Floats | float:
        """The correction's share at each pixel. It would take lone photons for outliers."""
        noise = self.noise
        if noise.is_correlated or len(noise.gain) != 2:  # only photon noise follows a line
            return 1.0
        slope = np.ptp(noise.gain) / np.ptp(noise.brightness)
        gain = np.interp(local_mean(luma, halvings=2), noise.brightness, noise.gain)
        photons = gain / max(noise.variances(0)[0] * slope**2, 1e-30)
        share: Floats = np.minimum(photons / _ENOUGH_PHOTONS, 1, dtype=np.float32)
        return share

    def _estimate(self, noisy: Floats, scale: int, progress: Progress) -> Floats:
        height, width = noisy.shape[1:]
        if min(height, width) < _SMALLEST:
            extra = [(0, max(_SMALLEST - length, 0)) for length in (height, width)]
            padded = np.pad(noisy, [(0, 0), *extra], mode="symmetric")
            return self._estimate(padded, scale, progress)[:, :height, :width]

        first, grouped = self.recipe.dictionary, self.recipe.grouped
        is_coarsest = scale + 1 >= max(len(self.noise.power) - 1, 2)
        costs = [1, *[2] * len(grouped)]
        before, *reports = stages(progress, [0 if is_coarsest else sum(costs) / 3, *costs])
        coarse = None if is_coarsest else self._estimate(halve(noisy), scale + 1, before)

        estimate, variances = noisy, self.noise.variances(scale)
        for index, (share, report) in enumerate(
            zip(self.recipe.coarse_shares, reports, strict=True)
        ):
            gain = self.noise.gain_map(estimate[:1])
            if index == 0:
                estimate = first.estimate(noisy, variances, gain, self.atoms, report)
            else:
                estimate = grouped[index - 1].estimate(noisy, estimate, variances, gain, report)
            if coarse is not None:
                difference = coarse - halve(estimate)
                if self.noise.is_correlated:
                    difference[0] *= (1 + share) / 2
                else:
                    difference *= share
                add_doubled(difference, estimate)
        return estimate


def clean_by_patches(
    picture: Picture,
    recipe: Recipe,
    noise: NoiseModel,
    rng: np.random.Generator,
    progress: Progress,
    atoms: Floats | None = None,
) -> None:
    """Denoise a picture of one plane, tile by tile. Without `atoms` it learns its own."""
    parts = tiles(picture.source.shape[2:], _TILE, OVERLAP)
    sizes = [picture.source[0, 0][part.read].size for part in parts]
    learning, *reports = stages(progress, [2e4, *sizes])
    if atoms is None:
        denoiser = Denoiser.fit(recipe, noise, picture.sample, rng, learning)
    else:
        denoiser = Denoiser(recipe, noise, atoms)
    for part, report in zip(parts, reports, strict=True):
        with picture.editing(part) as planes:
            planes[:, 0] = denoiser(planes[:, 0], report)
