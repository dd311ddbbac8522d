"""Slopes and smooth shading, which are continued through a hole rather than copied into it."""

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.pyramid import double, fill_gaps, halve
from imgsub.patches.tiles import Region
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress

# A slope is removed if it leaves less than this share of the variance.
_SLOPE_LEAVES = 0.15
#: Data is smooth below this `roughness`, that of a wave 10 pixels long.
SMOOTH = 0.62
_SLOPE_SAMPLES = 20_000
# Damps the plate's slope over some tens of cells, and makes it unique.
_TENSION = 1e-3
_PLATE_CELLS = 20_000


def remove_trend(
    planes: Floats, unknown: Mask, own: Mask, box: Region, halvings: int, progress: Progress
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
    progress(0.0)
    coarse, cover, near = planes, (~unknown).astype(np.float32), own.astype(np.float32)
    for _ in range(halvings):
        coarse, cover, near = halve(coarse), halve(cover), halve(near)
    if roughness(coarse, (cover == 1) & grown(near > 0, 5)) < SMOOTH:
        plate = _thin_plate(coarse, cover == 1)
        for plane, part, small in zip(planes, trend, plate, strict=True):
            shading = _enlarged(small, halvings, unknown.shape)
            part += shading[box]
            np.subtract(plane, shading, out=plane, where=~unknown)
            progress(0.0)
    return trend


def smooth_fill(planes: Floats, unknown: Mask) -> Floats:
    """A copy with the `unknown` pixels interpolated, for when there are no patches to copy."""
    return fill_gaps(np.where(unknown, np.float32(np.nan), planes))


def roughness(planes: Floats, where: Mask) -> float:
    """The size of second differences against first: 1.7 for noise, 1.4 for an edge, 0 for a ramp."""
    bends = slopes = 0.0
    for values, mask in ((planes, where), (planes.swapaxes(1, 2), where.T)):
        y, x = np.nonzero(mask[:-2] & mask[1:-1] & mask[2:])
        first, second = (values[:, y + k + 1, x] - values[:, y + k, x] for k in range(2))
        bends += float(np.square(second - first).sum())
        slopes += float(np.square(first).sum() + np.square(second).sum()) / 2
    return float(np.sqrt(bends / slopes)) if slopes else np.inf


def _slope(planes: Floats, unknown: Mask) -> tuple[Floats, Floats]:
    """A column and a row for each channel, whose sum is the best plane or just the mean."""
    known = np.flatnonzero(~unknown)
    places = np.unravel_index(known[:: len(known) // _SLOPE_SAMPLES | 1], unknown.shape)
    values = planes[:, *places].T.astype(np.float64)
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


def _thin_plate(planes: Floats, known: Mask) -> Floats:
    """The surface of least bending through the `known` cells, free at the borders."""
    from scipy import sparse  # slow to import
    from scipy.sparse.linalg import splu

    def differences(length: int, order: int) -> sparse.csr_matrix:
        steps = sparse.identity(length, format="csr")
        for _ in range(order):
            steps = steps[1:] - steps[:-1]
        return steps.T @ steps

    height, width = known.shape
    terms = [(2, 0, 1), (0, 2, 1), (1, 1, 2), (1, 0, _TENSION), (0, 1, _TENSION)]
    energy = sum(
        weight * sparse.kron(differences(height, down), differences(width, across), "csr")
        for down, across, weight in terms
    )
    free = ~known.ravel()
    values = (planes * known).reshape(len(planes), -1).T.astype(np.float64)
    values[free] = splu(energy[free][:, free].tocsc()).solve(-(energy[free] @ values))
    return values.T.reshape(planes.shape).astype(np.float32)


def _enlarged(plane: Floats, halvings: int, shape: tuple[int, ...]) -> Floats:
    """Undo `halvings` smoothly, continuing slopes at the borders."""
    for _ in range(halvings):
        padded = np.pad(plane, 1, mode="reflect", reflect_type="odd")
        plane = double(padded, (2 * len(padded), 2 * padded.shape[1]))[2:-2, 2:-2]
    return plane[: shape[0], : shape[1]]
