"""Labels by texture: dictionaries learnt under the strokes, and then from the regions they give."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts import grid_labels
from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import grown, pieces_of
from imgsub.pipelines.segment.hints import FREE, read_hints
from imgsub.pipelines.segment.texture_sites import Sites
from imgsub.runtime.checks import Floats, non_negative
from imgsub.runtime.progress import Progress
from imgsub.runtime.threads import serial_blas
from imgsub.sparse.discriminative import ClassDictionaries

_MOST_TEXTURES = 32
_STEPS, _REFITS = 9, 2
# In sites: how far a stroke vouches for its surroundings, how far from a border a region is
# trusted, and the blur under which features are weighed.
_REACH, _MARGIN, _POOLING = 6, 3, 2.0
# How far the features' covariance is drawn towards its diagonal: under the strokes, and later.
_FIRST_SHRINKAGE, _SHRINKAGE = 0.15, 0.01
# A site costs at most 1, at log odds of `_CERTAIN`. The others are the costs of a border, and of
# a stroke that is further than the nearest by the picture's length.
_CERTAIN, _BORDER, _DISTANCE = 8.0, 1.5, 0.05


class _Round(NamedTuple):
    """Regions teach only up to `reach` sites from their strokes: a mistake, once learnt, stays."""

    n_atoms: int
    blur: float
    reach: float


_ROUNDS = _Round(10, 2, 16), _Round(16, 2, 32), _Round(16, 2, np.inf), _Round(16, 1, np.inf)


def label_textures(
    planes: NDArray[Any], scribbles: ArrayLike, smoothness: float, progress: Progress
) -> NDArray[Any]:
    """The scribbles' numbers for every pixel of (channel, y, x)."""
    from scipy.ndimage import gaussian_filter  # slow to import

    border = _BORDER * non_negative("smoothness", smoothness)
    hints = read_hints(planes.shape[1:], None, scribbles)
    count = sum(number > 0 for number in hints.numbers)
    if not 2 <= count <= _MOST_TEXTURES:
        raise ValueError(
            f"texture features need scribbles of 2 to {_MOST_TEXTURES} labels, not {count}; "
            "draw on each texture with a label of its own"
        )
    with serial_blas():
        sites = Sites(planes)
        labels = _label_sites(sites, sites.marked(hints.marks, count), border, progress)
    shares = gaussian_filter(np.eye(count, dtype=np.float32)[:, labels], 1, axes=(1, 2))
    indices = np.where(hints.marks == FREE, sites.strongest(shares), hints.marks)
    progress(1.0)
    return np.asarray(hints.table[indices])


def _label_sites(sites: Sites, marked: Mask, border: float, progress: Progress) -> NDArray[Any]:
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    distances = np.stack([distance_transform_edt(~own) for own in np.moveaxis(marked, -1, 0)], -1)
    nearest = distances.min(axis=-1, keepdims=True)
    known = np.expand_dims(sites.known, -1)
    seeds = marked | ((distances <= _REACH) & (distances == nearest) & known)
    prior = _DISTANCE * (distances - nearest) / max(sites.shape)
    prior[marked.any(axis=-1, keepdims=True) & ~marked] = np.inf
    weights = [border, border, border / 2**0.5, border / 2**0.5]
    examples, shrinkage, labels = seeds, _FIRST_SHRINKAGE, None
    for done, (n_atoms, blur, reach) in enumerate(_ROUNDS, 1):
        features = _features(sites, examples, n_atoms)
        pooled = gaussian_filter(features, _POOLING, axes=(0, 1))
        for _ in range(_REFITS):
            scores = _scores(features, pooled, examples, shrinkage)
            scores = gaussian_filter(scores, blur, axes=(0, 1))
            costs = ((scores.max(axis=-1, keepdims=True) - scores) / _CERTAIN).clip(0, 1)
            labels = grid_labels(costs * known + prior, weights, start=labels, max_sweeps=2).labels
            examples = seeds | (_cores(labels, marked) & known & (distances <= reach))
            shrinkage = _SHRINKAGE
        progress(done / (len(_ROUNDS) + 1))
    return np.asarray(labels)


def _features(sites: Sites, examples: Mask, n_atoms: int) -> Floats:
    """At each site and level: the patch's contrast, and the share of it that each label misses."""
    folds = _folds(examples)
    # The factors bring all features to like spreads, which the shrinkage relies on.
    columns = [0.1 * sites.colours / (sites.colours.std() or 1)]
    for patches in sites.patches:
        energy = np.einsum("ij,ij->i", patches, patches)[:, None]
        floor = 0.01 * (np.median(energy) or energy.mean() or 1)
        levelled = patches / np.sqrt(energy + floor)
        errors = np.empty((len(patches), examples.shape[-1]), np.float32)
        for judged, rows, owners in folds:
            model = ClassDictionaries.learn(
                levelled[rows], owners, n_atoms, n_nonzero=1, n_steps=_STEPS
            )
            errors[judged] = model.errors(levelled[judged])
        columns += [np.log(errors + 0.01), 0.25 * np.log(energy + floor)]
    return np.concatenate(columns, axis=1).reshape(*sites.shape, -1)


def _folds(examples: Mask) -> list[tuple[Any, Any, Any]]:
    """For each half of the examples: the sites nearer the other half, its rows and its labels.

    Atoms flatter the patches that they were learnt from, so no site is judged by its own.
    """
    from scipy.ndimage import distance_transform_edt

    halves = np.zeros((2, *examples.shape), bool)
    for index in range(examples.shape[-1]):
        y, x = np.nonzero(examples[..., index])
        order = np.argsort(y if y.std() > x.std() else x, kind="stable")
        middle = (len(order) + 1) // 2
        for half, part in zip(halves, (order[:middle], order[-middle:]), strict=True):
            half[y[part], x[part], index] = True
    first, second = (distance_transform_edt(~half.any(axis=-1)).ravel() for half in halves)
    return [
        (judged, *np.nonzero(half.reshape(len(judged), -1)))
        for judged, half in zip((first > second, first <= second), halves, strict=True)
    ]


def _scores(features: Floats, pooled: Floats, examples: Mask, shrinkage: float) -> Floats:
    """Linear discriminants of the pooled features, which weigh levels and labels by their use."""
    groups = [pooled[own].astype(float) for own in np.moveaxis(examples, -1, 0)]
    means = np.array([group.mean(axis=0) for group in groups])
    scatter = np.mean([np.cov(group.T, bias=True) for group in groups], axis=0)
    spread = pooled.reshape(-1, len(scatter)).var(axis=0, dtype=float)
    scatter += np.diag(shrinkage * (spread + spread.mean()) / 2 + 1e-6)
    slopes = np.linalg.solve(scatter, means.T)
    return np.asarray(features @ slopes - (means * slopes.T).sum(axis=1) / 2)


def _cores(labels: NDArray[Any], marked: Mask) -> Mask:
    """The interior of each label's pieces that hold a stroke, as (y, x, label)."""
    cores = np.empty_like(marked)
    for index in range(marked.shape[-1]):
        inner = ~grown(labels != index, _MARGIN)
        pieces, _ = pieces_of(labels == index)
        cores[..., index] = inner & np.isin(pieces, pieces[marked[..., index]])
    return cores
