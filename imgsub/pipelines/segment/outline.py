"""Exact borders: each level of the pyramid is cut again in a band round the coarser level's."""

import numpy as np

from imgsub.cuts.edges import Box, paired_edges
from imgsub.pipelines.masks import grown, on_borders, places_of
from imgsub.pipelines.segment.appearance import label_scores
from imgsub.pipelines.segment.colours import squared_step
from imgsub.pipelines.segment.cutter import Cutter
from imgsub.pipelines.segment.hints import FREE, Bytes
from imgsub.pipelines.segment.superpixels import Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at

#: The steps to a pixel's eight neighbours; every other one runs along an axis.
WAYS = np.array([(0, 1), (1, -1), (1, 0), (1, 1), (0, -1), (-1, 1), (-1, 0), (-1, -1)], np.int32)
_INVERSE_LENGTHS = (1 / np.linalg.norm(WAYS, axis=1)).astype(np.float32)
# Samples of the labels round a pixel, on each side of it.
_SAMPLES = 3
# The colour difference at which a sample counts a quarter.
_LIKENESS = 5
# Labels within the band are in doubt: they count less as samples, and are only weakly kept.
_IN_BAND, _INERTIA = 0.3, 0.3
_EDGE_STRENGTH, _EDGE_FLOOR = 2, 0.03


def recut(
    colours: Floats,
    labels: Bytes,
    marks: Bytes,
    window: Box,
    *,
    count: int,
    reach: int,
    stride: int,
    smoothness: float,
) -> None:
    """In `window`, impose its `marks`, and relabel the pixels within `reach` of a border.

    Colour models are local: the labelled pixels nearby, sampled `stride` apart.
    """
    part, marked = labels[window], marks != FREE
    np.copyto(part, marks, where=marked)
    rows, columns = places_of(grown(on_borders(part), reach - 1) & ~marked)
    if not len(rows):
        return
    pixels = np.stack([rows + window[0].start, columns + window[1].start], 1).astype(np.int32)
    rows, columns = pixels.T
    nodes = np.zeros(labels.shape, np.int32)
    nodes[rows, columns] = np.arange(1, len(pixels) + 1)

    masses = np.zeros((len(pixels), count), np.float32)
    steps = np.empty((len(pixels), len(WAYS)), np.float32)
    _compare(colours, labels, nodes, pixels, stride, masses, steps)
    costs = -label_scores(masses)
    costs[np.arange(len(pixels)), labels[rows, columns]] -= _INERTIA
    costs[masses == 0] = np.inf

    scale = 2 * float(steps.mean()) + 0.25
    weights = np.exp(np.maximum(steps / -scale, -30)) + _EDGE_FLOOR
    weights *= smoothness * _EDGE_STRENGTH * _INVERSE_LENGTHS
    ends, shared = np.empty((2, steps.size // 2), np.int32), np.empty(steps.size // 2)
    size = _link(labels, nodes, pixels, weights, costs, ends, shared)
    edges = paired_edges(len(pixels), ends[0, :size], ends[1, :size], shared[:size])
    labels[rows, columns] = Cutter(edges)(costs)


@jit
def _compare(
    colours: Floats,
    labels: Bytes,
    nodes: Indices,
    pixels: Indices,
    stride: int,
    masses: Floats,
    steps: Floats,
) -> None:
    """Each pixel's likeness to the samples of each label, and squared steps to its neighbours."""
    height, width = labels.shape
    for node in range(len(pixels)):
        y, x = pixels[node, 0], pixels[node, 1]
        for down in range(-_SAMPLES, _SAMPLES + 1):
            v = min(max(y + down * stride, 0), height - 1)
            for along in range(-_SAMPLES, _SAMPLES + 1):
                u = min(max(x + along * stride, 0), width - 1)
                step = squared_step(colours, y, x, v, u)
                weight = _IN_BAND if at(nodes, (v, u)) else 1
                if down == 0 and along == 0:
                    weight = 1e-9  # no evidence, but its own label stays possible
                masses[node, at(labels, (v, u))] += weight / (1 + step * (1 / _LIKENESS**2)) ** 2
        for way in range(len(WAYS)):
            v = min(max(y + WAYS[way, 0], 0), height - 1)
            u = min(max(x + WAYS[way, 1], 0), width - 1)
            steps[node, way] = squared_step(colours, y, x, v, u) * _INVERSE_LENGTHS[way] ** 2


@jit
def _link(
    labels: Bytes,
    nodes: Indices,
    pixels: Indices,
    weights: Floats,
    costs: Floats,
    ends: Indices,
    shared: Floats,
) -> int:
    """List the edges within the band, and turn those that leave it into costs."""
    size = 0
    for node in range(len(pixels)):
        for way in range(len(WAYS)):
            v, u = pixels[node, 0] + WAYS[way, 0], pixels[node, 1] + WAYS[way, 1]
            if 0 <= v < labels.shape[0] and 0 <= u < labels.shape[1]:
                other = at(nodes, (v, u)) - 1
                if other < 0:
                    costs[node, at(labels, (v, u))] -= weights[node, way]
                elif other > node:
                    ends[0, size], ends[1, size], shared[size] = node, other, weights[node, way]
                    size += 1
    return size
