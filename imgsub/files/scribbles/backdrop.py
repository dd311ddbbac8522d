"""What a drawing's strokes were painted on: nothing, one flat colour, or the photograph."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import Bytes, full_scale, to_bytes
from imgsub.files.picture import Picture
from imgsub.files.spatial import hidden_pixels, spatial_pixels

Ground = Literal["transparent layer", "flat layer", "painted copy"]

_SAMPLES = 50_000
# A pixel this many levels from the backdrop does not show it.
_FAR = 32


@dataclass(frozen=True)
class Drawing:
    """A drawing and how it looked before the first stroke, both as (Y, X, channel) in 8 bits.

    A transparent layer is premultiplied RGBA over zero, so that there too a fainter stroke lies on
    the line from the backdrop to the paint.
    """

    painted: Bytes
    backdrop: Bytes
    ground: Ground


def find_backdrop(drawn: Picture, photograph: Picture) -> Drawing:
    """Tell which backdrop `drawn` has. Raises ValueError if most of it shows none of them."""
    colours = to_bytes(spatial_pixels(drawn))
    painted = np.broadcast_to(colours, (*colours.shape[:2], 3))
    hidden = hidden_pixels(photograph)
    places = np.flatnonzero(~hidden)
    places = np.random.default_rng(0).choice(places, min(_SAMPLES, len(places)), replace=False)
    at = np.unravel_index(places, hidden.shape)
    if drawn.alpha is not None:
        alpha = to_bytes(drawn.alpha.reshape(*hidden.shape, 1))
        if (alpha[at] == 0).mean() > 0.1:
            layer = np.dstack([(painted.astype(np.uint16) * alpha // 255).astype(np.uint8), alpha])
            return Drawing(layer, np.broadcast_to(np.uint8(0), layer.shape), "transparent layer")
        hidden = hidden | (alpha[..., 0] == 0)

    def misfit(backdrop: NDArray[Any]) -> NDArray[Any]:
        distance: NDArray[Any] = np.abs(painted[at].astype(np.float32) - backdrop).max(axis=1)
        return distance.clip(max=_FAR)

    flat = np.median(painted[at], axis=0).astype(np.uint8)
    backdrop: Bytes = np.broadcast_to(flat, painted.shape)
    ground: Ground = "flat layer"
    if misfit(flat).mean() > 0:
        copy = _as_shown(spatial_pixels(photograph), at, painted[at])
        if misfit(copy[at]).mean() < 0.8 * misfit(flat).mean():
            backdrop, ground = np.where(hidden[..., None], painted, copy), "painted copy"
    if (misfit(backdrop[at]) == _FAR).mean() > 0.5:
        raise ValueError("it is not a label image, a layer of strokes or a copy of this picture")
    return Drawing(painted, backdrop, ground)


def _as_shown(pixels: NDArray[Any], at: tuple[NDArray[Any], ...], shown: Bytes) -> Bytes:
    """The photograph as the editor saved it, given the colours `shown` at some pixels.

    Editors stretch deep data, convert profiles and drop colour; a quadratic follows all three.
    """
    sample = pixels[at].astype(np.float64)
    low, high = np.percentile(sample, (1, 99))

    def terms(values: NDArray[Any]) -> NDArray[Any]:
        scaled = np.nan_to_num((values - low) / (high - low or 1)).clip(-0.5, 1.5)
        return np.concatenate([np.ones_like(scaled[..., :1]), scaled, scaled**2], axis=-1)

    def error(predicted: NDArray[Any]) -> NDArray[Any]:
        distance: NDArray[Any] = np.abs(predicted.clip(0, 255) - shown).max(axis=1)
        return distance

    design = terms(sample)
    unclipped = kept = (shown.max(axis=1) > 0) & (shown.min(axis=1) < 255)
    for _ in range(6):  # each round leaves out more of the strokes
        fit = np.linalg.lstsq(design[kept], shown[kept].astype(float), rcond=1e-6)[0]
        errors = error(design @ fit)
        kept = unclipped & (errors <= 3 * np.median(errors[kept]) + 1) if kept.any() else kept
    shape = (*pixels.shape[:2], 3)
    if pixels.shape[-1] in (1, 3):
        plain = error(sample * 255 / full_scale(pixels.dtype))
        if plain.clip(max=_FAR).mean() < 1.25 * errors.clip(max=_FAR).mean() + 0.5:
            return np.broadcast_to(to_bytes(pixels), shape)
    copy = np.empty(shape, np.uint8)
    for row, values in zip(copy, pixels, strict=True):
        row[:] = np.rint(terms(values) @ fit).clip(0, 255)
    return copy
