"""Clean pictures to train on: free photographs, and made-up ones. All are RGB in 0..255."""

import functools
import string

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

SIDE = 256
# Those of scikit-image's pictures that are CC0 or in the public domain, and how often each is used.
PHOTOGRAPHS = {
    "astronaut": 5,
    "camera": 4,
    "coffee": 4,
    "chelsea": 2,
    "rocket": 3,
    "coins": 1,
    "brick": 1,
    "grass": 1,
    "gravel": 1,
    "hubble_deep_field": 1,
    "immunohistochemistry": 1,
    "retina": 0.5,
    "cell": 0.3,
    "text": 0.5,
}


@functools.cache
def _source(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def photograph(rng: Generator, side: int = SIDE) -> NDArray[np.float64]:
    """A crop at some scale and angle. Shrinking hides the photograph's own noise."""
    odds = np.array(list(PHOTOGRAPHS.values()))
    source = _source(rng.choice(list(PHOTOGRAPHS), p=odds / odds.sum()))
    pixels = np.asarray(source)
    if rng.random() < 0.4:
        pixels = np.pad(pixels, [(200, 200), (200, 200), (0, 0)], "reflect")
        turned = Image.fromarray(pixels).rotate(rng.uniform(0, 90), Image.Resampling.BICUBIC)
        pixels = np.asarray(turned)[200:-200, 200:-200]
    size = np.round(np.array(pixels.shape[1::-1]) * rng.uniform(0.5, 1)).astype(int).tolist()
    pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))
    extra = [(0, max(side - length, 0)) for length in pixels.shape[:2]]
    pixels = np.pad(pixels, [*extra, (0, 0)], "reflect")
    y, x = rng.integers(np.array(pixels.shape[:2]) - side + 1)
    crop = pixels[y : y + side, x : x + side, rng.permutation(3)] / 255
    crop = crop ** rng.uniform(0.7, 1.4)
    return 255 * (1 - crop if rng.random() < 0.3 else crop)


def dead_leaves(rng: Generator) -> NDArray[np.float64]:
    """Overlapping shapes of all sizes, which are shaded, striped or textured."""
    side = 2 * SIDE
    canvas, colours = np.full((side, side, 3), 128.0), photograph(rng).reshape(-1, 3)
    texture = photograph(rng, side)
    radii = rng.uniform(1e-5, 1, rng.integers(150, 1500)) ** -0.5 * rng.uniform(4, 14)
    for radius in [side, *radii.clip(max=side / 2)]:
        centre = rng.uniform(0, side, 2)
        box = tuple(
            slice(max(int(c - 1.5 * radius), 0), min(int(c + 1.5 * radius), side)) for c in centre
        )
        y, x = (axis - c for axis, c in zip(np.ogrid[box], centre, strict=True))
        angle = rng.uniform(0, np.pi) * (rng.random() < 0.8)
        along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
        power, width = rng.choice([2, 2, 1, 20]), rng.choice([1, rng.uniform(0.03, 1)])
        inside = np.abs(along / radius) ** power + np.abs(across / radius / width) ** power < 1
        paint = colours[rng.integers(len(colours))] + rng.normal(0, 15) * along[..., None] / radius
        kind = rng.random()
        if kind < 0.15:
            phase = (along + rng.normal(0, 0.2) * across**2 / radius) * rng.uniform(0.1, 1.1)
            paint = paint + rng.uniform(3, 40) * np.tanh(2 * np.sin(phase))[..., None]
        elif kind < 0.6:
            detail = texture[: inside.shape[0], : inside.shape[1]]
            paint = paint + rng.uniform(-0.7, 0.7) * (detail - detail.mean(axis=(0, 1)))
        canvas[box][inside] = paint[inside]
    blur = rng.uniform(0.5, 1.8)
    return ndimage.gaussian_filter(canvas, (blur, blur, 0))[::2, ::2].clip(0, 255)


def drawing(rng: Generator) -> NDArray[np.float64]:
    """Text and lines on a gradient."""
    ink = Image.new("L", (2 * SIDE, 2 * SIDE))
    draw, size = ImageDraw.Draw(ink), int(rng.integers(18, 70))
    for y in range(0, 2 * SIDE, int(size * rng.uniform(1.1, 3))):
        words = "".join(rng.choice(list(string.ascii_letters + " " * 12), 70))
        draw.text((0, y), words, 255, ImageFont.load_default(size))
    for _ in range(rng.integers(20)):
        draw.line(rng.uniform(0, 2 * SIDE, 4).tolist(), 255, int(rng.integers(1, 7)))
    cover = np.asarray(ink.reduce(2))[..., None] / 255
    first, last, pen = rng.uniform(0, 255, (3, 1)) + rng.normal(0, 15, (3, 3))
    return (np.linspace(first, last, SIDE) * (1 - cover) + pen * cover).clip(0, 255)


def spots(rng: Generator) -> NDArray[np.float64]:
    """Stars or beads, from faint to bright, on a plain or cloudy ground; or only the ground."""
    points = (rng.random((SIDE, SIDE)) < rng.choice([0, 0.002, 0.01])) * rng.exponential(
        1, (SIDE, SIDE)
    ) ** 2
    radius = rng.uniform(0.7, 2.5)
    clouds = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), 12) * rng.choice([0, 400])
    grey = 50 + clouds + 300 * radius**2 * ndimage.gaussian_filter(points, radius)
    return grey[..., None] * rng.uniform(0.6, 1, 3)


def picture(rng: Generator) -> NDArray[np.float64]:
    makers = [photograph, dead_leaves, drawing, spots]
    return makers[rng.choice(4, p=[0.58, 0.33, 0.05, 0.04])](rng)
