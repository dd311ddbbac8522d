"""Calls on small inputs that between them reach every kernel, to fill the compile cache.

Grey and colour have kernels of their own, as do pictures and volumes, and the types of frames.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from imgsub import chains, cuts, prox, sparse, submodular
from imgsub.pipelines.background import subtract_background
from imgsub.pipelines.denoise import denoise
from imgsub.pipelines.inpaint import inpaint
from imgsub.pipelines.learn import learn
from imgsub.pipelines.learn.structure import Structure
from imgsub.pipelines.options import Penalty, Quality, Variation, VideoQuality
from imgsub.pipelines.segment import Segmenter, cut_out, segment

_FLOATS = np.float32, np.float64


def _disc(side: int, radius: float) -> NDArray[np.bool_]:
    """In the middle of a square; `radius` is a share of the side."""
    steps = np.linspace(-0.5, 0.5, side)
    return np.asarray(np.hypot(steps[:, None], steps) < radius)


def _pictures(side: int) -> list[NDArray[np.uint8]]:
    """A noisy disc on stripes, in grey and in colour."""
    rng = np.random.default_rng(0)
    stripes = 70 + 25 * np.sin(np.arange(side) / 2)[:, None] + rng.normal(0, 8, (side, side, 3))
    colour = (stripes + _disc(side, 0.3)[..., None] * (110, 80, 20)).astype(np.uint8)
    return [colour[..., 0], colour]


def _volume(picture: NDArray[Any]) -> NDArray[Any]:
    return np.stack([np.roll(picture, shift, axis=0) for shift in range(6)])


def _denoise() -> None:
    for picture in _pictures(64):
        for quality in get_args(Quality):
            denoise(picture, quality=quality)
            denoise(picture, quality=quality, sigma=8)
            denoise(picture, quality=quality, method="dictionary")
        for variation, image in product(get_args(Variation), (picture, _volume(picture))):
            denoise(image, method="tv", variation=variation, quality="fast")


def _segment() -> None:
    inside = _disc(96, 0.3)
    strokes = _disc(96, 0.2) + np.uint8(2) * ~_disc(96, 0.45)
    three_labels = np.where(np.arange(96) < 8, 3, strokes)
    # Cuts under strong weights start with a kernel of their own.
    for picture, smoothness in product(_pictures(96), (1, 1000)):
        smooth = partial(segment, smoothness=smoothness)
        smooth(picture)
        smooth(picture, classes=3)
        smooth(picture, scribbles=strokes, features="texture")
        smooth(picture, scribbles=three_labels)
        smooth(_volume(picture), classes=3)
        smooth(_volume(picture), scribbles=_volume(strokes))
        Segmenter(picture, box=(12, 12, 84, 84)).stroke([(48, 48)], 0)
        cut_out(picture, inside)
    # Large pictures are cut on a reduced copy, and then along the outline.
    segment(_pictures(1100)[1], box=(150, 150, 950, 950))


def _inpaint() -> None:
    scattered = np.random.default_rng(0).random((64, 64)) < 0.3
    for small, large in zip(_pictures(64), _pictures(192), strict=True):
        inpaint(small, scattered)
        inpaint(small, scattered, sigma=8)
        inpaint(large, np.roll(_disc(192, 0.15), 50, axis=0))


def _background() -> None:
    for picture, dtype in product(_pictures(64), (np.uint8, np.uint16, np.float32)):
        frames = np.stack([picture] * 40).astype(dtype)
        for index, frame in enumerate(frames):
            frame[8:24, index : index + 16] = 250
        for quality, penalty in product(get_args(VideoQuality), get_args(Penalty)):
            *_earlier, last = subtract_background(frames, quality=quality, penalty=penalty)
            _ = last.background


def _learn() -> None:
    for picture, structure in product(_pictures(64), get_args(Structure)):
        atoms = learn([picture], n_atoms=64, n_steps=3, structure=structure)
        denoise(picture, method="dictionary", dictionary=atoms)
        inpaint(picture, _disc(64, 0.05), dictionary=atoms)


def _matrix(dtype: Any = np.float64) -> NDArray[Any]:
    return np.random.default_rng(0).normal(size=(40, 8)).astype(dtype)


def _path(count: int) -> NDArray[Any]:
    return np.eye(count, k=1) + np.eye(count, k=-1)


def _chains() -> None:
    for y in map(_matrix, _FLOATS):
        chains.tv_chain(y, 1)
        chains.isotonic(y)
        chains.change_points(y[:, 0], count=2)


def _cuts() -> None:
    y = _matrix()
    for unary in (y, y.reshape(5, 8, 8)):
        cuts.grid_labels(np.stack([unary, -unary, 0 * unary], axis=-1), 0.3)
        cuts.parametric_grid_cut(unary, 0.3)
        cuts.decomposed_cut(unary, 0.3)
    cuts.graph_labels(y, _path(len(y)))
    cuts.tv_graph(y[:, 0], _path(len(y)))


def _prox() -> None:
    tree, windows = prox.groups.balanced_tree([7]), prox.groups.neighbourhoods((2, 4), size=2)
    runs = np.arange(8).reshape(2, 4)
    penalties: list[prox.Penalty] = [prox.L1(), prox.L1Ball(1), prox.SortedL1(np.ones(8))]
    penalties += [prox.GroupL2(runs), prox.GroupLinf(runs), prox.TreeL2(tree), prox.TreeLinf(tree)]
    penalties += [prox.GroupL2(runs.T), prox.OverlappingL2(windows), prox.OverlappingLinf(windows)]
    for y in map(_matrix, _FLOATS):
        prox.tv(y, 1)
        prox.tv(y, 1, isotropic=True)
        prox.tgv(y, 1)
        prox.WindowLinf().prox(y, 1)
        for penalty in penalties:
            penalty.prox(y, 0.5)
            penalty.value(y)
        for design, solve in product((y, np.asfortranarray(y)), (prox.fista, prox.active_set)):
            solve(design, y[:, 0], prox.L1(), 1)


def _sparse() -> None:
    for y in map(_matrix, _FLOATS):
        atoms = sparse.learn_dictionary(y, 12, weight=0.5, n_steps=2)
        sparse.omp(y, atoms, n_nonzero=2)
        sparse.lasso(y, atoms, 0.5)
        sparse.factorise(y, 4, n_steps=2)


def _submodular() -> None:
    y = _matrix()
    functions = [
        submodular.Concave(np.sqrt, 8, weights=1 + abs(y[0])),
        submodular.SetCover(y.T > 0),
        submodular.FacilityLocation(abs(y.T)),
        submodular.Cut(_path(8)),
        submodular.GraphicRank(np.column_stack([np.arange(8) // 2, np.arange(8) % 3 + 4])),
        submodular.Entropy(y > 0),
    ]
    for function in functions:
        submodular.maximize(function, 2)
        shifted = function - submodular.Modular(1 + y[1])
        submodular.minimize(shifted)
        submodular.minimize(shifted, method="min-norm-point")
        submodular.parametric_minimize(shifted)


#: What each command uses.
PIPELINES: dict[str, Callable[[], None]] = {
    "denoise": _denoise,
    "segment": _segment,
    "inpaint": _inpaint,
    "background": _background,
    "learn": _learn,
}
#: The usual calls into each package of the core.
CORE: dict[str, Callable[[], None]] = {
    "chains": _chains,
    "cuts": _cuts,
    "prox": _prox,
    "sparse": _sparse,
    "submodular": _submodular,
}
