"""The pixels of a drawing that a brush has changed, apart from those that a codec has."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from imgsub.files.colour import Bytes
from imgsub.files.scribbles.backdrop import Drawing

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]

CORNERS = np.ones((3, 3), bool)
_FAINTEST = 14  # the least change that is a stroke, in 8-bit levels


@dataclass(frozen=True)
class Marks:
    """The pixels that differ from the backdrop, as rows."""

    where: Flags
    before: Floats
    change: Floats
    #: Compression or a palette has altered the colours.
    noisy: bool
    paletted: bool
    threshold: float
    #: How far a mark may stray from the line to its paint, as a share of its change.
    slack: float

    @classmethod
    def of(cls, drawing: Drawing) -> Self:
        painted, backdrop = (np.moveaxis(a, -1, 0) for a in (drawing.painted, drawing.backdrop))
        change = np.subtract(painted, backdrop, dtype=np.int16, order="C")
        size = _largest(change)
        is_copy = drawing.ground == "painted copy"
        # Brushes leave few changes of a level or two; codecs leave many.
        noisy = bool(np.count_nonzero(size) > min(1.15 * np.count_nonzero(size > 6), size.size / 2))
        palette = _palette(drawing.painted) if noisy and is_copy else None
        if palette is not None:
            change[:, _is_palette_error(drawing, palette, size > _FAINTEST)] //= 4
        threshold = float(_FAINTEST)
        if noisy:
            # JPEG blurs colour more than brightness; blurring both keeps them in proportion.
            change = ndimage.gaussian_filter(change, (0, 1, 1), truncate=2)
            size = _largest(change)
            some = size[::3, ::3]
            threshold += 3 * float(np.percentile(some[some <= max(some.min(), 2 * _FAINTEST)], 60))
        where = size > threshold
        if noisy and is_copy:
            backdrop = ndimage.gaussian_filter(backdrop, (0, 1, 1), truncate=2)
            # The photograph's own fine colour is lost too, which is no stroke.
            around = ndimage.uniform_filter(backdrop, (0, 11, 11))
            detail = np.subtract(backdrop[:, where], around[:, where], dtype=np.int16)
            where[where] = size[where] > threshold + 0.7 * np.ptp(detail, axis=0)
        before, change = (a[:, where].T.astype(np.float32) for a in (backdrop, change))
        slack = 0.08 if not noisy else 0.25 if is_copy else 0.12
        return cls(where, before, change, noisy, palette is not None, threshold, slack)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value a mark, as a picture."""
        picture = np.zeros(self.where.shape, values.dtype)
        picture[self.where] = values
        return picture

    def local_peak(self, values: NDArray[Any], radius: int) -> NDArray[Any]:
        """For each mark, the largest of `values` round it."""
        return ndimage.maximum_filter(self.spread(values), 2 * radius + 1)[self.where]

    def pieces(self, chosen: Flags) -> NDArray[Any]:
        """For each mark, the number of its connected piece of `chosen`; 0 for the others."""
        return ndimage.label(self.spread(chosen), CORNERS)[0][self.where]

    def fit(self, paint: Floats, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        """How much of the way to `paint` each mark went, and its error over the error allowed."""
        change, way = self.change[rows], paint - self.before[rows]
        cover = ((change * way).sum(-1) / (np.square(way).sum(-1) + 1e-3)).clip(0, 1)
        allowed = 4 + self.slack * np.linalg.norm(change, axis=-1)
        return cover, np.linalg.norm(change - cover[..., None] * way, axis=-1) / allowed


def _largest(change: NDArray[np.int16]) -> NDArray[Any]:
    size: NDArray[Any] = np.maximum(change.max(axis=0), -change.min(axis=0))
    return size


def colour_codes(colours: Bytes) -> NDArray[Any]:
    return colours @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _palette(painted: Bytes) -> Bytes | None:
    """The colours of a picture that has been reduced to a palette."""
    some = painted.reshape(-1, 3)[:: painted.size // 1_500_000 | 1]
    first = np.unique(colour_codes(some), return_index=True)[1]
    return some[first] if len(first) <= 256 else None


def _is_palette_error(drawing: Drawing, palette: Bytes, changed: Flags) -> Flags:
    """The changed pixels for which the palette has no much better colour: rare hues go far off."""
    from scipy.spatial import KDTree

    before = drawing.backdrop[changed].astype(np.float32)
    nearest = KDTree(palette).query(before)[0]
    errors = changed.copy()
    errors[changed] = np.linalg.norm(drawing.painted[changed] - before, axis=1) < 1.5 * nearest + 12
    return errors
