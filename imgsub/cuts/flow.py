"""A maximum flow that is kept, so that the cut can follow changes to the unary costs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.augmenting import (
    BUDGET,
    CLOCK,
    CURSOR_SIZE,
    PAUSED,
    UNBOUNDED,
    WORK_A_CALL,
    Cursor,
    Forests,
    revisit,
    saturate,
)
from imgsub.cuts.edges import GraphEdges, GridEdges, Mask
from imgsub.cuts.network import Doubles, Network
from imgsub.runtime.checks import cost_array, real_array
from imgsub.runtime.threads import in_order

Part = TypeVar("Part")
Nodes = NDArray[np.int32]

#: Nodes, and a grid's padding, are numbered in 32 bits.
MAX_NODES = 700_000_000


@dataclass(frozen=True)
class Cut:
    """A minimiser (True where x is 1) and its energy, in which infinite costs count as 0."""

    mask: Mask
    energy: float


class Flow(ABC):
    """What grids and graphs share. Subclasses lay the nodes out and find the first flow."""

    network: Network
    forests: Forests
    #: The arcs to `gather` along, in order.
    gathering: NDArray[np.int64]

    def __init__(self, unary: NDArray[Any], strongest_pull: float, typical_weight: float) -> None:
        if unary.size > MAX_NODES:
            raise ValueError(f"{unary.size:,} nodes are over the limit of {MAX_NODES:,}")
        self.unary, self.typical_weight = unary, typical_weight
        # Capped, hard constraints usually stay moderate, and can be lifted again.
        self._cap = deciding_cost(strongest_pull)
        self._clock = 0
        self._is_solved = False

    @abstractmethod
    def view(self, values: NDArray[Any]) -> NDArray[Any]:
        """The part of an array over the network's nodes that is shaped like `unary`."""

    @abstractmethod
    def nodes(self, positions: NDArray[np.intp]) -> Nodes:
        """The nodes at these positions of the flattened `unary`."""

    @abstractmethod
    def lay_out(self) -> None:
        """Make `network`, with no flow, and `forests`, with no excess."""

    @abstractmethod
    def _solve_afresh(self) -> None:
        """Lay out the network and find its maximum flow."""

    @abstractmethod
    def _energy(self, mask: Mask, changed: NDArray[np.intp] | None) -> float:
        """The energy of `mask`; only the `changed` costs, if given, differ from the last call's."""

    def solve(self, unary: ArrayLike | None = None, *, largest: bool = False) -> Cut:
        """The smallest (or `largest`) minimiser. With a new `unary`, the last flow is reused."""
        costs = self.unary if unary is None else real_array("unary", unary)
        if costs.shape != self.unary.shape:
            raise ValueError(f"unary has shape {costs.shape}, but had {self.unary.shape} before")
        changed = np.zeros(0, np.intp) if unary is None else np.flatnonzero(costs != self.unary)
        new = cost_array("unary", costs.flat[changed])
        # If anything goes wrong from here on, even Ctrl-C, the next call starts afresh.
        is_solved, self._is_solved = self._is_solved, False
        if len(changed):
            is_solved = self._change(changed, new, is_solved)
        if not is_solved:
            self._clock = 0
            self._solve_afresh()
        links = self.view(self.forests.links)
        mask = links >= 0 if largest else links > 0
        cut = Cut(mask, self._energy(mask, changed if is_solved else None))
        self._is_solved = True
        return cut

    def _change(self, changed: NDArray[np.intp], new: NDArray[Any], is_solved: bool) -> bool:
        """Take over new costs; return whether the flow could follow them."""
        before, after = self._excess(self.unary.flat[changed]), self._excess(new)
        self.unary.flat[changed] = new
        # What has flowed out of a huge excess was lost in its rounding.
        is_precise = np.abs(before) < 1e6 * np.maximum(np.abs(after), self.typical_weight)
        if not is_solved or not is_precise.all() or self._clock > 2**30:
            return False
        nodes = self.nodes(changed)
        self.forests.excess[nodes] += after - before
        self._saturate(
            [nodes], lambda part, cursor: revisit(self.network, self.forests, cursor, part)
        )
        return True

    def _excess(self, costs: NDArray[Any], out: Doubles | None = None) -> Doubles:
        excess: Doubles = np.negative(costs, out=out, dtype=float)
        return excess.clip(-self._cap, self._cap, out=excess)

    def _saturate(self, parts: Sequence[Part], begin: Callable[[Part, Cursor], None]) -> None:
        """Call `begin` on each part, none of which an open arc joins, and finish its flow."""
        cursors = np.zeros((len(parts), CURSOR_SIZE), np.int64)
        cursors[:, CLOCK] = self._clock
        unfinished, is_first_round = list(range(len(parts))), True

        def advance(index: int) -> int:
            if is_first_round:
                begin(parts[index], cursors[index])
            cursors[index, BUDGET] = WORK_A_CALL
            return saturate(self.network, self.forests, cursors[index])

        while unfinished:
            outcomes = list(in_order(advance, unfinished))
            if UNBOUNDED in outcomes:
                raise ValueError(
                    "the hard constraints contradict each other: infinite weights join a node "
                    "that must be in the set to one that must not"
                )
            unfinished = [i for i, end in zip(unfinished, outcomes, strict=True) if end == PAUSED]
            is_first_round = False
        self._clock = int(cursors[:, CLOCK].max())


def deciding_cost(strongest_pull: float) -> float:
    """A cost beyond what all of a node's edges can weigh: any larger one has the same effect."""
    return 2 * strongest_pull or 1.0


def energy(unary: NDArray[Any], edges: Sequence[GridEdges | GraphEdges], mask: Mask) -> float:
    """The unary costs of `mask`, less any infinite ones, and the weight of its cut."""
    with np.errstate(invalid="ignore"):
        costs = float(np.einsum("i,i", unary.ravel(), mask.ravel(), dtype=float))
    if not math.isfinite(costs):
        costs = float(unary.sum(where=mask & np.isfinite(unary), dtype=float))
    return costs + sum(part.cost(mask) for part in edges)
