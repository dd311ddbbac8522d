"""`inpaint`: arrays of any type and layout in, the same out."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.denoise import denoise
from imgsub.pipelines.denoise.dictionary import atoms_of
from imgsub.pipelines.inpaint.channels import check_something_is_known, fill_order
from imgsub.pipelines.inpaint.picture import fill_whole
from imgsub.pipelines.layout import ChannelAxis, Layout, channels_first
from imgsub.runtime.checks import non_negative, real_array
from imgsub.runtime.progress import Progress, ignore, stages
from imgsub.runtime.threads import serial_blas


def inpaint(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    sigma: float | None = None,
    dictionary: PatchDictionary | None = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Fill in the missing pixels of a grey or colour image, or of each plane of a stack.

    The result has the input's dtype, shape and scale. Without `sigma`, known pixels come back bit
    for bit. What lay in the missing ones has no effect. A Dask array gives a lazy Dask array.

    Args:
        mask: Nonzero where pixels are missing; shaped like a plane, like the image without its
            channels, or like the image. NaN and a masked array's own mask are missing too.
        sigma: The deviation of white noise in the image's units, to remove that as well.
        dictionary: Atoms from `learn` for the first estimate, in place of the image's own.
        channel_axis: With "auto", a last axis of length 4 or less is colour. None means grey.
        progress: Called with the fraction done.

    >>> import numpy as np
    >>> inpaint([[10, 10, 10], [10, 99, 10]], [[0, 0, 0], [0, 1, 0]]).tolist()
    [[10, 10, 10], [10, 10, 10]]
    """
    noise = 0.0 if sigma is None else non_negative("sigma", sigma)
    atoms = None if dictionary is None else atoms_of(dictionary)
    result = real_array("image", image).copy()
    planes = channels_first(result, channel_axis)
    missing = _missing(image, result, mask, channel_axis)
    jobs = []
    for place in np.ndindex(planes.shape[:-3]):
        check_something_is_known(missing[place], place)
        jobs += [(planes[place][group], gaps) for group, gaps in fill_order(missing[place])]
    progress = progress or ignore
    *fillings, cleaning = stages(progress, [1] * len(jobs) + [len(jobs) if noise else 0])
    with serial_blas():
        for (picture, gaps), report in zip(jobs, fillings, strict=True):
            fill_whole(picture, gaps, noise, atoms, report)
    if noise:
        result = denoise(result, sigma=noise, channel_axis=channel_axis, progress=cleaning)
    progress(1.0)
    return result


def _missing(
    image: ArrayLike, pixels: NDArray[Any], mask: ArrayLike | None, channel_axis: ChannelAxis
) -> Mask:
    """As (..., channel, y, x)."""
    layout, missing = Layout.of(pixels.shape, channel_axis), np.zeros((), bool)
    if mask is not None:
        given = real_array("mask", mask)
        missing = given[mask_index(given.shape, layout)] != 0
    elif not isinstance(image, np.ma.MaskedArray):
        check_can_mark_gaps(pixels.dtype)
    if isinstance(image, np.ma.MaskedArray):
        missing = missing | np.ma.getmaskarray(image)
    if pixels.dtype.kind == "f" and math.isnan(pixels.min()):
        missing = missing | np.isnan(pixels)
    return channels_first(np.broadcast_to(missing, pixels.shape), channel_axis)


def mask_index(shape: tuple[int, ...], layout: Layout) -> tuple[slice | None, ...]:
    """The index that gives a mask of `shape` the image's axes, so that it broadcasts."""
    every, plane = range(len(layout.shape)), [layout.y, layout.x]
    for axes in (every, plane, layout.leading + plane):
        if shape == (wanted := tuple(layout.shape[axis] for axis in axes)):
            return tuple(slice(None) if axis in axes else None for axis in every)
    raise ValueError(
        f"mask has shape {shape}, but the image of shape {layout.shape} needs {wanted}"
    )


def check_can_mark_gaps(dtype: np.dtype[Any]) -> None:
    """Refuse the type of an image that comes without a mask, unless it has NaN."""
    if dtype.kind != "f":
        raise ValueError(f"give a mask: an image of {dtype} cannot mark its gaps with NaN")
