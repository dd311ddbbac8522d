"""One run of `imgsub background`: frames in, results out, and what is kept if it stops early."""

import itertools
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cli import console
from imgsub.cli.background_outputs import Outputs, Result
from imgsub.cli.background_targets import Targets, Wishes
from imgsub.cli.call import Call
from imgsub.cli.reports import STOPS, Report, Stopwatch
from imgsub.cli.targets import cause_of, writing
from imgsub.files.clip import USUAL_RATE, Clip, Frame
from imgsub.files.frames import open_clip
from imgsub.files.models import load_background, save_background


@dataclass
class Job:
    """`settings` are options of the pipeline. `rate` replaces the input's timing."""

    call: Call
    source: Path
    wishes: Wishes
    settings: Mapping[str, Any]
    model_file: Path | None
    rate: Fraction | None
    #: Whether the frames before a failure or Ctrl-C are written.
    keeps_part: bool = True
    _done: int = field(default=0, init=False)
    _share_sum: float = field(default=0.0, init=False)
    _last_done: str = field(default="", init=False)
    _written: dict[str, str] = field(default_factory=dict, init=False)

    def run(self) -> int:
        """Do the work on the only clip, report it, and return the exit status."""
        stopwatch, stop = Stopwatch(), None
        with console.noting_warnings() as noted:
            try:
                self.finish(self.source.name)
            except STOPS as error:
                stop = error
        record, kept = {"input": str(self.source)}, ", ".join(self._written.values())
        summary, details = self._account()
        report = stopwatch.report(
            f"{self.source} -> {kept}", summary, record | details | {"warnings": noted}
        )
        if stop:
            self._complain(stop, kept)
            report = Report((report.record if kept else record) | {"error": cause_of(stop)})
        return report.conclude(self.call, stop)

    def finish(self, title: str) -> tuple[str, dict[str, Any]]:
        """Do the work or raise, and return a phrase and the fields for --json."""
        with open_clip(self.source, axes=self.call.axes) as clip:
            self._process(clip, title)
        return self._account()

    def _account(self) -> tuple[str, dict[str, Any]]:
        share = self._share_sum / max(self._done, 1)
        summary = f"{console.counted(self._done, 'frame')}, objects on {share:.1%} of the pixels"
        return summary, {**self._written, "frames": self._done, "object_share": share}

    def _process(self, clip: Clip, title: str) -> None:
        first = next(clip.frames)
        targets = Targets(self.wishes, self.source, clip, first, self.model_file)
        if clip.left_out:
            more = f" and {len(clip.left_out) - 1} more" if clip.left_out[1:] else ""
            console.warn(f"left out {clip.left_out[0]}{more}: not a supported format")

        from imgsub.pipelines.background import BackgroundModel, subtract_background

        model = load_background(self.model_file) if self.model_file else BackgroundModel()
        rate = self.rate or clip.rate or USUAL_RATE
        waiting: deque[tuple[Fraction, float]] = deque()  # the pipeline reads ahead

        def pixels(frames: Iterator[Frame]) -> Iterator[NDArray[Any]]:
            for index, frame in enumerate(frames):
                own_time = None if self.rate else frame.time
                waiting.append((index / rate if own_time is None else own_time, frame.progress))
                yield frame.pixels

        outputs = Outputs(targets, clip, first, rate)
        with console.showing_work(title, quiet=self.call.quiet) as progress:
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
                        progress(fraction)
                        try:
                            raise_if_interrupted()
                            result = next(results, None)
                        except STOPS as error:
                            if not self.keeps_part:
                                raise
                            result, stop = None, error
                if targets.model:
                    with writing(targets.model):
                        save_background(targets.model, model, overwrite=targets.force)
                    outputs.written.add(targets.model)
            if stop:
                raise stop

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

    def _complain(self, stop: BaseException, kept: str) -> None:
        # `main` has the word for Ctrl-C.
        parts = [] if isinstance(stop, KeyboardInterrupt) else [cause_of(stop)]
        if kept and self._done:
            parts.append(f"stopped after {self._last_done}; the work so far is in {kept}")
        if parts:
            console.complain(f"{self.source}: {'; '.join(parts)}")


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
