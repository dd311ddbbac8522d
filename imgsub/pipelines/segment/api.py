"""`segment`: from the hints given to the method that uses them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.pipelines.segment.classes import label_volume, split_classes
from imgsub.pipelines.segment.segmenter import Segmenter
from imgsub.runtime.checks import one_of, real_array
from imgsub.runtime.progress import Progress, ignore


def segment(
    image: ArrayLike,
    *,
    box: ArrayLike | None = None,
    scribbles: ArrayLike | None = None,
    classes: int | None = None,
    features: Literal["colour", "texture"] = "colour",
    smoothness: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    spacing: Sequence[float] | None = None,
    progress: Progress = ignore,
) -> NDArray[Any]:
    """Integer labels: 1 for the object and 0 for the rest, or the scribbles' own numbers.

    With no hints it looks for the main object. NaN is background.

    Args:
        image: Grey or colour, of any dtype and range; a volume needs `classes` or `scribbles`.
        box: ``(x0, y0, x1, y1)`` round the object, ends exclusive.
        scribbles: A number for each marked pixel, which keeps it, and 0 elsewhere. If only one
            number is marked, it is the object and the rest gets 0; but with a box, 2 is background.
        classes: Instead of hints, split into this many classes, from 0 (dark) upwards.
        features: "texture" tells regions apart by their patterns, even where their colours agree.
            It takes a 2-D picture and scribbles of 2 to 32 numbers, and no box.
        smoothness: Scales the cost of borders; larger gives simpler outlines.
        channel_axis: "auto" takes a last axis of up to 4 for colour.
        spacing: The voxel size along each spatial axis, for classes and volumes.
        progress: Called with the fraction done.

    >>> picture = np.zeros((30, 40))
    >>> picture[8:20, 10:30] = 1
    >>> bool((segment(picture) == picture).all())
    True
    """
    planes = channels_first(real_array("image", image), channel_axis)
    if planes.ndim > 4:
        raise ValueError(f"image has shape {np.shape(image)}; give one picture or one volume")
    one_of("features", features, ["colour", "texture"])
    if features == "texture":
        if scribbles is None or box is not None or classes is not None:
            raise ValueError(
                'features="texture" needs scribbles, and takes neither box nor classes'
            )
        if planes.ndim > 3:
            raise ValueError(f"image has shape {np.shape(image)}; texture needs a 2-D picture")
        from imgsub.pipelines.segment.texture import label_textures  # colour needs no coders

        return label_textures(planes, scribbles, smoothness, progress)
    options: dict[str, Any] = {"smoothness": smoothness, "spacing": spacing, "progress": progress}
    if classes is not None:
        if box is not None or scribbles is not None:
            raise ValueError("classes takes no hints; leave out box and scribbles, or classes")
        return split_classes(np.moveaxis(planes, -3, 0), classes, **options)
    if planes.ndim == 4 and scribbles is not None and box is None:
        return label_volume(np.moveaxis(planes, -3, 0), scribbles, **options)
    labels = Segmenter(
        image, box=box, scribbles=scribbles, smoothness=smoothness, channel_axis=channel_axis
    ).labels
    progress(1.0)
    return labels
