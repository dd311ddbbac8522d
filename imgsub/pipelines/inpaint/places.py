"""An even sample of the pixels in a mask."""

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask


def sampled_places(mask: Mask, count: int) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of roughly `count` True pixels, or of all if they are fewer."""
    places = np.flatnonzero(mask)
    # An even stride could keep to a few columns of a picture of even width.
    return np.unravel_index(places[:: len(places) // count | 1], mask.shape)
