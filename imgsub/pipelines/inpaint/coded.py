"""Missing pixels from sparse codes of the known ones, on atoms learnt from the damaged picture."""

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.averaging import average_patches
from imgsub.patches.extraction import Corners, accumulate, extract, taper
from imgsub.pipelines.denoise.dictionary import SIZE
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress
from imgsub.sparse import Dictionary, Lasso, OnlineLearner

#: With more than this share of the pixels missing, codes overfit, and atoms learn less than groups.
MOST_SHARE = 0.65

_ATOMS, _STEPS, _BATCH = 127, 24, 512
# The lasso's weights for patches of unit deviation with nothing missing.
_LEARNING_WEIGHT, _CODING_WEIGHT = 1.0, 0.06
# Patches that deviate by fewer levels than these are not amplified, and teach less.
_FLAT, _FAINT = 2, 10
_WINDOW = taper(SIZE)


def learn_atoms(guess: Floats, known: Floats, n_crops: int) -> Floats:
    """Atoms for crops that lie below each other. The `guess` at missing pixels is only a start."""
    rng, (height, width) = np.random.default_rng(0), guess.shape
    tall = height // n_crops
    corners = rng.integers(np.array([tall, width]) - SIZE + 1, size=(_STEPS * _BATCH, 2))
    corners[:, 0] += np.arange(len(corners)) % n_crops * tall
    patches, seen, _, scales = _standard_patches(guess, known, corners)
    patches *= np.minimum(scales / _FAINT, 1)
    learner = OnlineLearner.from_signals(patches[scales[:, 0] >= np.median(scales)], _ATOMS)
    coder = Lasso(_LEARNING_WEIGHT * float(seen.mean()) ** 0.5)
    for batch, there in zip(np.split(patches, _STEPS), np.split(seen, _STEPS), strict=True):
        learner.step(batch, coder, mask=~there)
    return learner.atoms


def coded_estimate(guess: Floats, known: Floats, atoms: Floats, progress: Progress) -> Floats:
    """A plane, from those of its patches that miss a pixel."""
    # A long flat atom lets the code correct the guessed mean almost for free.
    atoms = np.concatenate([atoms, np.full((1, SIZE**2), 0.5, np.float32)])
    dictionary, coder = Dictionary(atoms), Lasso(_CODING_WEIGHT * float(known.mean()) ** 0.5)

    def code_cell(layers: list[Floats], corners: Corners, sums: Floats, weights: Floats) -> None:
        patches, seen, means, scales = _standard_patches(layers[0][0], layers[1][0], corners)
        if (wanted := ~seen.all(axis=1)).any():
            codes = coder(patches[wanted] * seen[wanted], dictionary, seen[wanted])
            estimates = codes.decode(atoms) * scales[wanted] + means[wanted]
            trust = 1 / scales[wanted, 0]
            accumulate(estimates, corners[wanted], trust, _WINDOW, sums[0], weights[0])

    layers = [guess[None], known[None]]
    estimate = average_patches(layers, code_cell, size=SIZE, step=3, reach=0, progress=progress)
    return estimate.reshape(guess.shape)


def _standard_patches(
    guess: Floats, known: Floats, corners: Corners
) -> tuple[Floats, Mask, Floats, Floats]:
    """Patches with zero mean and about unit deviation; their known pixels, means and scales."""
    patches, seen = np.empty((2, len(corners), SIZE**2), np.float32)
    extract(guess, corners, SIZE, patches)
    extract(known, corners, SIZE, seen)
    means = patches.mean(axis=1, keepdims=True)
    patches -= means
    scales = np.sqrt((patches**2).mean(axis=1, keepdims=True) + _FLAT**2)
    return patches / scales, seen > 0, means, scales
