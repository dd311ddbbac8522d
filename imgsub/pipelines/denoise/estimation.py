"""Estimating the noise model from the picture itself: white noise and camera noise compete."""

import numpy as np

from imgsub.patches.pyramid import halve
from imgsub.pipelines.denoise.blocks import FEWEST, Blocks
from imgsub.pipelines.denoise.camera_noise import SCALES, fit_camera, with_coarse_chroma
from imgsub.pipelines.denoise.noise import NoiseModel, to_opponent
from imgsub.pipelines.denoise.white_noise import fit_white
from imgsub.runtime.checks import Floats


def fit_noise(crops: Floats) -> NoiseModel:
    """The noise in grey or RGB crops, as (crop, channel, y, x) with NaN for what is missing."""
    channels = crops.shape[1]
    camera = nothing = NoiseModel.white(0, channels, "estimated")
    highest, lowest = np.fmax.reduce(crops, axis=None), np.fmin.reduce(crops, axis=None)
    # A saturated colour has one channel at an end of the range, and the others are still noisy.
    clipped = ((crops == highest) | (crops == lowest)).sum(axis=1) > channels // 2
    planes, ends = to_opponent(crops), clipped.astype(np.float32)
    finest = Blocks.of(planes, ends)
    if len(finest) < 16 * FEWEST and (gaps := np.isnan(planes[:, :1])).any():
        # Scattered gaps spoil every block, so close them by moving each row's pixels together.
        order = np.argsort(gaps, axis=-1, kind="stable")
        planes, ends = (
            np.take_along_axis(planes, order, -1),
            np.take_along_axis(ends, order[:, 0], -1),
        )
        finest = Blocks.of(planes, ends)
    if len(finest) < FEWEST:
        return nothing

    fit = fit_white(finest, float(np.fmax.reduce(planes[:, 0], axis=None)))
    white, doubt, scales = fit.model, fit.doubt(), [finest[~finest.clipped]]
    lacks_fine_chroma = channels > 1 and white.power[0, 1:].max() < 0.25 * white.power[0, 0]
    if (doubt or lacks_fine_chroma) and len(scales[0]) >= FEWEST:
        for _ in range(1, SCALES):
            planes, ends = halve(planes), halve(ends)
            blocks = Blocks.of(planes, ends)
            scales.append(blocks[~blocks.clipped])
        if lacks_fine_chroma:
            white = with_coarse_chroma(white, scales)
        if doubt:
            # A small picture's few flattest blocks are flat by chance.
            shares = [0.15, 0.04] if clipped.size > 2**16 else [0.15]
            camera = max(fit_camera(scales, shares), key=_level)

    # Between the two kinds, each has part of the credit, and the stronger takes both parts.
    credited = [fit.credit(finest) * _level(white), doubt * _level(camera)]
    if not any(credited):
        return nothing
    winner = white if credited[0] >= credited[1] else camera
    return winner.amplified(min(sum(credited) / _level(winner), 1) ** 0.5)


def _level(model: NoiseModel) -> float:
    return float(model.variances(0)[0])
