"""Residual networks. A grid computes its neighbours and a graph looks them up; kernels serve both.

A node with positive excess wants to be in the cut's set, and arc p → q costs its capacity when p is
in the set and q is not. An arc whose capacity has had its sign flipped is closed until it is
flipped back, which is how parts of a network are solved apart.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from imgsub.runtime.simd import at, put

Doubles = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])


class Grid(NamedTuple):
    """Arc d of node p leads to ``p + offsets[d]``, and its reverse is arc ``d ^ 1`` there."""

    capacity: Doubles
    offsets: tuple[int, ...]  # a tuple, so that its length is known when compiling
    steps: NDArray[np.int64]  # the same, to index


class Graph(NamedTuple):
    """The arcs of node p are ``starts[p]`` up to ``starts[p + 1]``."""

    capacity: Doubles
    starts: NDArray[np.int64]
    heads: NDArray[np.int32]
    reverses: NDArray[np.int32]  # counted from the first arc of the head
    bookmarks: NDArray[np.int32]  # where the last search of each hub's arcs stopped


Network = Grid | Graph

#: A node with more arcs is a hub. Searching all of them for each path would take quadratic time.
FEW_ARCS = 16


def _on_grids(implementation: Callable[..., Any]) -> Callable[[Function], Function]:
    """Make kernels call `implementation` for a grid, and the decorated function for a graph."""

    def register(for_graphs: Function) -> Function:
        options = {"_nrt": False, "forceinline": True}
        overload(for_graphs, jit_options=options, strict=False)(
            lambda network, *_: implementation if network.instance_class is Grid else for_graphs
        )
        return for_graphs

    return register


@_on_grids(lambda network, node: len(network.offsets))
def degree(network: Any, node: int) -> int:
    """How many arcs leave `node`."""
    return int(at(network.starts, node + 1) - at(network.starts, node))


@_on_grids(lambda network, node, way: node * len(network.offsets) + way)
def arc(network: Any, node: int, way: int) -> int:
    """Where the capacity of the node's arc number `way` lies."""
    return int(at(network.starts, node) + way)


@_on_grids(lambda network, node, way: (node + at(network.steps, way), way ^ 1))
def across(network: Any, node: int, way: int) -> tuple[int, int]:
    """The node that an arc leads to, and the number there of the arc that leads back."""
    position = at(network.starts, node) + way
    return at(network.heads, position), at(network.reverses, position)


@_on_grids(lambda network, node, turn: turn)
def way_at(network: Any, node: int, turn: int) -> int:
    """The arc that a search looks at in its `turn`. At a hub, it goes round from the bookmark."""
    count = degree(network, node)
    way = turn + at(network.bookmarks, node) if count > FEW_ARCS else turn
    return int(way - count if way >= count else way)


@_on_grids(lambda network, node, way: None)
def bookmark(network: Any, node: int, way: int) -> None:
    """Make the next search of a hub's arcs start at `way`."""
    if degree(network, node) > FEW_ARCS:
        put(network.bookmarks, node, way)
