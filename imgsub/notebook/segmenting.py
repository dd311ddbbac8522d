"""The canvas for boxes and strokes that select an object."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from imgsub.cuts.edges import Mask
from imgsub.files.derived import apply_own_alpha
from imgsub.files.spatial import hidden_pixels, spatial_pixels
from imgsub.notebook.canvas import Canvas, Drawing, Gesture
from imgsub.notebook.previews import coverage, one_picture, png
from imgsub.pipelines.masks import on_borders
from imgsub.pipelines.segment import Segmenter, cut_out
from imgsub.runtime.checks import finite_floats, non_negative

Corners = tuple[int, ...]

_COLOURS = {"box": (255, 220, 0), "object": (0, 230, 118), "background": (41, 121, 255)}
_SCRIBBLES = {"object": 1, "background": 2}
_DIMMING, _OUTLINE = 0.6, (255, 255, 255, 255)


class SegmentCanvas(Canvas[Corners]):
    """Draw a box or strokes on a picture, and see the cut. `mask` is True on the object.

    >>> picture = np.zeros((40, 60))
    >>> picture[10:30, 5:25] = picture[10:30, 35:55] = 1
    >>> canvas = SegmentCanvas(picture, box=(2, 5, 58, 35))
    >>> canvas.stroke([(40, 15), (50, 25)], "background")
    >>> int(canvas.mask.sum())
    400
    """

    def __init__(
        self, image: ArrayLike, *, box: ArrayLike | None = None, smoothness: float = 1.0
    ) -> None:
        self._smoothness = non_negative("smoothness", smoothness)
        super().__init__(one_picture("image", image), _COLOURS)
        self._pixels, self._hidden = spatial_pixels(self._source), hidden_pixels(self._source)
        if self._hidden.any():
            self._pixels = np.where(self._hidden[..., None], np.float32("nan"), self._pixels)
        self._kept: tuple[Drawing[Corners], Segmenter] | None = None
        self._display(self._source)
        self._move_to(self._history)
        if box is not None:
            with self._showing_errors():
                self.set_box(box)

    @property
    def box(self) -> Corners | None:
        """``(x0, y0, x1, y1)``, ends exclusive, if there is a box."""
        with self._up_to_date():
            return self._history[-1].start

    @property
    def scribbles(self) -> NDArray[np.uint8]:
        """The strokes as `segment` takes them: 1 on the object, 2 on the background, else 0."""
        with self._up_to_date():
            return self._scribbles_of(self._history[-1])

    def set_box(self, box: ArrayLike) -> None:
        """Replace the box, and keep the strokes."""
        corners = tuple(round(corner) for corner in finite_floats("box", box).ravel().tolist())
        with self._up_to_date():
            self._move_to([*self._history, Drawing(corners, self._history[-1].strokes)])

    def cut_out(self) -> NDArray[Any]:
        """The object with soft edges, in the picture's dtype, with alpha last."""
        samples = cut_out(spatial_pixels(self._source), self.mask, channel_axis=-1)
        apply_own_alpha(samples, self._source)
        return samples

    def _act(self, tool: str, gestures: list[Gesture]) -> None:
        if tool != "box":
            super()._act(tool, gestures)
            return
        for gesture in gestures:
            corners = np.rint(np.sort(gesture["points"], axis=0))[[0, -1]]
            if (corners[0] == corners[1]).any():
                self.error = "the box is empty; drag from one corner to the opposite one"
            else:
                with self._showing_errors():
                    self.set_box(corners)

    def _solve(self, drawing: Drawing[Corners]) -> None:
        scribbles = self._scribbles_of(drawing)
        has_object = drawing.start is not None or (scribbles == 1).any()
        if drawing.start is not None:
            mask = self._refined(drawing) == 1
        elif has_object:
            # Strokes alone are all that the colour models have, so each one refits them.
            mask = self._segmenter(scribbles=scribbles).labels == 1
        else:
            mask = np.zeros(self._shape, bool)
            if scribbles.any():
                self.error = "only background is marked; draw on the object too, or box it"
        self._mask = mask & ~self._hidden
        count = np.count_nonzero(self._mask)
        self.status = (
            f"The object has {count:,} pixels ({count / mask.size:.1%})."
            if has_object
            else "Drag a box round the object, or draw on it."
        )
        self._overlay = png(_layer(self._mask if has_object else ~mask, scribbles, drawing.start))

    def _refined(self, drawing: Drawing[Corners]) -> NDArray[Any]:
        """The cut of a box, which goes on from the last one if strokes were only added."""
        kept, self._kept = self._kept, None  # an interruption leaves a segmenter half updated
        if kept and kept[0].start == drawing.start and _begins(drawing.strokes, kept[0].strokes):
            done, segmenter = len(kept[0].strokes), kept[1]
        else:
            done, segmenter = 0, self._segmenter(box=drawing.start)
        for tool, points, radius in drawing.strokes[done:]:
            segmenter.stroke(points, int(tool == "object"), radius=radius)
        self._kept = drawing, segmenter
        return segmenter.labels

    def _segmenter(self, **hints: Any) -> Segmenter:
        return Segmenter(self._pixels, smoothness=self._smoothness, channel_axis=-1, **hints)

    def _scribbles_of(self, drawing: Drawing[Corners]) -> NDArray[np.uint8]:
        scribbles = np.zeros(self._shape, np.uint8)
        for stroke in drawing.strokes:
            stroke.paint(scribbles, _SCRIBBLES[stroke.tool])
        return scribbles


def _begins(items: tuple[object, ...], first: tuple[object, ...]) -> bool:
    return len(first) <= len(items) and all(a is b for a, b in zip(items, first, strict=False))


def _layer(bright: Mask, scribbles: NDArray[np.uint8], box: Corners | None) -> Image.Image:
    """RGBA at the preview's size, which dims all but `bright` and shows the hints."""
    shares = coverage(bright)
    layer = np.zeros((*shares.shape, 4), np.uint8)
    layer[..., 3] = _DIMMING * (255 - shares)
    layer[on_borders(shares > 127)] = _OUTLINE
    for tool, number in _SCRIBBLES.items():
        layer[coverage(scribbles == number) > 0] = *_COLOURS[tool], 255
    image = Image.fromarray(layer)
    if box is not None:
        scale = np.divide(image.size, bright.shape[::-1])
        first, last = (np.reshape(box, (2, 2)) * scale).clip(0, np.subtract(image.size, 1))
        width = max(image.size) // 400 + 1
        ImageDraw.Draw(image).rectangle([*first, *last], outline=_COLOURS["box"], width=width)
    return image
