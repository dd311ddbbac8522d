"""Sharing out holes among windows, so that work follows the holes and not the picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Region, tiles
from imgsub.pipelines.boxes import area, bounds, overlap, shifted, widened
from imgsub.pipelines.masks import pieces_of

# Holes in touching squares of this side are filled together.
_SQUARE = 8
# Sources come from a margin of some depths of the hole, within these limits.
_MARGIN_DEPTHS, _LEAST_MARGIN, MOST_MARGIN = 4, 64, 512
# Long holes are cut into pieces of some depths, and at least this side.
_PIECE_DEPTHS, _LEAST_PIECE = 12, 768
#: The pieces of a long hole take turns, such that no two that touch have the same.
N_TURNS = 4


class Window(NamedTuple):
    """Within ``picture[read]``, fill the holes of one group at `solve`, and keep those at `keep`.

    `depth` is how far the group's deepest pixel is from a known one. A window continues what those
    of an earlier `turn` made.
    """

    read: Region
    solve: Region
    keep: Region
    groups: NDArray[np.integer]
    group: int
    depth: int
    turn: int

    def members(self, part: Region) -> Mask:
        """Which pixels of the window lie in `part` of the picture and in the group's squares."""
        mask = np.zeros([axis.stop - axis.start for axis in self.read], bool)
        mask[shifted(part, self.read, -1)] = _members(self.groups, self.group, part)
        return mask


def plan(holes: Mask, wanted: Region | None = None) -> list[Window]:
    """Windows that keep each pixel of `holes` once, or those of them that reach into `wanted`."""
    from scipy import ndimage  # slow to import

    squares = holes
    for _ in range(2):
        starts = np.arange(0, squares.shape[1], _SQUARE)
        squares = np.logical_or.reduceat(squares, starts, axis=1).T
    groups, _ = pieces_of(squares, diagonal=True)
    windows = []
    for group, place in enumerate(ndimage.find_objects(groups), 1):
        box = tuple(slice(axis.start * _SQUARE, axis.stop * _SQUARE) for axis in place)
        box = widened(box, 1, holes.shape)
        if wanted and not area(overlap(box, wanted)):
            continue
        own = holes[box] & _members(groups, group, box)
        depth = int(depths(own).max())
        margin = min(max(_MARGIN_DEPTHS * depth, _LEAST_MARGIN), MOST_MARGIN)
        lap = min(2 * depth + _SQUARE, margin)
        pieces = [
            tile.write for tile in tiles(own.shape, max(_PIECE_DEPTHS * depth, _LEAST_PIECE), 1)
        ]
        across = sum(rows.start == 0 for rows, _ in pieces)
        for index, piece in enumerate(pieces):
            if own[piece].any():
                keep = shifted(shifted(bounds(own[piece]), piece, 1), box, 1)
                read, solve = (widened(keep, extra, holes.shape) for extra in (margin, lap))
                turn = index // across % 2 * 2 + index % across % 2
                windows.append(Window(read, solve, keep, groups, group, depth, turn))
    return [window for window in windows if not wanted or area(overlap(window.keep, wanted))]


def depths(mask: Mask) -> NDArray[np.int32]:
    """The steps of a chess king from each pixel to the nearest outside `mask`."""
    from scipy import ndimage

    return np.asarray(ndimage.distance_transform_cdt(mask))


def _members(groups: NDArray[np.integer], group: int, box: Region) -> Mask:
    rows, columns = (np.arange(axis.start, axis.stop) // _SQUARE for axis in box)
    squares = groups[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] == group
    return np.asarray(squares[rows - rows[0]][:, columns - columns[0]])
