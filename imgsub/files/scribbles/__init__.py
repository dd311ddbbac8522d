"""Scribble files as people make them: label images, layers of strokes, painted photographs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imgsub.files.formats import read_picture
from imgsub.files.picture import Picture
from imgsub.files.scribbles.backdrop import find_backdrop
from imgsub.files.scribbles.labels import Scribbles, as_labels
from imgsub.files.spatial import spatial_pixels

__all__ = ["ScribbleFile", "Scribbles"]


@dataclass(frozen=True)
class ScribbleFile:
    """Scribbles as they were drawn."""

    path: Path
    drawn: Picture

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises OSError or ValueError, as `read_picture` does."""
        return cls(path, read_picture(path))

    def scribbles_for(self, photograph: Picture) -> Scribbles:
        """Raises ValueError if the file has another size or shows no clear strokes."""
        drawn = self.drawn
        shape, axes = drawn.samples.shape, photograph.axes[: drawn.samples.ndim]
        has_no_colours = "S" not in drawn.axes and "C" not in axes
        if has_no_colours and shape == photograph.samples.shape[: len(shape)]:
            drawn = drawn.with_axes(axes)
        pixels = spatial_pixels(drawn)
        _check_size(pixels.shape[:-1], spatial_pixels(photograph).shape[:-1])
        scribbles = as_labels(self.path, drawn, pixels, photograph)
        if scribbles is None:
            if pixels.ndim > 3 or pixels.shape[-1] not in (1, 3):
                raise ValueError(
                    "a stack of scribbles must hold label numbers, with 0 for unmarked"
                )
            from imgsub.files.scribbles.strokes import find_strokes  # with SciPy

            drawing = find_backdrop(drawn, photograph)
            labels, colours = find_strokes(drawing)
            scribbles = Scribbles(labels, dict(enumerate(colours, 1)), drawing.ground)
        if not scribbles.colours:
            raise ValueError(f"read as a {scribbles.kind}, it has no strokes that stand out")
        return scribbles


def _check_size(shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if shape != wanted:
        found, needed = ("×".join(map(str, each[::-1])) for each in (shape, wanted))
        turned = "; one of them is turned" if shape[::-1] == wanted else ""
        raise ValueError(f"its size is {found}, but the picture's is {needed}{turned}")
