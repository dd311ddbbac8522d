"""A picture in memory: its samples as the file orders them, and what else must survive."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 1_000_000_000

# The axes to reverse for each EXIF orientation; from 5 on, Y and X then change places.
_FLIPS = {2: "X", 3: "YX", 4: "Y", 5: "", 6: "Y", 7: "YX", 8: "X"}
# No-data values are often written with six digits: -3.40282e+38 for the lowest float32.
_NODATA_PRECISION = 5e-6


class UnsupportedFileError(ValueError):
    """A reader's own refusal, whose message is fit for the user as it stands."""


@dataclass(frozen=True)
class Metadata:
    """What a file holds besides samples."""

    icc: bytes | None = None
    #: A TIFF structure without the JPEG "Exif" prefix, already cleaned by `exif.clean`.
    exif: bytes | None = None
    dpi: tuple[float, float] | None = None
    #: The sample value that marks a gap in a map.
    nodata: float | None = None
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()
    #: R, G and B for each value of an 8-bit grey plane, which PNG then stores as indices.
    palette: bytes | None = None
    #: Arguments with which tifffile stores the samples the way the source did.
    tiff_options: Mapping[str, Any] = field(default_factory=dict)
    #: True if `tiff_options` holds ImageJ, OME or GeoTIFF data, which only TIFF can carry.
    calibrated: bool = False
    #: The calibrated size of a pixel by axis letter (Z, Y, X), all in one unit.
    spacing: Mapping[str, float] = field(default_factory=dict)
    #: That unit in micrometres, if it is known.
    micrometres: float | None = None
    #: True if the source was a BigTIFF file.
    bigtiff: bool = False
    #: The files that the planes came from, if they are several.
    member_files: frozenset[Path] = frozenset()


