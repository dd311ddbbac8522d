"""Text, scratches and scattered pixels: a smooth guess, improved by patches, tile by tile."""

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import tiles
from imgsub.pipelines.boxes import bounds, shifted, widened
from imgsub.pipelines.denoise.dictionary import SIZE
from imgsub.pipelines.denoise.noise import from_opponent, to_opponent
from imgsub.pipelines.inpaint.coded import coded_estimate, learn_atoms
from imgsub.pipelines.inpaint.kriging import KrigingPass
from imgsub.pipelines.inpaint.smooth import smooth_fill
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages

_TILE, _CONTEXT = 1024, 32
# The passes for thin marks, for thick ones, for up to two thirds missing at random, and for more.
_THIN = [KrigingPass(8, 64, 4, 2), KrigingPass(10, 96, 4, 3), KrigingPass(10, 96, 3, 3)]
_THICK = [KrigingPass(10, 64, 4, 3), KrigingPass(14, 128, 4, 5), KrigingPass(12, 128, 3, 4)]
_MANY = [KrigingPass(8, 64, 4, 2), KrigingPass(10, 96, 4, 2), KrigingPass(8, 96, 3, 1)]
_MOST = [
    KrigingPass(size, 128, step, 0, prior=0.015, nugget=0.08)
    for size, step in [(12, 6), (10, 5)] * 3 + [(12, 4), (10, 3)]
]
_FEW_SHARE, _MOST_SHARE = 0.2, 0.65
# A picture's own atoms repay their learning from this many missing pixels on.
_WORTH_LEARNING = 30_000


def fill_scattered(
    planes: Floats,
    missing: Mask,
    wanted: Mask,
    noise: float,
    atoms: Floats | None,
    progress: Progress,
) -> None:
    """Fill grey or RGB (channel, y, x) at the `wanted` pixels of those `missing`.

    `noise` is the variance of the known pixels' noise.
    """
    parts = [tile for tile in tiles(missing.shape, _TILE, _CONTEXT) if wanted[tile.write].any()]
    costs = [int(np.count_nonzero(wanted[tile.write])) for tile in parts]
    for tile, report in zip(parts, stages(progress, costs), strict=True):
        own = np.zeros_like(wanted[tile.read])
        own[tile.keep] = wanted[tile.write]
        near = widened(bounds(own), _CONTEXT, own.shape)
        window = shifted(near, tile.read, 1)
        part = planes[:, *window]
        # At this gain, noise and contrast are as large in luma and chroma as they were.
        gain = np.float32(len(planes) ** 0.5)
        mixed = to_opponent(part * gain)
        estimate = _estimate(mixed, missing[window], wanted[window], noise, atoms, report)
        np.copyto(part, from_opponent(estimate) / gain, where=own[near])


def _estimate(
    planes: Floats,
    missing: Mask,
    wanted: Mask,
    noise: float,
    atoms: Floats | None,
    progress: Progress,
) -> Floats:
    estimate, known = smooth_fill(planes, missing), (~missing).astype(np.float32)
    # Holes are not this function's work, so they do not count.
    count = np.count_nonzero(wanted)
    share = count / (count + np.count_nonzero(known))
    if share > _MOST_SHARE:
        passes = _MOST
    elif np.count_nonzero(~grown(~wanted, 3)) > 0.02 * count:
        passes = _THICK
    else:
        passes = _MANY if share > _FEW_SHARE else _THIN
    first, *later = stages(progress, [1] * (len(passes) + 1))
    if min(missing.shape) >= SIZE:
        # With most pixels missing, codes overfit, and atoms learn less than groups do.
        if atoms is None and count >= _WORTH_LEARNING and share <= _MOST_SHARE:
            atoms = learn_atoms(estimate[0], known)
        if atoms is not None:
            np.copyto(estimate[0], coded_estimate(estimate[0], known, atoms, first), where=missing)
    for step, report in zip(passes, later, strict=True):
        if min(missing.shape) >= step.size:
            np.copyto(estimate, step.estimate(estimate, known, noise, report), where=missing)
    return estimate
