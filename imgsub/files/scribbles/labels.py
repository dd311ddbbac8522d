"""Scribbles as numbers, and the files that hold them so: grey and indexed label images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import INVISIBLE, full_scale, is_whole, to_bytes
from imgsub.files.formats import format_of_content
from imgsub.files.hues import Colour, is_grey
from imgsub.files.picture import Picture
from imgsub.files.scribbles.indexed import read_indices
from imgsub.files.spatial import spatial_pixels

MAX_LABELS = 255
# People count labels from 1. The bright colours of stock palettes start at this index.
_STOCK = 9


@dataclass(frozen=True)
class Scribbles:
    """Marked pixels, with 0 for the rest."""

    labels: NDArray[Any]
    #: Every label in use, ascending, with its colour if it has one.
    colours: dict[int, Colour | None]
    #: How the file was understood, for the report.
    kind: str
    #: True if the labels are numbers that the user chose, so that their order means something.
    numbered: bool = False


def as_labels(
    path: Path, drawn: Picture, pixels: NDArray[Any], photograph: Picture
) -> Scribbles | None:
    """The file as a label image, or None if it is a drawing."""
    values = pixels[..., 0]
    is_opaque = drawn.alpha is None or drawn.alpha.min() == full_scale(drawn.alpha.dtype)
    is_one_channel = all(np.array_equal(values, pixels[..., k]) for k in range(1, pixels.shape[-1]))
    is_plain = is_opaque and is_one_channel and is_whole(values)
    is_dark = is_plain and values.max() <= INVISIBLE
    indices = None if is_dark and values.any() else read_indices(path, drawn)
    if indices is not None:
        indices = indices.reshape(values.shape)
        used, first = _first_places(indices)
        shown = to_bytes(pixels[np.unravel_index(first, values.shape)])
        palette = dict(zip(used, map(_colour, shown), strict=True))
        if _is_index_map(indices, palette):
            # Optimisers too put the paper first, but label images show 0 as black.
            numbered = is_opaque and not any(palette[0]) and min(used[1:], default=0) < _STOCK
            return Scribbles(indices, {n: palette[n] for n in used if n}, "label image", numbered)
    if not is_plain or _shows(values, spatial_pixels(photograph)[..., 0]):
        return None
    is_picture = values.dtype in (np.uint8, np.uint16)
    is_visible = is_picture and values.max() >= full_scale(values.dtype) // 4
    if is_dark and values.any() and format_of_content(path).lossy:
        raise ValueError("JPEG has altered its label numbers; save them as PNG")
    if values.min() < 0 or values.max() >= 2**31:
        raise ValueError(
            f"it holds values from {values.min()} to {values.max()}; "
            "labels are positive 32-bit numbers, with 0 for unmarked"
        )
    labels = values if is_picture else values.astype(np.int32)
    if not is_dark and (
        (is_visible and not _is_mostly_unmarked(labels)) or _blended(labels, limit=0.6)
    ):
        return None
    used = [n for n in _first_places(labels)[0] if n]
    if len(used) > MAX_LABELS:
        raise ValueError(f"it has {len(used)} labels, and the limit is {MAX_LABELS}")
    if is_visible:
        greys = to_bytes(np.array(used, labels.dtype))
        return Scribbles(labels, dict(zip(used, map(_colour, greys), strict=True)), "label image")
    return Scribbles(labels, dict.fromkeys(used), "label image", True)


def _colour(samples: NDArray[Any]) -> Colour:
    red, green, blue = np.broadcast_to(samples, 3).tolist()
    return red, green, blue


def _first_places(labels: NDArray[Any]) -> tuple[list[int], NDArray[Any]]:
    """The values in use, and a flat position of each."""
    flat = labels.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    used, first = np.unique(flat[starts], return_index=True)
    return used.tolist(), starts[first]


def _shows(values: NDArray[Any], photograph: NDArray[Any]) -> bool:
    """Whether these are the photograph's own values, as in a dim scan that was painted over."""
    lit = values != 0
    shared = np.count_nonzero(lit & (values == photograph))
    return bool(2 * shared > max(np.count_nonzero(lit), np.count_nonzero(photograph)))


def _is_mostly_unmarked(labels: NDArray[Any]) -> bool:
    counts = np.bincount(labels.ravel())
    return bool(counts.argmax() == 0)


def _is_index_map(indices: NDArray[Any], palette: dict[int, Colour]) -> bool:
    """Whether the indices are labels, and not an encoder's numbering of a drawing's colours."""
    if 0 not in palette:
        return False
    counts = np.bincount(indices.ravel())
    # Labels may fill most of a picture, as in a trimap, but white or nearly all of it is paper.
    is_paper = counts.max() > 0.85 * indices.size or min(palette[int(counts.argmax())]) > 240
    if counts.argmax() != 0 and (is_paper or any(palette[0])):
        return False
    if _blended(indices, limit=0.6):
        return False
    # Where a translucent stroke crosses itself, a deeper shade of it appears.
    shades = np.array([c for n, c in palette.items() if n and not is_grey(c)], float).reshape(-1, 3)
    shades -= palette[0]
    shades /= np.linalg.norm(shades, axis=1, keepdims=True).clip(1)
    return not (np.triu(shades @ shades.T, 1) > 0.999).any() or not _blended(indices, limit=0)


def _blended(labels: NDArray[Any], *, limit: float) -> bool:
    """Whether some value has over `limit` of its pixels next to another, as soft edges have."""
    marked = labels != 0
    touching = np.zeros_like(marked)
    for axis in (-2, -1):
        values, lit, found = (np.moveaxis(a, axis, 0) for a in (labels, marked, touching))
        differ = (values[1:] != values[:-1]) & lit[1:] & lit[:-1]
        found[1:] |= differ
        found[:-1] |= differ
    used, counts = np.unique(labels[marked], return_counts=True)
    edges, edge_counts = np.unique(labels[touching], return_counts=True)
    return bool((edge_counts > limit * counts[np.searchsorted(used, edges)]).any())
