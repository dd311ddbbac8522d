"""Objects that were taken for part of the scene: their outline is in the scene, not the frame."""

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import pieces_of
from imgsub.runtime.checks import Floats


def ghosts_in(differs: Mask, scene: Floats, planes: Floats) -> Mask:
    """The pieces of `differs` whose outline is clearly fainter in `planes` than in `scene`."""
    pieces, count = pieces_of(differs)
    sums = np.zeros((3, count + 1))
    for views in ((pieces, scene, planes), (pieces.T, scene.swapaxes(1, 2), planes.swapaxes(1, 2))):
        numbers, *pictures = views
        y, x = np.nonzero(numbers[2:-1] != numbers[1:-2])
        owners = np.maximum(numbers[y + 1, x], numbers[y + 2, x])
        # Steps are taken over three pixels, since neither the outline nor the edge is exact.
        steps = [np.sqrt(np.abs(p[:, y + 3, x] - p[:, y, x]).sum(axis=0) + 2) for p in pictures]
        sums += [np.bincount(owners, values, count + 1) for values in (*steps, None)]
    in_scene, in_frame, lengths = sums
    is_ghost: Mask = in_frame < in_scene * (0.85 - 0.5 / np.sqrt(lengths + 1))
    return is_ghost.take(pieces)


def see_through(found: Mask, scene: Floats, planes: Floats) -> Mask:
    """The pieces in which `planes` has the texture of `scene`, which an object would hide."""
    pieces, count = pieces_of(found)
    sums = np.zeros((3, count + 1))
    for numbers, old, new in ((pieces, scene[0], planes[0]), (pieces.T, scene[0].T, planes[0].T)):
        y, x = np.nonzero(numbers[1:-1])
        # Roots keep a few strong edges from deciding.
        steps = np.array([picture[y + 2, x] - picture[y, x] for picture in (old, new)])
        was, now = steps / np.sqrt(np.abs(steps) + 4)
        owners = numbers[y + 1, x]
        sums += [np.bincount(owners, part, count + 1) for part in (was * now, was**2, now**2)]
    is_alike: Mask = sums[0] > 0.7 * np.sqrt(sums[1] * sums[2]) + 10
    return is_alike.take(pieces)
