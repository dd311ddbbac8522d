"""Clean pictures to train on: free photographs, and made-up ones. All are RGB in 0..255."""

import string
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

from imgsub.runtime.threads import in_order

SIDE = 256
# Those of scikit-image's pictures that are CC0 or in the public domain, and how often each is used.
BUNDLED = {
    "astronaut": 4,
    "camera": 3,
    "coffee": 3,
    "chelsea": 1,
    "rocket": 2,
    "coins": 0.7,
    "brick": 0.5,
    "grass": 0.7,
    "gravel": 0.7,
    "hubble_deep_field": 0.7,
    "immunohistochemistry": 0.7,
    "retina": 0.5,
    "cell": 0.3,
    "text": 0.3,
}
# The same for the CC0 wallpapers of budgie-backgrounds 3.0.
WALLPAPERS = {
    "abstract-spiral": 2,
    "beacon-street-sunset": 4,
    "blue-periwinkle": 2,
    "canyon-wren": 1.5,
    "casa-mila": 4,
    "extreme-desert-hike": 0.5,
    "high-trestle-trail": 1.5,
    "lake-sherburne": 2,
    "oakland-zoo-otters": 3,
    "ocean-waves": 2,
    "perched-osprey": 4,
    "piazza-gae-aulenti": 1,
    "roman-colosseum": 4,
    "saturnian-profile": 0.4,
    "singaporean-cityscape": 3,
    "tea-gardens": 1.5,
}


class Photographs:
    """Every source at several scales. Shrinking hides a photograph's own noise and JPEG blocks."""

    def __init__(self, wallpapers: Path) -> None:
        sources = [
            (Image.fromarray(getattr(data, name)()), [1, 1.15, 1.35, 1.6, 1.9]) for name in BUNDLED
        ] + [
            (Image.open(wallpapers / f"{name}.jpg"), [2, 2.6, 3.3, 4.2, 5.3, 6.5])
            for name in WALLPAPERS
        ]
        self.sizes = list(in_order(lambda source: _shrunk(*source), sources))
        self.odds = np.array([*BUNDLED.values(), *WALLPAPERS.values()])

    def crop(self, rng: Generator, side: int = SIDE) -> NDArray[np.float64]:
        """A crop at some scale and angle, with its tones and colours varied."""
        sizes = self.sizes[rng.choice(len(self.odds), p=self.odds / self.odds.sum())]
        pixels, is_turned = sizes[rng.integers(len(sizes))], rng.random() < 0.35
        margin = is_turned * side // 4
        # Wallpapers are mostly plain, so the busier of two places is taken.
        crops = [_anywhere(pixels, side + 2 * margin, rng) for _ in range(2)]
        crop = max(crops, key=lambda crop: np.abs(np.diff(crop[::8, :, 1].astype(int))).mean())
        if is_turned:
            turned = Image.fromarray(crop).rotate(rng.uniform(0, 90), Image.Resampling.BICUBIC)
            crop = np.asarray(turned)[margin:-margin, margin:-margin]
        tones = (np.arange(256) / 255) ** rng.uniform(0.55, 1.3)
        crop = (255 * (1 - tones if rng.random() < 0.15 else tones))[crop]
        if rng.random() < 0.5:
            crop = crop[..., rng.permutation(3)]
        return np.rot90(crop[:: rng.choice([1, -1])], rng.integers(4))


def _shrunk(source: Image.Image, factors: list[float]) -> list[NDArray[np.uint8]]:
    source = source.convert("RGB")
    sizes = [(round(source.width / factor), round(source.height / factor)) for factor in factors]
    return [np.asarray(source.resize(size, Image.Resampling.LANCZOS)) for size in sizes]


