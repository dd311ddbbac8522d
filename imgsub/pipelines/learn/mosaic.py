"""A picture of a dictionary's atoms."""

import math

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.dictionary import PatchDictionary

_CELL, _GAP = 48, 3


def mosaic(dictionary: PatchDictionary) -> NDArray[np.uint8]:
    """The atoms row by row, enlarged and each at full contrast, as (y, x) or (y, x, 3)."""
    atoms = dictionary.atoms
    peaks = np.abs(atoms).max(axis=(1, 2, 3), keepdims=True)
    shades = np.rint(127.5 + 127.5 * atoms / np.where(peaks > 0, peaks, 1)).astype(np.uint8)
    zoom = _CELL // dictionary.size
    cells = np.moveaxis(shades, 1, -1).repeat(zoom, axis=1).repeat(zoom, axis=2)
    side, columns = cells.shape[1], math.ceil(math.sqrt(len(cells)))
    height, width = (n * (side + _GAP) + _GAP for n in (math.ceil(len(cells) / columns), columns))
    sheet = np.full((height, width, dictionary.channels), 255, np.uint8)
    for index, cell in enumerate(cells):
        y, x = (place * (side + _GAP) + _GAP for place in divmod(index, columns))
        sheet[y : y + side, x : x + side] = cell
    return sheet if dictionary.channels == 3 else sheet[..., 0]
