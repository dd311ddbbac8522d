"""Boxes, scribbles and brush strokes as users give them, checked and numbered from 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import Box, Mask
from imgsub.pipelines.boxes import widened
from imgsub.runtime.checks import finite_floats, non_negative, real_array

Bytes = NDArray[np.uint8]

#: In an array of marks, a pixel that may take any label.
FREE = 255
MOST_LABELS = 250


@dataclass
class Hints:
    """`marks` and `background` index `numbers`, the labels as the user knows them."""

    numbers: list[int]
    marks: Bytes
    box: Box | None
    background: int | None  # None leaves it to the picture

    @property
    def table(self) -> NDArray[np.unsignedinteger[Any]]:
        """`numbers` in the smallest type that holds them."""
        return np.array(self.numbers, np.min_scalar_type(max(self.numbers)))

    def index_of(self, number: int) -> int:
        """The index of a label, which may be new."""
        if number not in self.numbers:
            _check_count(len(self.numbers) + 1)
            if number >= 2**64:
                raise ValueError(f"label must be below 2**64, not {number}")
            self.numbers.append(number)
        return self.numbers.index(number)


def read_hints(shape: tuple[int, ...], box: ArrayLike | None, scribbles: ArrayLike | None) -> Hints:
    """Work out the labels, and which of them is the background."""
    spans = None if box is None else _checked_box(box, shape)
    marks = np.full(shape, FREE, np.uint8)
    if scribbles is None:
        return Hints([0, 1], marks, spans, 0)
    given = checked_scribbles(scribbles, shape)
    marked = given != 0
    found, indices = np.unique(given[marked], return_inverse=True)
    numbers = [int(number) for number in found]
    _check_count(len(numbers))
    marks[marked] = indices
    if not numbers and spans is None:
        raise ValueError("scribbles marks no pixel; draw on the object, or leave scribbles out")
    if len(numbers) < 2:
        is_background = spans is not None and numbers == [2]
        numbers += [1] if is_background else [0] if numbers else [1, 0]
        return Hints(numbers, marks, spans, 0 if is_background else 1)
    if spans is None:
        return Hints(numbers, marks, None, None)
    total, inside = (np.bincount(part, minlength=FREE) for part in (indices, marks[spans].ravel()))
    beyond = (total - inside[:FREE])[: len(numbers)] / total[: len(numbers)]
    # Object strokes may overshoot the box a little.
    return Hints(numbers, marks, spans, int(beyond.argmax()) if beyond.max() > 0.25 else 1)


def checked_scribbles(scribbles: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """`scribbles` as whole numbers of at least 0, one for each pixel."""
    given = real_array("scribbles", scribbles)
    if given.shape != shape:
        raise ValueError(f"scribbles has shape {given.shape}, but the picture's is {shape}")
    is_whole = given.dtype.kind != "f" or ((given == np.floor(given)) & (given < 2**53)).all()
    if not is_whole or given.min() < 0:
        raise ValueError("scribbles must hold whole numbers: 0 where unmarked, and labels from 1")
    return given.astype(np.min_scalar_type(int(given.max())), copy=False)


def _check_count(count: int) -> None:
    if count > MOST_LABELS:
        raise ValueError(f"{count} labels are over the limit of {MOST_LABELS}")


def _checked_box(box: ArrayLike, shape: tuple[int, ...]) -> Box:
    corners = finite_floats("box", box)
    if corners.shape != (4,):
        raise ValueError(f"box must be (x0, y0, x1, y1), not {box!r}")
    x0, y0, x1, y1 = (round(corner) for corner in corners.tolist())
    if x1 <= x0 or y1 <= y0:
        raise ValueError(f"box {x0, y0, x1, y1} is empty; it is (x0, y0, x1, y1), ends exclusive")
    spans = widened((slice(y0, y1), slice(x0, x1)), 0, shape)
    if any(span.stop <= span.start for span in spans):
        raise ValueError(f"box {x0, y0, x1, y1} lies outside the {shape[1]}×{shape[0]} picture")
    return spans


def brush(points: ArrayLike, radius: float, shape: Sequence[int]) -> tuple[Box, Mask]:
    """The pixels within `radius` of a line through (x, y) points: a window, and a mask in it."""
    path = np.atleast_2d(finite_floats("points", points)).astype(float)[:, ::-1]
    if path.ndim != 2 or path.shape[1] != 2 or not len(path):
        raise ValueError(f"points must be (x, y) pairs, but their shape is {np.shape(points)}")
    # The thinnest brush still reaches a pixel from wherever it is.
    radius = max(non_negative("radius", radius), 0.71)

    def around(corners: NDArray[np.float64], limits: Sequence[int]) -> Box:
        ends = np.ceil([corners.min(axis=0) - radius, corners.max(axis=0) + radius + 1e-9])
        return tuple(slice(*map(int, span)) for span in ends.clip(0, limits).T)

    window = around(path, shape)
    mask = np.zeros([span.stop - span.start for span in window], bool)
    path -= [span.start for span in window]
    for start, stop in zip(path, [*path[1:], path[-1]], strict=True):
        # Short pieces keep the work in proportion to a diagonal's length.
        pieces = int(min(np.abs(stop - start).max() // 128, 1000)) + 1
        knots = np.linspace(start, stop, pieces + 1)
        for piece in range(pieces):
            part, (dy, dx) = around(knots[piece : piece + 2], mask.shape), knots[1] - knots[0]
            y, x = (
                axis - origin for axis, origin in zip(np.ogrid[part], knots[piece], strict=True)
            )
            along = ((y * dy + x * dx) / (dy * dy + dx * dx + 1e-12)).clip(0, 1)
            mask[part] |= (y - along * dy) ** 2 + (x - along * dx) ** 2 <= radius**2
    return window, mask
