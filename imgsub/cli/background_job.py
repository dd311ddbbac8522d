"""One run of `imgsub background`: frames in, results out, and what is kept if it stops early."""

import itertools
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cli import console
from imgsub.cli.background_outputs import Outputs, Result
from imgsub.cli.background_targets import Targets, Wishes
from imgsub.cli.targets import cause_of, writing
from imgsub.files.clip import USUAL_RATE, Clip, Frame
from imgsub.files.frames import open_clip
from imgsub.files.models import load_background, save_background

if TYPE_CHECKING:
    from imgsub.pipelines.background import BackgroundModel

_INTERRUPTED = 130
_STOPS = (OSError, ValueError, MemoryError, KeyboardInterrupt)


@dataclass
class Job:
    """`settings` are options of the pipeline. `rate` replaces the input's timing."""

    source: Path
    wishes: Wishes
    settings: Mapping[str, Any]
    model_file: Path | None
    rate: Fraction | None
    axes: str | None
    quiet: bool
    #: Whether the frames before a failure or Ctrl-C are written.
    keeps_part: bool = True
    _done: int = field(default=0, init=False)
    _share_sum: float = field(default=0.0, init=False)
    _last_done: str = field(default="", init=False)
    _written: dict[str, str] = field(default_factory=dict, init=False)

    def run(self, *, as_json: bool) -> int:
        """Do the work, report it, and return the exit status."""
        start, stop = time.perf_counter(), None
        try:
            with open_clip(self.source, axes=self.axes) as clip:
                self._process(clip)
        except _STOPS as error:
            stop = error
        self._report(stop, time.perf_counter() - start, as_json=as_json)
        return _INTERRUPTED if isinstance(stop, KeyboardInterrupt) else int(stop is not None)

    def finish(self) -> tuple[str, dict[str, Any]]:
        """Do the work or raise, and return a phrase and the fields for --json."""
        with open_clip(self.source, axes=self.axes) as clip:
            self._process(clip)
        return self._summary(), self._written | self._figures()

    def _figures(self) -> dict[str, Any]:
        return {"frames": self._done, "object_share": self._share_sum / max(self._done, 1)}

    def _summary(self) -> str:
        frames, share = (
            f"{self._done} frame{'s' * (self._done > 1)}",
            self._figures()["object_share"],
        )
        return f"{frames}, objects on {share:.1%} of the pixels"

    def _process(self, clip: Clip) -> None:
        first = next(clip.frames)
        targets = Targets(self.wishes, self.source, clip, first, self.model_file)
        if clip.left_out:
            more = f" and {len(clip.left_out) - 1} more" if clip.left_out[1:] else ""
            console.complain(f"warning: left out {clip.left_out[0]}{more}: not a supported format")
        model = self._model()  # imports Numba, the slowest step for a short clip

        from imgsub.pipelines.background import subtract_background
        from imgsub.runtime.jit import on_first_compile

        rate = self.rate or clip.rate or USUAL_RATE
        waiting: deque[tuple[Fraction, float]] = deque()  # the pipeline reads ahead

        def pixels(frames: Iterator[Frame]) -> Iterator[NDArray[Any]]:
            for index, frame in enumerate(frames):
                own_time = None if self.rate else frame.time
                waiting.append((index / rate if own_time is None else own_time, frame.progress))
                yield frame.pixels

        outputs = Outputs(targets, clip, first, rate)
        with (
            nullcontext() if self.quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(self.source.name, quiet=self.quiet) as progress,
        ):
            results: Iterator[Result] = subtract_background(
                pixels(itertools.chain([first], clip.frames)),
                model=model,
                channel_axis=-1 if first.pixels.ndim == 3 else None,
                **self.settings,
            )
            # Until there is a result, nothing is touched and Ctrl-C acts at once.
            result: Result | None = next(results)
            stop: BaseException | None = None
            with _deferred_interrupt() as raise_if_interrupted, ExitStack() as ending:
                ending.callback(self._note_written, targets, outputs)
                with outputs.opened() as write:
                    while result is not None:
                        seconds, fraction = waiting.popleft()
                        write(result, seconds)
                        self._count(result, clip, seconds)
                        if progress:
                            progress(fraction)
                        try:
                            raise_if_interrupted()
                            result = next(results, None)
                        except _STOPS as error:
                            if not self.keeps_part:
                                raise
                            result, stop = None, error
                if targets.model:
                    with writing(targets.model):
                        save_background(targets.model, model, overwrite=targets.force)
                    outputs.written.add(targets.model)
            if stop:
                raise stop

    def _model(self) -> "BackgroundModel":
        if self.model_file is None:
            from imgsub.pipelines.background import BackgroundModel

            return BackgroundModel()
        try:
            return load_background(self.model_file)
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot use {self.model_file}: {cause_of(error)}") from error

    def _count(self, result: Result, clip: Clip, seconds: Fraction) -> None:
        when = f" ({float(seconds):.2f} s)" if clip.kind == "video" else ""
        self._last_done = clip.name_of(self._done) + when
        self._done += 1
        self._share_sum += np.count_nonzero(result.mask) / result.mask.size

    def _note_written(self, targets: Targets, outputs: Outputs) -> None:
        paths = {
            "output": targets.masks,
            "background": targets.background,
            "overlay": targets.overlay,
            "model": targets.model,
        }
        self._written = {key: str(path) for key, path in paths.items() if path in outputs.written}

    def _report(self, stop: BaseException | None, seconds: float, *, as_json: bool) -> None:
        record: dict[str, Any] = {"input": str(self.source), **self._written}
        kept = ", ".join(self._written.values())
        if kept:
            record |= {"seconds": round(seconds, 3)} | self._figures()
        if stop is not None:
            interrupted = isinstance(stop, KeyboardInterrupt)
            record["error"] = "interrupted" if interrupted else cause_of(stop)
            parts = [] if interrupted else [record["error"]]  # `main` has the word for Ctrl-C
            if kept and self._done:
                parts.append(f"stopped after {self._last_done}; the work so far is in {kept}")
            if parts:
                console.complain(f"{self.source}: {'; '.join(parts)}")
        if as_json:
            console.say_json([record])
        elif stop is None and not self.quiet:
            console.say(f"{self.source} -> {kept}: {self._summary()} ({seconds:.1f} s)")


@contextmanager
def _deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Hold a first Ctrl-C back until the yielded function is called, between two frames.

    The files and the model then agree on where the work stopped. A second one acts at once.
    """
    pressed = False

    def on_interrupt(number: int, frame: object) -> None:
        nonlocal pressed
        raise_if_pressed()
        pressed = True

    def raise_if_pressed() -> None:
        if pressed:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if ours and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, on_interrupt))
        yield raise_if_pressed
