"""Overlapping tiles that bound memory, and a sample of crops that stands for a whole image."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Region = tuple[slice, ...]
#: A crop with its top left corner.
Crop = tuple[tuple[int, int], NDArray[Any]]


class Tile(NamedTuple):
    """Process ``image[read]``, and put ``result[keep]`` at ``output[write]``."""

    read: Region
    keep: Region
    write: Region


def tiles(shape: tuple[int, ...], longest: int, overlap: int) -> list[Tile]:
    """Cover `shape` with tiles of about equal size that start at multiples of `overlap`."""

    def starts(length: int) -> list[int]:
        count = math.ceil(length / longest)
        return [round(length * part / count / overlap) * overlap for part in range(count)]

    return _cover(shape, map(starts, shape), [overlap] * len(shape))


def grid_tiles(
    shape: tuple[int, ...], sides: tuple[int, ...], overlaps: tuple[int, ...]
) -> list[Tile]:
    """Like `tiles`, but they write at multiples of `sides`, as the chunks of a store lie."""
    starts = (range(0, length, side) for length, side in zip(shape, sides, strict=True))
    return _cover(shape, starts, overlaps)


def _cover(
    shape: tuple[int, ...], starts: Iterable[Iterable[int]], overlaps: Iterable[int]
) -> list[Tile]:
    """Tiles that write from each axis's `starts`, and read from a multiple of its overlap."""

    def along(length: int, cuts: Iterable[int], overlap: int) -> list[tuple[slice, slice, slice]]:
        parts = []
        for start, stop in pairwise([*cuts, length]):
            first = max(start - overlap - start % max(overlap, 1), 0)
            read = slice(first, min(stop + overlap, length))
            parts.append((read, slice(start - first, stop - first), slice(start, stop)))
        return parts

    spans = map(along, shape, starts, overlaps)
    return [Tile(*zip(*parts, strict=True)) for parts in product(*spans)]


class Sampling(NamedTuple):
    """Crops from all over a picture but its blank parts, as large as `squares` of `side`.

    A smaller picture is its own sample.
    """

    shape: tuple[int, ...]  # (height, width)
    side: int
    squares: int

    @property
    def crop_shape(self) -> tuple[int, ...]:
        if math.prod(self.shape) <= self.squares * self.side**2:
            return self.shape
        return tuple(min(self.side, length) for length in self.shape)

    @property
    def n_crops(self) -> int:
        return self.squares * self.side**2 // math.prod(self.crop_shape)

    def candidates(self, most: int | None = None) -> list[Region]:
        """Where crops can lie, in the order of preference."""
        (tall, wide), (height, width) = self.crop_shape, self.shape
        across = width // wide
        # Steps of the golden ratio spread over the rows and columns alike.
        order = np.argsort(np.arange(height // tall * across) * 0.6180339887 % 1)[:most]
        corners = ((index // across * tall, index % across * wide) for index in order.tolist())
        return [(slice(y, y + tall), slice(x, x + wide)) for y, x in corners]

    def chosen(self, crops: Iterable[Crop]) -> list[Crop]:
        """The first of `crops` that vary, or blank ones if none does."""
        varied: list[Crop] = []
        blank: list[Crop] = []
        for crop in crops:
            kind = varied if _varies(crop[1]) else blank
            if len(kind) < self.n_crops:
                kind.append(crop)
            if len(varied) == self.n_crops:
                break
        return varied or blank

    def gather(
        self, read: Callable[[Region], NDArray[Any]], most: int | None = None
    ) -> NDArray[Any]:
        """The sample, from the `most` best candidates. `read` gives (..., y, x)."""
        places = self.candidates(most)
        return stacked(self.chosen(((y.start, x.start), read((y, x))) for y, x in places))


def stacked(crops: list[Crop]) -> NDArray[Any]:
    """The crops in reading order, along a new first axis."""
    return np.stack([pixels for _, pixels in sorted(crops, key=lambda crop: crop[0])])


def _varies(planes: NDArray[Any]) -> bool:
    few = planes[..., :: 1 + planes.shape[-2] // 8, :: 1 + planes.shape[-1] // 8]
    return bool((np.fmax.reduce(few, axis=(-2, -1)) > np.fmin.reduce(few, axis=(-2, -1))).any())
