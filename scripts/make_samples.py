"""Rebuild sample_images/ from the photographs that scikit-image ships."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

FOLDER = Path(__file__).parents[1] / "sample_images"


def main() -> None:
    rng = np.random.default_rng(0)
    astronaut, camera = data.astronaut(), data.camera()
    grain = gaussian_filter(rng.normal(0, 22, (512, 512, 1)), (0.6, 0.6, 0))
    blotches = gaussian_filter(rng.normal(0, 45, astronaut.shape), (1.6, 1.6, 0))
    pictures = {
        "astronaut_noisy.jpg": astronaut + grain + blotches,
        "camera_noisy.png": camera + rng.normal(0, 20, camera.shape),
        "cell_photons.png": rng.poisson(data.cell()[200:584, 166:550] / 255 * 200),
        "coffee.jpg": data.coffee(),
    }
    for name, pixels in pictures.items():
        image = Image.fromarray(np.clip(pixels, 0, 255).round().astype(np.uint8))
        image.save(FOLDER / name, quality=93)


if __name__ == "__main__":
    main()
