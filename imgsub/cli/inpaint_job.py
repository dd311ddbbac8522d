"""What `imgsub inpaint` does with one file."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cli import console
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.compare import side_by_side
from imgsub.cli.inpaint_sources import Missing, Sources
from imgsub.files import Picture
from imgsub.files.formats import format_of_content
from imgsub.files.missing import Mask


@dataclass(frozen=True)
class Job:
    """`settings` are options of the pipeline."""

    batch: Batch
    sources: Sources
    settings: Mapping[str, Any]
    compare: bool
    axes: str | None
    quiet: bool

    def process(self, source: Path, title: str) -> Outcome:
        picture = self.batch.read(source, axes=self.axes)
        missing = self.sources.missing_in(picture, lossy=format_of_content(source).lossy)
        wanted = _per_sample(missing.mask, picture) | missing.gaps
        # What lies under transparent pixels is not part of the picture, and must not spread.
        unseen = missing.mask if picture.alpha is None else missing.mask | ~(picture.alpha > 0)
        has_work = bool(wanted.any() or self.settings["sigma"])
        if has_work and (_per_sample(unseen, picture) | missing.gaps).all():
            height, width = unseen.shape[-2:]
            raise ValueError(
                f"the mask covers all that the {width}×{height} picture shows, so there is "
                "nothing to fill it from"
                + "; in a mask, bright is missing"
                * bool(self.sources.file)
            )
        base = _made_opaque(picture, missing.mask) if missing.from_alpha else picture
        target = self.batch.target_for(source, base)
        comparison = self.batch.companion_of(target, "compare") if self.compare else None
        for warning in missing.warnings:
            console.complain(f"warning: {source}: {warning}")

        result = base
        if has_work:
            changed = wanted | _per_sample(~unseen, picture) if self.settings["sigma"] else wanted
            result = _with_fill(base, self._fill(picture, unseen, title), changed)
        self.batch.write(target, result)
        details = _details(wanted, picture, missing)
        if comparison:
            self.batch.write(comparison, side_by_side(base, result))
            details["compare"] = str(comparison)
        return Outcome(target, self._summary(details), details)

    def _fill(self, picture: Picture, mask: Mask, title: str) -> NDArray[Any]:
        # Numba's import is the slowest step for a small file, so it follows every check.
        from imgsub.pipelines.inpaint import inpaint
        from imgsub.runtime.jit import on_first_compile
        from imgsub.runtime.progress import ignore

        with (
            nullcontext() if self.quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(title, quiet=self.quiet) as progress,
        ):
            filled: NDArray[Any] = inpaint(
                picture.pixels_with_nan(),
                mask,
                channel_axis=picture.channel_axis,
                progress=progress or ignore,
                **self.settings,
            )
        return filled

    def _summary(self, details: Mapping[str, Any]) -> str:
        count, sigma = details["missing"], self.settings["sigma"]
        line = f"filled {count:,} pixel{'s' * (count > 1)} ({100 * details['missing_share']:.3g}%)"
        if not count:
            line = "the mask is empty" + ("" if sigma else ", so the pixels are unchanged")
            line += "; try a larger --tolerance" * bool(self.sources.paint)
        return f"{line}; removed noise of σ = {sigma:.4g}" if sigma else line


def _per_sample(mask: Mask, picture: Picture) -> Mask:
    return mask[..., None] if picture.channel_axis else mask


def _made_opaque(picture: Picture, mask: Mask) -> Picture:
    """A copy that is black under `mask`, and there as opaque as anywhere."""
    copy = Picture(picture.samples.copy(), picture.axes, picture.metadata)
    most_opaque = np.nanmax(picture.planes[..., -1])
    copy.planes[mask] = 0
    copy.planes[..., -1][mask] = most_opaque
    return copy


def _with_fill(picture: Picture, filled: NDArray[Any], changed: Mask) -> Picture:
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


def _details(wanted: Mask, picture: Picture, missing: Missing) -> dict[str, Any]:
    pixels = wanted.any(axis=-1) if picture.channel_axis else wanted
    count = int(np.count_nonzero(pixels))
    return {"missing": count, "missing_share": count / pixels.size, "warnings": missing.warnings}
