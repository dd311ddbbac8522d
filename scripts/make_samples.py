"""Rebuild sample_images/ from the photographs that scikit-image ships."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data

FOLDER = Path(__file__).parents[1] / "sample_images"


def damage(height: int, width: int) -> NDArray[np.bool_]:
    """Scratches, dust, a date stamp and a torn-out piece."""
    rng, sheet = np.random.default_rng(1), Image.new("1", (width, height))
    pen = ImageDraw.Draw(sheet)
    for thickness in (1, 2, 2, 3, 3, 4):
        start, stop = rng.uniform((-20, 0), (width + 20, height), (2, 2))
        path = np.linspace(start, stop, 30) + rng.normal(0, 1.5, (30, 2)).cumsum(axis=0)
        pen.line(path.ravel().tolist(), 1, thickness, joint="curve")
    for x, y, radius in rng.uniform((0, 0, 1), (width, height, 3.5), (60, 3)):
        pen.circle((x, y), radius, 1)
    pen.text((20, height - 45), "14 07 1998", 1, ImageFont.load_default(28))
    pen.polygon([(38, 150), (62, 138), (84, 152), (90, 180), (66, 197), (44, 183)], 1)
    return np.asarray(sheet)


def main() -> None:
    rng = np.random.default_rng(0)
    astronaut, camera = data.astronaut(), data.camera()
    grain = gaussian_filter(rng.normal(0, 22, (512, 512, 1)), (0.6, 0.6, 0))
    blotches = gaussian_filter(rng.normal(0, 45, astronaut.shape), (1.6, 1.6, 0))
    cat = data.chelsea()
    missing = damage(*cat.shape[:2])
    pictures = {
        "astronaut_noisy.jpg": astronaut + grain + blotches,
        "camera_noisy.png": camera + rng.normal(0, 20, camera.shape),
        "cell_photons.png": rng.poisson(data.cell()[200:584, 166:550] / 255 * 200),
        "coffee.jpg": data.coffee(),
        "cat_damaged.png": np.where(missing[..., None], (245, 240, 230), cat),
        "cat_scratches.png": 255 * missing,
    }
    for name, pixels in pictures.items():
        image = Image.fromarray(np.clip(pixels, 0, 255).round().astype(np.uint8))
        image.save(FOLDER / name, quality=93)


if __name__ == "__main__":
    main()
