"""Regions and hints drawn over a picture, for checking by eye."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.masks import grown, on_borders

_TINT, _DIMMED = 0.25, 0.5
_BOX_COLOUR = (255, 220, 0)


def draw_overlay(
    image: NDArray[np.uint8],
    labels: NDArray[Any],
    colours: Mapping[int, tuple[int, int, int]],
    *,
    background: int | None = None,
    scribbles: NDArray[Any] | None = None,
    box: tuple[int, int, int, int] | None = None,
) -> NDArray[np.uint8]:
    """An RGB copy of a (y, x, 1 or 3) image with each region tinted and outlined in its colour.

    The `background` label is dimmed instead. Outlines lie inside their regions.
    """
    shown = np.array(np.broadcast_to(image, (*labels.shape, 3)))
    width = 1 + max(labels.shape) // 1000
    edges = grown(on_borders(labels), width - 1)
    levels = np.arange(256)[:, None]
    for label in {*colours, background} - {None}:
        region = labels == label
        if label is None or label == background:
            table = np.tile(levels * _DIMMED, 3)
        else:
            table = levels * (1 - _TINT) + np.multiply(colours[label], _TINT)
        for channel, curve in enumerate(np.rint(table).astype(np.uint8).T):
            np.copyto(shown[..., channel], curve[shown[..., channel]], where=region)
        if label is not None and label != background:
            shown[region & edges] = colours[label]
    if box is not None:
        x0, y0, x1, y1 = (max(end, 0) for end in box)
        frame = shown[y0:y1, x0:x1]
        frame[:width] = frame[-width:] = frame[:, :width] = frame[:, -width:] = _BOX_COLOUR
    if scribbles is not None:
        for label, colour in colours.items():
            shown[scribbles == label] = colour
    return shown
