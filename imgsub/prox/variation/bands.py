"""An array cut into bands along its first axis, for many stencil iterations a pass.

Each iteration looks one slab (a row of a picture, a plane of a volume) each way. So a band with a
halo of k slabs can run k iterations alone, and they run as a wavefront, each a slab behind the one
before, which keeps all of them in the cache. Every value is the same for any number of bands.
"""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline
from imgsub.runtime.simd import LANES, Vector, aligned_zeros, at, full, load, round_up
from imgsub.runtime.threads import for_each, in_order, thread_count

# Lines shorter than this would be mostly padding, so the longest axis is laid along them instead.
_SHORTEST_LINE = 32


class Stencil(NamedTuple):
    """One band, as kernels see it. Tuples have lengths that are known when compiling."""

    state: Floats  # (plane, position); each variable is a run of planes, with channels last
    weights: Floats  # a plane, or one vector if all are equal
    starts: NDArray[np.int64]  # of each line
    kinds: NDArray[np.int64]  # of each line, by how near it is to the far borders
    gates: Floats  # (kind, term, column): 1 where a difference lies inside the array, else 0
    scales: Floats  # 1 / spacing
    offsets: tuple[int, ...]  # to the next position along each axis
    channels: tuple[int, ...]


@inline
def weights_at(band: Stencil, position: int) -> Vector:
    """The weights from `position` on."""
    return load(band.weights, position if len(band.weights) > LANES else 0, LANES)


@inline
def difference(band: Stencil, plane: int, position: int, axis: int) -> Vector:
    """The forward difference of a plane, whether or not it leaves the array."""
    ahead = load(band.state, (plane, position + band.offsets[axis]), LANES)
    return (ahead - load(band.state, (plane, position), LANES)) * at(band.scales, axis)


@inline
def adjoint(band: Stencil, first: int, position: int) -> Vector:
    """Minus the divergence of the field whose first component is plane `first`."""
    total = full(band.state, 0, LANES)
    for axis in range(len(band.offsets)):
        plane = first + axis * len(band.channels)
        behind = load(band.state, (plane, position - band.offsets[axis]), LANES)
        total += (behind - load(band.state, (plane, position), LANES)) * at(band.scales, axis)
    return total


class _Band(NamedTuple):
    stencil: Stencil
    held: slice  # the slabs of the whole array that it holds, halo included
    owned: slice
    cells: Floats  # the state as (plane, slab, …)
    schedule: NDArray[np.int64]  # (line, iteration), in the order of the wavefront


