"""What the trained dictionary sees of each channel, and its run over tiles and mirrored views."""

import functools
from itertools import product
from pathlib import Path

import numpy as np

from imgsub.patches.tiles import Tile, tiles
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.trained.coding import Coder
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress
from imgsub.runtime.threads import in_order

PARAMETERS = Path(__file__).with_name("parameters.npz")
# The overlap is a multiple of the coder's grain, and about as far as its atoms reach.
_TILE, _OVERLAP = 512, 32
# The rows of `NoiseModel.power` under correlated noise.
_BANDS = 4
# Off the training set a correction has errors of its own, so only a share of it is added. Under
# white noise they are this large beside it, and average out over views. Real cameras differ from
# the simulated one in ways that do not.
_VIEW_VARIANCE, _CORRELATED_SHARE = 1 / 3, 0.4

#: A channel's planes (noisy, estimate, guide, deviation), and the conditions of its thresholds.
Inputs = tuple[list[Floats], Floats]


@functools.cache
def _coder() -> Coder:
    return Coder.load(PARAMETERS)


def inputs(noisy: Floats, estimate: Floats, noise: NoiseModel) -> list[Inputs]:
    """For each of luma and chroma in (channel, y, x). The luma's edges guide the chroma."""
    variances, gain = noise.variances(0), noise.gain_map(estimate[0])
    spectra = np.log((1 + np.sqrt(noise.power / variances)) / 2)
    found = []
    for channel, spectrum in enumerate(np.broadcast_to(spectra, (_BANDS, len(noisy))).T):
        deviation = np.sqrt(np.float32(variances[channel]) * (1 if gain is None else gain))
        planes = noisy[channel], estimate[channel], estimate[0] if channel else 0, deviation
        conditions = np.array([*spectrum, channel > 0, gain is not None, 1], np.float32)
        spread = [np.broadcast_to(np.asarray(p, np.float32), noisy.shape[1:]) for p in planes]
        found.append((spread, conditions))
    return found


def corrected(
    noisy: Floats, estimate: Floats, noise: NoiseModel, views: int, progress: Progress
) -> Floats:
    """A better (channel, y, x) `estimate`: the mean over up to 8 mirrored and shifted `views`."""
    result, channels = estimate.copy(), inputs(noisy, estimate, noise)
    share = _CORRELATED_SHARE / views if noise.is_correlated else 1 / (views + _VIEW_VARIANCE)
    jobs = list(product(range(len(noisy)), tiles(noisy.shape[1:], _TILE, _OVERLAP), range(views)))
    corrections = in_order(lambda job: _correction(*channels[job[0]], *job[1:]), jobs)
    for done, ((channel, tile, _), correction) in enumerate(zip(jobs, corrections, strict=True), 1):
        result[channel][tile.write] += share * correction[tile.keep]
        progress(done / len(jobs))
    return result


def _correction(planes: list[Floats], conditions: Floats, tile: Tile, view: int) -> Floats:
    def seen(array: Floats) -> Floats:
        flipped = array[..., :: -1 if view & 1 else 1, :: -1 if view & 2 else 1]
        return flipped.swapaxes(-1, -2) if view & 4 else flipped

    coder, read = _coder(), np.array([plane[tile.read] for plane in planes])
    result: Floats = np.empty_like(read[0])
    # Each view meets the grid of cells at another place.
    top, left, (height, width) = (view ^ view >> 1) % 4, view % 4, seen(result).shape
    extra = (top, -(top + height) % coder.grain), (left, -(left + width) % coder.grain)
    correction = coder(np.pad(seen(read), [(0, 0), *extra], "reflect"), conditions)
    seen(result)[:] = correction[top : top + height, left : left + width]
    return result
