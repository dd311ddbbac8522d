"""The masks of `imgsub inpaint` for an input in chunks, applied a block at a time."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cli.inpaint_sources import Missing, Sources, with_fill
from imgsub.files import Picture
from imgsub.files.mask_file import MaskFile, fitted_shape, inversion_warnings
from imgsub.patches.tiles import Region
from imgsub.pipelines.boxes import shifted, widened
from imgsub.scale import outputs
from imgsub.scale.sources import Source
from imgsub.scale.work import Facts


@dataclass(frozen=True)
class StoredMask:
    """A mask on disk, in which all that is not 0 is missing. `shape` is as the picture's planes."""

    source: Source
    shape: tuple[int, ...]

    @classmethod
    def of(cls, mask: MaskFile | Path, picture: Picture, folder: Path) -> tuple[Self, list[str]]:
        """With any warnings. A mask in memory is put in `folder`, where workers can read it."""
        warnings = []
        if isinstance(mask, Path):
            try:
                source = Source.open(mask)
            except (OSError, ValueError) as error:
                raise ValueError(f"mask {mask}: {error}") from error
            if source.shape == picture.samples.shape:
                source = replace(source, axes=picture.axes)
        else:
            drawn = mask.mask_for(picture)
            warnings = inversion_warnings(drawn)
            source = outputs.stage(Picture(drawn, "YX".rjust(drawn.ndim, "Q")), folder / "mask")
        return cls(source, fitted_shape(source.outline.planes.shape[:-1], picture)), warnings

    def at(self, block: Picture, region: Region) -> NDArray[np.bool_]:
        """As (y, x), for the block of one plane that lies at `region` of the picture."""
        spans = dict(zip(block.axes, region, strict=True))
        place = [s.start for axis, s in zip(block.axes, region, strict=True) if axis not in "YXS"]
        # The mask has the picture's leading axes, give or take those of length 1.
        indices = (index for index, n in zip(place, self.shape[:-2], strict=True) if n > 1)
        own = []
        for axis, length in zip(self.source.axes, self.source.shape, strict=True):
            if axis in "YX":
                own.append(spans[axis])
            elif axis == "S" or length == 1:
                own.append(slice(0, length))
            else:
                own.append(slice(index := next(indices), index + 1))
        with self.source.opened() as read:
            planes = self.source.picture(read(tuple(own))).planes
        colours = planes[..., : 3 if planes.shape[-1] > 2 else 1]
        return np.asarray((colours != 0).any(axis=-1)).reshape(planes.shape[-3:-1])


@dataclass(frozen=True)
class Filling:
    """The `Treatment` of `imgsub inpaint`."""

    sources: Sources
    mask: StoredMask | None
    lossy: bool

    def pixels(self, source: Source, block: Picture, region: Region) -> tuple[NDArray[Any], Any]:
        missing = self._missing(source, block, region)
        hidden = missing.per_sample(missing.unseen(block), block) | missing.gaps
        return np.ma.MaskedArray(block.pixels_with_nan(), hidden), missing

    def result(
        self, block: Picture, keep: Region, pixels: NDArray[Any], missing: Missing
    ) -> tuple[Picture, Facts]:
        block, missing = block.part(keep), missing.part(keep, block)
        wanted = missing.wanted(block)
        filled = with_fill(missing.base(block), pixels, wanted)
        return filled, {"missing": np.array(missing.count(block))}

    def _missing(self, source: Source, block: Picture, region: Region) -> Missing:
        around = region
        if self.sources.grow:  # what lies just outside the block grows into it
            wider = widened(region, self.sources.grow, source.shape)
            around = tuple((wider if a in "YX" else region)[i] for i, a in enumerate(block.axes))
            with source.opened() as read:
                block = source.picture(read(around))
        drawn = self.mask.at(block, around) if self.mask else None
        missing = self.sources.missing_with(drawn, block, lossy=self.lossy)
        return missing.part(shifted(region, around, -1), block)
