"""Denoising by coding each patch, to the noise level, on atoms learnt from the image itself.

The model is Elad and Aharon's (2006), with the dictionary learnt online.
"""

import math
from dataclasses import dataclass

import numpy as np

from imgsub.patches.averaging import average_patches
from imgsub.patches.dictionary import PatchDictionary
from imgsub.patches.extraction import Corners, accumulate, extract, taper
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.progress import Progress
from imgsub.runtime.simd import aligned_zeros, at, load, store, total
from imgsub.sparse import Dictionary, Lasso, OnlineLearner, Pursuit

SIZE = 8
_PIXELS = SIZE * SIZE
_BATCH = 512
# In noise deviations. Atoms learnt under the lasso hold less noise than those of pursuit.
_LEARNING_WEIGHT = 2.7
_MOST_ATOMS = 14
_WINDOW = taper(SIZE)


@dataclass(frozen=True)
class DictionaryPass:
    """How much to learn, and how densely and closely to code."""

    n_atoms: int
    n_steps: int
    step: int
    tolerance: float  # the residual's deviation that ends coding, over the noise's

    @property
    def bound(self) -> float:
        """The squared residual that ends coding, for unit noise and a patch without its mean."""
        return (_PIXELS - 1) * self.tolerance**2

    def learn(
        self,
        crops: Floats,
        variances: Floats,
        gains: Floats | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Floats:
        """Atoms for the patches of (crop, channel, y, x) that hold more than noise."""
        count, _, height, width = crops.shape
        if min(height, width) < SIZE:
            return _cosine_atoms(self.n_atoms)
        positions = count * (height - SIZE + 1) * (width - SIZE + 1)
        draws = min(positions, 2 * self.n_steps * _BATCH, 2**16)
        crop, y, x = rng.integers((count, height - SIZE + 1, width - SIZE + 1), size=(draws, 3)).T
        corners = np.stack([crop * height + y, x], axis=1)
        gain = None if gains is None else gains.reshape(-1, width)
        pool = []
        for channel, variance in enumerate(variances):
            plane = np.ascontiguousarray(crops[:, channel]).reshape(-1, width)
            patches = _standard_patches(plane, gain, variance, corners)[0]
            energies = np.einsum("ij,ij->i", patches, patches)
            # A few very strong patches would otherwise claim every atom.
            damping = np.sqrt(np.minimum(1, 30 * self.bound / np.maximum(energies, 1)))
            pool.append((patches * damping[:, None])[energies > 1.2 * self.bound])
        signals = np.concatenate(pool)
        if len(signals) < 4 * self.n_atoms:
            return _cosine_atoms(self.n_atoms)
        learner = OnlineLearner.from_signals(signals, self.n_atoms, rng=rng)
        coder = Lasso(_LEARNING_WEIGHT)
        for step in range(self.n_steps):
            learner.step(signals[rng.integers(len(signals), size=_BATCH)], coder)
            progress((step + 1) / self.n_steps)
        return learner.atoms

    def estimate(
        self,
        noisy: Floats,
        variances: Floats,
        gain: Floats | None,
        atoms: Floats,
        progress: Progress,
    ) -> Floats:
        """Code the patches of each (channel, y, x) plane, and average them."""
        dictionary, coder = Dictionary(atoms), Pursuit(_MOST_ATOMS, self.bound)

        def code_cell(
            layers: list[Floats], corners: Corners, sums: Floats, weights: Floats
        ) -> None:
            cell_gain = layers[1][0] if gain is not None else None
            for channel, plane in enumerate(layers[0]):
                patches, scales = _standard_patches(plane, cell_gain, variances[channel], corners)
                codes = coder(patches, dictionary)
                estimates = codes.decode(atoms)
                _restore(estimates, patches, scales, self.bound)
                # Fewer atoms let less noise through.
                trust = np.asarray(np.diff(codes.starts) + 1, np.float32) ** -0.5
                accumulate(estimates, corners, trust, _WINDOW, sums[channel], weights[channel])

        layers = [noisy] if gain is None else [noisy, gain]
        return average_patches(
            layers, code_cell, size=SIZE, step=self.step, reach=0, progress=progress
        )


def atoms_of(dictionary: PatchDictionary) -> Floats:
    """A stored dictionary's atoms for `DictionaryPass.estimate`, which codes one channel at a time.

    Cosines join them, so that few or small atoms can still code any patch.
    """
    if not isinstance(dictionary, PatchDictionary):
        raise ValueError(
            f"dictionary is a {type(dictionary).__name__}; get one from learn or load_dictionary"
        )
    own = dictionary.atoms_for(1, SIZE).reshape(-1, _PIXELS)
    return np.concatenate([own, _cosine_atoms(_PIXELS)])


def _cosine_atoms(count: int) -> Floats:
    """At most `count` products of cosines, without the flat one."""
    side = math.isqrt(count)
    waves = np.cos(np.outer(np.arange(side), np.arange(SIZE) + 0.5) * np.pi / side)
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return np.kron(waves, waves)[1:].astype(np.float32)


def _standard_patches(
    plane: Floats, gain: Floats | None, variance: float, corners: Corners
) -> tuple[Floats, Floats]:
    """Patches with zero mean and unit noise, and the (mean, deviation) that each had."""
    patches = np.empty((len(corners), _PIXELS), np.float32)
    scales = aligned_zeros((len(corners), 2))
    if gain is None:
        scales[:, 1] = math.sqrt(variance)
    else:
        extract(gain, corners, SIZE, patches)
        scales[:, 1] = np.sqrt(np.einsum("ij->i", patches) * (variance / _PIXELS))
    extract(plane, corners, SIZE, patches)
    _standardise(patches, scales)
    return patches, scales


@jit
def _standardise(patches: Floats, scales: Floats) -> None:
    for patch in range(len(patches)):
        values = load(patches, (patch, 0), _PIXELS)
        scales[patch, 0] = total(values) / _PIXELS
        store(patches, (patch, 0), (values - at(scales, (patch, 0))) * (1 / at(scales, (patch, 1))))


@jit
def _restore(estimates: Floats, patches: Floats, scales: Floats, bound: float) -> None:
    """Undo `_standardise`. Where coding ran out of atoms, remove no more than noise would be."""
    for patch in range(len(patches)):
        values = load(patches, (patch, 0), _PIXELS)
        residual = values - load(estimates, (patch, 0), _PIXELS)
        values -= residual * math.sqrt(bound / max(bound, total(residual * residual)))
        store(estimates, (patch, 0), values * at(scales, (patch, 1)) + at(scales, (patch, 0)))
