"""A tree of connected parcels of a grid, for regression at several scales at once.

It follows Jenatton, Gramfort, Michel, Obozinski, Eger, Bach and Thirion (2012).
"""

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.prox.groups import Indices
from imgsub.runtime.checks import Floats, finite_floats, real_array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class SpatialTree:
    """Nodes are the voxels, and then the parcels in the order of their merging.

    A row of `means` averages the voxels of a node. So ``design @ means.T`` has a variable for
    each node, and its coefficients x amount to ``x @ means`` on the voxels.
    """

    parents: Indices
    depths: Indices
    means: "csr_array"


def spatial_tree(images: ArrayLike, inside: ArrayLike | None = None) -> SpatialTree:
    """Merge neighbouring parcels, always the two whose union adds the least variance (Ward).

    Args:
        images: (samples, …), with any number of spatial axes.
        inside: Nonzero at the voxels to use, which are numbered in C order; by default all. Each
            connected piece gets a root of its own.

    >>> spatial_tree([[0, 1, 10, 12]]).parents.tolist()
    [4, 4, 5, 5, 6, 6, -1]
    """
    stack = real_array("images", images)
    if stack.ndim < 2 or not stack.size:
        raise ValueError(f"images must be (samples, …) and not empty, but has shape {stack.shape}")
    used = np.ones(stack.shape[1:], bool) if inside is None else real_array("inside", inside) != 0
    if used.shape != stack.shape[1:] or not used.any():
        raise ValueError(
            f"inside has shape {used.shape} and {used.sum()} voxels; it needs the images' shape "
            f"{stack.shape[1:]} and at least one"
        )
    signals = finite_floats("images", stack[:, used].T).astype(float)
    return _with_means(_merge(signals, _neighbours(used)), len(signals))


def _neighbours(used: NDArray[np.bool_]) -> dict[int, set[int]]:
    numbers = np.where(used, used.cumsum().reshape(used.shape) - 1, -1)
    neighbours: dict[int, set[int]] = {voxel: set() for voxel in range(used.sum())}
    for axis in range(used.ndim):
        layers = np.moveaxis(numbers, axis, 0)
        pairs = np.c_[layers[:-1].ravel(), layers[1:].ravel()]
        for first, second in pairs[pairs.min(axis=1) >= 0].tolist():
            neighbours[first].add(second)
            neighbours[second].add(first)
    return neighbours


def _merge(signals: Floats, neighbours: dict[int, set[int]]) -> Indices:
    """The parents. The heap holds one entry for each parcel: its cheapest merge when last seen."""
    count = len(signals)
    centres, sizes = np.vstack([signals, np.empty_like(signals)]), np.ones(2 * count)
    parents = [-1] * count
    heap: list[tuple[float, float, int, int]] = []

    def offer(node: int) -> None:
        if others := sorted(neighbours[node]):
            steps, joint = centres[others] - centres[node], sizes[others] + sizes[node]
            costs = np.einsum("ij,ij->i", steps, steps) * sizes[others] * sizes[node] / joint
            # On ties small parcels go first, or a flat region would become one long chain.
            best = np.lexsort((joint, costs))[0]
            heapq.heappush(heap, (float(costs[best]), float(joint[best]), node, others[best]))

    for voxel in range(count):
        offer(voxel)
    while heap:
        _, size, first, second = heapq.heappop(heap)
        if first not in neighbours:
            continue
        if second not in neighbours:
            offer(first)
            continue
        node = parents[first] = parents[second] = len(parents)
        parents.append(-1)
        sizes[node] = size
        centres[node] = centres[first] + (centres[second] - centres[first]) * (sizes[second] / size)
        neighbours[node] = (neighbours.pop(first) | neighbours.pop(second)) - {first, second}
        for other in neighbours[node]:
            neighbours[other] -= {first, second}
            neighbours[other].add(node)
        offer(node)
    return np.array(parents)


def _with_means(parents: Indices, count: int) -> SpatialTree:
    from scipy.sparse import csr_array  # slow to import

    depths = np.zeros_like(parents)
    for node in np.flatnonzero(parents >= 0)[::-1]:
        depths[node] = depths[parents[node]] + 1
    nodes, voxels = [np.arange(count)], [np.arange(count)]
    while (rising := parents[nodes[-1]] >= 0).any():
        nodes.append(parents[nodes[-1][rising]])
        voxels.append(voxels[-1][rising])
    rows, columns = np.concatenate(nodes), np.concatenate(voxels)
    return SpatialTree(parents, depths, csr_array((1 / np.bincount(rows)[rows], (rows, columns))))
