"""Conversions from the ways files store colour to full-range grey or RGB with straight alpha."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

#: Whole numbers up to this are too dark to have been painted by eye: they are labels.
INVISIBLE = 32


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white, and of opaque alpha."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, np.rint(values))


def opacity_of(alpha: NDArray[Any]) -> NDArray[Any]:
    """Alpha from 0 to 1."""
    return np.asarray(np.nan_to_num(alpha / np.float32(full_scale(alpha.dtype))).clip(0, 1))


def to_bytes(samples: NDArray[Any]) -> Bytes:
    """Samples in 8 bits. Types other than 16-bit are in 0..1, or in 0..255 if they go above 1."""
    if samples.dtype == np.uint8:
        return samples
    values = np.nan_to_num(samples.astype(np.float32), copy=False)
    values *= 1 / 257 if samples.dtype == np.uint16 else 255 if values.max() <= 1 else 1
    return np.rint(values, out=values).clip(0, 255).astype(np.uint8)


def widen(samples: NDArray[Any], bits: int) -> NDArray[Any]:
    """Stretch samples of up to 16 bits over the range of uint8, or of uint16 above 8 bits."""
    dtype = np.dtype(np.uint8 if bits <= 8 else np.uint16)
    levels: NDArray[Any] = np.rint(np.linspace(0, full_scale(dtype), 2**bits)).astype(dtype)
    return np.take(levels, samples, mode="clip")


def cmyk_to_rgb(inks: NDArray[Any], icc: bytes | None) -> NDArray[Any]:
    """Convert (..., 4) inks to sRGB through their profile, or as ideal inks without one."""
    if icc and icc[16:20] == b"CMYK":
        import imagecodecs

        rgb = imagecodecs.cms_transform(
            np.ascontiguousarray(inks).reshape(-1, inks.shape[-2], 4),
            icc,
            imagecodecs.cms_profile("srgb"),
            colorspace="cmyk",
            outcolorspace="rgb",
        )
        return rgb.reshape(*inks.shape[:-1], 3)
    white = full_scale(inks.dtype)
    return _cast((white - inks[..., :3]) * (1 - inks[..., 3:] / np.float32(white)), inks.dtype)


def unpremultiply(planes: NDArray[Any]) -> None:
    """Divide the colours of (..., S) samples by their alpha, the last sample, in place."""
    opacity = planes[..., -1:] / np.float32(full_scale(planes.dtype))
    planes[..., :-1] = _cast(planes[..., :-1] / np.where(opacity > 0, opacity, 1), planes.dtype)


def _cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "f":
        values = np.rint(values).clip(0, full_scale(dtype))
    return values.astype(dtype)