@dataclass(frozen=True)
class Picture:
    """Samples with one letter an axis.

    Y and X span a plane. S holds grey, grey and alpha, RGB or RGBA. Any other letter (C for
    independent channels, Z, T, ...) counts planes.

    >>> picture = Picture(np.zeros((5, 4, 20, 30)), "TSYX")
    >>> picture.pixels.shape, picture.channel_axis, picture.alpha.shape
    ((5, 20, 30, 3), -1, (5, 20, 30))
    """

    samples: NDArray[Any]
    axes: str
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def from_plane(cls, samples: NDArray[Any], metadata: Metadata | None = None) -> Self:
        """Wrap a (Y, X) or (Y, X, S) array."""
        return cls(samples, "YXS"[: samples.ndim], metadata or Metadata())

    @property
    def planes(self) -> NDArray[Any]:
        """A view of all samples as (..., Y, X, S)."""
        axes = self.axes if "S" in self.axes else self.axes + "S"
        samples = self.samples if "S" in self.axes else self.samples[..., None]
        return np.moveaxis(samples, [axes.index(letter) for letter in "YXS"], [-3, -2, -1])

    @property
    def channel_axis(self) -> int | None:
        """The colour axis of `pixels`: -1, or None for grey."""
        return -1 if self.planes.shape[-1] >= 3 else None

    @property
    def pixels(self) -> NDArray[Any]:
        """A view without alpha, as (..., Y, X) or (..., Y, X, 3)."""
        return self.planes[..., :3] if self.channel_axis else self.planes[..., 0]

    @property
    def alpha(self) -> NDArray[Any] | None:
        """A view of the straight (not premultiplied) alpha, as (..., Y, X)."""
        return self.planes[..., -1] if self.planes.shape[-1] in (2, 4) else None

    @property
    def depth_axis(self) -> int | None:
        """The axis of `pixels` that is depth: Z, or else the last one of undeclared pages."""
        leading = "".join(axis for axis in self.axes if axis not in "YXS")
        axis = leading.rfind("Z") if "Z" in leading else max(map(leading.rfind, "IQ"))
        return axis if axis >= 0 else None

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along (depth, Y, X), or (Y, X) without depth; None if X has none."""
        sizes = self.metadata.spacing
        if "X" not in sizes:
            return None
        axes = "YX" if self.depth_axis is None else "ZYX"
        return tuple(sizes.get(axis, sizes["X"]) for axis in axes)

    def part(self, region: tuple[slice, ...]) -> Self:
        """A view of the samples at `region`."""
        return replace(self, samples=self.samples[region])

    def with_axes(self, axes: str) -> Self:
        """The same samples under other letters; each axis keeps its pixel size."""
        sizes = self.metadata.spacing
        moved = {new: sizes[old] for old, new in zip(self.axes, axes, strict=False) if old in sizes}
        return replace(self, axes=axes, metadata=replace(self.metadata, spacing={**sizes, **moved}))

    def pixels_with_nan(self) -> NDArray[Any]:
        """`pixels`; as floats with NaN in the gaps, if the file marks some as no-data."""
        nodata = self.metadata.nodata
        if nodata is None or not (gaps := self._matches(self.pixels, nodata)).any():
            return self.pixels
        return np.where(gaps, np.float32("nan"), self.pixels)

    def with_pixels(self, pixels: NDArray[Any]) -> Self:
        """A copy with new `pixels` and the same layout, type, alpha and metadata.

        This undoes `pixels_with_nan`: under NaN the old value stays.
        """
        result = replace(self, samples=self.samples.copy())
        known: NDArray[np.bool_] | bool = True
        if self.metadata.nodata is not None:
            if pixels.dtype.kind == "f" and self.samples.dtype.kind in "iu":
                limits = np.iinfo(self.samples.dtype)
                pixels = np.rint(pixels).clip(limits.min, limits.max)
            # A measured value that lands on the marker would turn into a gap.
            known = ~np.isnan(pixels) & ~self._matches(pixels, self.metadata.nodata)
            pixels = np.where(known, pixels, 0).astype(self.samples.dtype)
        np.copyto(result.pixels, pixels, where=known)
        return result

    def upright(self, orientation: int) -> Self:
        """The picture as a viewer shows it under this EXIF orientation."""
        if orientation not in _FLIPS:
            return self
        samples = np.flip(self.samples, tuple(map(self.axes.index, _FLIPS[orientation])))
        metadata = self.metadata
        if orientation >= 5:
            samples = samples.swapaxes(self.axes.index("Y"), self.axes.index("X"))
            metadata = replace(metadata, dpi=metadata.dpi and metadata.dpi[::-1])
        return replace(self, samples=np.ascontiguousarray(samples), metadata=metadata)

    def check(self) -> None:
        """Raise ValueError unless the samples are real numbers that fit the axes."""
        shape, dtype, axes = self.samples.shape, self.samples.dtype, self.axes
        if dtype.kind not in "buif" or dtype.itemsize > 8:
            raise ValueError(f"samples of type {dtype} are not supported")
        if len(shape) < 2 or 0 in shape:
            raise ValueError(f"an array of shape {shape} is not an image")
        if len(axes) != len(shape) or (axes.count("Y"), axes.count("X")) != (1, 1):
            raise ValueError(
                f"axes {axes} do not fit shape {shape}: give one letter an axis, with Y and X"
            )
        if axes.count("S") > 1 or self.planes.shape[-1] > 4:
            raise ValueError(
                f"axes {axes} do not fit shape {shape}: S is one axis of up to 4 colour samples; "
                "use C for other channels"
            )

    def _matches(self, values: NDArray[Any], nodata: float) -> NDArray[np.bool_]:
        dtype = self.samples.dtype
        slack = max(_NODATA_PRECISION, float(np.finfo(dtype).eps)) if dtype.kind == "f" else 0
        # As float64, because a bound can lie beyond the samples' type.
        low, high = np.sort([nodata * (1 - slack), nodata * (1 + slack)])
        matches: NDArray[np.bool_] = (low <= values) & (values <= high)
        return matches


def check_size(shape: Sequence[int], axes: str = "YX") -> None:
    """Refuse more than `MAX_PIXELS` over all planes. Readers call this before they decode."""
    count = math.prod(length for length, axis in zip(shape, axes, strict=True) if axis != "S")
    if count > MAX_PIXELS:
        raise UnsupportedFileError(f"{count:,} pixels is over the limit of {MAX_PIXELS:,}")
