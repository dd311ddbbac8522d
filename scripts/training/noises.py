"""Noise of many kinds on a clean picture, with the model that the denoiser would have of it."""

import io
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from imgsub.pipelines.denoise.estimation import fit_noise
from imgsub.pipelines.denoise.noise import NoiseModel, from_opponent
from training.pictures import SIDE

Pair = tuple[NDArray, NDArray]


class Example(NamedTuple):
    """Grey or RGB, as (channel, y, x)."""

    clean: NDArray[np.float32]
    noisy: NDArray[np.float32]
    noise: NoiseModel


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _blurred(pixels: NDArray, radius: float) -> NDArray:
    return ndimage.gaussian_filter(pixels, radius, axes=(0, 1))


def _through_jpeg(pixels: NDArray, lowest: int, rng: Generator) -> NDArray:
    stream, levels = io.BytesIO(), pixels.clip(0, 255).round().astype("u1").squeeze()
    quality = int(rng.triangular(lowest, 100, 100.9))
    Image.fromarray(levels).save(stream, "JPEG", quality=quality, subsampling=int(rng.integers(3)))
    return np.atleast_3d(Image.open(stream))


def _sensor_noise(light: NDArray, rng: Generator) -> NDArray:
    """Photon and read noise on a Bayer sensor, demosaiced and smoothed as cameras do."""
    balance = [rng.uniform(1, 2.2), 1, rng.uniform(1, 2.2)]
    variance = _log_uniform(rng, 2e-4, 1.2e-2) * (light + _log_uniform(rng, 0.003, 0.06)) * balance
    sites = np.tile(np.eye(3)[[[0, 1], [1, 2]]], (SIDE // 2, SIDE // 2, 1))
    raw = sites * rng.normal(size=light.shape) * np.sqrt(variance)
    across, down = (
        ndimage.convolve1d(raw[..., 1], [0.5, 1, 0.5], axis, mode="mirror")
        + rng.uniform(0, 1)
        * ndimage.convolve1d(raw[..., 0] + raw[..., 2], [-0.25, 0, 0.5, 0, -0.25], axis)
        for axis in (0, 1)
    )
    # Demosaicing that follows edges finds them in noise too, which leaves little worms.
    lean = np.tanh(rng.choice([0, 2]) * _blurred(rng.normal(0, 3, (SIDE, SIDE)), 1))
    green = (across + down + lean * (across - down)) / 2
    square = np.outer([1, 2, 1], [1, 2, 1]) / 4
    tints = np.dstack(
        [ndimage.convolve(raw[..., c] - green * sites[..., c], square) for c in (0, 2)]
    )
    tints = _blurred(tints, _log_uniform(rng, 0.8, 5)) * rng.uniform(0.9, 2.4)
    # The colour matrix takes some of each tint from the other.
    red, blue = np.moveaxis(tints - rng.uniform(0, 0.35) * tints[..., ::-1], -1, 0)
    green = _blurred(green, rng.uniform(0.2, 0.9))
    green += rng.uniform(0, 1.1) ** 2 * _blurred(green, 2)
    if rng.random() < 0.25:
        # A camera's own denoiser leaves only the peaks of the finest noise.
        fine = green - _blurred(green, 1.5)
        bound = rng.uniform(0.2, 1.2) * fine.std()
        green -= 0.8 * fine.clip(-bound, bound)
    green -= rng.uniform(0.4, 1) * (0.3 * red + 0.11 * blue)
    return green[..., None] + np.dstack([red, 0 * red, blue])


def _through_a_camera(clean: NDArray, rng: Generator) -> Pair:
    """The clean and the noisy picture after a lens, a sensor, sharpening and JPEG."""
    box = 0, 0, *[SIDE / _log_uniform(rng, 1.1, 3.2)] * 2
    channels = [Image.fromarray(np.float32(plane)) for plane in clean.transpose(2, 0, 1)]
    clean = np.dstack([c.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box) for c in channels])
    luma = clean.mean(axis=-1, keepdims=True)
    # Whatever smooths the colour noise smooths the colours too.
    clean = _blurred(luma, rng.uniform(0.4, 0.9)) + _blurred(clean - luma, rng.uniform(1, 2.5))
    light = (clean.clip(0) / 255) ** 2.2
    sharpening, radius, pair = rng.uniform(0, 1) ** 2, rng.uniform(0.7, 1.5), []
    for linear in (light, light + _sensor_noise(light, rng)):
        tones = 255 * (np.maximum(linear + 0.005, 0) ** (1 / 2.2) - 0.09) / 0.91
        pair.append((tones + sharpening * (tones - _blurred(tones, radius))).clip(0, 255))
    return pair[0], _through_jpeg(pair[1], 85, rng) if rng.random() < 0.85 else pair[1]


def _added_noise(clean: NDArray, sigma: float, rng: Generator) -> NDArray:
    """Noise whose level is left to be estimated."""
    kind, white = rng.random(), rng.normal(0, sigma, clean.shape)
    if kind < 0.45:
        quantum = sigma**2 / 128
        counts = rng.poisson(clean.clip(0) / quantum)
        return quantum * counts + rng.choice([0, 0.1, 0.4]) * white
    if kind < 0.6:
        return _through_jpeg(clean + white, 60, rng)
    if kind < 0.72:
        return clean + _blurred(white, rng.uniform(0.4, 1.1))
    if kind < 0.85 and clean.shape[-1] == 3:
        levels = (rng.uniform(0, 1, 3) ** 2 / rng.uniform(0.5, 1.5))[:, None, None]
        return clean + from_opponent(white.T * levels).T
    return (clean + white).clip(min(0, clean.min()), max(255, clean.max()))


def example(clean: NDArray, channels: int, rng: Generator) -> Example | None:
    """Spoil an RGB (y, x, channel) picture; None if its noise was missed or measured badly."""
    kind, sigma = rng.random(), float(np.clip(np.exp(rng.normal(np.log(22), 0.7)), 2, 75))
    cameras = 0.5 if channels == 3 else 0.08
    if kind >= cameras and rng.random() < 0.17:
        # Microscopes and telescopes magnify beyond what they resolve.
        clean = _blurred(clean, _log_uniform(rng, 0.6, 4))
    elif kind >= cameras and rng.random() < 0.1:
        # Deep data can have far more contrast than noise, or far less.
        sigma = _log_uniform(rng, 0.02, 4) if rng.random() < 0.75 else rng.uniform(75, 200)

    def mixed(pixels: NDArray) -> NDArray:
        return pixels if channels == 3 else pixels @ [[0.3], [0.59], [0.11]]

    noise = None
    if kind < cameras:
        clean, noisy = map(mixed, _through_a_camera(clean, rng))
    elif kind < cameras + 0.17:
        noisy = _added_noise(clean := mixed(clean), sigma, rng)
    else:
        noisy = rng.normal(clean := mixed(clean), sigma)
        noise = NoiseModel.white(sigma, channels, "given")
    clean, noisy = (np.ascontiguousarray(p.transpose(2, 0, 1), np.float32) for p in (clean, noisy))
    noise = noise or fit_noise(noisy[None])
    if noise.sigma < 0.01:
        return None
    # From noise that was measured badly, the model would learn to distrust its level.
    gain = noise.gain_map(clean.mean(axis=0))
    spread = np.std((noisy - clean) / np.sqrt(1 if gain is None else gain))
    return Example(clean, noisy, noise) if 0.85 < spread / noise.sigma < 1.6 else None
