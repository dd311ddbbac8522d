"""The background basis: how the empty scene changes as a whole from frame to frame.

Its fixed atoms are a smooth gain, an offset, tints and a tone curve. The others are learnt.
"""

from typing import NamedTuple

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.pipelines.grids import cell_means, grid_shape, stretched
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import load, store, total
from imgsub.sparse.homotopy import Lasso
from imgsub.sparse.online import OnlineLearner

_CELLS = 600
# The atoms fill one vector: six shapes of gain, an offset, two tints, a tone curve, and the learnt.
_TERMS, _OFFSET, _TONE, _LEARNT = 16, 6, 9, 10
# Changes in cells darker than this are more offset than gain.
_DARK = 20


class Light(NamedTuple):
    """The background of one frame is ``gain · scene + offset``; both are given on coarse cells."""

    gain: Floats
    offset: Floats
    cell: int

    def on(self, scene: Floats, top: int = 0) -> Floats:
        """A `scene` of (channel, y, x), or its rows from `top` on, under this light."""
        coarse = np.concatenate([self.gain[None], self.offset], dtype=np.float32)
        maps = stretched(coarse, self.cell, scene.shape[1:], top)
        background = maps[1:]
        background += maps[0] * scene
        return background


def lighting_cell(shape: tuple[int, ...]) -> int:
    """The side of the cells that lighting is fitted on."""
    return max(2, round((shape[-2] * shape[-1] / _CELLS) ** 0.5))


def untrained(shape: tuple[int, ...]) -> OnlineLearner:
    """A learner for a grid of (channel, y, x)."""
    size = shape[0] * int(np.prod(grid_shape(shape[1:], lighting_cell(shape))))
    return OnlineLearner.from_atoms(np.zeros((_TERMS - _LEARNT, size), np.float32))


class Lighting:
    """Explains what it can of a frame's difference from the empty `scene`, ignoring objects."""

    def __init__(self, scene: Floats, learner: OnlineLearner) -> None:
        self.learner, self.cell = learner, lighting_cell(scene.shape)
        sides = grid_shape(scene.shape[1:], self.cell)
        y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in sides), indexing="ij")
        self._shapes = np.array([x**0, x, y, x * y, x * x - 1 / 3, y * y - 1 / 3], np.float32)
        # Only changes of the whole frame come free.
        ridge = np.full(_TERMS, 5.0 * x.size)
        ridge[0] = ridge[_OFFSET:_TONE] = 10
        self._ridge = np.diag(ridge)
        self.follow(scene)

    def follow(self, scene: Floats) -> None:
        """Rebuild the basis after the scene or the atoms changed."""
        self._scene = coarse = cell_means(scene, self.cell)
        lengths = np.sort(np.linalg.norm(coarse[:3], axis=0), axis=None)
        #: What nine tenths of the scene stay below, over luma and chroma.
        self.brightness = float(lengths[int(0.9 * len(lengths))])
        basis = np.zeros((_TERMS, *coarse.shape), np.float32)
        basis[:_OFFSET] = self._shapes[:, None] * coarse
        basis[_OFFSET, 0] = 100
        for channel in range(1, min(len(coarse), 3)):
            basis[_OFFSET + channel, channel] = coarse[0]
        basis[_TONE] = coarse * (coarse[0] / 128 - 1).clip(-2, 2)
        atoms = self.learner.atoms.reshape(-1, *coarse.shape)
        basis[_LEARNT:] = atoms * (100 * coarse[0].size ** 0.5)
        self._basis = np.ascontiguousarray(basis.reshape(_TERMS, -1).T)

    def fit(self, planes: Floats, covered: Mask) -> tuple[Light, Floats]:
        """The light on a frame, and its change beyond the fixed atoms, to learn from.

        Objects are expected where it is `covered`.
        """
        shape, scene = self._scene.shape, self._scene
        visible = np.ones(scene[0].size, bool)
        if covered.any():
            visible = cell_means(covered.view(np.uint8), self.cell).ravel() < 0.1
            visible |= visible.mean() < 0.3
        change = (cell_means(planes, self.cell) - scene).reshape(len(planes), -1)
        weights = self._robust_weights(change, visible)
        whole = (self._basis @ weights).reshape(shape)
        gain = np.einsum("i,iyx->yx", weights[:_OFFSET], self._shapes)
        uneven = (self._basis[:, _TONE:] @ weights[_TONE:]).reshape(shape)
        gain += uneven[0] / (np.abs(scene[0]) + _DARK)
        news = uneven + (change.reshape(shape) - whole) * visible.reshape(shape[1:])
        return Light(gain + 1, whole - gain * scene, self.cell), news

    def _robust_weights(self, change: Floats, visible: Mask) -> Floats:
        """Least squares, reweighted by Tukey's rule."""
        # A majority of cells agrees on the gain, even if the light has just been switched.
        gains = (change[0] / (np.abs(self._scene[0].ravel()) + 2))[visible]
        weights = np.zeros(_TERMS, np.float32)
        weights[0] = np.sort(gains)[len(gains) // 2]
        errors = np.empty(len(visible), np.float32)
        gram = np.empty((_TERMS + 1, _TERMS), np.float32)
        for _ in range(2):
            _errors(self._basis, change, weights, errors)
            limit = 18 * np.sort(errors[visible])[int(0.4 * len(gains))] + 1
            trust = np.maximum(1 - errors / limit, 0) ** 2 * visible
            _normal_equations(self._basis, change, trust, gram)
            weights = np.linalg.solve(gram[:-1] + self._ridge, gram[-1]).astype(np.float32)
        return weights

    def learn(self, news: list[Floats]) -> None:
        """Update the atoms from a batch of what `fit` returned."""
        batch = np.reshape(news, (len(news), -1))
        self.learner.step(batch, Lasso(batch.shape[1] ** 0.5 / 10))


@jit
def _errors(basis: Floats, change: Floats, weights: Floats, errors: Floats) -> None:
    """Each cell's squared misfit over all channels."""
    channels, cells = change.shape
    for cell in range(cells):
        errors[cell] = 0
        for channel in range(channels):
            row = load(basis, (channel * cells + cell, 0), _TERMS)
            errors[cell] += (change[channel, cell] - total(row * load(weights, 0, _TERMS))) ** 2


@jit
def _normal_equations(basis: Floats, change: Floats, trust: Floats, gram: Floats) -> None:
    """The weighted Gram matrix, with the right-hand side as its last row."""
    channels, cells = change.shape
    gram[:] = 0
    for channel in range(channels):
        for cell in range(cells):
            row = load(basis, (channel * cells + cell, 0), _TERMS) * trust[cell]
            for term in range(_TERMS):
                product = row * basis[channel * cells + cell, term]
                store(gram, (term, 0), load(gram, (term, 0), _TERMS) + product)
            store(gram, (_TERMS, 0), load(gram, (_TERMS, 0), _TERMS) + row * change[channel, cell])
