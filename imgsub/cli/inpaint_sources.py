"""The options of `imgsub inpaint` that say what is missing, and their sum for one picture."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cli.chunked import is_large_tiff
from imgsub.cli.usage import bad, blaming, colour_in, numbers_in
from imgsub.files import Picture
from imgsub.files.colour import full_scale
from imgsub.files.mask_file import MaskFile, inversion_warnings
from imgsub.files.missing import Mask, coloured, coloured_in_jpeg, erased, with_discs
from imgsub.files.picture import check_size
from imgsub.files.stores import is_zarr
from imgsub.scale import require_extra

NOTHING_MISSING = (
    "it has no transparent or no-data pixels; say what to fill with --mask or --mask-color"
)


@dataclass(frozen=True)
class Missing:
    """What to fill in one picture."""

    #: Whole pixels, as (..., Y, X).
    mask: Mask
    #: Single samples that are NaN or no-data, shaped like the picture's pixels.
    gaps: Mask
    #: If the mask comes from the picture's own alpha, the highest, with which that is filled.
    opacity: float | None
    warnings: list[str]

    @staticmethod
    def per_sample(mask: Mask, picture: Picture) -> Mask:
        return mask[..., None] if picture.channel_axis else mask

    def wanted(self, picture: Picture) -> Mask:
        """The samples to fill."""
        return self.per_sample(self.mask, picture) | self.gaps

    def count(self, picture: Picture) -> int:
        """The pixels with a sample to fill."""
        return int(np.count_nonzero(self.mask | _per_pixel(self.gaps, picture)))

    def unseen(self, picture: Picture) -> Mask:
        """The mask, and what lies under transparent pixels, which must not spread."""
        return self.mask if picture.alpha is None else self.mask | ~(picture.alpha > 0)

    def part(self, region: tuple[slice, ...], picture: Picture) -> Self:
        """For the rows and columns of this region of the picture's samples."""
        plane = region[picture.axes.index("Y")], region[picture.axes.index("X")]
        gaps = self.gaps[..., *plane, :] if picture.channel_axis else self.gaps[..., *plane]
        return replace(self, mask=self.mask[..., *plane], gaps=gaps)

    def base(self, picture: Picture) -> Picture:
        """The picture before its fill. If that is to be opaque, a copy that is black there."""
        if self.opacity is None:
            return picture
        copy = replace(picture, samples=picture.samples.copy())
        copy.planes[self.mask] = 0
        copy.planes[..., -1][self.mask] = self.opacity
        return copy


def _per_pixel(gaps: Mask, picture: Picture) -> Mask:
    # `any` is slow along a short axis.
    return gaps[..., 0] | gaps[..., 1] | gaps[..., 2] if picture.channel_axis else gaps


def with_fill(picture: Picture, filled: NDArray[Any], changed: Mask) -> Picture:
    """A copy that takes `filled` where `changed`, and is the same bit for bit elsewhere."""
    nodata, dtype = picture.metadata.nodata, picture.samples.dtype
    if nodata is not None and dtype.kind in "iu":
        # On the no-data marker a fill would be dropped, and leave what was under the mask.
        limits = np.iinfo(dtype)
        on_marker = np.rint(filled).clip(limits.min, limits.max) == nodata
        filled = np.where(on_marker, nodata + (1 if nodata < limits.max else -1), filled)
    result = picture.with_pixels(filled)
    np.copyto(result.pixels, picture.pixels, where=~changed)
    return result


@dataclass(frozen=True)
class Paint:
    """The value of --mask-color. A named one counts in 8 bits, and others in the file's units."""

    values: tuple[float, ...]
    is_named: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        if colour := colour_in(text):
            return cls(colour, True)
        if len(values := numbers_in(text)) in (1, 3):
            return cls(values, False)
        raise bad("--mask-color", f"{text!r} is not a colour name, rrggbb, R,G,B or a number")

    def values_in(self, picture: Picture) -> list[float]:
        white = full_scale(picture.samples.dtype)
        return [value * white / 255 if self.is_named else value for value in self.values]


@dataclass(frozen=True)
class Sources:
    """The same for every input."""

    #: A path for a mask that can be read in chunks, which is left on disk.
    file: MaskFile | Path | None
    paint: Paint | None
    tolerance: float | None
    grow: int

    @classmethod
    def from_options(
        cls, mask: Path | None, colour: str | None, tolerance: float | None, grow: int
    ) -> Self:
        paint = None if colour is None else Paint.parse(colour)
        if mask and (is_zarr(mask) or is_large_tiff(mask)):
            return cls(mask, paint, tolerance, grow)
        with blaming("--mask", mask):
            return cls(None if mask is None else MaskFile.read(mask), paint, tolerance, grow)

    def missing_in(self, picture: Picture, *, lossy: bool) -> Missing:
        """Raises ValueError if nothing says what is missing, or if the mask does not fit."""
        drawn = None if self.file is None else _in_memory(self.file).mask_for(picture)
        missing = self.missing_with(drawn, picture, lossy=lossy)
        if not (self.file or self.paint or missing.mask.any() or missing.gaps.any()):
            raise ValueError(NOTHING_MISSING)
        return missing if drawn is None else replace(missing, warnings=inversion_warnings(drawn))

    def missing_with(self, drawn: Mask | None, picture: Picture, *, lossy: bool) -> Missing:
        """Given what the mask file marks in the picture, which may be a part of a larger one."""
        mask, gaps = np.zeros(picture.planes.shape[:-1], bool), np.isnan(picture.pixels_with_nan())
        if drawn is not None:
            mask |= drawn
        if self.paint:
            colour = self.paint.values_in(picture)
            if lossy and self.tolerance is None:
                mask |= coloured_in_jpeg(picture, colour)
            else:
                mask |= coloured(picture, colour, self.tolerance or 0)
        opacity = None
        if drawn is None and not self.paint and picture.alpha is not None:
            mask |= erased(picture.alpha)
            opacity = np.nan_to_num(picture.alpha).max() if mask.any() else None
        if self.grow:
            mask |= _per_pixel(gaps, picture)
            mask = with_discs(mask, self.grow)
        return Missing(mask, gaps, opacity, [])


def _in_memory(file: MaskFile | Path) -> MaskFile:
    if isinstance(file, MaskFile):
        return file
    if not is_zarr(file):
        return MaskFile.read(file)
    require_extra("a mask in Zarr")
    from imgsub.scale.sources import Source

    source = Source.open(file)
    check_size(source.shape, source.axes)
    with source.opened() as read:
        return MaskFile(source.picture(read((slice(None),) * len(source.shape)) != 0), False)
