"""A picture to draw on: its history of drawings, and the messages to and from the browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import traitlets
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import Mask
from imgsub.files.hues import Colour, hex_of
from imgsub.files.picture import Picture
from imgsub.notebook.previews import png, preview, ranges
from imgsub.notebook.widget import PictureWidget
from imgsub.pipelines.segment.hints import brush
from imgsub.runtime.checks import one_of

Start = TypeVar("Start")


class Stroke(NamedTuple):
    """A brush's path through (x, y) points, in pixels of the full picture."""

    tool: str
    points: NDArray[np.float64]
    radius: float

    def paint(self, sheet: NDArray[Any], value: int) -> None:
        window, mask = brush(self.points, self.radius, sheet.shape)
        sheet[window][mask] = value


class Drawing(NamedTuple, Generic[Start]):
    """Strokes on top of a box or a mask."""

    start: Start | None = None
    strokes: tuple[Stroke, ...] = ()


class Canvas(PictureWidget, Generic[Start]):
    """Subclasses say how a drawing is solved, and how the result looks."""

    _esm = PictureWidget.script("canvas.js")
    _tools: Any = traitlets.Dict().tag(sync=True)
    _picture = traitlets.Bytes().tag(sync=True)
    _overlay = traitlets.Bytes().tag(sync=True)
    _can_undo = traitlets.Bool().tag(sync=True)
    #: The lines under the picture.
    status = traitlets.Unicode().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)

    def __init__(self, picture: Picture, tools: dict[str, Colour]) -> None:
        super().__init__(picture, _tools={name: hex_of(colour) for name, colour in tools.items()})
        self._source = Picture.from_plane(picture.samples.copy())
        self._shape = picture.samples.shape[:2]
        (self._range,) = ranges([picture])
        self._history: list[Drawing[Start]] = [Drawing()]
        # JupyterLab delivers messages on another thread than the one that runs the cells.
        self._lock = RLock()
        self._mask = np.zeros(self._shape, bool)
        self.on_msg(self._receive)

    @property
    def mask(self) -> Mask:
        """A copy of the current mask, at full resolution."""
        with self._lock:
            return self._mask.copy()

    def stroke(self, points: ArrayLike, tool: str, *, radius: float = 3) -> None:
        """Draw with the brush named `tool` through (x, y) `points`, in the picture's own pixels."""
        one_of("tool", tool, [name for name in self._tools if name != "box"])
        brush(points, radius, (1, 1))  # checks both
        with self._lock:
            start, strokes = self._history[-1]
            self._draw(Drawing(start, (*strokes, Stroke(tool, np.array(points, float), radius))))

    def undo(self) -> None:
        """Take back the last stroke, box or clearing."""
        with self._lock:
            if len(self._history) > 1:
                self._move_to(self._history[:-1])

    def clear(self) -> None:
        """Remove all that is marked."""
        self._draw(Drawing())

    def _solve(self, drawing: Drawing[Start]) -> None:
        """Set the mask and the traits that show it, or raise and leave them as they were."""
        raise NotImplementedError

    def _draw(self, drawing: Drawing[Start]) -> None:
        with self._lock:
            self._move_to([*self._history, drawing])

    def _move_to(self, history: list[Drawing[Start]]) -> None:
        with self.hold_sync():
            self.error = ""
            self._solve(history[-1])
            self._history, self._can_undo = history, len(history) > 1

    def _display(self, picture: Picture) -> None:
        self._picture = png(preview(picture, self._range))

    def _receive(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        try:
            with self._showing_errors():
                self._act(message)
        finally:
            self.send({"done": message["id"]})

    def _act(self, message: dict[str, Any]) -> None:
        if message["tool"] == "undo":
            self.undo()
        elif message["tool"] == "clear":
            self.clear()
        else:
            # The browser measures from the picture's corner, and brushes from a pixel's centre.
            points = np.subtract(message["points"], 0.5)
            self.stroke(points, message["tool"], radius=message["radius"])

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        """Jupyter would put a handler's exception in a log that nobody has open."""
        try:
            yield
        except ValueError as error:
            self.error = str(error)
        except BaseException as error:
            self.error = repr(error)
            raise
