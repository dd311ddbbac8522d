"""Mask files as people make them: white on black, strokes on transparency, or an erased copy."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import INVISIBLE, is_whole, to_bytes
from imgsub.files.formats import format_of_content, naming_damage, read_picture
from imgsub.files.missing import Mask, erased
from imgsub.files.picture import Picture, check_size

# Formats that hold masks well enough, though not pictures with their depth and metadata.
_MASK_ONLY_FORMATS = ("GIF", "PPM", "TGA", "AVIF", "JPEG2000", "PCX", "QOI")


@dataclass(frozen=True)
class MaskFile:
    """A mask as it was drawn."""

    drawn: Picture
    lossy: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises OSError or ValueError, as `read_picture` does."""
        try:
            format = format_of_content(path)
        except ValueError:
            if (drawn := _read_with_pillow(path)) is None:
                raise
            return cls(drawn, False)
        return cls(read_picture(path), format.lossy)

    def mask_for(self, picture: Picture) -> Mask:
        """Raises ValueError, naming both sizes, unless the mask fits a plane or all of them."""
        drawn = self.drawn
        if drawn.samples.shape == picture.samples.shape and "S" not in picture.axes:
            drawn = drawn.with_axes(picture.axes)
        shape = fitted_shape(drawn.planes.shape[:-1], picture)
        brightness = _brightness(drawn)
        if drawn.alpha is None:
            return self._bright(brightness).reshape(shape)
        alpha = np.nan_to_num(drawn.alpha)
        # A quarter, because a translucent stroke is several times denser where it crosses itself.
        painted: Mask = alpha > alpha.max() / 4
        if painted.all():
            return self._bright(brightness).reshape(shape)
        if painted.mean() > 0.5:
            if _is_copy(drawn, picture, painted):
                return erased(alpha).reshape(shape)
            strokes = self._bright(brightness * painted)
            if 0 < 2 * strokes.sum() < painted.sum():  # on black paper with a transparent margin
                return strokes.reshape(shape)
        return painted.reshape(shape)

    def _bright(self, brightness: NDArray[Any]) -> Mask:
        peak, dtype = brightness.max(), self.drawn.samples.dtype
        may_be_labels = peak <= INVISIBLE or (dtype.kind in "iu" and dtype.itemsize > 2)
        if may_be_labels and not self.lossy and is_whole(brightness):
            return np.asarray(brightness > 0)
        floor = INVISIBLE if self.lossy else 0  # a blank JPEG can hold faint noise
        return np.asarray(brightness > max(peak / 2, floor))


def looks_inverted(mask: Mask) -> bool:
    """Whether most is missing, and the rest forms strokes or blobs, not scattered samples."""
    known = ~mask
    count = np.count_nonzero(known)
    pairs = np.count_nonzero(known[..., 1:] & known[..., :-1])
    pairs += np.count_nonzero(known[..., 1:, :] & known[..., :-1, :])
    return bool(count < 0.4 * mask.size and pairs > 0.9 * count)


def inversion_warnings(mask: Mask) -> list[str]:
    """One line if the mask `looks_inverted`."""
    line = f"the mask looks inverted: it marks {mask.mean():.0%} as missing"
    return [f"{line}; paint what is to be filled white, on black"] * looks_inverted(mask)


def _brightness(drawn: Picture) -> NDArray[Any]:
    """The strongest channel, so that pure blue is as bright as white. NaN is brightest."""
    pixels = drawn.pixels
    if pixels.dtype.kind != "u":
        pixels = np.abs(pixels, dtype=float if pixels.dtype.kind != "f" else None)
        finite = np.isfinite(pixels)
        pixels = np.where(finite, pixels, pixels.max(initial=0, where=finite) or 1)
    # `max` is slow along a short axis.
    return reduce(np.maximum, np.moveaxis(pixels, -1, 0)) if drawn.channel_axis else pixels


def _is_copy(drawn: Picture, picture: Picture, painted: Mask) -> bool:
    """Whether the opaque part shows the picture itself, from which parts were erased."""
    if drawn.planes.shape[:-1] != picture.planes.shape[:-1]:
        return False
    places = np.flatnonzero(painted)
    at = np.unravel_index(places[:: len(places) // 10_000 + 1], painted.shape)
    shown, own = (to_bytes(each.planes[at][:, 0]).astype(float) for each in (drawn, picture))
    return bool(shown.std() > 4 and np.mean(np.abs(shown - own) <= 8) > 0.9)


def fitted_shape(shape: tuple[int, ...], picture: Picture) -> tuple[int, ...]:
    """`shape` with axes of length 1 where the mask serves all of the picture's planes."""
    wanted = picture.planes.shape[:-1]
    letters = [axis for axis in picture.axes if axis not in "YXS"]
    shared_by_channels = [1 if a == "C" else n for a, n in zip(letters, wanted, strict=False)]
    for planes in (wanted[:-2], shared_by_channels, [1] * len(letters)):
        if _size(shape) == _size(fitted := (*planes, *wanted[-2:])):
            return fitted
    turned = "; one of them is turned" if shape[:-3:-1] == wanted[-2:] != shape[-2:] else ""
    raise ValueError(f"the mask is {_size(shape)}, but the picture is {_size(wanted)}{turned}")


def _size(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, [*shape[:-3:-1], *(n for n in shape[-3::-1] if n > 1)]))


def _read_with_pillow(path: Path) -> Picture | None:
    from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

    with naming_damage("mask"):
        try:
            image = Image.open(path, formats=_MASK_ONLY_FORMATS)
        except UnidentifiedImageError:
            return None
        with image:
            check_size((getattr(image, "n_frames", 1), *image.size), "QXY")
            mode = "F" if image.mode.startswith(("I", "F")) else "RGBA"
            frames = [
                np.asarray(ImageOps.exif_transpose(frame).convert(mode))
                for frame in ImageSequence.Iterator(image)
            ]
    return Picture(np.stack(frames), "QYXS"[: 1 + frames[0].ndim])
