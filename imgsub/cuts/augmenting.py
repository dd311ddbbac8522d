"""Maximum flow by two search forests that are kept between paths (Boykov and Kolmogorov, 2004).

One forest grows from the nodes with excess and one from those with a deficit. Where they touch,
flow is pushed; subtrees that it cuts off look for new parents. Told which nodes changed, the
forests repair themselves (Kohli and Torr, 2007). That one operation starts a solve, joins blocks
that were solved apart, and follows a change of costs. At the end the first forest is the smallest
minimiser, and everything outside the second is the largest.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.network import FEW_ARCS, Doubles, Network, across, arc, bookmark, degree, way_at
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, put

# The size of a link; its sign is that of the forest's excess, and a node in neither has 0.
ROOT, _ORPHAN, _FIRST_WAY = 1, 2, 3
# A node's marks. Each queue is threaded through them: 0 means "not queued", and the last node
# points to itself. Networks leave node 0 unused.
STAMP, DEPTH, _NEXT_ACTIVE, _NEXT_ORPHAN = range(4)
# A cursor holds the ends of both queues, the clock that stamps depths, and the work left.
_ACTIVE, _ORPHANS, CLOCK, BUDGET = 0, 2, 4, 5
#: The first entry that other kernels may use.
FREE = 6
#: Long enough that the cursors of two threads never share a cache line.
CURSOR_SIZE = 24

#: Steps of work after which a kernel returns to Python: about a tenth of a second.
WORK_A_CALL = 2**22
PAUSED, SOLVED, UNBOUNDED = range(3)

#: For `gather`: each node's widest arc to a later node.
WIDEST = -1

Cursor = NDArray[np.int64]


class Forests(NamedTuple):
    """The state of every node."""

    excess: Doubles
    links: NDArray[np.signedinteger[Any]]
    marks: NDArray[np.int32]

    @classmethod
    def empty(cls, size: int, link_type: type) -> Self:
        """No excess and no trees; `link_type` must count past the largest degree."""
        return cls(np.zeros(size), np.zeros(size, link_type), np.zeros((size, 4), np.int32))


@inline
def _enqueue(forests: Forests, cursor: Cursor, queue: int, column: int, node: int) -> None:
    if at(forests.marks, (node, column)) == 0:
        put(forests.marks, (node, column), node)
        if at(cursor, queue):
            put(forests.marks, (at(cursor, queue + 1), column), node)
        else:
            put(cursor, queue, node)
        put(cursor, queue + 1, node)


@inline
def _dequeue(forests: Forests, cursor: Cursor, queue: int, column: int) -> int:
    node = at(cursor, queue)
    following = at(forests.marks, (node, column))
    put(cursor, queue, following if following != node else 0)
    put(forests.marks, (node, column), 0)
    return int(node)


@inline
def _orphan(forests: Forests, cursor: Cursor, node: int, side: int) -> None:
    put(forests.links, node, side * _ORPHAN)
    _enqueue(forests, cursor, _ORPHANS, _NEXT_ORPHAN, node)


@inline
def _outward(network: Network, node: int, way: int, side: int) -> float:
    """The capacity by which a forest could grow from `node`: the second grows against the flow."""
    other, back = across(network, node, way)
    position = arc(network, node, way) if side > 0 else arc(network, other, back)
    return float(at(network.capacity, position))


@jit
def gather(network: Network, forests: Forests, nodes: NDArray[np.int32], way: int) -> None:
    """Pass each excess on along an arc that is far wider, so that small ones cancel or add up.

    Every root costs at least one path, so under strong weights this saves most of them. `way` is
    the arc's number, or `WIDEST`.
    """
    for node in nodes:
        excess = at(forests.excess, node)
        side, best_way, best_room = 1 if excess > 0 else -1, way, 0.0
        if way != WIDEST:
            # Wide both ways, so that what goes the wrong way can come back.
            best_room = min(_outward(network, node, way, 1), _outward(network, node, way, -1))
        for candidate in range(degree(network, node) if way == WIDEST else 0):
            room = _outward(network, node, candidate, side)
            if room > best_room and across(network, node, candidate)[0] > node:
                best_way, best_room = candidate, room
        if abs(excess) < 0.5 * best_room:
            other, back = across(network, node, best_way)
            _shift(network, arc(network, node, best_way), arc(network, other, back), excess)
            put(forests.excess, other, at(forests.excess, other) + excess)
            put(forests.excess, node, 0)


@jit
def plant(network: Network, forests: Forests, cursor: Cursor, nodes: NDArray[np.int32]) -> None:
    """Start afresh on `nodes`, which no open arc may join to others."""
    links = forests.links
    for node in nodes:
        excess = at(forests.excess, node)
        put(links, node, (excess > 0) - (excess < 0))
        put(forests.marks, (node, STAMP), 0)
        put(forests.marks, (node, DEPTH), 1)
    for node in nodes:
        link, on_edge = at(links, node), False
        for way in range(degree(network, node)):
            on_edge |= at(links, across(network, node, way)[0]) != link
        if on_edge:
            # Beyond a closed arc another thread is at work, which must not decide anything here.
            on_edge = False
            for way in range(degree(network, node)):
                differs = at(links, across(network, node, way)[0]) != link
                on_edge |= differs & (_outward(network, node, way, link) > 0)
        if on_edge and link:
            _enqueue(forests, cursor, _ACTIVE, _NEXT_ACTIVE, node)


@jit
def revisit(network: Network, forests: Forests, cursor: Cursor, nodes: NDArray[np.int32]) -> None:
    """Take note that the excess of `nodes` changed, or that arcs of theirs were opened."""
    links = forests.links
    cursor[CLOCK] += 1
    for node in nodes:
        excess, link = at(forests.excess, node), at(links, node)
        side = (excess > 0) - (excess < 0)
        if side * link < 0:
            _leave_forest(network, forests, cursor, node, -side)
        if side:
            put(links, node, side * ROOT)
            put(forests.marks, (node, STAMP), cursor[CLOCK])
            put(forests.marks, (node, DEPTH), 1)
        elif abs(link) == ROOT:
            _orphan(forests, cursor, node, link)
        if at(links, node):
            _enqueue(forests, cursor, _ACTIVE, _NEXT_ACTIVE, node)


@jit
def saturate(network: Network, forests: Forests, cursor: Cursor) -> int:
    """Push flow until no path is left (SOLVED), the budget is spent, or a path has no limit."""
    links, marks = forests.links, forests.marks
    while True:
        while at(cursor, _ORPHANS):
            _adopt(network, forests, cursor, _dequeue(forests, cursor, _ORPHANS, _NEXT_ORPHAN))
        node = at(cursor, _ACTIVE)
        if not node:
            return SOLVED
        if at(cursor, BUDGET) < 0:
            return PAUSED
        link = at(links, node)
        side, bridge, turn = 1 if link > 0 else -1, -1, 0
        for turn in range(degree(network, node) if link else 0):
            way = way_at(network, node, turn)
            if _outward(network, node, way, side) > 0:
                other, back = across(network, node, way)
                theirs = at(links, other) * side
                if theirs < 0:
                    bridge = way
                    break
                stamp, depth = at(marks, (node, STAMP)), at(marks, (node, DEPTH))
                # A node of the same forest moves over if that brings it nearer to a root.
                if theirs == 0 or (
                    at(marks, (other, STAMP)) <= stamp and at(marks, (other, DEPTH)) > depth
                ):
                    put(links, other, side * (_FIRST_WAY + back))
                    put(marks, (other, STAMP), stamp)
                    put(marks, (other, DEPTH), depth + 1)
                    if theirs == 0:
                        _enqueue(forests, cursor, _ACTIVE, _NEXT_ACTIVE, other)
        cursor[BUDGET] -= 1 + turn // 8
        if bridge < 0:
            _dequeue(forests, cursor, _ACTIVE, _NEXT_ACTIVE)
            continue
        bookmark(network, node, bridge)
        if turn > FEW_ARCS:
            # Bridges are getting scarce, so the other nodes grow first.
            _dequeue(forests, cursor, _ACTIVE, _NEXT_ACTIVE)
            _enqueue(forests, cursor, _ACTIVE, _NEXT_ACTIVE, node)
        cursor[CLOCK] += 1
        other, back = across(network, node, bridge)
        if side < 0:
            node, bridge, other, back = other, back, node, bridge
        forward, backward = arc(network, node, bridge), arc(network, other, back)
        amount = _bottleneck(network, forests, node, 1, at(network.capacity, forward))
        amount = _bottleneck(network, forests, other, -1, amount)
        if amount == math.inf:
            return UNBOUNDED
        _shift(network, forward, backward, amount)
        _push(network, forests, cursor, node, 1, amount)
        _push(network, forests, cursor, other, -1, amount)


@inline
def _shift(network: Network, forward: int, backward: int, amount: float) -> float:
    """Send flow along an arc, and return the capacity that it has left."""
    left = at(network.capacity, forward) - amount
    put(network.capacity, forward, left)
    put(network.capacity, backward, at(network.capacity, backward) + amount)
    return float(left)


@inline
def _bottleneck(network: Network, forests: Forests, node: int, side: int, amount: float) -> float:
    while side * at(forests.links, node) >= _FIRST_WAY:
        way = side * at(forests.links, node) - _FIRST_WAY
        amount = min(amount, _outward(network, node, way, -side))
        node = across(network, node, way)[0]
    return float(min(amount, side * at(forests.excess, node)))


@inline
def _push(
    network: Network, forests: Forests, cursor: Cursor, node: int, side: int, amount: float
) -> None:
    length = 1
    while side * at(forests.links, node) >= _FIRST_WAY:
        way = side * at(forests.links, node) - _FIRST_WAY
        parent, back = across(network, node, way)
        up, down = arc(network, node, way), arc(network, parent, back)
        if _shift(network, down if side > 0 else up, up if side > 0 else down, amount) == 0:
            _orphan(forests, cursor, node, side)
        node, length = parent, length + 1
    put(forests.excess, node, at(forests.excess, node) - side * amount)
    if at(forests.excess, node) == 0:
        _orphan(forests, cursor, node, side)
    cursor[BUDGET] -= 1 + length // 4


@inline
def _adopt(network: Network, forests: Forests, cursor: Cursor, node: int) -> None:
    """Give an orphan the parent that is nearest to a root, or else take it out of its forest.

    A hub settles for the best among a few arcs.
    """
    link = at(forests.links, node)
    if abs(link) != _ORPHAN:
        return  # `revisit` has made it a root since
    side, best_way, best_depth = 1 if link > 0 else -1, -1, 2**31
    way = turn = 0
    for turn in range(degree(network, node)):
        way = way_at(network, node, turn)
        if turn >= FEW_ARCS and best_way >= 0:
            break
        other = across(network, node, way)[0]
        if _outward(network, node, way, -side) > 0 and at(forests.links, other) * side > 0:
            depth = _depth(network, forests, cursor, other, side)
            if depth < best_depth:
                best_way, best_depth = way, depth
    bookmark(network, node, way)
    cursor[BUDGET] -= 1 + turn // 8
    if best_way < 0:
        _leave_forest(network, forests, cursor, node, side)
    else:
        put(forests.links, node, side * (_FIRST_WAY + best_way))
        put(forests.marks, (node, STAMP), at(cursor, CLOCK))
        put(forests.marks, (node, DEPTH), best_depth + 1)


@inline
def _depth(network: Network, forests: Forests, cursor: Cursor, start: int, side: int) -> int:
    """How far `start` is from a root, or 2³¹ if an orphan lies between. Notes it along the way."""
    marks, clock, node, depth = forests.marks, at(cursor, CLOCK), start, 0
    while at(marks, (node, STAMP)) != clock:
        link = side * at(forests.links, node)
        if link == _ORPHAN:
            return 2**31
        if link == ROOT:
            put(marks, (node, STAMP), clock)
            put(marks, (node, DEPTH), 1)
            break
        node, depth = across(network, node, link - _FIRST_WAY)[0], depth + 1
    depth += at(marks, (node, DEPTH))
    node, remaining = start, depth
    while at(marks, (node, STAMP)) != clock:
        put(marks, (node, STAMP), clock)
        put(marks, (node, DEPTH), remaining)
        way = side * at(forests.links, node) - _FIRST_WAY
        node, remaining = across(network, node, way)[0], remaining - 1
    return int(depth)


@inline
def _leave_forest(network: Network, forests: Forests, cursor: Cursor, node: int, side: int) -> None:
    """Orphan the node's children, and wake the neighbours that could take it in again."""
    put(forests.links, node, 0)
    for way in range(degree(network, node)):
        other, back = across(network, node, way)
        theirs = at(forests.links, other) * side
        if theirs > 0:
            if _outward(network, node, way, -side) > 0:
                _enqueue(forests, cursor, _ACTIVE, _NEXT_ACTIVE, other)
            if theirs == _FIRST_WAY + back:
                _orphan(forests, cursor, other, side)
