"""The labels of the superpixels: cuts and colour models in turn, from several starts."""

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.cuts.expansion import Labels
from imgsub.pipelines.segment.appearance import Appearance
from imgsub.pipelines.segment.clues import UNMARKED, Clues
from imgsub.pipelines.segment.cutter import Cutter
from imgsub.pipelines.segment.priors import (
    border_owner,
    off_centre,
    prior_for,
    tightness,
)
from imgsub.pipelines.segment.regions import Regions
from imgsub.runtime.checks import Floats

_ROUNDS = 4
_OVERRULING = 8
_VOTE_WEIGHT = 2
# How much contrast a new stroke crosses before its pull fades, and that pull.
_STROKE_REACH, _STROKE_PULL = 0.35, 2


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


class Sketch:
    """`labels` has one label a region. Models and flow are kept for further strokes."""

    def __init__(self, regions: Regions, clues: Clues, usable: Floats, smoothness: float) -> None:
        plain = Appearance(regions, np.ones_like(regions.hue_weights), usable)
        by_hue = Appearance(regions, regions.hue_weights, usable)
        if clues.background is None:
            clues = clues._replace(background=border_owner(regions, plain, clues))
        self._regions, self._clues, self.background = regions, clues, clues.background
        self._plain, self._prior = plain, prior_for(regions, plain, clues)
        self._off_centre = off_centre(regions, clues)
        self._one_hot = np.eye(clues.n_labels, dtype=np.float32)
        strength = smoothness * self._prior.edge_strength
        self._cut = Cutter(regions.cut_weights(strength))
        # Each trial finds a local optimum. Their vote is steadier than any one of them.
        trials = [
            self._trial(appearance, Cutter(regions.cut_weights(strength * factor)), bias)
            for appearance, factor in ((plain, 1.6), (plain, 0.6), (by_hue, 1))
            for bias in ((0,) if clues.background is None else (-0.4, 0, 0.4))
        ]
        merits = _softmax(np.array([[self._merit(labels) for labels in trials]]))[0]
        self._shares = np.tensordot(merits, self._one_hot[trials], 1)
        self._follow_vote()
        if clues.has_box and clues.n_labels == 2:
            shortfall = tightness(regions, clues, self.labels)[:, None]
            self._shares += shortfall * ((np.arange(2) != clues.background) - self._shares)
            self._follow_vote()

    def _follow_vote(self) -> None:
        self._expected = self._prior.scores + _VOTE_WEIGHT * self._shares
        scores = self._scores(self._plain, self._shares) + self._expected
        self.labels: Labels = self._objects(self._cut, scores)

    def _scores(self, appearance: Appearance, shares: Floats) -> Floats:
        forced = self._clues.forced
        shares = np.where(forced[:, None] == UNMARKED, shares, self._one_hot[forced])
        return appearance.scores(shares, self._prior.balance)

    def _costs(self, scores: Floats) -> Floats:
        forced = self._clues.forced[:, None]
        is_allowed = (forced == UNMARKED) | (forced == np.arange(self._clues.n_labels))
        return np.where(is_allowed, -scores * self._regions.areas[:, None], np.inf)

    def _trial(self, appearance: Appearance, cut: Cutter, bias: float) -> Labels:
        prior = self._prior.scores + self._clues.against_background(bias)
        shares = _softmax(2 * prior)
        for _ in range(_ROUNDS):
            scores = self._scores(appearance, shares) + prior
            labels = self._objects(cut, scores)
            shares = (_softmax(scores) + self._one_hot[labels]) / 2
        return labels

    def _objects(self, cut: Cutter, scores: Floats) -> Labels:
        """Cut, favouring objects until there is one, and drop their stray pieces."""
        clues, regions = self._clues, self._regions
        labels = cut(self._costs(scores))
        if clues.background is None:
            return labels
        if not (clues.has_box or clues.marks_an_object or np.ptp(regions.colours, axis=0).any()):
            return np.full_like(labels, clues.background)  # a flat picture shows no object
        for bias in 0.3 * 1.5 ** np.arange(10):
            if (labels != clues.background).any():
                break
            labels = cut(self._costs(scores + clues.against_background(bias)))
        pieces = regions.pieces(labels)
        is_object = labels != clues.background
        centrality = 1 if clues.has_box else np.exp(-3 * self._off_centre**2)
        sizes = np.bincount(pieces, regions.areas * is_object * centrality, regions.count)
        is_kept = sizes / (sizes.max() + 1e-30) >= self._prior.least_piece
        is_kept[pieces[clues.seeds != UNMARKED]] = True
        return np.where(is_kept[pieces], labels, clues.background).astype(labels.dtype)

    def _merit(self, labels: Labels) -> float:
        """High where the labels' colours are distinct, and their borders follow contrast."""
        regions, edges = self._regions, self._cut.edges
        is_cut = labels[edges.tails] != labels[edges.heads]
        if not is_cut.any():
            return -100.0
        shares = _softmax(self._plain.scores(self._one_hot[labels]))
        surprise = -np.log(shares[np.arange(regions.count), labels]) @ regions.areas
        surprise /= regions.areas @ (labels != self._clues.background)
        price = (edges.weights @ is_cut + 1e-9) / (regions.borders.weights @ is_cut)
        return float(-2 * np.log(surprise * price + 1e-20))

    def add_seeds(self, seeds: NDArray[np.int16], label: int, stroke: Mask) -> None:
        """Follow a new `stroke`. Only regions joined to it change, and only to its `label`."""
        self._clues = self._clues._replace(seeds=seeds)
        regions, forced = self._regions, self._clues.forced
        corrected = (seeds != UNMARKED) & (seeds != self.labels)
        if not corrected.any():
            return
        distances = regions.geodesic(np.where(corrected, 0, np.inf))
        rivals = regions.geodesic(np.where((forced != UNMARKED) & (forced != label), 0, np.inf))
        claim = (np.exp(-distances / _STROKE_REACH) * (distances < rivals))[:, None]
        self._expected += claim * (
            _STROKE_PULL * self._one_hot[label] - _VOTE_WEIGHT * self._shares
        )
        # A stroke on an even, walled patch means all of it, even against the colour models.
        patch = regions.enclosed(
            corrected, corrected | (forced == UNMARKED) & (self.labels != label)
        )
        self._expected[patch, label] = self._expected[patch].max(axis=1) + _OVERRULING
        shares = self._shares + claim * (self._one_hot[label] - self._shares)
        proposed = self._cut(self._costs(self._scores(self._plain, shares) + self._expected))
        gained = (proposed == label) & (self.labels != label)
        pieces = regions.pieces(gained)
        gained &= np.isin(pieces, pieces[stroke & gained])
        self._shares[gained] = self._one_hot[label]
        self.labels = np.where(corrected, seeds, np.where(gained, label, self.labels)).astype(
            np.uint8
        )
