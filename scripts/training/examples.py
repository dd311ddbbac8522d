"""Noisy pictures, and what the denoiser's earlier passes make of them."""

import io
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from imgsub.pipelines.denoise.estimation import fit_noise
from imgsub.pipelines.denoise.multiscale import RECIPES, Denoiser
from imgsub.pipelines.denoise.noise import NoiseModel, to_opponent
from imgsub.runtime.progress import ignore
from training.pictures import SIDE, picture


def _through_a_camera(clean: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
    """The clean and the noisy picture after a lens, a Bayer sensor, sharpening and JPEG."""
    zoom = rng.uniform(1, 2.5)
    clean = ndimage.zoom(clean, (zoom, zoom, 1), order=1)[:SIDE, :SIDE]
    light = (ndimage.gaussian_filter(clean, (0.5, 0.5, 0)).clip(0) / 255) ** 2.2
    variance = np.exp(rng.uniform(-7.5, -4.5)) * (light + rng.uniform(0.005, 0.05)) * [1.5, 1, 1.5]
    sites = np.tile(np.eye(3)[[[0, 1], [1, 2]]], (SIDE // 2, SIDE // 2, 1))
    raw = sites * rng.normal(size=light.shape) * np.sqrt(variance)
    cross, square = (
        np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4,
        np.outer([1, 2, 1], [1, 2, 1]) / 4,
    )
    green = ndimage.convolve(raw[..., 1], cross)
    tints = [ndimage.convolve(raw[..., c] - green * sites[..., c], square) for c in (0, 2)]
    # Cameras smooth the noise, and that of colour most.
    red, blue = ndimage.gaussian_filter(tints, (0, *[rng.uniform(0.5, 3.5)] * 2)) * rng.uniform(
        1, 2
    )
    green = ndimage.gaussian_filter(green, rng.uniform(0.3, 0.85))
    green += rng.uniform(0, 1) ** 2 * ndimage.gaussian_filter(green, 2)
    noise = (
        green[..., None] + np.dstack([red, 0 * red, blue]) - (0.3 * red + 0.11 * blue)[..., None]
    )
    sharpening, pair = rng.uniform(0, 0.7), []
    for linear in (light, light + noise):
        tones = 255 * (np.maximum(linear + 0.005, 0) ** (1 / 2.2) - 0.09) / 0.91
        tones += sharpening * (tones - ndimage.gaussian_filter(tones, (1, 1, 0)))
        pair.append(tones.clip(0, 255))
    stream = io.BytesIO()
    saving = {"quality": int(rng.integers(93, 101)), "subsampling": int(rng.integers(2))}
    Image.fromarray(pair[1].round().astype("u1")).save(stream, "JPEG", **saving)
    return pair[0], np.asarray(Image.open(stream))


def examples(seed: int) -> list[tuple[int, NDArray[np.float32]]]:
    """For each channel of one picture: its kind, and (noisy, estimate, clean, deviation)."""
    rng = np.random.default_rng(seed)
    clean, kind = picture(rng), rng.random()
    sigma = float(np.clip(np.exp(rng.normal(np.log(23), 0.7)), 2, 75))
    if rng.random() < 0.18:
        # Microscopes and telescopes magnify beyond what they resolve.
        blur = rng.uniform(0.7, 3)
        clean = ndimage.gaussian_filter(clean, (blur, blur, 0))
    elif kind > 0.2 and rng.random() < 0.12:
        # Deep data can have far more contrast than noise.
        sigma = float(np.exp(rng.uniform(-4, 1.3)))
    if kind < 0.2:
        clean, noisy = _through_a_camera(clean, rng)
    else:
        clean = clean if kind < 0.35 else clean.mean(axis=-1, keepdims=True)
        quantum = sigma**2 / 128
        noisy = (
            rng.normal(clean, sigma)
            if kind < 0.92
            else rng.poisson(clean.clip(0) / quantum) * quantum
        )
    clean, noisy = (np.ascontiguousarray(p.transpose(2, 0, 1), np.float32) for p in (clean, noisy))
    is_given = 0.2 <= kind < 0.92
    noise = NoiseModel.white(sigma, len(noisy), "given") if is_given else fit_noise(noisy[None])
    if not is_given and noise.sigma < 0.5:
        return []
    recipe = replace(RECIPES["nonlocal", "balanced"], views=0)
    estimate = Denoiser.fit(recipe, noise, noisy[None], rng, ignore)(noisy, ignore)
    noisy, estimate, clean = map(to_opponent, (noisy, estimate, clean))
    deviations = noise.deviations(estimate[0])
    layers = np.stack([noisy, estimate, clean, deviations], axis=1, dtype=np.float32)
    # Where the noise was measured far too low, the model would learn to distrust its level.
    is_fair = np.std((noisy - clean) / deviations, axis=(1, 2)) < [1.2, 2, 2][: len(noisy)]
    return [(noise.kind(channel), layers[channel]) for channel in np.flatnonzero(is_fair)]
