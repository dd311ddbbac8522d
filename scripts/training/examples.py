"""The training set: what the atoms see of denoised pictures, and the correction that they need."""

import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from imgsub import set_threads
from imgsub.pipelines.denoise.multiscale import RECIPES, Denoiser
from imgsub.pipelines.denoise.noise import to_opponent
from imgsub.pipelines.denoise.trained.coding import cells
from imgsub.pipelines.denoise.trained.kernels import LEVELS
from imgsub.pipelines.denoise.trained.views import inputs
from imgsub.runtime.progress import ignore
from imgsub.runtime.threads import serial_blas
from training.noises import example
from training.pictures import SIDE, Photographs, picture

Record = tuple[np.ndarray, np.ndarray, np.ndarray]
_photographs: Photographs  # inherited by forked workers


def _records(channels: int, rng: np.random.Generator) -> list[Record]:
    """For each channel of a picture: cells, the wanted correction as cells, and conditions."""
    while (spoilt := example(picture(_photographs, rng), channels, rng)) is None:
        pass
    recipe = replace(RECIPES["nonlocal", "fast" if rng.random() < 0.2 else "balanced"], views=0)
    denoiser = Denoiser.fit(recipe, spoilt.noise, spoilt.noisy[None], rng, ignore)
    clean, noisy, estimate = map(to_opponent, (*spoilt[:2], denoiser(spoilt.noisy, ignore)))
    records = []
    for channel, (planes, conditions) in enumerate(inputs(noisy, estimate, spoilt.noise)):
        wanted = ((clean - estimate)[channel] / planes[-1]).reshape(SIDE // 2, 2, SIDE // 2, 2)
        grid = cells(np.array(planes))[1:-1, 1:-1] / LEVELS
        records.append((grid, wanted.swapaxes(1, 2).reshape(*grid.shape[:2], 4), conditions))
    return records


def _pair(seed: int) -> list[Record]:
    """Two grey pictures, or the luma and one chroma channel of a colour picture."""
    rng = np.random.default_rng(seed)
    if seed % 2:
        return _records(1, rng) + _records(1, rng)
    luma, *chroma = _records(3, rng)
    return [luma, chroma[rng.integers(2)]]


def _write(path: Path, seed: int) -> None:
    np.load(path, "r+")[2 * seed : 2 * seed + 2] = _pair(seed)


def training_set(path: Path, wallpapers: Path, pairs: int) -> np.ndarray:
    """Records with the fields cells, wanted and conditions, made unless `path` holds them."""
    global _photographs
    if not path.exists():
        _photographs, unfinished = Photographs(wallpapers), path.with_stem("partial")
        set_threads(1)
        with serial_blas():
            shapes = [part.shape for part in _pair(0)[0]]
            fields = list(zip(("cells", "wanted", "conditions"), ["f2"] * 3, shapes, strict=True))
            np.lib.format.open_memmap(unfinished, "w+", fields, (2 * pairs,))
            with multiprocessing.get_context("fork").Pool() as pool:
                pool.map(partial(_write, unfinished), range(pairs), chunksize=8)
        unfinished.replace(path)
    return np.load(path, "r")
