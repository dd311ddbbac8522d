"""Regions of like intensity in pictures and volumes, found unaided or from strokes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.pipelines.segment.classes.cuts import MAX_CLASSES, NO_DATA, Classes, Marks, cut_classes
from imgsub.pipelines.segment.classes.models import find_models, marked_models
from imgsub.pipelines.segment.classes.nearness import share_out
from imgsub.pipelines.segment.classes.windows import Points, Volume
from imgsub.pipelines.segment.hints import checked_scribbles
from imgsub.runtime.checks import non_negative, real_array, whole_number
from imgsub.runtime.progress import Progress, ignore, stages

_MOST_LABELS = 255
_STROKE_SAMPLE = 4096


def split_classes(
    planes: ArrayLike,
    count: int,
    *,
    smoothness: float = 1.0,
    spacing: Sequence[float] | None = None,
    progress: Progress = ignore,
) -> Classes:
    """Labels from 0 (darkest) to ``count − 1``, as uint8; NaN and no-data markers get 0.

    Args:
        planes: (channel, y, x) or (channel, z, y, x), of any real type and range.
        count: From 2 to 32. With fewer distinct values than that, the last labels stay unused.
        smoothness: A factor on the cost of boundaries, which is set from the noise.
        spacing: The size of a voxel along each axis.
        progress: Called with the fraction done.

    >>> split_classes([[[7, 7, 90, 91], [30, 31, 90, np.nan]]], 3).tolist()
    [[0, 0, 2, 2], [1, 1, 2, 0]]
    """
    volume, shape = _volume(planes, spacing)
    smoothness = non_negative("smoothness", smoothness)
    if whole_number("classes", count, 2) > MAX_CLASSES:
        raise ValueError(f"classes must be at most {MAX_CLASSES}, not {count}")
    classes, means = cut_classes(volume, find_models(volume, int(count)), smoothness, progress)
    return _renamed(classes, means.sum(axis=1).argsort().argsort().astype(np.uint8)).reshape(shape)


def label_volume(
    planes: ArrayLike,
    scribbles: ArrayLike,
    *,
    smoothness: float = 1.0,
    spacing: Sequence[float] | None = None,
    progress: Progress = ignore,
) -> NDArray[np.unsignedinteger[Any]]:
    """Spread the numbers in `scribbles` (0 is unmarked) by intensity, as in `split_classes`.

    Marked voxels keep their number, and unmarked ones without data get 0. A number may be drawn
    across up to three distinct intensities. Numbers of like intensity share it out by connection
    and distance to their strokes. There may be 255 numbers, on 32 intensities.

    >>> label_volume([[[9, 9, 0, 0, 9, 9]]], [[4, 0, 1, 0, 0, 7]]).tolist()
    [[4, 4, 1, 1, 7, 7]]
    """
    volume, shape = _volume(planes, spacing)
    smoothness = non_negative("smoothness", smoothness)
    marks = checked_scribbles(scribbles, shape).reshape(volume.planes.shape[1:])
    numbers, strokes = _strokes(marks)
    models, owners = marked_models(volume, strokes)
    if len(models.means) > MAX_CLASSES:
        raise ValueError(
            f"scribbles marks {len(models.means)} distinct intensities; use at most {MAX_CLASSES}"
        )
    # Strokes that lie wholly on no-data own no class, and restrict none.
    bits = (owners | ~owners.any(axis=1, keepdims=True)) << np.arange(len(models.means))
    allowed = Marks(marks, numbers, bits.sum(axis=1).astype(np.uint32))
    cutting, sharing = stages(progress, [4, 1])
    classes, _ = cut_classes(volume, models, smoothness, cutting, allowed)
    labels = _renamed(classes, numbers[owners.argmax(axis=0)])
    for index in np.flatnonzero(owners.sum(axis=0) > 1).tolist():
        share_out(classes == index, marks, numbers[owners[:, index]], volume.spacing, labels)
        sharing((index + 1) / len(models.means))
    np.copyto(labels, marks, "unsafe", where=marks != 0)
    progress(1.0)
    return labels.reshape(shape)


def _volume(planes: ArrayLike, spacing: Sequence[float] | None) -> tuple[Volume, tuple[int, ...]]:
    """The checked planes, as a picture if they are one voxel thick, and the shape of the labels."""
    array = real_array("planes", planes)
    if array.ndim not in (3, 4) or not array.size:
        raise ValueError(
            f"planes has shape {array.shape}, but needs to be (channel, y, x) or "
            "(channel, z, y, x), with no empty axis"
        )
    shape = array.shape[1:]
    sizes = np.ones(len(shape)) if spacing is None else real_array("spacing", spacing).astype(float)
    if sizes.shape != (len(shape),) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"spacing must be {len(shape)} positive sizes, one an axis, not {spacing}")
    if len(shape) == 3 and 1 in shape:
        array, sizes = array.squeeze(1 + shape.index(1)), np.delete(sizes, shape.index(1))
    return Volume.of(array, sizes), shape


def _strokes(scribbles: NDArray[Any]) -> tuple[NDArray[Any], list[Points]]:
    """The numbers that are drawn, and a sample of each one's voxels."""
    flat = np.flatnonzero(scribbles)
    drawn = scribbles.flat[flat]
    numbers = np.unique(drawn)
    if not 2 <= len(numbers) <= _MOST_LABELS:
        raise ValueError(
            f"scribbles holds {len(numbers)} labels besides 0; mark from 2 to {_MOST_LABELS} "
            "regions, the background among them, each with its own number"
        )
    strokes = []
    for number in numbers:
        own = flat[drawn == number]
        sample = own[:: len(own) // _STROKE_SAMPLE + 1]
        strokes.append(np.array(np.unravel_index(sample, scribbles.shape)))
    return numbers, strokes


def _renamed(classes: Classes, names: NDArray[Any]) -> NDArray[Any]:
    table = np.zeros(NO_DATA + 1, names.dtype)
    table[: len(names)] = names
    return table[classes]
