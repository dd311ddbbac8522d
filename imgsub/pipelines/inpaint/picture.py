"""One grey or RGB picture: which method fills which of its pixels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Region
from imgsub.pipelines.inpaint.holes import fill_holes
from imgsub.pipelines.inpaint.holes.windows import plan
from imgsub.pipelines.inpaint.limits import limits
from imgsub.pipelines.inpaint.model import Model, sampling
from imgsub.pipelines.inpaint.scaling import Scaling
from imgsub.pipelines.inpaint.scattered import Gaps, fill_scattered
from imgsub.pipelines.inpaint.thickness import thick_parts
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages
from imgsub.runtime.threads import blocks, for_each


class Part(NamedTuple):
    """For a picture that is a window of a larger one, which is filled window by window."""

    keep: Region  # the only pixels that need filling
    settled: Mask  # those that hold an earlier window's fill
    corner: tuple[int, int]  # where the window lies in the larger picture


def fill_whole(
    planes: NDArray[Any], missing: Mask, sigma: float, atoms: Floats | None, progress: Progress
) -> None:
    """`fill_picture`, with a model of the picture itself, or with `atoms`."""
    if not missing.any():
        return
    scaling = Scaling.of(planes, missing)
    if atoms is None:
        crops = sampling(missing.shape).gather(
            lambda crop: np.where(missing[crop], np.nan, planes[:, *crop])
        )
        model = Model.fit(scaling, crops, missing.shape)
    else:
        model = Model.given(scaling, atoms)
    fill_picture(planes, missing, sigma, model, progress)


def fill_picture(
    planes: NDArray[Any],
    missing: Mask,
    sigma: float,
    model: Model,
    progress: Progress,
    part: Part | None = None,
) -> None:
    """Fill (channel, y, x) in place. The known pixels have white noise of `sigma`."""
    scaling, thick = model.scaling, None
    if part:
        # A hole goes on from what earlier windows made of it, so that no seam crosses it.
        thick = thick_parts(missing)
        missing = missing & ~(thick & part.settled)
    working, unknown = np.empty(planes.shape, np.float32), np.empty(missing.shape, bool)
    bands = blocks(len(missing), max(1, 2**15 // missing.shape[1]))

    def read(rows: slice) -> None:
        working[:, rows], unknown[rows] = scaling.to_working(planes[:, rows], missing[rows])

    for_each(read, bands)
    if unknown.all():
        raise ValueError("every known pixel is infinite, so there is nothing to fill from")
    holes = (thick_parts(unknown) if thick is None else thick) & missing
    scattered = wanted = unknown & ~holes
    if part:
        wanted = scattered & _needed(holes, part.keep)
    for_gaps, for_holes = stages(progress, [wanted.sum() + 1, 10 * holes.sum() + 1])
    gaps = Gaps(unknown, scattered, wanted, part.corner if part else (0, 0), is_whole=not part)
    fill_scattered(working, gaps, scaling.variance(sigma), model, for_gaps)
    if (holes[part.keep] if part else holes).any():
        fill_holes(working, holes, unusable=scattered, keep=part and part.keep, progress=for_holes)
    lowest, highest = limits(planes, ~unknown, bands)

    def write(rows: slice) -> None:
        values = scaling.from_working(working[:, rows][:, missing[rows]]).clip(lowest, highest)
        planes[:, rows][:, missing[rows]] = values if planes.dtype.kind == "f" else np.rint(values)

    for_each(write, bands)


def _needed(holes: Mask, keep: Region) -> Mask:
    """The pixels at `keep`, and those from which the holes there are filled."""
    needed = np.zeros_like(holes)
    for region in [keep, *(window.read for window in plan(holes, keep))]:
        needed[region] = True
    return needed
