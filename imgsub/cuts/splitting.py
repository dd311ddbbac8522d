"""Kernels for parametric cuts by divide and conquer (Hochbaum, 2001; Chambolle and Darbon, 2009).

A segment is a set of nodes that no open arc joins to others. At the t where its excess sums to
zero, either all of that excess can flow, and t is the threshold of all its nodes, or a minimum cut
splits it into nodes above t and nodes below. The parts keep their flow.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.augmenting import (
    BUDGET,
    CLOCK,
    DEPTH,
    FREE,
    PAUSED,
    SOLVED,
    Cursor,
    Forests,
    gather,
    plant,
    saturate,
)
from imgsub.cuts.network import Doubles, Network, across, arc, degree
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, put

#: In a cursor: the segment in hand, where to stop, and whether its flow is under way,
#: and whether its t is the one at which the excess sums to zero.
START, STOP, _FLOWING, _BALANCED = range(FREE, FREE + 4)
#: The share of a sum's terms that rounding may leave of it.
ROUNDING = 8 * np.finfo(float).eps


class Segments(NamedTuple):
    """A partition of the nodes into runs of `order`."""

    order: NDArray[np.int32]
    ends: NDArray[np.int32]  # at the start of each run, where it ends; elsewhere 0
    queue: NDArray[np.int32]
    slopes: Doubles
    levels: Doubles  # the t at which each node's excess is taken
    sizes: Doubles  # of each node's excess at t = 0
    scale: float  # a size that is ordinary for this problem
    gathering: NDArray[np.int64]


@jit
def refine(network: Network, forests: Forests, cursor: Cursor, segments: Segments) -> int:
    """Split segments until none splits (SOLVED) or the budget is spent."""
    while cursor[START] < cursor[STOP]:
        start = cursor[START]
        stop = segments.ends[start]
        nodes = segments.order[start:stop]
        if not cursor[_FLOWING]:
            if cursor[BUDGET] < 0:
                return PAUSED
            cursor[BUDGET] -= len(nodes)
            cursor[_BALANCED] = _balance(forests.excess, segments, nodes)
            if len(nodes) > 1:
                cursor[CLOCK], cursor[_FLOWING] = 0, 1
                for way in segments.gathering:
                    gather(network, forests, nodes, way)
                plant(network, forests, cursor, nodes)
        if cursor[_FLOWING] and saturate(network, forests, cursor) == PAUSED:
            return PAUSED
        cursor[_FLOWING] = 0

        surplus = shortage = slope = size = 0.0
        for node in nodes:
            surplus += max(at(forests.excess, node), 0.0)
            shortage -= min(at(forests.excess, node), 0.0)
            slope += at(segments.slopes, node)
            size += at(segments.sizes, node) + segments.scale
        size += abs(at(segments.levels, nodes[0])) * slope
        if not cursor[_BALANCED] or (slope > 0 and min(surplus, shortage) > ROUNDING * size):
            _split(network, forests, segments, start, stop)
            continue
        cursor[START] = stop
        for node in nodes[: len(nodes) if slope > 0 else 0]:
            put(forests.excess, node, 0.0)
    return SOLVED


@inline
def _balance(excess: Doubles, segments: Segments, nodes: NDArray[np.int32]) -> bool:
    """Move t towards where the excess of `nodes` sums to zero; return whether it got there."""
    total = slope = 0.0
    for node in nodes:
        total += at(excess, node)
        slope += at(segments.slopes, node)
    shift = wanted = total / slope if slope > 0 else 0.0
    if slope > 0 and len(nodes) > 1:
        # One huge cost would drag t so far that the others' excess is lost in rounding. With
        # bounded steps, they split off before that.
        most = 1e3 * (abs(at(segments.levels, nodes[0])) + segments.scale * len(nodes) / slope)
        shift = min(max(wanted, -most), most)
    for node in nodes:
        put(excess, node, at(excess, node) - shift * at(segments.slopes, node))
        put(segments.levels, node, at(segments.levels, node) + shift)
    return shift == wanted


@inline
def _split(network: Network, forests: Forests, segments: Segments, start: int, stop: int) -> None:
    """Close the arcs of the cut, and make a segment of each connected piece that is left."""
    capacity, marks, queue, tail = network.capacity, forests.marks, segments.queue, start
    for seed in segments.order[start:stop]:
        if at(marks, (seed, DEPTH)) < 0:
            continue
        first = head = tail
        is_above = at(forests.links, seed) > 0
        put(marks, (seed, DEPTH), -1)
        put(queue, tail, seed)
        tail += 1
        while head < tail:
            node = at(queue, head)
            head += 1
            for way in range(degree(network, node)):
                other, back = across(network, node, way)
                forward, backward = arc(network, node, way), arc(network, other, back)
                if at(capacity, forward) + at(capacity, backward) > 0:
                    if (at(forests.links, other) > 0) != is_above:
                        put(capacity, forward, -at(capacity, forward))
                        put(capacity, backward, -at(capacity, backward))
                    elif at(marks, (other, DEPTH)) >= 0:
                        put(marks, (other, DEPTH), -1)
                        put(queue, tail, other)
                        tail += 1
        put(segments.ends, first, tail)
    for position in range(start, stop):
        put(segments.order, position, at(queue, position))


@jit
def inherit(
    network: Network,
    sources: NDArray[np.int32],
    downstream: bool,
    rounding: float,
    values: Doubles,
    stack: NDArray[np.int32],
) -> None:
    """Give each node whose value is NaN that of the first source with a residual path to it.

    Unless `downstream`, the path runs from the node to the source.
    """
    for source in sources:
        stack[0], count = source, 1
        while count:
            count -= 1
            node = at(stack, count)
            for way in range(degree(network, node)):
                other, back = across(network, node, way)
                position = arc(network, node, way) if downstream else arc(network, other, back)
                if abs(at(network.capacity, position)) > rounding and math.isnan(at(values, other)):
                    put(values, other, at(values, source))
                    put(stack, count, other)
                    count += 1
