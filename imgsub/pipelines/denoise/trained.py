"""A task-driven dictionary that corrects the estimate of the earlier passes.

Atoms span 6×6 patches, at every second pixel, of what the estimate removed and of its gradient,
both in noise deviations. Each of a few unrolled coding steps changes the codes by what their
overlapping neighbours leave to explain, and shrinks that change by the sizes in its group. All is
trained for the final error (Mairal, Bach and Ponce, 2012; Gregor and LeCun, 2010), by
``scripts/train_denoiser.py``. Nothing in it adds a constant, so no input gives no correction.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imgsub.patches.tiles import Tile, tiles
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import (
    WIDE,
    aligned_zeros,
    at,
    full,
    load,
    maximum,
    minimum,
    round_up,
    store,
)
from imgsub.runtime.threads import in_order

PARAMETERS = Path(__file__).with_name("trained.npz")
ATOMS = 32
#: Luma and chroma, under white and correlated noise, have thresholds of their own.
KINDS = 4
#: Inputs level off at this many deviations, so that strong edges cannot cause large corrections.
SQUASH = 8
_TILE, _OVERLAP = 256, 12
# Neighbouring patches that share each load of a filter.
_RUN = 8


class _Model(NamedTuple):
    """Filters are (y, x, source, target)."""

    analysis: Floats
    overlaps: Floats
    groups: Floats
    offsets: Floats  # (step, kind, atom)
    synthesis: Floats


@functools.cache
def _model() -> _Model:
    def aligned(array: Floats) -> Floats:
        padded = aligned_zeros((*array.shape[:-1], ATOMS))
        padded[..., : array.shape[-1]] = array
        return padded

    with np.load(PARAMETERS) as stored:
        return _Model(*(aligned(stored[name]) for name in _Model._fields))


def correction(
    noisy: Floats, estimate: Floats, deviation: Floats, kind: int, views: int, progress: Progress
) -> Floats:
    """What to add to a (y, x) `estimate`: the mean over up to 8 mirrored and shifted `views`."""

    def of_tile(tile: Tile) -> Floats:
        planes = np.array([plane[tile.read] for plane in (noisy, estimate, deviation)])
        mean: Floats = np.mean([_of_view(planes, kind, view) for view in range(views)], axis=0)
        return mean[tile.keep]

    result, parts = np.empty_like(estimate), tiles(estimate.shape, _TILE, _OVERLAP)
    for done, (tile, part) in enumerate(zip(parts, in_order(of_tile, parts), strict=True), 1):
        result[tile.write] = part
        progress(done / len(parts))
    return result


def _of_view(planes: Floats, kind: int, view: int) -> Floats:
    result: Floats = np.empty_like(planes[0])
    flips = slice(None, None, -1 if view & 1 else 1), slice(None, None, -1 if view & 2 else 1)
    source, target = planes[:, *flips], result[flips]
    if view & 4:
        source, target = source.swapaxes(1, 2), target.T
    top, left = (view & 1) ^ (view >> 1 & 1), view & 1
    height, width = target.shape
    extra = (top, (top + height) % 2), (left, (left + width) % 2)
    if np.any(extra):
        source = np.pad(source, [(0, 0), *extra], "reflect")
    target[:] = _of_even_planes(source, kind)[top : top + height, left : left + width]
    return result


def _of_even_planes(planes: Floats, kind: int) -> Floats:
    noisy, estimate, deviation = planes
    model, (rows, columns) = _model(), (length // 2 for length in noisy.shape)
    layers = np.zeros((3, *noisy.shape), np.float32)
    layers[0] = noisy - estimate
    layers[1, :-1], layers[2, :, :-1] = (2 * np.diff(estimate, axis=axis) for axis in (0, 1))
    layers /= deviation + np.abs(layers) / SQUASH
    # Cells of 2×2 pixels, with a border of zeros.
    shape = rows + 2, round_up(columns, _RUN) + 2
    cells, codes = np.zeros((*shape, 12), np.float32), aligned_zeros((2, *shape, ATOMS))
    inner = slice(1, rows + 1), slice(1, columns + 1)
    for channel, (layer, y, x) in enumerate(np.ndindex(3, 2, 2)):
        cells[*inner, channel] = layers[layer, y::2, x::2]
    _filter(cells, model.analysis, columns, codes[0])
    changes, sizes, shares = aligned_zeros((3, 1, _RUN, ATOMS))
    for overlap, group, offsets in zip(model.overlaps, model.groups, model.offsets, strict=True):
        _step(codes[0], overlap, group, offsets[kind], columns, changes, sizes, shares, codes[1])
        codes = codes[::-1]
    _filter(codes[0], model.synthesis, columns, codes[1])
    result: Floats = np.empty_like(noisy)
    for channel, (y, x) in enumerate(np.ndindex(2, 2)):
        result[y::2, x::2] = codes[1][*inner, channel]
    result *= deviation
    return result


@inline
def _filter_run(
    source: Floats, y: int, x: int, taps: Floats, out: Floats, row: int, column: int
) -> None:
    """Filter the `_RUN` windows from corner (y, x) into ``out[row, column:]``."""
    for target in range(0, ATOMS, WIDE):
        a = b = c = d = e = f = g = h = full(taps, 0, WIDE)
        for down in range(taps.shape[0]):
            for along in range(taps.shape[1]):
                cells, size = source[y + down, x + along :], taps.shape[2]
                for channel in range(size):
                    weights = load(taps, (down, along, channel, target), WIDE)
                    a += weights * at(cells, (0, channel))
                    b += weights * at(cells, (1, channel))
                    c += weights * at(cells, (2, channel))
                    d += weights * at(cells, (3, channel))
                    e += weights * at(cells, (4, channel))
                    f += weights * at(cells, (5, channel))
                    g += weights * at(cells, (6, channel))
                    h += weights * at(cells, (7, channel))
        store(out, (row, column, target), a)
        store(out, (row, column + 1, target), b)
        store(out, (row, column + 2, target), c)
        store(out, (row, column + 3, target), d)
        store(out, (row, column + 4, target), e)
        store(out, (row, column + 5, target), f)
        store(out, (row, column + 6, target), g)
        store(out, (row, column + 7, target), h)


@jit
def _filter(source: Floats, taps: Floats, columns: int, out: Floats) -> None:
    for y in range(len(source) - 2):
        for x in range(0, columns, _RUN):
            _filter_run(source, y, x, taps, out, y + 1, x + 1)
        out[y + 1, columns + 1 :] = 0


@jit
def _step(
    codes: Floats,
    overlap: Floats,
    group: Floats,
    offsets: Floats,
    columns: int,
    changes: Floats,
    sizes: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    for y in range(len(codes) - 2):
        for x in range(0, columns, _RUN):
            _filter_run(codes, y, x, overlap, changes, 0, 0)
            for cell in range(_RUN):
                change = load(changes, (0, cell, 0), ATOMS)
                store(sizes, (0, cell, 0), maximum(change, 0 - change))
            _filter_run(sizes, 0, 0, group, shares, 0, 0)
            for cell in range(min(_RUN, columns - x)):
                share = load(shares, (0, cell, 0), ATOMS) + load(offsets, 0, ATOMS)
                change = load(changes, (0, cell, 0), ATOMS) * minimum(maximum(share, 0), 1)
                place = y + 1, x + 1 + cell, 0
                store(out, place, load(codes, place, ATOMS) + change)
