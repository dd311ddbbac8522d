"""Overlapping tiles that bound memory, and a sample of crops that stands for a whole image."""

import math
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Region = tuple[slice, ...]


class Tile(NamedTuple):
    """Process ``image[read]``, and put ``result[keep]`` at ``output[write]``."""

    read: Region
    keep: Region
    write: Region


def tiles(shape: tuple[int, ...], longest: int, overlap: int) -> list[Tile]:
    """Cover `shape` with tiles of about equal size that start at multiples of `overlap`."""

    def along(length: int) -> list[tuple[slice, slice, slice]]:
        count = math.ceil(length / longest)
        cuts = [round(length * part / count / overlap) * overlap for part in range(count)]
        parts = []
        for start, stop in pairwise([*cuts, length]):
            read = slice(max(start - overlap, 0), min(stop + overlap, length))
            parts.append((read, slice(start - read.start, stop - read.start), slice(start, stop)))
        return parts

    return [Tile(*zip(*parts, strict=True)) for parts in product(*map(along, shape))]


def sample_crops(planes: NDArray[Any], side: int, count: int) -> NDArray[Any]:
    """Crops from all over (channels, height, width) but its blank parts, along a new first axis.

    They hold about as many pixels as `count` squares of `side`; a smaller image is its own sample.
    """
    height, width = planes.shape[1:]
    if height * width <= count * side**2:
        return planes[None]
    tall, wide = min(side, height), min(side, width)
    count = count * side**2 // (tall * wide)
    rows, columns = range(0, height - tall + 1, tall), range(0, width - wide + 1, wide)
    crops = [planes[:, y : y + tall, x : x + wide] for y in rows for x in columns]
    varied = [
        crop for crop in crops if _varies(crop[:, :: 1 + tall // 8, :: 1 + wide // 8])
    ] or crops
    # Steps of the golden ratio spread over the rows and columns alike.
    order = np.argsort(np.arange(len(varied)) * 0.6180339887 % 1)
    return np.stack([varied[index] for index in sorted(order[:count])])


def _varies(planes: NDArray[Any]) -> bool:
    return bool((np.fmax.reduce(planes, axis=(1, 2)) > np.fmin.reduce(planes, axis=(1, 2))).any())
