"""What all parts of one grey or RGB picture share: its scaling, and atoms from a sample."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.tiles import Sampling
from imgsub.pipelines.denoise.dictionary import SIZE
from imgsub.pipelines.denoise.noise import to_opponent
from imgsub.pipelines.inpaint.coded import MOST_SHARE, learn_atoms
from imgsub.pipelines.inpaint.scaling import Scaling
from imgsub.pipelines.inpaint.smooth import smooth_fill
from imgsub.pipelines.inpaint.thickness import thick_parts
from imgsub.runtime.checks import Floats

# A picture's own atoms repay their learning from this many pixels in thin gaps on.
_WORTH_LEARNING = 30_000
_LEAST_CROPS = 8


class Model(NamedTuple):
    scaling: Scaling
    #: For the first estimate of thin gaps, if at most `most_share` of a tile is missing.
    atoms: Floats | None
    most_share: float

    @classmethod
    def fit(cls, scaling: Scaling, crops: NDArray[Any], shape: tuple[int, ...]) -> Self:
        """From `sampling(shape)` as (crop, channel, y, x), with NaN for what is missing."""
        return cls(scaling, _own_atoms(crops, math.prod(shape)), MOST_SHARE)

    @classmethod
    def given(cls, scaling: Scaling, atoms: Floats | None) -> Self:
        return cls(scaling, atoms, 1.0)


def sampling(shape: tuple[int, ...]) -> Sampling:
    return Sampling(shape, 64, 96)


def as_one_picture(crops: NDArray[Any]) -> tuple[NDArray[Any], Mask]:
    """The crops below each other as one picture, and its missing pixels."""
    planes = np.concatenate(list(crops), axis=1)
    return planes, np.isnan(planes).any(axis=0)


def _own_atoms(crops: NDArray[Any], area: int) -> Floats | None:
    """None unless the thin gaps of a picture of `area` are many, and leave enough to learn from."""
    counts = np.isnan(crops).any(axis=1).sum(axis=(1, 2))
    # How many of the picture's pixels one of the sample stands for.
    factor = area / crops[:, 0].size
    if min(crops.shape[2:]) < SIZE or counts.sum() * factor < _WORTH_LEARNING:
        return None
    # Atoms serve best where they were learnt, so the crops without gaps only make up the number.
    crops = crops[np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts), _LEAST_CROPS)]]
    # In the sample's own scaling, so that the atoms depend on nothing else.
    planes, missing = as_one_picture(crops)
    values, unknown = Scaling.of(planes, missing).to_working(planes, missing)
    thin, known = np.count_nonzero(unknown & ~thick_parts(unknown)), np.count_nonzero(~unknown)
    if thin * factor < _WORTH_LEARNING or thin > MOST_SHARE * (thin + known):
        return None
    luma = to_opponent(values.astype(np.float32) * np.float32(len(values) ** 0.5))[:1]
    return learn_atoms(smooth_fill(luma, unknown)[0], (~unknown).astype(np.float32), len(crops))
