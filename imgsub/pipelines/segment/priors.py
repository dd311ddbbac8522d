"""Where each label is expected before colours are compared."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.segment.appearance import Appearance
from imgsub.pipelines.segment.clues import Clues
from imgsub.pipelines.segment.distances import squared_distances
from imgsub.pipelines.segment.regions import Regions
from imgsub.runtime.checks import Floats

_FAR = 1e6
# The colours of a plain backdrop lie this near to their median.
_PLAIN = 4


@dataclass(frozen=True)
class Prior:
    """Scores (region, label), higher where likelier, and the settings that suit them."""

    scores: Floats
    edge_strength: float
    balance: float = 0.5
    #: A piece without a stroke survives if it has this share of the main piece's area.
    least_piece: float = np.inf


def prior_for(regions: Regions, appearance: Appearance, clues: Clues) -> Prior:
    """The prior that suits the hints given."""
    if clues.has_box:
        return _box_prior(regions, appearance, clues)
    if clues.background is None:
        return _shared_prior(regions, appearance, clues)
    return (_stroke_prior if clues.marks_an_object else _unaided_prior)(regions, clues)


def _starts(mask: Mask) -> Floats:
    return np.where(mask, 0, _FAR)


def _depth(distances: Floats, among: Mask | slice, quantile: float) -> Floats:
    """Distances from the background on a scale from −½ to ½."""
    return np.minimum(distances / (np.quantile(distances[among], quantile) + 1e-6), 1) - 0.5


def off_centre(regions: Regions, clues: Clues) -> Floats:
    """0 at the centre of the box or picture, and 1 at the middles of its sides."""
    low, high = clues.corners
    distances: Floats = np.linalg.norm((2 * regions.centres - low - high) / (high - low), axis=1)
    return distances


def _box_prior(regions: Regions, appearance: Appearance, clues: Clues) -> Prior:
    """An object is central, walled off from the outside, and of colours that are rare there."""
    outside = clues.forced == clues.background
    inside, cropped = ~outside | outside.all(), _cropped(regions) & (not outside.any())
    trust = _background_trust(regions, outside, cropped)
    distances = regions.geodesic(_starts(outside | regions.on_border & ~cropped) + 1 - trust)
    novelty = np.diff(appearance.scores(np.c_[trust, 1 - trust]))[:, 0]
    scores = clues.against_background(
        0.5
        - off_centre(regions, clues)
        + 2 * _depth(distances, inside, 0.8)
        + 0.3 * (novelty - np.median(novelty[inside]))
    )
    if clues.marks_an_object:
        for measure in (_paths, _lines):
            scores += _nearness(measure(regions, clues.forced, clues.n_labels))
    return Prior(scores, edge_strength=6, least_piece=0.2)


def tightness(regions: Regions, clues: Clues, labels: NDArray[np.generic]) -> Floats:
    """Up to 1 where the object would go on, if it came equally near to each side of the box."""
    pull, points = np.zeros(regions.count), regions.centres[labels != clues.background]
    if not len(points):
        return pull
    (low, high), width = clues.corners, regions.width / regions.unit
    gaps = np.array([points.min(axis=0) - low, high - points.max(axis=0)])
    usual = np.sort(gaps.ravel())[1]
    for side, axis in np.ndindex(2, 2):
        outward, missing = 2 * side - 1, gaps[side, axis] - usual
        if 1.5 * width < missing < 0.3 * (high - low)[axis]:
            heights = outward * points[:, axis]
            tip = points[heights > heights.max() - width / 2].mean(axis=0)
            offsets = regions.centres - tip
            ahead = outward * offsets[:, axis]
            spread = np.exp(-np.minimum((offsets[:, 1 - axis] / missing) ** 2, 30))
            pull += spread * (ahead > 0) * (ahead < missing + width / 2)
    return np.minimum(pull, 1)


def _cropped(regions: Regions) -> Mask:
    """Where a subject crosses the border, if a plain backdrop holds most of that, on every side."""
    lengths = regions.sides.sum(axis=0)
    usual = np.median(regions.colours.repeat(lengths, axis=0), axis=0)
    distances = np.linalg.norm(regions.colours - usual, axis=1)
    plain = regions.sides @ (distances < _PLAIN)
    subject: Mask = regions.on_border & (distances > 5 * _PLAIN)
    is_backdrop = plain.sum() > 0.6 * lengths.sum() and (plain > 0.1 * regions.sides.sum(1)).all()
    subject &= is_backdrop and lengths @ subject > 0.04 * lengths.sum()
    return subject


def _background_trust(regions: Regions, known: Mask, cropped: Mask) -> Floats:
    """1 where the background is `known`, and up to 1 on the picture's border."""
    # A colour that is much rarer on the border than overall is a subject cut off by the frame.
    # So, often, is the bottom.
    border, lengths = regions.on_border, regions.sides.sum(axis=0)
    alike = np.exp(
        -np.minimum(squared_distances(regions.colours[border], regions.colours) / 128, 30)
    )
    share = (alike @ lengths / lengths.sum()) / (alike @ regions.areas / regions.count)
    trust = np.zeros(regions.count)
    trust[border] = np.minimum(2 * share, 1) * regions.sides[:3, border].any(axis=0)
    if cropped.any():
        trust[:] = border & ~cropped
    trust[known] = 1
    return trust


