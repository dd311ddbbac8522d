"""A picture to draw on: its history of drawings, and the messages to and from the browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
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
Gesture = dict[str, Any]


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
        self._queued: list[Gesture] = []
        # With subshells, messages arrive on another thread than the one that runs the cells.
        self._lock = RLock()
        self._mask = np.zeros(self._shape, bool)
        self.on_msg(self._receive)

    @property
    def mask(self) -> Mask:
        """A copy of the current mask, at full resolution."""
        with self._up_to_date():
            return self._mask.copy()

    def stroke(self, points: ArrayLike, tool: str, *, radius: float = 3) -> None:
        """Draw with the brush named `tool` through (x, y) `points`, in the picture's own pixels."""
        with self._up_to_date():
            self._add_strokes(tool, [(points, radius)])

    def undo(self) -> None:
        """Take back the last stroke, box or clearing."""
        with self._up_to_date():
            self._go_back(1)

    def clear(self) -> None:
        """Remove all that is marked."""
        with self._up_to_date():
            start, strokes = self._history[-1]
            if start is not None or strokes:
                self._move_to([*self._history, Drawing()])

    def _solve(self, drawing: Drawing[Start]) -> None:
        """Set the mask and the traits that show it, or raise and leave them as they were."""
        raise NotImplementedError

    def _add_strokes(self, tool: str, paths: list[tuple[ArrayLike, float]]) -> None:
        """One step of the history for each (points, radius) that touches the picture."""
        one_of("tool", tool, [name for name in self._tools if name != "box"])
        history = self._history.copy()
        for points, radius in paths:
            if brush(points, radius, self._shape)[1].any():
                start, strokes = history[-1]
                stroke = Stroke(tool, np.array(points, float), radius)
                history.append(Drawing(start, (*strokes, stroke)))
        if len(history) > len(self._history):
            self._move_to(history)

    def _go_back(self, steps: int) -> None:
        if len(self._history) > 1:
            self._move_to(self._history[:-steps] or self._history[:1])

    def _move_to(self, history: list[Drawing[Start]]) -> None:
        with self.hold_sync():
            self.error = ""
            self._solve(history[-1])
            self._history, self._can_undo = history, len(history) > 1

    def _display(self, picture: Picture) -> None:
        self._picture = png(preview(picture, self._range))

    def _receive(self, _widget: object, message: Gesture, _buffers: object) -> None:
        """A view sends each gesture at once, and an empty message when it wants the result."""
        with self._lock:
            if message:
                self._queued.append(message)
            else:
                self._catch_up()

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            self._catch_up()
            yield

    def _catch_up(self) -> None:
        """Solve once for each run of queued gestures with one tool."""
        gestures, self._queued = self._queued, []
        try:
            for tool, run in groupby(gestures, lambda gesture: gesture["tool"]):
                with self._showing_errors():
                    self._act(tool, list(run))
        finally:
            if gestures:
                self.send({"done": [gesture["id"] for gesture in gestures]})

    def _act(self, tool: str, gestures: list[Gesture]) -> None:
        if tool == "undo":
            self._go_back(len(gestures))
        elif tool == "clear":
            self.clear()
        else:
            # The browser measures from the picture's corner, and brushes from a pixel's centre.
            self._add_strokes(
                tool, [(np.subtract(each["points"], 0.5), each["radius"]) for each in gestures]
            )

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        """Jupyter would put a handler's exception in a log that nobody has open."""
        try:
            yield
        except ValueError as error:
            self.error = str(error)
        except KeyboardInterrupt:
            self.error = "interrupted; what was still being worked on is dropped"
            raise
        except Exception as error:
            self.error = repr(error)
            raise
