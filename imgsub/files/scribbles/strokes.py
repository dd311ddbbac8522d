"""Find the paints of a drawing, and the pixels that each surely covers.

A brush moves a pixel from the backdrop part of the way to its paint. Soft edges and translucent
strokes therefore lie on the segment between the two, and one paint accounts for all of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from imgsub.files.colour import Bytes
from imgsub.files.hues import Colour, is_grey, unlikeness
from imgsub.files.scribbles.backdrop import Drawing
from imgsub.files.scribbles.marks import CORNERS, Flags, Floats, Marks, colour_codes

MAX_PAINTS = 24
_OPACITIES = (1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)
_TRIALS, _JUDGES = 80, 1500


def find_strokes(drawing: Drawing) -> tuple[Bytes, list[Colour]]:
    """Labels from 1, with 0 where unmarked or in doubt, and the colour of each."""
    marks = Marks.of(drawing)
    if not len(marks.change):
        return np.zeros(marks.where.shape, np.uint8), []
    solid = _solid_paints(drawing, marks)
    numbers, paints = _assign(marks, _find_paints(marks, solid))
    if marks.paletted and len(paints) > 2:
        strokes = marks.pieces(np.ones(len(numbers), bool))[numbers > 0]
        if len(np.unique(strokes * 256 + numbers[numbers > 0])) > len(np.unique(strokes)):
            raise ValueError("its palette gives one stroke several colours; save it as RGB")
    colours = [_colour_of(paint, drawing, marks, numbers == n) for n, paint in enumerate(paints, 1)]
    labels = marks.spread(numbers)
    if drawing.ground == "flat layer" and len(colours) == 1:
        return _split_shades(drawing, labels, colours[0])
    return labels, colours


def _solid_paints(drawing: Drawing, marks: Marks) -> list[Floats]:
    """Colours that stay exactly the same while the photograph under them varies."""
    if marks.noisy or drawing.ground != "painted copy":
        return []
    codes = colour_codes(drawing.painted[marks.where])
    inner = (marks.local_peak(codes + 1, 1) == codes + 1) & (
        marks.local_peak(2**24 - codes, 1) == 2**24 - codes
    )
    values, counts = np.unique(codes[inner], return_counts=True)
    paints = []
    for code in values[np.argsort(-counts)][: min(MAX_PAINTS, np.count_nonzero(counts >= 20))]:
        rows = inner & (codes == code)
        if np.ptp(np.percentile(marks.before[rows], (10, 90), axis=0), axis=0).max() > 8:
            paints.append((marks.before[rows] + marks.change[rows])[0])
    return paints


def _find_paints(marks: Marks, known: list[Floats]) -> list[Floats]:
    """Take the paint that accounts for the most marks, until only fringes and specks are left."""
    size = np.abs(marks.change).max(axis=1)
    open_ = size >= 0.6 * marks.local_peak(size, 5 if marks.noisy else 1)
    if marks.noisy:
        open_ &= size > 1.3 * marks.threshold
    strong = np.percentile(size, 90)
    rng = np.random.default_rng(0)
    paints: list[Floats] = []
    for _ in range(2 * MAX_PAINTS):
        if not open_.any():
            return paints
        paint = known.pop(0) if known else _best_paint(marks, np.flatnonzero(open_), rng)
        cover, error = marks.fit(paint)
        fits = error < 1
        own = fits & open_
        is_speck = marks.noisy and (own.sum() < 12 or size[own].max() < 0.25 * strong)
        if own.any() and not is_speck:
            paints.append(paint)
        # What borders on a paint is its fringe, or its blend with another.
        open_ &= ~marks.local_peak(own | (fits & (cover > 0.5)), 3 if marks.noisy else 1)
        if len(paints) > MAX_PAINTS:
            break
    raise ValueError(
        f"it has more than {MAX_PAINTS} stroke colours, or is a copy of another picture; "
        "paint with a few plain colours"
    )


def _best_paint(marks: Marks, rows: NDArray[Any], rng: np.random.Generator) -> Floats:
    """Try some marks at every opacity; among paints that fit as well, the most opaque wins."""
    judges = rng.permutation(rows)[:_JUDGES]
    size = np.linalg.norm(marks.change[judges], axis=1)
    trials = np.r_[judges[:_TRIALS], judges[np.argsort(-size)[:8]]]
    best: Floats = marks.before[0]
    best_score = -1.0
    for opacity in _OPACITIES:
        paints = (marks.before[trials] + marks.change[trials] / opacity).clip(0, 255)
        error = marks.fit(paints[:, None], judges)[1]
        scores = (1 - error**2).clip(0) @ size
        if scores.max() > 1.02 * best_score:
            best, best_score = paints[scores.argmax()], scores.max()
    return best


def _assign(marks: Marks, paints: list[Floats]) -> tuple[Bytes, list[Floats]]:
    """The number of each mark's paint, or 0; and the paints that kept some marks."""
    groups: list[list[Floats]] = []
    for paint in paints:
        # Noise can make one paint look like two.
        alike = (g for g in groups if marks.noisy and unlikeness(_rgb(g[0]), _rgb(paint)) < 0.6)
        if group := next(alike, None):
            group.append(paint)
        else:
            groups.append([paint])
    numbers = np.zeros(len(marks.change), np.uint8)
    covers, claims = np.zeros(len(numbers), np.float32), np.zeros_like(numbers)
    for number, group in enumerate(groups, 1):
        claimed = np.zeros(len(numbers), bool)
        for paint in group:
            cover, error = marks.fit(paint)
            new = (error < 1) & ~claimed
            numbers[new], covers[new] = number, cover[new]
            claimed |= new
        claims += claimed
    numbers[claims > 1] = 0
    for number, (paint, *_) in enumerate(groups, 1):
        exact = np.abs(marks.before + marks.change - paint).max(axis=1) < 2
        numbers[exact], covers[exact] = number, 1

    kept: list[Floats] = []
    result = np.zeros_like(numbers)
    for number, (paint, *_) in enumerate(groups, 1):
        if (sure := _sure(marks, numbers == number, covers)).any():
            kept.append(paint)
            result[sure] = len(kept)
    return result, kept


