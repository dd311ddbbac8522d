"""Rebuild sample_images/coffee_clip.mp4 from the photographs that scikit-image ships.

A badge rolls across the table from the first frame on, the coffee ripples, and the light fades.
"""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import map_coordinates
from skimage import data

from imgsub.files.video_writer import video_writer

PATH = Path(__file__).parents[1] / "sample_images" / "coffee_clip.mp4"
WIDTH, HEIGHT, FRAMES, RATE = 300, 200, 75, Fraction(25)
BADGE_BOX, BADGE_RADIUS = (133, 348, 208, 423), 22  # on the astronaut's suit; in the clip


def frames() -> Iterator[NDArray[np.uint8]]:
    rng = np.random.default_rng(0)
    table = np.asarray(Image.fromarray(data.coffee()).resize((WIDTH, HEIGHT)), float)
    badge = Image.fromarray(data.astronaut()).crop(BADGE_BOX).resize((2 * BADGE_RADIUS,) * 2)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    from_middle = np.hypot((x - 144) / 42, (y - 71) / 27)
    liquid = np.clip(4 * (1 - from_middle), 0, 1)
    for index in range(FRAMES):
        share = index / (FRAMES - 1)
        wave = liquid * np.sin(12 * from_middle - 0.9 * index)
        places = [y + 2 * wave, x + 2 * wave]
        scene = np.dstack([map_coordinates(table[..., c], places, order=1) for c in range(3)])
        scene *= 1 + 0.1 * wave[..., None]

        left, top = round(8 + 240 * share), round(138 + 12 * np.sin(7 * share))
        layer = Image.new("RGB", (WIDTH, HEIGHT))
        layer.paste(badge.rotate(-np.degrees(left / BADGE_RADIUS), Image.BICUBIC), (left, top))
        distance = np.hypot(x + 0.5 - left - BADGE_RADIUS, y + 0.5 - top - BADGE_RADIUS)
        opacity = np.clip(BADGE_RADIUS - 0.5 - distance, 0, 1)[..., None]
        scene += opacity * (np.asarray(layer) - scene)

        lit = scene * (1 - 0.2 * share) + rng.normal(0, 1.5, scene.shape)
        yield lit.round().clip(0, 255).astype(np.uint8)


def main() -> None:
    like = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    with video_writer(PATH, like, RATE, lossless=False, overwrite=True) as write:
        for index, frame in enumerate(frames()):
            write(frame, index / RATE)


if __name__ == "__main__":
    main()
