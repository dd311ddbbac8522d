"""The open outputs of `imgsub background`, which take one result at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from imgsub.cli.background_targets import LOSSLESS_VIDEO, Targets, is_video
from imgsub.cli.targets import writing
from imgsub.files import Picture, write_picture
from imgsub.files.clip import Clip, Frame, picture_of
from imgsub.files.colour import full_scale
from imgsub.files.mask_series import mask_stack_writer, write_marked_mask
from imgsub.files.shades import in_bytes, shown_range

_HALF_TINT = np.array([127, 0, 80], np.uint8)  # half of a pink that scenes rarely hold


class Result(Protocol):
    @property
    def mask(self) -> NDArray[np.bool_]: ...
    @property
    def background(self) -> NDArray[Any]: ...
    @property
    def frame(self) -> NDArray[Any]: ...


#: Takes a result and its time in seconds.
Sink = Callable[[Result, Fraction], None]


class Outputs:
    """Opens the outputs for the frames of `clip`, of which `first` is the pattern."""

    def __init__(self, targets: Targets, clip: Clip, first: Frame, rate: Fraction) -> None:
        self._targets, self._clip, self._first, self._rate = targets, clip, first, rate
        #: The outputs that exist by now.
        self.written: set[Path] = set()

    @contextmanager
    def opened(self) -> Iterator[Sink]:
        """Yield one sink for all. Files appear when the block ends without an exception."""
        targets = self._targets
        wanted = [(targets.masks, self._masks)]
        if targets.background:
            wanted.append((targets.background, self._background))
        if targets.overlay:
            wanted.append((targets.overlay, self._overlay))
        with ExitStack() as stack:
            sinks = [stack.enter_context(self._named(path, open)) for path, open in wanted]

            def write(result: Result, time: Fraction) -> None:
                for sink in sinks:
                    sink(result, time)

            yield write

    @contextmanager
    def _named(
        self, path: Path, open: Callable[[Path], AbstractContextManager[Sink]]
    ) -> Iterator[Sink]:
        """Name `path` in its own errors, and not in those of other outputs."""
        with ExitStack() as stack:
            with writing(path):
                sink = stack.enter_context(open(path))
            try:
                yield writing(path)(sink)
            except BaseException as error:
                with suppress(OSError):  # on a full disk closing fails too, and would hide why
                    stack.__exit__(type(error), error, error.__traceback__)
                raise
            with writing(path):
                stack.close()
        self.written.add(path)

    def _masks(self, path: Path) -> AbstractContextManager[Sink]:
        if self._targets.mask_kind == "video":
            like = np.zeros(self._first.pixels.shape[:2], np.uint8)
            return self._video(path, _levels, like, lossless=True)
        return self._stack(path) if self._targets.mask_kind == "stack" else self._folder(path)

    @contextmanager
    def _folder(self, path: Path) -> Iterator[Sink]:
        targets, count = self._targets, 0
        path.mkdir(parents=True, exist_ok=True)
        for stale in targets.stale:
            stale.unlink(missing_ok=True)

        def write(result: Result, time: Fraction) -> None:
            nonlocal count
            name = targets.mask_name(count)
            write_marked_mask(path / name, _levels(result), overwrite=targets.force)
            self.written.add(path)
            count += 1

        yield write

    @contextmanager
    def _stack(self, path: Path) -> Iterator[Sink]:
        first = self._first
        grid = Picture(np.atleast_3d(first.pixels)[..., 0], "YX", first.metadata)
        with mask_stack_writer(path, grid, overwrite=self._targets.force) as write:
            yield lambda result, time: write(_levels(result))

    def _background(self, path: Path) -> AbstractContextManager[Sink]:
        if not is_video(path):
            return self._last_background(path)
        like = self._first.pixels
        if path.suffix.lower() in LOSSLESS_VIDEO:
            return self._video(path, lambda result: result.background, like, lossless=True)
        show = self._shower()
        return self._video(path, lambda result: show(result.background), show(like), lossless=False)

    @contextmanager
    def _last_background(self, path: Path) -> Iterator[Sink]:
        last: Result

        def remember(result: Result, time: Fraction) -> None:
            nonlocal last
            last = result

        yield remember
        write_picture(path, picture_of(last.background, self._first), overwrite=self._targets.force)

    def _overlay(self, path: Path) -> AbstractContextManager[Sink]:
        show = self._shower()

        def tinted(result: Result) -> NDArray[np.uint8]:
            pixels = show(result.frame).copy()
            places, colours = np.flatnonzero(result.mask), pixels.reshape(-1, 3)
            colours[places] = colours.take(places, axis=0) // 2 + _HALF_TINT
            return pixels

        return self._video(path, tinted, show(self._first.pixels), lossless=False)

    @contextmanager
    def _video(
        self,
        path: Path,
        draw: Callable[[Result], NDArray[Any]],
        like: NDArray[Any],
        *,
        lossless: bool,
    ) -> Iterator[Sink]:
        from imgsub.files.video_writer import video_writer

        with video_writer(
            path,
            like,
            self._rate,
            pixel_aspect=self._first.pixel_aspect,
            lossless=lossless,
            overwrite=self._targets.force,
        ) as write:
            yield lambda result, time: write(draw(result), time)

    def _shower(self) -> Callable[[NDArray[Any]], NDArray[np.uint8]]:
        """A function from frames to 8-bit RGB. One range serves all, or the video would flicker."""
        first = self._first.pixels
        if self._clip.kind == "video" or first.dtype == np.uint8:
            return partial(_shown, low=0, high=full_scale(first.dtype))
        low, high = shown_range(first)
        return partial(_shown, low=low, high=high)


def _levels(result: Result) -> NDArray[np.uint8]:
    return np.multiply(result.mask, np.uint8(255))


def _shown(pixels: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = pixels.mean(axis=2)
    if pixels.dtype != np.uint8:
        pixels = in_bytes(pixels, low, high)
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
