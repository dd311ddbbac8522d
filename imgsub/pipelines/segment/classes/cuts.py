"""Potts cuts between intensity classes, tile by tile, with the means refitted between passes.

The energy is ``Σ ½‖value − mean‖² + λ·(area of the boundaries)``. A blurred copy gives a first
guess. Only labels guessed near a voxel, or strongly favoured by its own value, may then take it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import grid_edges, whole
from imgsub.cuts.expansion import grid_labels
from imgsub.cuts.network import Doubles
from imgsub.patches.tiles import Tile, tiles
from imgsub.pipelines.masks import grown
from imgsub.pipelines.segment.classes.clusters import least_gap
from imgsub.pipelines.segment.classes.models import Models
from imgsub.pipelines.segment.classes.windows import Volume
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.progress import Progress, stages
from imgsub.runtime.threads import in_order

Classes = NDArray[np.uint8]
LabelSets = NDArray[np.uint32]  # a bit for each class

#: The bits of a label set.
MAX_CLASSES = 32
#: The class of voxels without data.
NO_DATA = 255
_TILE_SIDES = {2: 512, 3: 80}
# Passes stop when the means move less than this share of their gap, or have covered this much.
_SETTLED, _MOST_PASSES, _MOST_VOXELS = 0.05, 5, 2**25


class Marks(NamedTuple):
    """Scribbles, their sorted numbers, and the classes that each number allows."""

    scribbles: NDArray[Any]
    numbers: NDArray[Any]
    allowed: LabelSets


class _Plan(NamedTuple):
    means: Floats
    weights: list[float]  # as for `grid_cut`
    blur: Doubles  # for each axis, in voxels
    reach: list[int]  # how far a boundary may move from the guess
    evidence: float  # the saving in cost for which a voxel may take a label of its own


def cut_classes(
    volume: Volume,
    models: Models,
    smoothness: float,
    progress: Progress,
    marks: Marks | None = None,
) -> tuple[Classes, Doubles]:
    """Each voxel's class, and the classes' refitted means."""
    means, shape = models.means, volume.planes.shape[1:]
    classes = np.empty(shape, np.uint8)
    passes = min(max(_MOST_VOXELS // classes.size, 1), _MOST_PASSES)
    for report in stages(progress, [0.4**index for index in range(passes)]):
        plan = _plan(models._replace(means=means), smoothness, volume.spacing)
        sums = _cut_tiles(volume, plan, marks, classes, report)
        # The old mean counts as a few voxels, which also keeps it for a class that is empty.
        before, means = means, (sums[:, :-1] + means) / (sums[:, -1:] + 1)
        if np.abs(means - before).max() <= _SETTLED * least_gap(before) or len(means) == 1:
            break
    progress(1.0)
    return classes, means


def _plan(models: Models, smoothness: float, spacing: Doubles) -> _Plan:
    means, noise, is_distinct = models
    ndim, gap = len(spacing), least_gap(means) or 1.0
    ratio = min(noise / gap, 4)
    # Without noise, the edges of a voxel weigh less than its own value at the default smoothness.
    # Classes that no window could isolate are finely mixed, and get less.
    pull = smoothness * gap**2 * (0.05 + (4.5 if is_distinct else 1.8) * ratio**2 / (ratio + 0.2))
    lengths = np.r_[spacing, [math.hypot(*spacing)] * 2 if ndim == 2 else []]
    weights = pull / 2 / lengths / (1 / lengths).sum()
    # A Gaussian averages (2√π·deviation)ⁿ voxels; the guess needs a gap of six deviations.
    voxels = smoothness * (6 * ratio) ** 2 + 3 * max(smoothness - 2, 0) ** ndim
    side = (voxels * spacing.prod()) ** (1 / ndim)
    if (thick := spacing > side).any() and not thick.all():
        side = (voxels * spacing[~thick].prod()) ** (1 / (~thick).sum())
    blur = np.minimum(side / spacing / (2 * math.sqrt(math.pi)), 8) * (voxels > 1)
    reach = np.maximum(np.rint(blur), 1).astype(int)
    evidence = max(0.4 * pull, 6 * noise**2 * min(smoothness, 1))
    return _Plan(means.astype(np.float32), weights.tolist(), blur, reach.tolist(), evidence)


def _cut_tiles(
    volume: Volume, plan: _Plan, marks: Marks | None, classes: Classes, progress: Progress
) -> Doubles:
    """Fill `classes`; return each class's sums of the channels and, last, its voxels."""

    def cut(tile: Tile) -> Doubles:
        values = volume.units.to_working(volume.planes[:, *tile.read])
        allowed = np.full(values.shape[1:], 2 ** len(plan.means) - 1, np.uint32)
        if marks:
            marked = marks.scribbles[tile.read] != 0
            index = np.searchsorted(marks.numbers, marks.scribbles[tile.read][marked])
            allowed[marked] = marks.allowed[index]
        classes[tile.write] = kept = _cut_tile(values, allowed, plan)[tile.keep]
        members = kept.ravel().astype(np.intp)
        sums = [np.bincount(members, row[tile.keep].ravel(), NO_DATA + 1) for row in values]
        return np.array([*sums, np.bincount(members, minlength=NO_DATA + 1)]).T[: len(plan.means)]

    # Flat volumes get tiles as large as cubic ones.
    side = _TILE_SIDES[classes.ndim]
    if classes.ndim == 3 and min(classes.shape) < side:
        side = math.isqrt(side**3 // min(classes.shape))
    halo = 2 + math.ceil(2.5 * plan.blur.max())
    parts = tiles(classes.shape, max(side, 4 * halo), halo)
    total = np.zeros((len(plan.means), len(volume.planes) + 1))
    for index, sums in enumerate(in_order(cut, parts)):
        total += sums
        progress((index + 1) / len(parts))
    return total


def _cut_tile(values: Floats, allowed: LabelSets, plan: _Plan) -> Classes:
    from scipy.ndimage import gaussian_filter  # slow to import

    def blurred(planes: Floats) -> Floats:
        result: Floats = gaussian_filter(planes, [0, *plan.blur], truncate=2.5)
        return result

    known, rows = ~np.isnan(values.sum(axis=0)), (len(values), -1)
    weights: list[Any] = plan.weights
    if known.all():
        smooth = blurred(values)
    else:
        values = np.where(known, values, np.float32(0))
        smooth = blurred(values) / np.maximum(blurred(known[None].astype(np.float32)), 1e-9)
        weights = [
            edges.heaviest * (known[tails] & known[heads]).astype(np.float32)
            for edges in grid_edges(known.shape, weights)
            for tails, heads in [edges.ends(whole(known.shape))]
        ]
    guess = np.empty(known.shape, np.uint8)
    _nearest(smooth.reshape(rows), plan.means, allowed.ravel(), guess.ravel())
    own = np.left_shift(1, guess, dtype=np.uint32)
    nearby = grown(own * known, plan.reach)
    np.copyto(allowed, own, where=~known)
    costs = np.empty((len(plan.means), *known.shape), np.float32)
    _costs(
        values.reshape(rows), plan.means, guess.ravel(), nearby.ravel(), allowed.ravel(),
        plan.evidence, costs.reshape(len(costs), -1),
    )  # fmt: skip
    labels = grid_labels(np.moveaxis(costs, 0, -1), weights, start=guess, max_sweeps=1).labels
    return np.where(known, labels, NO_DATA).astype(np.uint8)


@inline
def _cost(values: Floats, voxel: int, means: Floats, label: int) -> float:
    total = 0.0
    for channel in range(len(values)):
        total += (values[channel, voxel] - means[label, channel]) ** 2
    return total / 2


@jit
def _nearest(values: Floats, means: Floats, allowed: LabelSets, labels: Classes) -> None:
    for voxel in range(len(labels)):
        best, least = 0, math.inf
        for label in range(len(means)):
            cost = _cost(values, voxel, means, label)
            if allowed[voxel] >> label & 1 and cost < least:
                best, least = label, cost
        labels[voxel] = best


@jit
def _costs(
    values: Floats,
    means: Floats,
    guess: Classes,
    nearby: LabelSets,
    allowed: LabelSets,
    evidence: float,
    costs: Floats,
) -> None:
    """Costs over that of the guess, and infinity for labels that a voxel may not take."""
    for voxel in range(len(guess)):
        guessed = _cost(values, voxel, means, guess[voxel])
        for label in range(len(means)):
            cost = _cost(values, voxel, means, label) - guessed
            is_open = (nearby[voxel] >> label & 1) | (cost < -evidence) | (label == guess[voxel])
            costs[label, voxel] = cost if is_open & (allowed[voxel] >> label) & 1 else math.inf
