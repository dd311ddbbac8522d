"""Random patches of one image, on a scale that is the same for every depth and contrast."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import real_array
from imgsub.runtime.threads import blocks

Patches = NDArray[np.float16]

_BLOCK = 4096
# Places tried for each patch wanted; the spare ones make up for flat and missing areas.
_TRIES = 16


def sample_patches(
    image: ArrayLike,
    count: int,
    size: int,
    *,
    grey: bool,
    channel_axis: ChannelAxis,
    rng: np.random.Generator,
) -> Patches:
    """Up to `count` patches as (patch, 1 or 3 channels, pixel), without their means.

    Patches that are flat or touch a missing pixel are left out. Strong ones have nearly unit norm.
    The rest are shorter and rarer, so that the noise of flat areas claims no atoms.
    """
    planes, hidden = _planes(image, channel_axis)
    if min(planes.shape[-2:]) < size:
        return np.empty((0, 1, size * size), np.float16)
    windows = _windows(planes, size)
    total, tries = math.prod(windows.shape[:-3]), max(_TRIES * count, _BLOCK // 4)
    places = rng.permutation(total) if total <= tries else rng.integers(total, size=tries)
    units, typical, is_grey = None, 0.0, True
    found = [np.empty((0, 1 if grey else planes.shape[-3], size * size), np.float16)]
    for block in blocks(len(places), min(_BLOCK, max(4 * count, 256))):
        corners = np.unravel_index(places[block], windows.shape[:-3])
        raw = windows[corners]
        for mask in hidden:
            shown = ~_windows(mask, size)[corners].any(axis=(1, 2, 3))
            raw, corners = raw[shown], tuple(axis[shown] for axis in corners)
        raw = raw[(raw != raw[..., :1, :1]).any(axis=(1, 2, 3)) & np.isfinite(raw).all((1, 2, 3))]
        if not len(raw):
            continue
        units = units or Units.of(raw)
        patches = units.to_working(raw.reshape(len(raw), -1)).reshape(*raw.shape[:2], -1)
        if grey:
            patches = patches.mean(axis=1, keepdims=True)
        patches -= patches.mean(axis=2, keepdims=True)
        energies = np.einsum("ijk,ijk->i", patches, patches, dtype=np.float64)
        patches, energies = patches[energies > 0], energies[energies > 0]  # NaN marks no-data
        if not len(patches):
            continue
        typical = typical or float(np.quantile(energies, 0.7))
        kept = rng.random(len(patches)) * typical < energies
        patches = patches[kept] / np.sqrt(energies[kept] + typical)[:, None, None]
        is_grey &= bool((patches == patches[:, :1]).all())
        found.append(patches.astype(np.float16))
        if sum(map(len, found)) >= count:
            break
    sample = np.concatenate(found)[:count]
    return with_channels(sample, 1) if is_grey else sample


def with_channels(patches: Patches, channels: int) -> Patches:
    """Grey patches as colour ones of the same norm, or the luma of colour ones."""
    if patches.shape[1] == channels:
        return patches
    luma = patches.sum(axis=1, keepdims=True, dtype=np.float32) / np.float32(math.sqrt(3))
    return np.repeat(luma.astype(np.float16), channels, axis=1)


def _planes(image: ArrayLike, channel_axis: ChannelAxis) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """A view as (..., 1 or 3 channels, y, x), and masks of that shape that hide parts of it."""
    planes, hidden = channels_first(real_array("each image", image), channel_axis), []
    if isinstance(image, np.ma.MaskedArray):
        hidden.append(channels_first(np.ma.getmaskarray(image), channel_axis))
    if channel_axis == "auto" and planes.shape[-3] in (2, 4):
        hidden = [mask[..., :-1, :, :] for mask in hidden] + [~(planes[..., -1:, :, :] > 0)]
        planes = planes[..., :-1, :, :]
    if planes.shape[-3] in (1, 3):
        return planes, hidden
    return planes[..., None, :, :], [mask[..., None, :, :] for mask in hidden]


def _windows(planes: NDArray[Any], size: int) -> NDArray[Any]:
    """A view of (..., channel, y, x) as (..., top, left, channel, size, size)."""
    return np.moveaxis(sliding_window_view(planes, (size, size), axis=(-2, -1)), -5, -3)
