"""A picture as a graph of about a thousand superpixels, with distances along it."""

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import GraphEdges, Mask, paired_edges
from imgsub.pipelines.segment.colours import squared_step
from imgsub.pipelines.segment.palettes import Palette
from imgsub.pipelines.segment.superpixels import Indices, superpixels
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put

_COUNT = 1200
# Contrast below this share of the mean is texture, which paths cross almost freely.
_FREE_CONTRAST = 0.7
# An even patch: the contrast within it, and the mean cut weight of its outline.
_EVEN, _WALLED = 1.5, 0.08


class Regions:
    """Superpixels of (channel, y, x). Areas average 1, and the picture's area is 1 in `centres`."""

    def __init__(self, colours: Floats) -> None:
        channels, rows, columns = colours.shape
        # A thin strip must not have more regions than a square.
        self.width = max(1, (rows * columns / _COUNT) ** 0.5, max(rows, columns) / _COUNT)
        self.index, self.count = superpixels(colours, self.width)
        sums = np.zeros((self.count, _FIRST_COLOUR + channels))
        # Connected regions form a planar graph, which has under three edges a node.
        pairs = np.zeros((3 * self.count + 1, 3), np.int32)
        totals = np.zeros((len(pairs), 2))
        end = _survey(colours, self.index, np.zeros(self.count, np.int32), pairs, totals, sums)
        self.pixels = sums[:, _PIXELS]
        self.areas = (self.pixels / self.pixels.mean()).astype(np.float32)
        means = (sums / self.pixels[:, None]).astype(np.float32)
        self.unit = float(rows * columns) ** 0.5
        self.centres = (means[:, _POSITION : _POSITION + 2] + 0.5) / self.unit
        self.colours = means[:, _FIRST_COLOUR:]
        roughness = sums[:, _ROUGHNESS : _ROUGHNESS + 2] / sums[:, _INNER : _INNER + 2].clip(1)
        # A step or two between pixels is noise, not texture.
        self.textures = (roughness * (self.width >= 2)).astype(np.float32)
        sides = self.index[0], self.index[:, 0], self.index[:, -1], self.index[-1]
        #: How much of the top, left, right and bottom border each region holds.
        self.sides = np.array([np.bincount(side, minlength=self.count) for side in sides])
        self.on_border: Mask = self.sides.sum(axis=0) > 0
        self.hue_weights = np.ones(channels, np.float32)
        if channels in (3, 4):
            self.hue_weights[:3] = 0.5, 1.4, 1.4
        self.palettes = [
            Palette(colours, self.index, self.count, weights)
            for weights in (np.ones_like(self.hue_weights), self.hue_weights)
        ]
        first, second, (lengths, steps) = pairs[1:end, 0], pairs[1:end, 1], totals[1:end].T
        self.borders = paired_edges(self.count, first, second, lengths / (1.3 * self.width))
        contrast = self._contrast(first, second, steps / lengths)
        self._contrasts = paired_edges(self.count, first, second, contrast).weights
        self._walls = np.maximum(self._contrasts - _FREE_CONTRAST, 0)

    def _contrast(self, first: Indices, second: Indices, steps: Floats) -> Floats:
        """How unlike neighbours are across their border, in histogram and in texture; mean 1."""
        roots = np.sqrt(self.palettes[0].blurred)
        histograms = np.linalg.norm(roots[first] - roots[second], axis=1)
        textures = np.linalg.norm(self.textures[first] - self.textures[second], axis=1)
        cues = (0.4, steps, 0.3), (0.4, histograms, 0.01), (0.2, textures, 0.02)
        count = max(len(first), 1)
        scaled = [w * cue / max(cue.sum() / count, least) for w, cue, least in cues]
        return np.asarray(sum(scaled))

    def cut_weights(self, strength: float) -> GraphEdges:
        """What it costs to part neighbours: their border's length, less where it has contrast."""
        softness = np.exp(-1.5 * self._contrasts) + 0.02
        return self.borders._replace(weights=strength * self.borders.weights * softness)

    def share_of(self, mask: Mask) -> Floats:
        """The part of each region that `mask` covers."""
        shares: Floats = np.bincount(self.index[mask], minlength=self.count) / self.pixels
        return shares

    def geodesic(self, starts: Floats, step: float = 0.05) -> Floats:
        """The cheapest path to each region: its start's cost, contrast crossed, and steps."""
        distances = starts.astype(float)
        _relax(self.borders, self._walls + step, distances)
        return distances

    def enclosed(self, starts: Mask, free: Mask) -> Mask:
        """The even patch of `free` regions round `starts`, if it is walled all round."""
        edges = self.cut_weights(1)
        distances = self.geodesic(np.where(starts, 0, np.inf), step=0.003)
        order = np.where(free, distances, np.inf).argsort(kind="stable")
        ranks = order.argsort()
        # What each region adds to the outline of those before it.
        sign = np.where(ranks[edges.heads] > ranks[edges.tails], 1, -1)
        leaks, lengths = (
            np.bincount(ranks[edges.tails], sign * weights, self.count).cumsum()
            for weights in (edges.weights, self.borders.weights)
        )
        size = min((free & (distances < _EVEN)).sum(), self.count // 3)
        leakiness = np.r_[_WALLED, leaks[:size] / (lengths[:size] + 1e-9)]
        patch: Mask = ranks < leakiness.argmin()
        return patch

    def pieces(self, labels: NDArray[np.generic]) -> NDArray[np.intp]:
        """For each region, the first region of the connected piece of its label."""
        joined = labels[self.borders.tails] == labels[self.borders.heads]
        firsts = np.arange(self.count, dtype=float)
        _relax(self.borders, np.where(joined, 0, np.inf), firsts)
        return firsts.astype(np.intp)


@jit
def _relax(edges: GraphEdges, lengths: Floats, distances: Floats) -> None:
    """Shortest paths, by sweeps to and fro: regions are numbered in reading order."""
    count, backwards, changed = len(lengths), False, True
    while changed:
        changed = False
        for step in range(count):
            arc = count - 1 - step if backwards else step
            through = at(distances, at(edges.tails, arc)) + at(lengths, arc)
            if through < at(distances, at(edges.heads, arc)):
                put(distances, at(edges.heads, arc), through)
                changed = True
        backwards = not backwards


# The columns of a region's sums; position, roughness and its count have one for each axis.
_PIXELS, _POSITION, _ROUGHNESS, _INNER, _FIRST_COLOUR = 0, 1, 3, 5, 7


@jit
def _survey(
    colours: Floats, index: Indices, latest: Indices, pairs: Indices, totals: Floats, sums: Floats
) -> int:
    """Sum over each region and each border. Returns the end of `pairs`, whose row 0 is unused.

    A pair is two regions and the first one's previous pair; its totals are length and colour step.
    """
    rows, columns = index.shape
    end = 1
    for y in range(rows):
        for x in range(columns):
            region = at(index, (y, x))
            own = sums[region]
            own[_PIXELS] += 1
            own[_POSITION] += y
            own[_POSITION + 1] += x
            for channel in range(len(colours)):
                own[_FIRST_COLOUR + channel] += at(colours, (channel, y, x))
            for axis in range(2):
                v, u = y + 1 - axis, x + axis
                if v == rows or u == columns:
                    continue
                other = at(index, (v, u))
                if other == region:
                    rise = abs(at(colours, (0, y, x)) - at(colours, (0, v, u)))
                    own[_ROUGHNESS + axis] += np.sqrt(rise)
                    own[_INNER + axis] += 1
                    continue
                first, second = min(region, other), max(region, other)
                pair = at(latest, first)
                while pair and at(pairs, (pair, 1)) != second:
                    pair = at(pairs, (pair, 2))
                if not pair:
                    pairs[end, 0], pairs[end, 1], pairs[end, 2] = first, second, latest[first]
                    pair = latest[first] = end
                    end += 1
                totals[pair, 0] += 1
                totals[pair, 1] += np.sqrt(squared_step(colours, y, x, v, u))
    return end
