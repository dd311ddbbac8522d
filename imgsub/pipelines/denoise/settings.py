"""The options of `denoise`, and its two halves: fitting on a sample, and cleaning a region."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.patches.tiles import Region, Tile
from imgsub.pipelines.denoise.dictionary import atoms_of
from imgsub.pipelines.denoise.multiscale import RECIPES, Denoiser, clean_by_patches
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.picture import STRONGEST, WEAKEST, Picture, Sample
from imgsub.pipelines.denoise.stitching import Piece
from imgsub.pipelines.denoise.variation import (
    SAMPLE_PIXELS,
    Solve,
    VariationDenoiser,
    weight_request,
)
from imgsub.pipelines.layout import ChannelAxis, Layout, channel_groups
from imgsub.pipelines.options import Method, Quality, Variation
from imgsub.pipelines.samples import Request, Samples
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats, Seed, finite_floats, non_negative, one_of
from imgsub.runtime.progress import Progress, ignore, stages

#: Answers a request, for some of the channels.
_Take = Callable[[Request, slice], NDArray[Any]]

_ROUNDING_CROPS = 32


@dataclass(frozen=True)
class Fit:
    """All that the regions of one grey or RGB picture share."""

    read: slice  # its channels
    write: slice
    units: Units
    found: NoiseModel | None  # for the user
    noise: NoiseModel | None  # to remove, in working units
    weight: float = 0.0
    denoiser: Denoiser | None = None


@dataclass(frozen=True)
class Settings:
    """The options of `denoise` that do not concern axes."""

    method: Method
    sigma: float | None
    quality: Quality
    strength: float
    atoms: Floats | None
    weight: float | None
    variation: Variation
    spacing: Sequence[float] | None
    rng: Seed

    @classmethod
    def checked(
        cls,
        method: Method = "nonlocal",
        sigma: float | None = None,
        quality: Quality = "balanced",
        strength: float = 1.0,
        dictionary: PatchDictionary | None = None,
        weight: float | None = None,
        variation: Variation = "isotropic",
        spacing: Sequence[float] | None = None,
        rng: Seed = 0,
    ) -> Self:
        one_of("method", method, get_args(Method))
        one_of("quality", quality, get_args(Quality))
        one_of("variation", variation, get_args(Variation))
        sigma = None if sigma is None else non_negative("sigma", sigma)
        weight = None if weight is None else non_negative("weight", weight)
        strength = non_negative("strength", strength)
        is_for_tv = weight is not None or spacing is not None or variation != "isotropic"
        if is_for_tv and method != "tv":
            raise ValueError(f'weight, variation and spacing need method="tv", not {method!r}')
        if weight is not None and sigma is not None:
            raise ValueError(
                "give weight or sigma, not both: sigma only serves to choose the weight"
            )
        atoms = None
        if dictionary is not None:
            if method == "tv":
                raise ValueError('dictionary needs method="dictionary", not "tv"')
            method, atoms = "dictionary", atoms_of(dictionary)
        return cls(method, sigma, quality, strength, atoms, weight, variation, spacing, rng)

    def layout(
        self, shape: tuple[int, ...], channel_axis: ChannelAxis, depth_axis: ChannelAxis
    ) -> Layout:
        """The axes of an image. Raises ValueError unless they suit these options."""
        layout = Layout.of(shape, channel_axis, depth_axis if self.method == "tv" else None)
        self.solver(layout.extent)  # checks the spacing
        return layout

    def solver(self, extent: tuple[int, ...]) -> VariationDenoiser:
        """The solver of total variation for a picture of (z, y, x)."""
        is_volume = extent[0] > 1
        sizes = finite_floats("spacing", (1, 1, 1) if self.spacing is None else self.spacing)
        if sizes.shape not in ((3,), (2 + is_volume,)) or sizes.min() <= 0:
            axes = "(depth, y, x)" if is_volume else "(y, x)"
            raise ValueError(f"spacing must be sizes above 0 along {axes}, not {self.spacing}")
        relative = [float(size / sizes[-2:].min()) for size in (sizes[0], *sizes[-2:])]
        return VariationDenoiser(self.variation, self.quality, relative)

    def clean_whole(
        self, source: NDArray[Any], target: NDArray[Any], may_have_alpha: bool, progress: Progress
    ) -> Iterator[tuple[NoiseModel | None, Solve | None]]:
        """Denoise each picture in (channel, z, y, x) into `target`, a copy of it."""

        def take(request: Request, channels: slice) -> NDArray[Any]:
            return request.taken_from(source[channels])

        extent, groups = source.shape[1:], list(channel_groups(source))
        reports = stages(progress, [read.stop - (read.start or 0) for read, _ in groups])
        for (read, write), report in zip(groups, reports, strict=True):
            may_be_alpha = may_have_alpha and _lies_where_alpha_would(read, len(source))
            if fitted := self._fit(take, extent, read, write, may_be_alpha):
                (fit, sample, rng), solve = fitted, None
                picture = Picture(source[read], target[write], fit.units, sample.crops)
                if self.method == "tv":
                    choosing, solving = stages(report, [4 * SAMPLE_PIXELS, source[0].size])
                    choosing(1.0)
                    solver, keep = self.solver(extent), (slice(None),) * 3
                    solve, _ = solver.solve(picture, keep, fit.weight, fit.noise, solving)
                elif fit.noise:
                    recipe = RECIPES[self.method, self.quality]
                    clean_by_patches(picture, recipe, fit.noise, rng, report, self.atoms)
                yield fit.found, solve
            report(1.0)

    def requests(self, extent: tuple[int, ...]) -> list[Request]:
        """What `fit` needs from a picture of (z, y, x)."""
        chooses = self.method == "tv" and self.weight is None
        return Sample.requests(extent) + [weight_request(extent)] * chooses

    def fit(self, samples: Samples, extent: tuple[int, ...], may_have_alpha: bool) -> list[Fit]:
        """For `clean_region`, the fit of each picture in an image that is not at hand."""

        def take(request: Request, channels: slice) -> NDArray[Any]:
            return samples[request][:, channels]

        crops, fits = _crops(samples, extent), []
        for read, write in channel_groups(crops[:, :, 0].swapaxes(0, 1)):
            may_be_alpha = may_have_alpha and _lies_where_alpha_would(read, crops.shape[1])
            if fitted := self._fit(take, extent, read, write, may_be_alpha):
                fit, sample, rng = fitted
                if self.method != "tv" and fit.noise:
                    recipe = RECIPES[self.method, self.quality]
                    if self.atoms is None:
                        denoiser = Denoiser.fit(recipe, fit.noise, sample.crops, rng, ignore)
                    else:
                        denoiser = Denoiser(recipe, fit.noise, self.atoms)
                    fit = replace(fit, denoiser=denoiser)
                fits.append(fit)
        return fits

    def with_common_rounding(self, fit: Fit, samples: Samples, extent: tuple[int, ...]) -> Fit:
        """Left to itself, a dark region would dither where its bright neighbour rounds."""
        crops = _crops(samples, extent)
        if crops.dtype.kind not in "iu":
            return fit
        source = np.concatenate(list(crops[:: len(crops) // _ROUNDING_CROPS | 1]), axis=2)
        exact = source.astype(float)
        self.clean_region(fit, source, exact, (slice(None),) * 3)
        return replace(fit, units=fit.units.rounding_like(exact[fit.write], crops.dtype))

    def clean_region(
        self, fit: Fit, source: NDArray[Any], target: NDArray[Any], keep: Region
    ) -> tuple[Solve, Piece] | None:
        """Denoise a region (channel, z, y, x) into `target`, a copy of it, as far as `keep`."""
        picture = Picture(source[fit.read], target[fit.write], fit.units)
        if self.method == "tv":
            return self.solver(source.shape[1:]).solve(picture, keep, fit.weight, fit.noise)
        if fit.denoiser:
            with picture.editing(Tile((slice(None),) * 2, keep[1:], keep[1:])) as planes:
                planes[:, 0] = fit.denoiser(planes[:, 0], ignore)
        return None

    def _fit(
        self, take: _Take, extent: tuple[int, ...], read: slice, write: slice, may_be_alpha: bool
    ) -> tuple[Fit, Sample, np.random.Generator] | None:
        """One picture's units, noise and weight; None if it is alpha."""
        sample = Sample.of(take(request, read) for request in Sample.requests(extent))
        if may_be_alpha and sample.is_alpha():
            return None
        rng, units = np.random.default_rng(self.rng), sample.units
        if self.weight is not None:
            weight = sample.in_working_units(self.weight * self.strength)
            return Fit(read, write, units, None, None, weight), sample, rng
        noise = sample.noise(self.sigma)
        fit = Fit(read, write, units, sample.in_own_units(noise, self.sigma), None)
        if self.method == "tv":
            crops = units.to_working(take(weight_request(extent), read))
            weight = self.strength * self.solver(extent).best_weight(crops, noise, rng)
            fit = replace(fit, noise=noise, weight=min(weight, STRONGEST))
        elif noise.sigma * self.strength >= WEAKEST:
            fit = replace(fit, noise=noise.amplified(min(self.strength, STRONGEST / noise.sigma)))
        return fit, sample, rng


def _lies_where_alpha_would(read: slice, channels: int) -> bool:
    return channels in (2, 4) and read.stop == channels


def _crops(samples: Samples, extent: tuple[int, ...]) -> NDArray[Any]:
    """The crops of all channels that a `Sample` is made from, as (crop, channel, z, y, x)."""
    return np.concatenate([samples[request] for request in Sample.requests(extent)])