def _sure(marks: Marks, own: Flags, covers: Floats) -> Flags:
    """A paint's marks without their faint edges, and without specks and other strokes' fringes."""
    if not own.any():
        return own
    pieces = marks.pieces(own)
    peaks = np.zeros(pieces.max() + 1, np.float32)
    np.maximum.at(peaks, pieces, covers)
    sure: Flags = own & (covers >= 0.45 * peaks[pieces])
    area = np.bincount(pieces)[pieces]
    strokes = marks.pieces(np.ones_like(own))
    stroke_area = np.bincount(strokes)[strokes]
    # A small part of a stroke that is mostly another paint's.
    share = np.bincount(strokes, own)[strokes] / stroke_area
    sure &= (share > 0.3) | (area > 60)
    if marks.noisy:
        sure &= covers >= 0.7 * marks.local_peak(covers, 2)
        sure &= (area >= 8) & (peaks[pieces] >= 0.4 * np.percentile(covers[own], 75))
    return sure


def _rgb(paint: Floats) -> Colour:
    red, green, blue = (paint[:3] * (255 / max(paint[3], 1)) if len(paint) == 4 else paint).tolist()
    return min(round(red), 255), min(round(green), 255), min(round(blue), 255)


def _colour_of(paint: Floats, drawing: Drawing, marks: Marks, own: Flags) -> Colour:
    """The colour to report: as the strongest marks show it, unless the photograph shows through."""
    seen = drawing.painted[marks.where][own].astype(np.float32)
    distance = np.linalg.norm(seen - marks.before[own], axis=1)
    if drawing.ground != "painted copy":
        return _rgb(np.median(seen[distance >= np.percentile(distance, 80)], axis=0))
    usual = np.median(seen, axis=0)
    is_opaque = np.median(np.abs(seen - usual)) < 0.25 * np.median(marks.before[own].std(axis=0))
    return _rgb(usual if is_opaque else paint)


def _split_shades(drawing: Drawing, labels: Bytes, colour: Colour) -> tuple[Bytes, list[Colour]]:
    """Pink and red on white lie on one line, so only whole strokes can tell them apart."""
    pieces, count = ndimage.label(labels, CORNERS)
    blank = drawing.backdrop[0, 0].astype(np.int16)
    span = colour - blank
    channel = np.abs(span).argmax()
    change = np.sign(span[channel]) * (
        drawing.painted[..., channel].astype(np.int16) - blank[channel]
    )
    crests = ndimage.maximum_filter(change, 5)[labels > 0]
    levels = np.asarray(ndimage.median(crests, pieces[labels > 0], np.arange(1, count + 1)))
    # Among colours, a somewhat paler stroke is more often a lighter touch of the same pen.
    paler = 0.75 if is_grey(colour) else 0.55
    tops: list[float] = []
    numbers = np.zeros(count + 1, np.uint8)
    for piece in np.argsort(-levels):
        if not tops or levels[piece] < paler * tops[-1] - 8:
            tops.append(levels[piece])
        numbers[piece + 1] = len(tops)
    shades = [_rgb((blank + span * top / abs(span[channel])).clip(0)) for top in tops]
    return numbers[pieces], shades if len(shades) > 1 else [colour]
