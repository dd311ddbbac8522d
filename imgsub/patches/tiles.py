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
    """Crops spread evenly over (channels, height, width), along a new first axis.

    They hold about as many pixels as `count` squares of `side`; a smaller image is its own sample.
    """
    height, width = planes.shape[1:]
    if height * width <= count * side**2:
        return planes[None]
    tall, wide = min(side, height), min(side, width)
    count = count * side**2 // (tall * wide)
    down = min(max(round(math.sqrt(count * height / tall / (width / wide))), 1), count)
    # Corners at multiples of 16 keep every crop in step with any JPEG blocks.
    rows = np.linspace(0, height - tall, down).astype(int) // 16 * 16
    columns = np.linspace(0, width - wide, count // down).astype(int) // 16 * 16
    return np.stack([planes[:, y : y + tall, x : x + wide] for y in rows for x in columns])
