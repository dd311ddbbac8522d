"""Slopes and smooth shading, which are continued through a hole rather than copied into it."""

from collections.abc import Callable

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.pyramid import double, fill_gaps, halve
from imgsub.patches.tiles import Region
from imgsub.pipelines.masks import grown, sampled_places
from imgsub.runtime.checks import Floats

# A slope is removed if it leaves less than this share of the variance.
_SLOPE_LEAVES = 0.15
# Data is smooth, and a blur, below the `_roughness` of waves 10 and 20 cells long.
_SMOOTH, _BLURRED = 0.62, 0.31
# Finer scales are left to patches, so that thin holes get their grain too.
_LEAST_HALVINGS = 2
_CREASE_HALVINGS = 3
_SLOPE_SAMPLES = 20_000
_PLATE_CELLS = 40_000
# The cells round a hole that tell whether it is smooth.
_RIM = 5
# Second differences, and a trace of first ones to make the plate unique.
_BENDS = [
    np.array(stencil)
    for stencil in (
        [[1, -2, 1]],
        [[1], [-2], [1]],
        [[2**0.5, -(2**0.5)], [-(2**0.5), 2**0.5]],
        [[0.01, -0.01]],
        [[0.01], [-0.01]],
    )
]


def remove_trend(
    planes: Floats, unknown: Mask, own: Mask, box: Region, halvings: int, tick: Callable[[], None]
) -> Floats:
    """Subtract a trend from `planes`, which are and stay 0 where `unknown`, and return it in `box`.

    It is the mean or a dominant slope, plus a thin plate if a copy that was halved `halvings` times
    is smooth round the `own` hole.
    """
    down, across = _slope(planes, unknown)
    planes -= down
    planes -= across
    planes *= ~unknown
    trend = down[:, box[0]] + across[..., box[1]]
    tick()
    halvings = max(halvings, _LEAST_HALVINGS)
    coarse, cover, near = (_reduced(each, halvings) for each in (planes, ~unknown, own))
    around = grown(near > 0, _RIM)
    free = around & (cover < 1)
    if np.count_nonzero(free) <= _PLATE_CELLS and _roughness(coarse, around & ~free) < _SMOOTH:
        means = fill_gaps(coarse / np.where(cover > 0, cover, np.float32(np.nan)))
        for plane, part, small in zip(planes, trend, _thin_plate(means, free), strict=True):
            tick()
            shading = _enlarged(small, halvings, unknown.shape)
            part += shading[box]
            np.subtract(plane, shading, out=plane, where=~unknown)
    return trend


def is_blur(planes: Floats, known: Mask, hole: Mask) -> bool:
    """Whether the `known` pixels round the `hole` have neither grain nor edges."""
    return _roughness(planes, known & grown(hole, _RIM)) < _BLURRED


def ease_creases(planes: Floats, unknown: Mask, own: Mask, tick: Callable[[], None]) -> None:
    """Bend the filled `own` pixels near the rim, coarse to fine, so that slopes carry across it."""
    for halvings in range(_CREASE_HALVINGS, -1, -1):
        coarse, cover = _reduced(planes, halvings), _reduced(~unknown, halvings)
        free = (cover < 1) & grown(cover == 1, _RIM)
        if min(free.shape) > _RIM and 0 < np.count_nonzero(free) <= _PLATE_CELLS:
            for plane, change in zip(planes, _thin_plate(coarse, free) - coarse, strict=True):
                plane += _enlarged(change, halvings, own.shape) * own
                tick()


def _roughness(planes: Floats, where: Mask) -> float:
    """Second differences against first: 1.7 for noise, 1.4 for an edge, 0 for a ramp."""
    bends = slopes = 0.0
    for values, mask in ((planes, where), (planes.swapaxes(1, 2), where.T)):
        y, x = np.nonzero(mask[:-2] & mask[1:-1] & mask[2:])
        first, second = (values[:, y + k + 1, x] - values[:, y + k, x] for k in range(2))
        bends += float(np.square(second - first).sum())
        slopes += float(np.square(first).sum() + np.square(second).sum()) / 2
    return float(np.sqrt(bends / slopes)) if slopes else np.inf


def _slope(planes: Floats, unknown: Mask) -> tuple[Floats, Floats]:
    """A column and a row for each channel, whose sum is the best plane or just the mean."""
    places = sampled_places(~unknown, _SLOPE_SAMPLES)
    values = planes[:, places[0], places[1]].T.astype(np.float64)
    mean, centre = values.mean(axis=0), np.mean(places, axis=1)
    values -= mean
    offsets = np.transpose(places) - centre
    slopes = np.linalg.lstsq(offsets.T @ offsets, offsets.T @ values, rcond=1e-10)[0]
    if np.square(values - offsets @ slopes).sum() > _SLOPE_LEAVES * np.square(values).sum():
        slopes[:] = 0
    down, across = (
        np.outer(slope, np.arange(length) - middle)
        for slope, length, middle in zip(slopes, unknown.shape, centre, strict=True)
    )
    return (down + mean[:, None]).astype(np.float32)[..., None], across.astype(np.float32)[:, None]


def _thin_plate(planes: Floats, free: Mask) -> Floats:
    """A copy whose `free` cells make it bend least. Nothing holds it at the borders."""
    from scipy import sparse  # slow to import
    from scipy.sparse.linalg import splu

    blocks = []
    for stencil in _BENDS:
        y, x = np.indices(stencil.shape).reshape(2, -1)
        height, width = np.array(free.shape) - stencil.shape + 1
        touched = np.any(
            [free[i : i + height, j : j + width] for i, j in zip(y, x, strict=True)], 0
        )
        top, left = np.nonzero(touched)
        cells = (top[:, None] + y) * free.shape[1] + left[:, None] + x
        starts = np.arange(len(top) + 1) * stencil.size
        entries = np.tile(stencil.ravel(), len(top)), cells.ravel(), starts
        blocks.append(sparse.csr_matrix(entries, (len(top), free.size), dtype=np.float64))
    bends = sparse.vstack(blocks, "csr")
    movable = bends[:, np.flatnonzero(free)]
    plate = np.where(free, np.float32(0), planes)
    held = bends @ plate.reshape(len(plate), -1).T
    plate[:, free] = splu((movable.T @ movable).tocsc()).solve(-(movable.T @ held)).T
    return plate


def _reduced(planes: Floats | Mask, halvings: int) -> Floats:
    """The means of blocks; of a mask, the share of each that it covers."""
    means: Floats = planes.astype(np.float32, copy=False)
    for _ in range(halvings):
        means = halve(means)
    return means


def _enlarged(plane: Floats, halvings: int, shape: tuple[int, ...]) -> Floats:
    """Undo `halvings` smoothly, continuing slopes at the borders."""
    for _ in range(halvings):
        padded = np.pad(plane, 1, mode="reflect", reflect_type="odd")
        plane = double(padded, (2 * len(padded), 2 * padded.shape[1]))[2:-2, 2:-2]
    return plane[: shape[0], : shape[1]]
