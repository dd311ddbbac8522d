"""A picture of a dictionary's atoms."""

import math

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.learn.structure import Structure, tree_parents

_CELL, _GAP = 48, 3


def mosaic(dictionary: PatchDictionary, structure: Structure = "flat") -> NDArray[np.uint8]:
    """The atoms in rows or in trees, enlarged and at full contrast, as (y, x) or (y, x, 3)."""
    atoms = dictionary.atoms
    peaks = np.abs(atoms).max(axis=(1, 2, 3), keepdims=True)
    shades = np.rint(127.5 + 127.5 * atoms / np.where(peaks > 0, peaks, 1)).astype(np.uint8)
    zoom = _CELL // dictionary.size
    cells = np.moveaxis(shades, 1, -1).repeat(zoom, axis=1).repeat(zoom, axis=2)
    side, is_tree = cells.shape[1], structure == "tree"
    parents = tree_parents(len(cells)) if is_tree else np.full(len(cells), -1)
    if is_tree:
        places = _tree_places(parents)
    else:
        places = np.transpose(np.divmod(range(len(cells)), math.ceil(math.sqrt(len(cells)))))
    corners = np.rint(places * (side + _GAP)).astype(int) + _GAP
    sheet = np.full((*corners.max(axis=0) + side + _GAP, dictionary.channels), 255, np.uint8)
    for child in np.flatnonzero(parents >= 0):
        ends = corners[[parents[child], child]] + [[side, side // 2], [0, side // 2]]
        sheet[tuple(np.rint(np.linspace(ends[0], ends[1], 4 * side)).astype(int).T)] = 0
    for (y, x), cell in zip(corners, cells, strict=True):
        sheet[y : y + side, x : x + side] = cell
    return sheet if dictionary.channels == 3 else sheet[..., 0]


def _tree_places(parents: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each atom's (y, x) in cells. The trees stand in rows, with children below their parents."""
    n_roots, places = int(np.sum(parents < 0)), np.zeros((len(parents), 2))
    rows, columns = np.divmod(range(n_roots), math.ceil(math.sqrt(n_roots)))
    places[:n_roots, 0], places[:n_roots, 1] = 4 * rows, 4.4 * columns + 1.5
    for child in range(n_roots, len(parents)):
        reach = 1 if parents[child] < n_roots else 0.5
        places[child] = places[parents[child]] + (1.3, reach if (child - n_roots) % 2 else -reach)
    return places
