"""What each pipeline does on chunks: how it cuts them, what it fits once, and what it reports."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.patches.tiles import Region, Tile, grid_tiles
from imgsub.pipelines.denoise import NoiseModel, Solve, multiscale
from imgsub.pipelines.denoise.dictionary import atoms_of
from imgsub.pipelines.denoise.settings import Fit, Settings
from imgsub.pipelines.denoise.stitching import Piece, Stitching
from imgsub.pipelines.inpaint import regions
from imgsub.pipelines.layout import Layout
from imgsub.pipelines.samples import Request, Samples
from imgsub.pipelines.values import with_nan
from imgsub.runtime.checks import Floats, non_negative

#: What a chunk has to report, in a form that is stored without pickling.
Facts = dict[str, NDArray[Any]]

# The search for crops that are not blank ends after this many for each one wanted.
_PATIENCE = 32
_TV_OVERLAP, _TV_VOLUME_OVERLAP = 64, 16


class Work(Protocol):
    """Arrays are (channel, z, y, x), and may be masked. Extents and tiles are along (z, y, x)."""

    #: Whether a chunk continues its neighbours' results, and so waits for its `turn_of`.
    in_turns: ClassVar[bool]

    def tiles(self, layout: Layout, side: int) -> list[Tile]:
        """The chunks of one place, with about as much memory as squares of `side`."""

    def requests(self, extent: tuple[int, ...]) -> list[Request]: ...

    def fit(self, samples: Samples, extent: tuple[int, ...], first: Tile) -> Any:
        """What all chunks of a place share. `first` is the tile at the origin."""

    def apply(
        self, model: Any, planes: NDArray[Any], tile: Tile, earlier: NDArray[Any] | None
    ) -> tuple[NDArray[Any], Facts]:
        """The result at ``tile.keep``. `earlier` is that of earlier turns, masked elsewhere."""


def most_candidates(request: Request) -> int:
    return _PATIENCE * request.sampling.n_crops


def all_masked(like: NDArray[Any]) -> Any:
    """A masked array in which to gather what is known."""
    return np.ma.MaskedArray(np.zeros(like.shape, like.dtype), np.ones(like.shape, bool))


def turn_of(tile: Tile, first: Tile) -> int:
    """From 0 to 3, such that neighbours differ. `first` is the tile at the origin."""
    row, column = (tile.write[axis].start // first.write[axis].stop for axis in (1, 2))
    return int(row % 2 * 2 + column % 2)


def earlier_neighbours(tile: Tile, first: Tile) -> list[Region]:
    """The parts of ``tile.read`` that earlier turns write, one for each of their tiles."""

    def along(axis: int) -> list[slice]:
        read, side = tile.read[axis], first.write[axis].stop
        starts = range(read.start - read.start % side, read.stop, side)
        return [slice(max(start, read.start), min(start + side, read.stop)) for start in starts]

    parts = [(tile.write[0], rows, columns) for rows in along(1) for columns in along(2)]
    own = turn_of(tile, first)
    return [part for part in parts if turn_of(Tile(part, part, part), first) < own]


@dataclass(frozen=True)
class Denoising:
    settings: Settings
    may_have_alpha: bool = False
    in_turns: ClassVar[bool] = False

    def tiles(self, layout: Layout, side: int) -> list[Tile]:
        if layout.extent[0] == 1:
            overlap = _TV_OVERLAP if self.settings.method == "tv" else multiscale.OVERLAP
            return grid_tiles(layout.extent, (1, side, side), (0, overlap, overlap))
        # Colour and the second order each take about three times the memory.
        voxels = 2 * side**2 // (4 if layout.channels > 1 else 1)
        voxels //= 4 if self.settings.variation == "tgv" else 1
        depth, least = min(layout.extent[0], round(voxels ** (1 / 3) / 1.6)), 2 * _TV_VOLUME_OVERLAP
        while depth * side**2 > voxels and side > least:
            side //= 2
        sides = max(depth, least), side, side
        return grid_tiles(layout.extent, sides, (_TV_VOLUME_OVERLAP,) * 3)

    def requests(self, extent: tuple[int, ...]) -> list[Request]:
        return self.settings.requests(extent)

    def fit(self, samples: Samples, extent: tuple[int, ...], first: Tile) -> list[Fit]:
        fits = self.settings.fit(samples, extent, self.may_have_alpha)
        if first.read == first.write:  # the only one
            return fits
        return [self.settings.with_common_rounding(fit, samples, extent) for fit in fits]

    def apply(
        self, model: list[Fit], planes: NDArray[Any], tile: Tile, earlier: NDArray[Any] | None
    ) -> tuple[NDArray[Any], Facts]:
        source, target, facts = with_nan(planes), np.array(planes), {}
        for number, fit in enumerate(model):
            if solved := self.settings.clean_region(fit, source, target, tile.keep):
                solve, piece = solved
                numbers = solve.relative_gap, solve.n_iter, solve.converged, *piece[:-1]
                facts[f"{number}"] = np.array(numbers, float)
                facts |= {f"{number} {a} {end}": face for (a, end), face in piece.faces.items()}
        return target[:, *tile.keep], facts


class Findings:
    """The report on one place's denoising, to which its chunks add in any order."""

    def __init__(self, work: Denoising, model: list[Fit], extent: tuple[int, ...]) -> None:
        self._fits, self._solver = model, work.settings.solver(extent)
        self._stitchings = [Stitching(self._solver.spacing) for _ in model]
        self._solves: list[list[Solve]] = [[] for _ in model]

    def add(self, tile: Tile, facts: Facts) -> None:
        for number, fit in enumerate(self._fits):
            if f"{number}" in facts:
                gap, n_iter, converged, *sums = facts[f"{number}"].tolist()
                weight = fit.weight * fit.units.step
                self._solves[number].append(Solve(weight, gap, int(n_iter), bool(converged)))
                names = {(a, end): f"{number} {a} {end}" for a, end in np.ndindex(3, 2)}
                faces = {border: facts[name] for border, name in names.items() if name in facts}
                self._stitchings[number].add(Piece._make([*sums, faces]), tile.write)

    def noise(self) -> list[NoiseModel]:
        return [fit.found for fit in self._fits if fit.found]

    def solves(self) -> list[Solve]:
        each = zip(self._fits, self._solves, self._stitchings, strict=True)
        return [
            self._joined(solves, whole, fit.units.step) for fit, solves, whole in each if solves
        ]

    def _joined(self, solves: list[Solve], whole: Stitching, step: float) -> Solve:
        if len(solves) == 1:
            return solves[0]
        joined = Solve(
            solves[0].weight,
            max(solve.relative_gap for solve in solves),
            max(solve.n_iter for solve in solves),
            all(solve.converged for solve in solves),
            seam=whole.seam * step,
        )
        if self._solver.variation == "tgv":
            return joined
        distance = math.sqrt(2 * whole.gap / whole.samples) * step
        return replace(joined, relative_gap=whole.gap / (whole.objective or 1), distance=distance)