def _anywhere(pixels: NDArray[np.uint8], side: int, rng: Generator) -> NDArray[np.uint8]:
    y, x = rng.integers(np.maximum(np.array(pixels.shape[:2]) - side, 0) + 1)
    crop = pixels[y : y + side, x : x + side]
    extra = [((side - length) // 2, (side - length + 1) // 2) for length in crop.shape[:2]]
    return np.pad(crop, [*extra, (0, 0)], "reflect")


def dead_leaves(photographs: Photographs, rng: Generator) -> NDArray[np.float64]:
    """Overlapping shapes of all sizes, which are shaded, striped, woven or textured."""
    side = 2 * SIDE
    canvas = np.full((side, side, 3), 128.0)
    colours, texture = photographs.crop(rng).reshape(-1, 3), photographs.crop(rng, side)
    radii = rng.uniform(1e-5, 1, rng.integers(40, 400)) ** -0.5 * rng.uniform(5, 25)
    for radius in [side, *radii.clip(max=side / 2)]:
        centre = rng.uniform(0, side, 2)
        box = tuple(
            slice(max(int(c - 1.5 * radius), 0), min(int(c + 1.5 * radius), side)) for c in centre
        )
        y, x = (axis - c for axis, c in zip(np.ogrid[box], centre, strict=True))
        angle = rng.uniform(0, np.pi) * (rng.random() < 0.8)
        along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
        power, width = rng.choice([2, 2, 1, 8]), rng.choice([1, rng.uniform(0.03, 1)])
        inside = np.abs(along / radius) ** power + np.abs(across / radius / width) ** power < 1
        along, across = along[inside, None], across[inside, None]
        paint = colours[rng.integers(len(colours))] + rng.normal(0, 15) * along / radius
        kind = rng.random()
        if kind < 0.22:
            frequency = rng.uniform(0.1, 1.2)
            wave = np.sin((along + rng.normal(0, 0.2) * across**2 / radius) * frequency)
            if kind < 0.06:
                wave = wave + np.sin(across * frequency * rng.uniform(0.6, 1))
            paint = paint + rng.uniform(3, 40) * np.tanh(2 * wave)
        elif kind < 0.65 and inside.any():
            detail = texture[: inside.shape[0], : inside.shape[1]][inside]
            paint = paint + rng.uniform(-0.8, 0.8) * (detail - detail.mean(axis=0))
        canvas[box][inside] = paint
    blur = rng.uniform(0.5, 1.8)
    return ndimage.gaussian_filter(canvas, (blur, blur, 0))[::2, ::2].clip(0, 255)


def drawing(rng: Generator) -> NDArray[np.float64]:
    """Text and lines on a gradient, with smooth or with stepped edges."""
    zoom = int(rng.choice([1, 2, 2]))
    side = zoom * SIDE
    ink = Image.new("L", (side, side))
    draw, size = ImageDraw.Draw(ink), zoom * int(rng.integers(9, 35))
    for y in range(0, side, int(size * rng.uniform(1.1, 3)) if rng.random() < 0.75 else side):
        words = "".join(rng.choice(list(string.ascii_letters + " " * 12), 70))
        draw.text((0, y), words, 255, ImageFont.load_default(size))
    for _ in range(rng.integers(25)):
        ends = rng.integers(side, size=(2, 2))
        is_line = rng.random() < 0.6
        shape, points = (draw.line, ends) if is_line else (draw.rectangle, np.sort(ends, 0))
        shape(points.ravel().tolist(), width=int(rng.integers(1, 3 * zoom)))
    cover = np.asarray(ink.reduce(zoom))[..., None] / 255
    first, last, pen = rng.uniform(0, 255, (3, 1)) + rng.normal(0, 25, (3, 3))
    ground = np.linspace(first, last if rng.random() < 0.6 else first, SIDE)
    return (ground * (1 - cover) + pen * cover).clip(0, 255)


def spots(rng: Generator) -> NDArray[np.float64]:
    """Stars or beads, from faint to bright, on a plain or cloudy ground; or only the ground."""
    shape = SIDE, SIDE
    points = (rng.random(shape) < rng.choice([0, 0.0005, 0.003, 0.01])) * rng.exponential(1, shape)
    radius, cloud = rng.uniform(0.6, 2.5), rng.uniform(3, 14)
    clouds = ndimage.gaussian_filter(rng.normal(size=shape), cloud) * cloud * rng.choice([0, 30])
    grey = 50 + clouds + 300 * radius**2 * ndimage.gaussian_filter(points**2, radius)
    return grey[..., None] * rng.uniform(0.6, 1, 3)


def picture(photographs: Photographs, rng: Generator) -> NDArray[np.float64]:
    kind = rng.random()
    if kind < 0.7:
        return photographs.crop(rng)
    if kind < 0.91:
        return dead_leaves(photographs, rng)
    return drawing(rng) if kind < 0.955 else spots(rng)
