"""The prox of overlapping ℓ∞ windows for a stream of frames, each started from the last."""

import math

import numpy as np

from imgsub.prox import window_sweeps as kernels
from imgsub.prox.penalty import Result
from imgsub.prox.window_sweeps import (
    AHEAD,
    FLOW,
    MAGNITUDES,
    PENDING,
    RECEIVED,
    Pace,
    Singles,
    Windows,
)
from imgsub.runtime.checks import non_negative, whole_number
from imgsub.runtime.simd import LANES, aligned_zeros
from imgsub.runtime.threads import blocks, for_each, in_order

# Threads take bands of about this many pixels; on fewer, handing over costs more than it saves.
_PIXELS_A_BAND = 2**17
# Undamped sweeps zero small values at once, but high momentum makes them unstable.
_UNDAMPED_SWEEPS, _DAMPING, _MOMENTUM_DELAY = 16, 0.8, 5
# One window may have this many times the relative gap of the whole.
_WORST_WINDOW = 10
# Old momentum magnifies rounding. It is dropped when the gap rises by this factor, but only after
# wide plateaus have had time to settle: without it they would hide their errors from the gap.
_YOUNG, _SETBACK = 500, 1.1


class WindowSolver:
    """Minimises ``½‖x − y‖² + step·Σ max|x|`` over all full windows, for frame after frame.

    Frames are finite float32 planes of one `shape`, (channel, y, x), with magnitudes below 1e15.
    The dual variables are kept between calls, and windows of zeros cost almost nothing.

    >>> planes = np.zeros((1, 5, 5), np.float32)
    >>> planes[0, 2, 2] = 10
    >>> float(WindowSolver(planes.shape).run(planes, 1.0, sweeps=2)[0, 2, 2])
    1.0
    """

    def __init__(self, shape: tuple[int, ...], size: int = 3) -> None:
        size = whole_number("size", size, 1)
        if len(shape) != 3 or shape[0] < 1 or min(shape[1:]) < size:
            raise ValueError(
                f"shape must be (channels, height, width) with room for a {size}×{size} window, "
                f"not {shape}"
            )
        self.shape = channels, height, width = tuple(shape)
        rows, count = height - size + 1, -(-(width - size + 1) // (size * LANES))
        line = (count + 1) * LANES
        inside = aligned_zeros((size, line))
        inside[...] = width - size >= np.arange(size * line).reshape(line, size).T
        phase, down, across = np.indices((size,) * 3).reshape(3, size, -1)
        self._state = Windows(
            sides=(0,) * size,
            channels=(0,) * channels,
            line=line,
            reach=(size * down + (phase + across) % size) * line + (phase + across) // size,
            # The padding keeps fields from competing for the same cache sets.
            pixels=aligned_zeros((MAGNITUDES + channels, height * size * line + 9 * LANES)),
            flows=aligned_zeros((rows * size * count, 2 * LANES * size**2)),
            levels=aligned_zeros((rows * size * count, LANES)),
            inside=inside,
            occupied=np.zeros((height, count + 1), np.uint8),
            live=np.zeros((rows, count), np.uint8),
            due=np.zeros((count + 2, rows + 2 * size - 2), np.int32),
        )
        self._band_rows = max(_PIXELS_A_BAND // width, 2 * size)
        self._step = 0.0

    def run(self, planes: Singles, step: float, *, sweeps: int) -> Singles:
        """The estimate after at most `sweeps` sweeps, with no gap measured."""
        sweeps = whole_number("sweeps", sweeps, 1)
        planes = self._begin(planes, step)
        self._sweep(range(sweeps), quiet=1e-3 * self._step)
        return self._estimate(planes)

    def solve(
        self, planes: Singles, step: float, *, tol: float = 1e-3, max_iter: int = 2000
    ) -> Result:
        """Sweep until the gap is at most `tol` × the objective, and small in every window.

        The gap is true up to float32 rounding, which puts a `tol` much below 3e-6 out of reach.
        """
        tol, max_iter = non_negative("tol", tol), whole_number("max_iter", max_iter, 1)
        planes, done = self._begin(planes, step), 0
        quiet, age, least_gap = tol * self._step, 0, math.inf
        while True:
            count = min(4 + int(1.5 * age**0.5), max_iter - done)
            is_asleep = not self._sweep(range(age, age + count), quiet)
            x, done, age = self._estimate(planes), done + count, age + count
            objective, gap, worst = kernels.measure(self._state, self._step)
            converged = gap <= tol * objective and worst <= _WORST_WINDOW * tol
            if converged or done == max_iter:
                return Result(x, objective, gap, done, converged)
            if is_asleep:
                quiet /= 4
            least_gap = min(least_gap, gap)
            if gap > _SETBACK * least_gap and age > _YOUNG + max(self.shape) // 2:
                kernels.restart(self._state, 1.0)
                age, least_gap = 0, math.inf
            self._wake()

    def _begin(self, planes: Singles, step: float) -> Singles:
        step = non_negative("step", step)
        if planes.shape != self.shape or planes.dtype != np.float32:
            raise ValueError(
                f"planes must be float32 of shape {self.shape}, "
                f"not {planes.dtype} of shape {planes.shape}"
            )
        planes = np.require(planes, requirements=["C", "W"])
        for_each(
            lambda band: kernels.read(self._state, planes, band.start, band.stop),
            blocks(self.shape[1], self._band_rows),
        )
        kernels.restart(self._state, step / self._step if self._step else 0.0)
        self._step = step
        self._wake()
        return planes

    def _wake(self) -> None:
        """Get ready to sweep all windows, from sums that are free of rounding drift."""
        self._tally(AHEAD)
        self._state.pixels[PENDING] = 0

    def _tally(self, kind: int) -> None:
        self._state.pixels[RECEIVED] = 0
        kernels.tally(self._state, kind)

    def _sweep(self, numbers: range, quiet: float) -> bool:
        """Run the sweeps of these numbers; return whether flows still move."""
        state = self._state
        bands = blocks(len(state.live), self._band_rows)
        scratch = [aligned_zeros(state.flows.shape[1:]) for _ in bands]
        state.due.fill(numbers.start)
        for number in numbers:
            if number > numbers.start:
                state.pixels[RECEIVED] += state.pixels[PENDING]
                state.pixels[PENDING] = 0
            damping = 1.0 if number < _UNDAMPED_SWEEPS else _DAMPING
            pace = Pace(number, self._step, damping, number / (number + _MOMENTUM_DELAY), quiet)

            def visit(index: int, pace: Pace = pace) -> int:
                return kernels.sweep(
                    state, bands[index].start, bands[index].stop, pace, scratch[index]
                )

            # Neighbouring bands share pixels, so they take turns.
            if not sum(sum(in_order(visit, range(first, len(bands), 2))) for first in (0, 1)):
                return False
        return True

    def _estimate(self, planes: Singles) -> Singles:
        state, out = self._state, np.empty_like(planes)
        self._tally(FLOW)

        def write(band: slice) -> None:
            caps = np.empty(state.inside.size, np.float32)
            kernels.write(state, planes, out, caps, band.start, band.stop)

        for_each(write, blocks(self.shape[1], self._band_rows))
        return out