def _unaided_prior(regions: Regions, clues: Clues) -> Prior:
    """An object is central, and walled off from the parts of the border that are background."""
    known = clues.forced == clues.background
    cropped = _cropped(regions)
    trust = _background_trust(regions, known, cropped)
    distances = regions.geodesic(_starts(regions.on_border & ~cropped | known) + 2 * (1 - trust))
    centring = 0 if cropped.any() else 0.7 - 2 * off_centre(regions, clues)
    scores = clues.against_background(centring + _depth(distances, slice(None), 0.97) - trust)
    return Prior(scores, edge_strength=10, balance=0.75, least_piece=0.5)


def _stroke_prior(regions: Regions, clues: Clues) -> Prior:
    """A label lies near its strokes, by path and in a straight line."""
    paths, lines = (measure(regions, clues.forced, clues.n_labels) for measure in (_paths, _lines))
    background = clues.background or 0
    # The border counts as background strokes, except where an object is nearer.
    border, known = regions.on_border, clues.forced == background
    theirs = np.delete(paths, background, axis=1).min(axis=1)
    ours = paths[:, background] if known.any() else 0.5 * np.median(theirs[border])
    trust = border * (1 + np.tanh(2.5 * (theirs - ours) / (theirs + ours + 1e-6))) / 2
    starts = np.where(known, 0, _starts(border) + 3 * (1 - trust))
    paths[:, background] = regions.geodesic(starts)
    lines[:, background] = _straight(regions, border | known)
    objectness = _depth(paths[:, background], slice(None), 0.9) - trust
    scores = _nearness(paths) + _nearness(lines) + clues.against_background(objectness)
    return Prior(scores, edge_strength=10)


def _shared_prior(regions: Regions, appearance: Appearance, clues: Clues) -> Prior:
    """With no background, a label lies near its strokes and looks like them."""
    looks = appearance.scores(clues.seeds[:, None] == np.arange(clues.n_labels), balance=1)
    paths, lines = (measure(regions, clues.seeds, clues.n_labels) for measure in (_paths, _lines))
    return Prior(1.5 * _nearness(paths) + 0.7 * _nearness(lines) + 0.15 * looks, edge_strength=10)


def border_owner(regions: Regions, appearance: Appearance, clues: Clues) -> int | None:
    """The label that most of the border seems to have, if there is one."""
    likeliest = _shared_prior(regions, appearance, clues).scores.argmax(axis=1)
    owned = np.bincount(likeliest, regions.sides.sum(axis=0))
    return int(owned.argmax()) if owned.max() > 0.65 * owned.sum() else None


def _paths(regions: Regions, seeds: NDArray[np.int16], count: int) -> Floats:
    return np.transpose([regions.geodesic(_starts(seeds == label)) for label in range(count)])


def _lines(regions: Regions, seeds: NDArray[np.int16], count: int) -> Floats:
    return np.transpose([_straight(regions, seeds == label) for label in range(count)])


def _straight(regions: Regions, targets: Mask) -> Floats:
    squares = squared_distances(regions.centres[targets], regions.centres)
    distances: Floats = np.sqrt(squares.min(axis=0, initial=_FAR**2))
    return distances


def _nearness(distances: Floats) -> Floats:
    """From distances (region, label): ½ on a label's own strokes, and −½ on a rival's."""
    nearest, second = np.sort(distances, axis=1)[:, :2].T[..., None]
    rival = np.where(distances == nearest, second, nearest)
    nearness: Floats = (rival - distances) / (rival + distances + 1e-6) / 2
    return nearness