def reports(findings: Iterable[Findings]) -> tuple[list[NoiseModel], list[Solve]]:
    """The lists of `Denoised`, from the findings of every place."""
    each = [(found.noise(), found.solves()) for found in findings]
    return [n for noise, _ in each for n in noise], [s for _, solves in each for s in solves]


@dataclass(frozen=True)
class Inpainting:
    """Masked and NaN pixels are missing. `sigma` is only allowed for: `Denoising` removes it."""

    sigma: float
    atoms: Floats | None
    in_turns: ClassVar[bool] = True

    @classmethod
    def checked(cls, sigma: float | None, dictionary: PatchDictionary | None = None) -> Self:
        noise = 0.0 if sigma is None else non_negative("sigma", sigma)
        return cls(noise, None if dictionary is None else atoms_of(dictionary))

    def tiles(self, layout: Layout, side: int) -> list[Tile]:
        return grid_tiles(layout.extent, (1, side, side), (0, regions.CONTEXT, regions.CONTEXT))

    def requests(self, extent: tuple[int, ...]) -> list[Request]:
        return [regions.request(extent)]

    def fit(self, samples: Samples, extent: tuple[int, ...], first: Tile) -> regions.Models | None:
        if first.read == first.write:  # the only one, which is filled as in memory
            return None
        return regions.fit_models(samples[regions.request(extent)], extent, self.atoms)

    def apply(
        self,
        model: regions.Models | None,
        planes: NDArray[Any],
        tile: Tile,
        earlier: NDArray[Any] | None,
    ) -> tuple[NDArray[Any], Facts]:
        result = np.array(planes)
        missing, settled = (
            np.ma.getmaskarray(planes) | np.isnan(result),
            np.zeros(result.shape, bool),
        )
        if earlier is not None:
            settled = missing & ~np.ma.getmaskarray(earlier)
            np.copyto(result, np.asarray(earlier), "unsafe", where=settled)
        if model is None:
            regions.fill_only_region(result[:, 0], missing[:, 0], self.sigma, self.atoms)
        else:
            plane = Tile(*(spans[1:] for spans in tile))
            regions.fill_region(
                result[:, 0], missing[:, 0], settled[:, 0], plane, model, self.sigma
            )
        return result[:, *tile.keep], {}