class Bands:
    """The state of an iteration on arrays of `shape`: channels, then at least two axes."""

    def __init__(
        self,
        shape: tuple[int, ...],
        variables: int,
        weights: Floats,
        scales: Floats,
        dtype: DTypeLike,
    ) -> None:
        self.channels, self.variables, self.dtype = shape[0], variables, np.dtype(dtype)
        self._given_shape, self._order = shape[1:], list(range(len(shape) - 1))
        if shape[-1] < min(_SHORTEST_LINE, max(shape[1:])):
            self._order.append(self._order.pop(int(np.argmax(shape[1:]))))
        #: The lengths in the order of the memory, and the place of each given axis in it.
        self.shape = tuple(self._given_shape[axis] for axis in self._order)
        self._places = np.argsort(self._order)
        weights = weights.transpose(self._order)
        self._padded = (*self.shape[1:-1], round_up(self.shape[-1], LANES))
        self._slab = math.prod(self._padded)
        #: The iterations in one pass.
        self.depth = min(max(2**16 // (self._slab * self.channels), 4), 16)
        halo = self.depth + 2  # gaps look two slabs further
        count = max(min(thread_count(), self.shape[0] // (2 * halo), math.prod(shape) // 2**14), 1)
        cuts = [self.shape[0] * part // count for part in range(count + 1)]
        gates = self._gates()

        def make(span: tuple[int, int]) -> _Band:
            held = slice(max(span[0] - halo, 0), min(span[1] + halo, self.shape[0]))
            return self._band(slice(*span), held, variables, weights, scales.astype(dtype), gates)

        self._bands = [make(span) for span in pairwise(cuts)]

    def _gates(self) -> Floats:
        """For differences along each axis, then for second differences along each pair of axes."""
        axes, width = len(self.shape), self.shape[-1]
        kinds = list(product(*(range(min(length, 3)) for length in self.shape[:-1])))
        room = np.zeros((len(kinds), axes, self._padded[-1]), np.int8)
        room[:, :-1, :width] = np.array(kinds)[:, :, None]
        room[:, -1, : width - 1] = 1
        room[:, -1, : max(width - 2, 0)] = 2
        room = room[:, self._places]
        inside = room >= 1
        pairs = inside[:, :, None] & (room[:, None] >= 1 + np.eye(axes, dtype=np.int8)[:, :, None])
        gates = np.concatenate([inside, pairs.reshape(len(room), axes * axes, -1)], axis=1)
        return gates.astype(self.dtype, order="C")

    def _band(
        self,
        owned: slice,
        held: slice,
        variables: int,
        weights: Floats,
        scales: Floats,
        gates: Floats,
    ) -> _Band:
        slabs, lines = held.stop - held.start, self._slab // self._padded[-1]

        def planes(count: int) -> tuple[Floats, Floats]:
            # Blank slabs on both sides; and planes a power of two apart would share cache sets.
            flat = aligned_zeros((count, (slabs + 4) * self._slab + 5 * LANES), self.dtype)
            cells = flat[:, 2 * self._slab : (slabs + 2) * self._slab].reshape(
                count, slabs, *self._padded
            )
            return flat, cells[..., : self.shape[-1]]

        state, cells = planes(variables * self.channels)
        limits = np.full((1, LANES), weights.flat[0], self.dtype)
        if weights.size > 1:
            limits, view = planes(1)
            view[0] = np.broadcast_to(weights, self.shape)[held]
        kinds = np.minimum(self.shape[0] - 1 - np.arange(held.start, held.stop), 2)
        for length in self.shape[1:-1]:
            kinds = np.add.outer(min(length, 3) * kinds, np.minimum(np.arange(length)[::-1], 2))
        starts = 2 * self._slab + np.arange(slabs * lines) * self._padded[-1]
        offsets = tuple(math.prod(self._padded[axis:]) for axis in self._places)
        channels = tuple(range(self.channels))
        stencil = Stencil(state, limits[0], starts, kinds.ravel(), gates, scales, offsets, channels)

        front, iteration = np.divmod(np.arange((slabs + self.depth) * self.depth), self.depth)
        slab = front - iteration
        due = (slab >= 0) & (slab < slabs)
        order = np.add.outer(slab[due] * lines, np.arange(lines)).ravel()
        return _Band(stencil, held, owned, cells, np.c_[order, iteration[due].repeat(lines)])

    def _planes(self, variable: int, count: int) -> slice:
        return slice(variable * self.channels, (variable + count) * self.channels)

    def _turned(self, values: NDArray[Any]) -> NDArray[Any]:
        """(variable, channel, …) as planes, with their axes in the order of the memory."""
        return values.reshape(-1, *self._given_shape).transpose(0, *np.add(self._order, 1))

    def write(self, variable: int, values: NDArray[Any]) -> None:
        """Set variables from (variable, channel, …), the first of them being `variable`."""
        planes, source = self._planes(variable, len(values)), self._turned(values)
        for_each(lambda band: np.copyto(band.cells[planes], source[:, band.held]), self._bands)

    def read(self, variable: int, count: int, dtype: DTypeLike) -> Floats:
        """`count` variables, as (variable, channel, …)."""
        values = np.empty((count, self.channels, *self._given_shape), dtype)
        planes, target = self._planes(variable, count), self._turned(values)

        def copy(band: _Band) -> None:
            target[:, band.owned] = band.cells[planes, _within(band, band.owned)]

        for_each(copy, self._bands)
        return values

    def run(
        self, iterate: Callable[..., None], steps: Floats, measure: Callable[..., None]
    ) -> NDArray[np.float64]:
        """Do one iteration for each row of `steps`, `depth` at most; then measure every line."""
        for upper, lower in pairwise(self._bands):
            for giver, taker in (upper, lower), (lower, upper):
                shared = slice(
                    max(giver.owned.start, taker.held.start), min(giver.owned.stop, taker.held.stop)
                )
                taker.cells[:, _within(taker, shared)] = giver.cells[:, _within(giver, shared)]
        lines, steps = self._slab // self._padded[-1], steps.astype(self.dtype)

        def work(band: _Band) -> NDArray[np.float64]:
            iterate(band.stencil, band.schedule, steps)
            owned = _within(band, band.owned)
            sums = np.zeros(((owned.stop - owned.start) * lines, 4))
            measure(band.stencil, owned.start * lines, sums)
            return sums

        return np.concatenate(list(in_order(work, self._bands)))


def _within(band: _Band, slabs: slice) -> slice:
    return slice(slabs.start - band.held.start, slabs.stop - band.held.start)
