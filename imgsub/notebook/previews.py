"""Small 8-bit copies of pictures of any size and type, which is all that a browser gets."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from imgsub.files.arrays import as_picture
from imgsub.files.picture import Picture
from imgsub.files.shades import shown_range, stretched
from imgsub.files.spatial import hidden_pixels
from imgsub.runtime.threads import blocks, for_each

Range = tuple[float, float]

LONGEST_SIDE = 1200
# Whole numbers up to this would all look black: they are labels.
_MOST_LABELS = 32
_SAMPLE_SIDE = 512


def one_picture(name: str, image: ArrayLike) -> Picture:
    """`image` as one grey or colour plane, with NaN for what a masked array hides."""
    if isinstance(image, str | os.PathLike):
        raise ValueError(f"{name} is a file's name; pass imgsub.read_image({str(image)!r})")
    picture = as_picture(name, image)
    if leading := picture.planes.shape[:-3]:
        raise ValueError(
            f"{name} has shape {picture.samples.shape}, which is a stack; pick one plane, with an "
            f"index such as {[length // 2 for length in leading]}"
        )
    return picture


def ranges(pictures: Sequence[Picture], stretch: bool = False) -> list[Range]:
    """For each picture, the values that become black and white.

    Unless `stretch`, 8 bits stay as they are, and deeper pictures of one dtype share a range.
    """
    own = [_range_of(picture.pixels, stretch) for picture in pictures]
    dtypes = [picture.samples.dtype for picture in pictures]

    def shared(dtype: np.dtype[Any]) -> Range:
        ends = np.array([span for span, other in zip(own, dtypes, strict=True) if other == dtype])
        return ends.min(), ends.max()

    pairs = zip(own, dtypes, strict=True)
    return [span if stretch or dtype == np.uint8 else shared(dtype) for span, dtype in pairs]


def _range_of(pixels: NDArray[Any], stretch: bool) -> Range:
    if pixels.dtype.kind != "f":
        if pixels.ndim == 2 and pixels.min() >= 0 and pixels.max() <= _MOST_LABELS:
            return 0, max(int(pixels.max()), 1)
        if pixels.dtype == np.uint8 and not stretch:
            return 0, 255
    rows, columns = (length // _SAMPLE_SIDE | 1 for length in pixels.shape[:2])
    return shown_range(pixels[::rows, ::columns].astype(float))


def preview(picture: Picture, shown: Range, longest: int = LONGEST_SIDE) -> Image.Image:
    """The picture in 8 bits, at most `longest` pixels a side. NaN is transparent."""
    planes = picture.planes
    if planes.dtype != np.uint8 or shown != (0, 255):
        planes = _in_bytes(picture, shown)
    return shrunk(Image.fromarray(planes[..., 0] if planes.shape[-1] == 1 else planes), longest)


def _in_bytes(picture: Picture, shown: Range) -> NDArray[np.uint8]:
    planes, colours = picture.planes, 3 if picture.channel_axis else 1
    result = np.empty((*planes.shape[:2], colours + 1), np.uint8)
    opaque = 255.0
    if picture.alpha is not None and planes.dtype != np.uint8:
        opaque = float(np.nan_to_num(picture.alpha).max()) or 1  # deep types have no fixed scale

    def convert(rows: slice) -> None:
        band = Picture.from_plane(planes[rows])
        levels = stretched(np.atleast_3d(band.pixels).astype(float), *shown)
        result[rows, :, :-1] = np.fmax(levels, 0)  # which drops NaN
        alpha = 255 if band.alpha is None else stretched(band.alpha.astype(float), 0, opaque)
        result[rows, :, -1] = np.where(hidden_pixels(band), 0, alpha)

    for_each(convert, blocks(len(planes), max(1, 2**16 // planes[0].size)))
    return result[..., :-1] if result[..., -1].all() and picture.alpha is None else result


def shrunk(image: Image.Image, longest: int = LONGEST_SIDE) -> Image.Image:
    """`image`, averaged down to at most `longest` pixels a side."""
    scale = min(longest / max(image.size), 1)
    width, height = (max(round(side * scale), 1) for side in image.size)
    return image.resize((width, height), Image.Resampling.BOX)


def coverage(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """How much of each pixel of a preview `mask` covers, from 0 to 255."""
    return np.asarray(shrunk(Image.fromarray(mask * np.uint8(255))))


def png(image: Image.Image) -> bytes:
    """Lossless, since compression would pass for noise, or for denoising."""
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
