"""A segmentation that follows further strokes."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import Box, Mask, whole
from imgsub.pipelines.boxes import area, bounds, overlap, shifted, widened
from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.pipelines.segment.hints import FREE, Bytes, brush, read_hints
from imgsub.pipelines.segment.scene import Scene
from imgsub.runtime.checks import non_negative, real_array, whole_number
from imgsub.runtime.threads import serial_blas

# Objects that fill less of the window than this, with a margin, are solved again close up.
_SMALL = 0.2


class Segmenter:
    """`segment`, with its colour models and flow kept so that a stroke takes effect at once.

    The picture is borrowed, not copied.

    >>> picture = np.zeros((40, 60))
    >>> picture[10:30, 5:25] = picture[10:30, 35:55] = 1
    >>> segmenter = Segmenter(picture, box=(2, 5, 58, 35))
    >>> int(segmenter.labels.sum()), int(segmenter.stroke([(40, 15), (50, 25)], 0).sum())
    (800, 400)
    """

    def __init__(
        self,
        image: ArrayLike,
        *,
        box: ArrayLike | None = None,
        scribbles: ArrayLike | None = None,
        smoothness: float = 1.0,
        channel_axis: ChannelAxis = "auto",
    ) -> None:
        self._planes = channels_first(real_array("image", image), channel_axis)
        if self._planes.ndim > 3:
            raise ValueError(
                f"image has shape {np.shape(image)}, which is a volume or a stack; segment one "
                "picture at a time, or give segment either classes or scribbles alone"
            )
        self._smoothness = non_negative("smoothness", smoothness)
        self._first_hints = read_hints(self._planes.shape[1:], box, scribbles)
        self._strokes: list[tuple[Box, Mask, int]] = []
        self._is_unaided = box is None and scribbles is None
        # For each count of strokes at which all was solved afresh, the object until then, as bits.
        self._solved_at: dict[int, Bytes | None] = {0: None}
        self._replay()

    @property
    def labels(self) -> NDArray[np.unsignedinteger[Any]]:
        """A copy of the current labels."""
        return self._labels.copy()

    def stroke(self, points: ArrayLike, label: int, *, radius: float = 3) -> NDArray[Any]:
        """Brush `label` along a line through (x, y) `points`, and return the new labels.

        `label` is a number that the result uses, 0 included, or a new one for a further region.
        """
        return self._add(*brush(points, radius, self._labels.shape), label)

    def mark(self, mask: ArrayLike, label: int) -> NDArray[Any]:
        """Like `stroke`, for the pixels where `mask` is nonzero."""
        marked = real_array("mask", mask).astype(bool, copy=False)
        if marked.shape != self._labels.shape:
            raise ValueError(f"mask has shape {marked.shape}, but labels {self._labels.shape}")
        window = bounds(marked)
        return self._add(window, marked[window].copy(), label)

    def undo(self) -> NDArray[Any]:
        """Take back the last stroke, if there is one. This solves afresh."""
        if self._strokes:
            self._strokes.pop()
            self._replay()
        return self.labels

    def _add(self, window: Box, mask: Mask, label: int) -> NDArray[Any]:
        stroke = window, mask, whole_number("label", label, 0)
        if not self._apply(*stroke):
            kept = np.packbits(self._labels == 1) if self._is_unaided else None
            self._solve(kept)
            self._solved_at[len(self._strokes) + 1] = kept
        self._strokes.append(stroke)
        return self.labels

    def _replay(self) -> None:
        self._hints = deepcopy(self._first_hints)
        self._solved_at.pop(len(self._strokes) + 1, None)
        absorbed = max(self._solved_at)
        for window, mask, label in self._strokes[:absorbed]:
            if mask.any():
                self._hints.marks[window][mask] = self._hints.index_of(label)
        self._solve(self._solved_at[absorbed])
        for stroke in self._strokes[absorbed:]:
            self._apply(*stroke)

    def _apply(self, window: Box, mask: Mask, label: int) -> bool:
        """Mark a stroke and follow it; return False if only a fresh solve can."""
        if not mask.any():
            return True
        is_new = label not in self._hints.numbers
        index = self._hints.index_of(label)
        self._hints.marks[window][mask] = index
        seen = overlap(window, self._window)
        may_overhang = self._hints.box is not None or index == self._scene.background
        if is_new or (seen != window and not may_overhang):
            return False
        self._labels[window][mask] = label
        if area(seen) and (part := mask[shifted(seen, window, -1)]).any():
            with serial_blas():
                self._publish(self._scene.mark(shifted(seen, self._window, -1), part, index))
        return True

    def _solve(self, bits: Bytes | None) -> None:
        """Start afresh. An object that was found unaided has no stroke, so `bits` stand for one."""
        hints, shape = self._hints, self._hints.marks.shape
        kept = None if bits is None else np.unpackbits(bits, count=hints.marks.size).reshape(shape)
        with serial_blas():
            if hints.box:
                self._look_at(widened(hints.box, round(area(hints.box) ** 0.5 / 4), shape))
            else:
                self._look_at(whole(shape), kept=kept)
                while closer := self._closer_window():
                    self._look_at(closer, self._scene.background, kept)
            traced = self._scene.trace()
        self._numbers = hints.table
        self._labels = np.full(shape, self._numbers[self._scene.background or 0])
        marked = hints.marks != FREE
        self._labels[marked] = self._numbers[hints.marks[marked]]
        self._publish(traced)

    def _look_at(
        self, window: Box, background: int | None = None, kept: Bytes | None = None
    ) -> None:
        hints, self._window = self._hints, window
        self._scene = Scene(
            self._planes[:, *window],
            hints.marks[window],
            hints.box and shifted(hints.box, window, -1),
            count=len(hints.numbers),
            background=hints.background if background is None else background,
            smoothness=self._smoothness,
            kept=None if kept is None else kept[window].view(bool),
        )

    def _closer_window(self) -> Box | None:
        if self._scene.background is None or not area(extent := self._scene.extent()):
            return None
        margin = max(span.stop - span.start for span in extent) // 2 + 8
        closer = widened(shifted(extent, self._window, 1), margin, self._hints.marks.shape)
        return closer if area(closer) < _SMALL * area(self._window) else None

    def _publish(self, changed: Box) -> None:
        self._labels[self._window][changed] = self._numbers[self._scene.labels[changed]]
