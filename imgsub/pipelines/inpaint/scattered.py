"""Text, scratches and scattered pixels: a smooth guess, improved by patches, tile by tile."""

from itertools import product
from typing import NamedTuple

import numpy as np

from imgsub.cuts.edges import Box, Mask
from imgsub.pipelines.boxes import bounds, shifted, widened
from imgsub.pipelines.denoise.dictionary import SIZE
from imgsub.pipelines.denoise.noise import from_opponent, to_opponent
from imgsub.pipelines.inpaint.coded import MOST_SHARE, coded_estimate
from imgsub.pipelines.inpaint.kriging import KrigingPass
from imgsub.pipelines.inpaint.model import Model
from imgsub.pipelines.inpaint.smooth import smooth_fill
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages

_TILE, _CONTEXT = 1024, 32
# Windows start at multiples of this, so that patches lie alike however the picture is cut.
_GRID = 24
# The passes for thin marks, for thick ones, for up to two thirds missing at random, and for more.
_THIN = [KrigingPass(8, 64, 4, 2), KrigingPass(10, 96, 4, 3), KrigingPass(10, 96, 3, 3)]
_THICK = [KrigingPass(10, 64, 4, 3), KrigingPass(14, 128, 4, 5), KrigingPass(12, 128, 3, 4)]
_MANY = [KrigingPass(8, 64, 4, 2), KrigingPass(10, 96, 4, 2), KrigingPass(8, 96, 3, 1)]
_MOST = [
    KrigingPass(size, 128, step, 0, prior=0.015, nugget=0.08)
    for size, step in [(12, 6), (10, 5)] * 3 + [(12, 4), (10, 3)]
]
_FEW_SHARE = 0.2


class Gaps(NamedTuple):
    missing: Mask
    thin: Mask  # those that are not in holes
    wanted: Mask  # those of the thin ones that are to be filled
    corner: tuple[int, int]  # where the masks lie in the whole picture
    is_whole: bool  # whether they cover it

    def tiles(self) -> list[Box]:
        """The squares of the whole picture's grid that hold wanted pixels."""
        spans = (
            [slice(max(start, 0), start + _TILE) for start in range(-(at % _TILE), length, _TILE)]
            for at, length in zip(self.corner, self.wanted.shape, strict=True)
        )
        return [tile for tile in product(*spans) if self.wanted[tile].any()]

    def window(self, box: Box) -> Box:
        """What `box` is filled from."""
        near = widened(box, _CONTEXT, self.wanted.shape)
        if self.is_whole and max(self.wanted.shape) <= _TILE:  # there is no other to agree with
            return near
        spans = zip(near, self.corner, strict=True)
        return tuple(slice(max(s.start - (s.start + at) % _GRID, 0), s.stop) for s, at in spans)


def fill_scattered(
    planes: Floats, gaps: Gaps, noise: float, model: Model, progress: Progress
) -> None:
    """Fill grey or RGB (channel, y, x). `noise` is the variance of the known pixels' noise."""
    tiles = gaps.tiles()
    costs = [int(np.count_nonzero(gaps.wanted[tile])) for tile in tiles]
    for tile, report in zip(tiles, stages(progress, costs), strict=True):
        box = shifted(bounds(gaps.wanted[tile]), tile, 1)
        window = gaps.window(box)
        # At this gain, noise and contrast are as large in luma and chroma as they were.
        gain = np.float32(len(planes) ** 0.5)
        mixed = to_opponent(planes[:, *window] * gain)
        estimate = _estimate(mixed, gaps.missing[window], gaps.thin[window], noise, model, report)
        filled = from_opponent(estimate)[:, *shifted(box, window, -1)] / gain
        np.copyto(planes[:, *box], filled, where=gaps.wanted[box])


def _estimate(
    planes: Floats, missing: Mask, thin: Mask, noise: float, model: Model, progress: Progress
) -> Floats:
    estimate, known = smooth_fill(planes, missing), (~missing).astype(np.float32)
    # Holes are not this function's work, so they do not count.
    count = np.count_nonzero(thin)
    share = count / (count + np.count_nonzero(known))
    if share > MOST_SHARE:
        passes = _MOST
    elif np.count_nonzero(~grown(~thin, 3)) > 0.02 * count:
        passes = _THICK
    else:
        passes = _MANY if share > _FEW_SHARE else _THIN
    first, *later = stages(progress, [1] * (len(passes) + 1))
    if model.atoms is not None and share <= model.most_share and min(missing.shape) >= SIZE:
        coded = coded_estimate(estimate[0], known, model.atoms, first)
        np.copyto(estimate[0], coded, where=missing)
    for kriging, report in zip(passes, later, strict=True):
        if min(missing.shape) >= kriging.size:
            np.copyto(estimate, kriging.estimate(estimate, known, noise, report), where=missing)
    return estimate
