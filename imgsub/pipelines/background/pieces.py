"""Which connected pieces of a mask are objects, and not ripples, rain or light."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.blur import blurred
from imgsub.pipelines.masks import grown, on_borders, pieces_of, with_holes_filled
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit

# A score counts as evidence above the first; a new piece needs the second in all, an old the third.
_STRONG, _TO_START, _TO_GO_ON = 6, 25, 8
# With this much, a small round piece counts at once: a ball may never overlap its last place.
_STARK = 100
# Smaller pieces, in pixels, have too little outline to be told from light.
_LARGE = 300


def convincing(
    found: Mask, strength: Floats, stillness: Floats, before: Mask, glimpsed: Mask, area: int
) -> Mask:
    """The pieces with enough strong evidence. Less will do where an object was just `before`.

    A thin piece must also be round and stark, or have been `glimpsed` in the last frame, which
    rain is not. Evidence counts by the `stillness` of its place, since waves
    stray further than their variance says.
    """
    pieces, count = pieces_of(found)
    owners, surplus = pieces[found], area * (strength[found] - _STRONG).clip(0) * stillness[found]

    def total(values: Floats | Mask) -> NDArray[Any]:
        return np.bincount(owners, values, count + 1)

    is_kept = (total(surplus) > _TO_START) | (total(surplus * before[found]) > _TO_GO_ON)
    is_thick = total(~grown(~found, 2 if area == 1 else 1)[found]) > 2
    is_thin = is_kept & ~(is_thick | (total(glimpsed[found] - 0.4) > 0))
    is_kept &= ~is_thin
    if (is_stark := is_thin & (total(surplus) > _STARK)).any():
        is_kept |= is_stark & _is_round(found, owners, count)
    kept: Mask = is_kept[pieces]
    return kept


def _is_round(found: Mask, owners: NDArray[Any], count: int) -> Mask:
    """Whether each piece spreads about equally in all directions."""
    y, x = np.nonzero(found)
    size, *sums = (np.bincount(owners, v, count + 1) for v in (None, y, x, y * y, x * x, x * y))
    y, x, yy, xx, xy = sums / np.maximum(size, 1)
    tall, wide = yy - y * y, xx - x * x
    return np.asarray(np.hypot(tall - wide, 2 * (xy - x * y)) < 0.3 * (tall + wide))


def only_lit(found: Mask, planes: Floats, background: Floats, area: int) -> Mask:
    """The part of `found` that a change of light explains: it has the background's edges."""
    pieces, count = pieces_of(found)
    is_large = np.bincount(pieces[found], minlength=count + 1) * area > _LARGE
    if not is_large.any():
        return np.zeros_like(found)
    products = np.zeros((4, *found.shape), np.float32)
    _slope_products(planes, background, products)
    new, old, shared, contrast = blurred(products, 1)
    gain = np.clip((shared + 1) / (old + 1), 0.4, 2.5)
    misfit = new - 2 * gain * shared + gain**2 * old
    is_foreign = misfit > 6 + 0.2 * new + 0.01 * contrast
    # An object's outline is foreign nearly all round.
    outline = on_borders(found) & found
    is_soft = np.bincount(pieces[outline], is_foreign[outline] - 0.4, count + 1) < 0
    if not (is_soft & is_large).any():
        return np.zeros_like(found)
    objects = ~grown(~with_holes_filled(grown(is_foreign, 1)), 3)
    lit: Mask = (is_soft & is_large)[pieces] & ~grown(objects, 2)
    return lit


@jit
def _slope_products(planes: Floats, background: Floats, products: Floats) -> None:
    """Add up the products of both pictures' gradients, and their squared difference."""
    channels, rows, columns = planes.shape
    half = np.float32(0.5)
    for channel in range(channels):
        seen, known = planes[channel], background[channel]
        for y in range(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            for x in range(columns - 2):
                along, below = seen[y, x + 2] - seen[y, x], seen[down, x + 1] - seen[up, x + 1]
                beside, under = known[y, x + 2] - known[y, x], known[down, x + 1] - known[up, x + 1]
                along, below, beside, under = (
                    half * along,
                    half * below,
                    half * beside,
                    half * under,
                )
                products[0, y, x + 1] += along * along + below * below
                products[1, y, x + 1] += beside * beside + under * under
                products[2, y, x + 1] += along * beside + below * under
                products[3, y, x + 1] += (seen[y, x + 1] - known[y, x + 1]) ** 2
