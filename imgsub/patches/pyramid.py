"""Halving and doubling the last two axes of an array, and blurs made of the two."""

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import for_each, row_bands


def halve(planes: Floats) -> Floats:
    """Means of 2×2 blocks, which leave white noise white. An odd last line counts twice."""
    odd = [(0, length % 2) for length in planes.shape[-2:]]
    if any(extra for _, extra in odd):
        planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + odd, mode="edge")
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    half: Floats = rows[..., ::2] + rows[..., 1::2]
    half *= 0.25
    return half


def double(planes: Floats, shape: tuple[int, ...]) -> Floats:
    """Interpolate a halved array back to `shape`, smoothly, damping its finest detail."""
    out = np.zeros((*planes.shape[:-2], *shape[-2:]), planes.dtype)
    add_doubled(planes, out)
    return out


def add_doubled(planes: Floats, out: Floats) -> None:
    """``out += double(planes, out.shape)``, a few rows at a time."""

    def add(rows: slice) -> None:
        band = planes.take(np.arange(rows.start - 1, rows.stop + 1), axis=-2, mode="clip")
        padded = np.concatenate([band[..., :1], band, band[..., -1:]], axis=-1)
        wide = _double_rows(padded.swapaxes(-1, -2)).swapaxes(-1, -2)[..., : out.shape[-1]]
        target = out[..., 2 * rows.start : 2 * rows.stop, :]
        target += _double_rows(wide)[..., : target.shape[-2], :]

    planes = np.ascontiguousarray(planes)  # or `take` would copy it all for each band
    for_each(add, row_bands(planes.shape))


def _double_rows(padded: Floats) -> Floats:
    """Two rows for each but the first and last."""
    # A quadratic B-spline, sampled a quarter of a pixel to either side.
    above, rows, below = padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :]
    centre = rows * (22 / 32) + (above + below) * (5 / 32)
    slope = (below - above) * (4 / 32)
    out = np.empty_like(rows, shape=(*rows.shape[:-2], 2 * rows.shape[-2], rows.shape[-1]))
    np.subtract(centre, slope, out=out[..., ::2, :])
    np.add(centre, slope, out=out[..., 1::2, :])
    return out


def local_mean(planes: Floats, halvings: int) -> Floats:
    """A smooth blur over about ``2 ** halvings`` pixels each way."""
    if not halvings:
        return planes
    return double(local_mean(halve(planes), halvings - 1), planes.shape)


def fill_gaps(planes: Floats) -> Floats:
    """A copy whose NaNs take smooth values from around them, or else 0."""
    known = ~np.isnan(planes)
    zeroed = np.where(known, planes, np.float32(0))
    if known.all() or planes.shape[-2:] == (1, 1):
        return zeroed
    with np.errstate(invalid="ignore"):
        coarse = halve(zeroed) / halve(known.astype(planes.dtype))
    return np.where(known, planes, double(fill_gaps(coarse), planes.shape))
