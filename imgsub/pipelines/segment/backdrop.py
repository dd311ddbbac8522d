"""Details that superpixels miss, but that colour alone settles against a plain backdrop."""

from typing import NamedTuple, Self

import numpy as np

from imgsub.cuts.edges import Box, Mask
from imgsub.pipelines.boxes import bounds, clamped, shifted, widened
from imgsub.pipelines.masks import grown, pieces_of, places_of
from imgsub.pipelines.segment.hints import FREE, Bytes
from imgsub.pipelines.segment.outline import WAYS
from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import for_each, row_bands

# A backdrop is plain if this share of it lies within this distance of one colour.
_MOST, _PLAIN = 0.95, 12
# An object with more than this share between paper and ink may fade into the backdrop.
_PALE = 0.05
_FRINGE = 2


class Backdrop(NamedTuple):
    """Its label and colour, and the distances from that up to `paper` and from `ink` on."""

    label: int
    colour: Floats
    paper: float
    ink: float

    @classmethod
    def find(cls, colours: Floats, labels: Bytes, label: int) -> Self | None:
        """The background `label` of (channel, y, x) as a backdrop, if it is plain."""
        sample = np.random.default_rng(0).integers(labels.size, size=8192)
        points, is_behind = (
            colours.reshape(len(colours), -1)[:, sample],
            labels.take(sample) == label,
        )
        if not is_behind.any():
            return None
        colour = np.median(points[:, is_behind], axis=1)
        distances = np.linalg.norm(points.T - colour, axis=1)
        spread, front = float(np.quantile(distances[is_behind], _MOST)), distances[~is_behind]
        distinct = front[front > 3 * _PLAIN]
        if spread > _PLAIN or not len(distinct):
            return None
        # An edge lies halfway between the two sides' colours.
        paper, ink = 2 * spread + 1, max(3 * spread, float(np.median(distinct)) / 2)
        is_pale = np.mean((front > paper) & (front < ink)) > _PALE
        return cls(label, colour, 0 if is_pale else paper, ink)

    def settle(
        self, colours: Floats, labels: Bytes, marks: Bytes, excluded: Mask, window: Box
    ) -> None:
        """In `window`, objects take the ink joined to them, and the backdrop its paper.

        A piece that holds a mark keeps its label, and so do `excluded` pixels.
        """
        # The rim shows what is joined from beyond the window, where all is settled already.
        around = widened(window, 1, labels.shape)
        part, colours, inner = (
            labels[around].copy(),
            colours[:, *around],
            shifted(window, around, -1),
        )
        is_fixed = np.ones(part.shape, bool)
        is_fixed[inner] = marks[window] != FREE
        is_paper, is_ink = np.empty((2, *part.shape), bool)

        def compare(rows: slice) -> None:
            offsets = colours[:, rows] - self.colour[:, None, None]
            squares = np.einsum("cyx,cyx->yx", offsets, offsets)
            is_paper[rows], is_ink[rows] = squares < self.paper**2, squares > self.ink**2

        for_each(compare, row_bands(part.shape))
        is_behind = part == self.label
        _adopt(
            part,
            is_ink & is_behind & ~excluded[around],
            is_ink & ~is_behind,
            is_fixed,
            diagonal=True,
        )
        # Paper must not leak through a thin diagonal line.
        _adopt(part, is_paper & ~is_behind, is_paper & is_behind, is_fixed, diagonal=False)
        labels[window] = part[inner]


def _adopt(labels: Bytes, strays: Mask, hosts: Mask, fixed: Mask, *, diagonal: bool) -> None:
    """Pieces of `strays` with no `fixed` pixel take the label of the `hosts` that they touch."""
    near = widened(bounds(strays), 1, labels.shape)
    labels, strays, hosts, fixed = labels[near], strays[near], hosts[near], fixed[near]
    places = places_of(strays & grown(hosts, 1))
    # What only lines an edge was better placed by the cut.
    deep = strays & ~grown(hosts, _FRINGE)
    if not (places.size and deep.any()):
        return
    pieces, count = pieces_of(strays, diagonal=diagonal)
    ways = WAYS if diagonal else WAYS[::2]
    neighbours = clamped(places[:, None] + ways.T[..., None], labels.shape)
    offers = np.where(hosts[*neighbours], labels[*neighbours], FREE).min(axis=0)
    taken = np.full(count + 1, FREE, np.uint8)
    np.minimum.at(taken, pieces[*places], offers)
    taken[pieces[fixed]] = taken[np.bincount(pieces[deep], minlength=count + 1) == 0] = FREE
    new = taken[pieces[strays]]
    labels[strays] = np.where(new == FREE, labels[strays], new)
