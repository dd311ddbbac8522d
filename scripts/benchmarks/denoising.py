"""Quality and speed of `imgsub.denoise`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import imgsub
from benchmarks.harness import Array, Row, Score, Setup, psnr, with_noise
from imgsub.runtime.threads import thread_count


def _score(
    setup: Setup, denoiser: Callable[[Array], Array], inputs: list[Array], truths: list[Array]
) -> Score:
    """The mean PSNR of results in 0..1, and the time for the whole set once warm."""
    denoiser(inputs[0][:128, :128])
    results, seconds = setup.timed(lambda: [denoiser(image) for image in inputs])
    scores = [psnr(result, truth / 255) for result, truth in zip(results, truths, strict=True)]
    return Score(f"{np.mean(scores):.2f} dB", seconds)


def _bm3d(image: Array, sigma: float) -> Array:
    import bm3d

    return (bm3d.bm3d if image.ndim == 2 else bm3d.bm3d_rgb)(image, sigma)


def gaussian(setup: Setup) -> Iterator[Row]:
    for folder, sigma in [("set12", 15), ("set12", 25), ("set12", 50), ("kodak12", 25)]:
        clean = setup.pictures(folder)
        score = partial(_score, setup, inputs=with_noise(clean, sigma), truths=clean)
        peer = _score(Setup(setup.data, 1), partial(_bm3d, sigma=sigma / 255), **score.keywords)
        variants = {"": {"sigma": sigma / 255}, ", σ estimated": {}}
        variants[", `best`"] = {"sigma": sigma / 255, "quality": "best"}
        if sigma == 25:
            variants[", `fast`"] = {"sigma": sigma / 255, "quality": "fast"}
        for name, options in variants.items():
            ours = score(partial(imgsub.denoise, **options))
            yield Row(f"{folder}, σ = {sigma}{name}", ours, "`bm3d`", peer)


def _spams(image: Array, sigma: float) -> Array:
    """Elad and Aharon's denoiser: 256 atoms, 100 batches of 512, every patch coded to 1.15 σ.

    It learns under the lasso, which scores higher than learning under the error bound.
    """
    import spams

    windows = sliding_window_view(image.astype(float), (8, 8))
    patches = windows.reshape(-1, 64)
    means = patches.mean(axis=1, keepdims=True)
    signals, bound, threads = (patches - means).T, 64 * (1.15 * sigma) ** 2, thread_count()
    learning = {"K": 256, "batchsize": 512, "iter": 100, "verbose": False}
    atoms = spams.trainDL(signals, lambda1=3 * sigma, numThreads=threads, **learning)
    codes = spams.omp(signals, atoms, eps=bound, numThreads=threads)
    estimates = (codes.T @ atoms.T + means).reshape(windows.shape)
    sums, counts = np.zeros((2, *image.shape))
    for y, x in np.ndindex(8, 8):
        place = np.s_[y : y + windows.shape[0], x : x + windows.shape[1]]
        sums[place] += estimates[..., y, x]
        counts[place] += 1
    return sums / counts


def dictionary(setup: Setup) -> Iterator[Row]:
    clean = setup.pictures("set12")
    score = partial(_score, setup, inputs=with_noise(clean, 25), truths=clean)
    ours = score(partial(imgsub.denoise, sigma=25 / 255, method="dictionary"))
    peer = score(partial(_spams, sigma=25 / 255))
    yield Row("set12, σ = 25, `dictionary`", ours, "SPAMS learning + OMP", peer)


def camera(setup: Setup) -> Iterator[Row]:
    noisy, clean = setup.pictures("cc15/noisy"), setup.pictures("cc15/clean")
    untouched = Score(_score(setup, lambda image: image / 255, noisy, clean).quality)
    ours = _score(setup, lambda image: imgsub.denoise(image) / 255, noisy, clean)
    yield Row("cc15, no options", ours, "untouched", untouched)
    for folder in ("set12", "kodak12"):
        errors = [np.mean((imgsub.denoise(p) / 1 - p) ** 2) ** 0.5 for p in setup.pictures(folder)]
        change = f"RMS change {np.median(errors):.1f} levels, at most {max(errors):.1f}"
        yield Row(f"{folder} with no noise added", Score(change))


def _anscombe_bm3d(counts: Array) -> Array:
    z = _bm3d(2 * np.sqrt(counts + 3 / 8), 1.0)
    # The closed form of the exact unbiased inverse (Mäkitalo and Foi, 2011).
    return z**2 / 4 + 1.5**0.5 / (4 * z) - 11 / (8 * z**2) + 5 * 1.5**0.5 / (8 * z**3) - 1 / 8


def poisson(setup: Setup) -> Iterator[Row]:
    clean, peak = setup.pictures("set12"), 30
    counts = [
        np.random.default_rng(i).poisson(picture / 255 * peak).astype(np.float32)
        for i, picture in enumerate(clean)
    ]
    ours = _score(setup, lambda image: imgsub.denoise(image) / peak, counts, clean)
    peer = _score(setup, lambda image: _anscombe_bm3d(image) / peak, counts, clean)
    drift = max(abs(imgsub.denoise(image).mean() / image.mean() - 1) for image in counts)
    ours = Score(f"{ours.quality}, mean within {drift:.3%}", ours.seconds)
    yield Row("set12 as Poisson counts, peak 30", ours, "Anscombe + `bm3d`", peer)
