"""What the hints say about each superpixel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.runtime.checks import Floats

UNMARKED = -1


class Clues(NamedTuple):
    """The hints, by region."""

    seeds: NDArray[np.int16]  # the label of the strokes there, or UNMARKED
    n_labels: int
    background: int | None  # None where the labels share the picture, and none surrounds the rest
    outside: Mask  # beyond the box, or without data
    corners: Floats  # of the box, or else of the picture
    has_box: bool

    @property
    def forced(self) -> NDArray[np.int16]:
        """The label that each region must have, or UNMARKED."""
        return np.where(self.outside & (self.seeds == UNMARKED), self.background or 0, self.seeds)

    @property
    def marks_an_object(self) -> bool:
        """Whether any stroke is not background."""
        return bool(((self.seeds != UNMARKED) & (self.seeds != self.background)).any())

    def against_background(self, objectness: Floats | float) -> Floats:
        """Scores that favour all other labels alike."""
        return np.outer(-objectness, np.arange(self.n_labels) == self.background)
