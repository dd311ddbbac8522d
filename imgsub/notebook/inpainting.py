"""The canvas for painting out what should be filled in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from imgsub.cuts.edges import Mask
from imgsub.files.picture import Picture
from imgsub.notebook.canvas import Canvas, Drawing
from imgsub.notebook.previews import coverage, one_picture, png
from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.inpaint import inpaint
from imgsub.runtime.checks import real_array

_COLOURS = {"paint": (255, 64, 129), "erase": (170, 170, 170)}
_TINT = 0.3


class InpaintCanvas(Canvas[Mask]):
    """Paint over parts of a picture, and see them filled. `mask` is True where it is painted.

    >>> canvas = InpaintCanvas([[10, 10, 10], [10, 99, 10]])
    >>> canvas.stroke([(1, 1)], "paint", radius=0)
    >>> canvas.result.tolist()
    [[10, 10, 10], [10, 10, 10]]
    """

    def __init__(
        self,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        dictionary: PatchDictionary | None = None,
    ) -> None:
        picture = one_picture("image", image)
        start = None if mask is None else real_array("mask", mask) != 0
        if start is not None and start.shape != (shape := picture.samples.shape[:2]):
            raise ValueError(f"mask has shape {start.shape}, but the picture needs {shape}")
        super().__init__(picture, _COLOURS)
        self._dictionary, self._result = dictionary, self._source.samples
        with self._showing_errors():
            self._move_to([Drawing(start)])
        if self.error:
            self._display(self._source)

    @property
    def result(self) -> NDArray[Any]:
        """A copy of the filled picture, in the input's dtype, shape and scale."""
        with self._up_to_date():
            return self._result.copy()

    def _solve(self, drawing: Drawing[Mask]) -> None:
        mask = np.zeros(self._shape, bool) if drawing.start is None else drawing.start.copy()
        for stroke in drawing.strokes:
            stroke.paint(mask, stroke.tool == "paint")
        if mask.all():
            raise ValueError("the whole picture is painted over; leave something to fill from")
        self._result = inpaint(self._source.samples, mask, dictionary=self._dictionary)
        self._mask, count = mask, np.count_nonzero(mask)
        self.status = (
            f"Filled {count:,} pixels ({count / mask.size:.1%})."
            if count
            else "Paint over what should go."
        )
        self._display(Picture.from_plane(self._result))
        shares = coverage(mask)
        layer = np.full((*shares.shape, 4), (*_COLOURS["paint"], 0), np.uint8)
        layer[..., 3] = _TINT * shares
        self._overlay = png(Image.fromarray(layer))
