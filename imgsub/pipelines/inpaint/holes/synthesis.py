"""Searching for sources and voting in turn, coarse to fine (Wexler et al. 2007)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.fields import vote
from imgsub.pipelines.inpaint.holes.canvas import Canvas
from imgsub.pipelines.inpaint.holes.levels import Level
from imgsub.pipelines.inpaint.holes.seams import hide_seams
from imgsub.pipelines.inpaint.holes.trend import is_blur
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages

# Rounds of search and vote, and the search radius: at the finest scale, the next, and the rest.
_SCHEDULE = ((2, 2), (4, 8), (8, 32))
# Large patches carry structure further, and small ones find more sources. So a hole up to this
# deep is also started afresh, and the better parts of both attempts are kept.
_RIVAL_DEPTH = 32
_RIVAL_SCHEDULE, _MERGED_SCHEDULE = (4, 32), (4, 8)


def synthesise(levels: list[Level], progress: Progress) -> None:
    """Fill the hole in the finest level's planes. `levels` is emptied, to free memory early."""
    searching, blending = stages(progress, [2, 1])
    hide_seams(*_collage(_search(levels, searching), partial(blending, 0.0)), blending)


def _search(levels: list[Level], progress: Progress) -> Canvas:
    scales = range(len(levels))[::-1]
    reports = stages(progress, [2.0**-scale for scale in scales])
    coarse = None
    for scale, report in zip(scales, reports, strict=True):
        level, tick = levels.pop(), partial(report, 0.0)
        canvas = Canvas(level, tick)
        if coarse is None:
            canvas.grow_inwards()
        else:
            canvas.inherit(coarse)
        canvas.refine(*_SCHEDULE[min(scale, len(_SCHEDULE) - 1)])
        if coarse is not None and level.depths.max() <= _RIVAL_DEPTH:
            rival = Canvas(level._replace(planes=level.planes.copy()), tick)
            rival.grow_inwards()
            rival.refine(*_RIVAL_SCHEDULE)
            canvas.adopt_better(rival)
            canvas.refine(*_MERGED_SCHEDULE)
        coarse = canvas
    return canvas


def _collage(canvas: Canvas, tick: Callable[[], None]) -> tuple[Floats, Floats, Mask, Mask, int]:
    """Take each pixel and its gradients from one patch, unless the picture itself is a blur."""
    planes, box, hole = canvas.level.planes, canvas.box, canvas.hole
    known = ~canvas.level.unknown[box]
    sharp = not is_blur(planes[:, *box], known, hole)
    canvas.paint(canvas.trust, sharp)
    gradients = np.empty((2, len(planes), *hole.shape), np.float32)
    steps = np.empty((1, *planes.shape[1:]), np.float32)
    for axis, channel in np.ndindex(gradients.shape[:2]):
        plane, out = (array.swapaxes(0, axis) for array in (planes[channel], steps[0]))
        np.subtract(plane[1:], plane[:-1], out=out[:-1])
        # Beyond the last line, the slope is taken to go on.
        out[-1] = out[-2]
        gradients[axis, channel] = vote(canvas.field, canvas.trust, steps, sharp=sharp)[0]
        tick()
    return planes[:, *box], gradients, hole, known, int(canvas.level.depths.max())
