"""Each window's holes become a smooth trend plus patches from round about."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Region
from imgsub.pipelines.boxes import area, bounds, widened
from imgsub.pipelines.inpaint.holes.levels import halvings_for, pyramid
from imgsub.pipelines.inpaint.holes.synthesis import synthesise
from imgsub.pipelines.inpaint.holes.trend import ease_creases, is_blur, remove_trend
from imgsub.pipelines.inpaint.holes.windows import N_TURNS, Window, plan
from imgsub.pipelines.inpaint.smooth import smooth_fill
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, ignore, stages
from imgsub.runtime.threads import in_order, serial_blas

# Windows up to this area run side by side. Larger ones take the whole pool in turn.
_SMALL_AREA = 400_000
# Variation below this share of the largest value is rounding.
_ROUNDING = 1e-6
# The known pixels round a hole from which slopes are continued.
_CONTEXT = 24


def fill_holes(
    planes: Floats,
    holes: Mask,
    *,
    unusable: Mask | None = None,
    keep: Region | None = None,
    progress: Progress = ignore,
) -> None:
    """Fill `holes` (y, x) of float32 `planes` (grey or RGB, y, x) in place, in any units.

    What the holes held does not matter. `unusable` pixels count as context, but patches with few of
    them are preferred as sources. With `keep`, only that region is sure to be filled.
    """
    if holes.all():
        raise ValueError("holes covers the whole picture; leave some pixels to fill it from")
    batches = list(_batches(plan(holes, keep)))
    reports = stages(progress, [area(window.read) for _, batch in batches for window in batch])
    pending = holes.copy()

    def fill(window: Window, report: Progress = ignore) -> Mask:
        # Others of the batch write only to pending pixels, which are not read.
        unknown = pending[window.read]
        own, kept = (unknown & window.members(part) for part in (window.solve, window.keep))
        doubtful = holes[window.read] & ~unknown
        if unusable is not None:
            doubtful |= unusable[window.read]
        _fill_window(planes[:, *window.read], unknown, own, kept, doubtful, window.depth, report)
        return kept

    with serial_blas():
        for is_small, batch in batches:
            if is_small:
                done = []
                for kept in in_order(fill, batch):
                    done.append(kept)
                    next(reports)(1.0)
            else:
                done = [fill(window, next(reports)) for window in batch]
            for window, kept in zip(batch, done, strict=True):
                pending[window.read] &= ~kept
    progress(1.0)


def _batches(windows: list[Window]) -> Iterator[tuple[bool, list[Window]]]:
    """Turn by turn, the small windows and then the large ones, with whether they are small."""
    for turn in range(N_TURNS):
        due = [window for window in windows if window.turn == turn]
        yield True, [window for window in due if area(window.read) <= _SMALL_AREA]
        yield False, [window for window in due if area(window.read) > _SMALL_AREA]


def _fill_window(
    planes: Floats,
    unknown: Mask,
    own: Mask,
    kept: Mask,
    doubtful: Mask,
    depth: int,
    progress: Progress,
) -> None:
    """Fill the `own` part of what is `unknown`, and write the `kept` part of that to `planes`."""
    detail = np.ascontiguousarray(np.where(unknown, np.float32(0), planes))
    unit = max(detail.max(), -detail.min(), np.finfo(np.float32).tiny)
    detail /= unit
    box, halvings = widened(bounds(own), _CONTEXT, own.shape), halvings_for(depth)
    tick = partial(progress, 0.0)
    blurred = is_blur(detail[:, *box], ~unknown[box], own[box])
    filled = remove_trend(detail, unknown, own, box, halvings, tick)
    spread = max(detail.max(), -detail.min())
    if spread > _ROUNDING:
        detail /= spread
        if levels := pyramid(detail, unknown, own, doubtful, halvings, tick):
            synthesise(levels, progress)
        else:
            detail = smooth_fill(detail, unknown)
        filled += detail[:, *box] * spread
        if blurred:
            ease_creases(filled, unknown[box], own[box], partial(progress, 1.0))
    filled *= unit
    np.copyto(planes[:, *box], filled, where=kept[box])
    progress(1.0)
