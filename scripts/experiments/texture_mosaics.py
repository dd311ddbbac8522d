"""Draw docs/texture_mosaics.png, and score segmentation by texture on seeded mosaics.

uv run --group peers scripts/experiments/texture_mosaics.py [FIRST_SEED [COUNT]]

The method's constants were chosen on seeds below 100, and on the discs.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data

import imgsub

KINDS = ["brick", "grass", "gravel", "streaks", "blobs", "weave", "turned brick"]


def texture(kind, side, rng):
    """A texture of mean 0 and variance 1, at a random angle."""
    if kind == "streaks":
        source = ndimage.gaussian_filter(rng.normal(size=(512, 512)), (0.7, rng.uniform(2, 5)))
    elif kind == "blobs":
        source = np.tanh(
            20 * ndimage.gaussian_filter(rng.normal(size=(512, 512)), rng.uniform(2, 4))
        )
    elif kind == "weave":
        y, x = np.indices((512, 512)) * 2 * np.pi / rng.uniform(6, 20)
        source = np.sin(x) * np.sin(y) + 0.3 * rng.normal(size=x.shape)
    else:
        source = getattr(data, kind.split()[-1])().astype(float)
    angles = {"brick": 0, "turned brick": rng.uniform(50, 130)}
    angle = np.radians(angles.get(kind, rng.uniform(0, 180)))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offset = 256 - turn @ [side / 2, side / 2]
    # Wrapping, since a mirror would turn the texture.
    return ndimage.affine_transform(source, turn, offset, (side, side), order=3, mode="grid-wrap")


def mosaic(seed, side=512):
    """2 to 5 textures of equal mean and variance, the true labels, and two strokes on each."""
    rng = np.random.default_rng(seed)
    count = 2 + seed % 4
    y, x = np.indices((side, side)) / side
    phases = rng.uniform(0, 2 * np.pi, 3)
    places = x + 0.05 * np.sin(9 * y + phases[0]) + 1j * (y + 0.05 * np.sin(11 * x + phases[1]))
    centres = 0.5 + 0.5j + 0.3 * np.exp(1j * (phases[2] + 2 * np.pi * np.arange(count) / count))
    if count > 3:
        centres = np.r_[
            0.5 + 0.5j,
            0.5 + 0.5j + 0.45 * 1j ** (phases[2] + 4 * np.arange(count - 1) / (count - 1)),
        ]
    truth = np.abs(places[..., None] - centres).argmin(axis=-1) + 1
    picture, scribbles = np.zeros((side, side)), np.zeros((side, side), np.uint8)
    kinds = rng.choice(KINDS, count, replace=False).tolist()
    for label, kind in enumerate(kinds, 1):
        values = texture(kind, side, rng)[truth == label]
        picture[truth == label] = (values - values.mean()) / values.std()
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[1:-1, 1:-1]
        for centre in rng.choice(np.argwhere(depth > side / 13), 2):
            angle, along = rng.uniform(0, np.pi), np.linspace(-side / 17, side / 17, side)
            for row, column in (centre + np.outer(along, [np.sin(angle), np.cos(angle)])).astype(
                int
            ):
                scribbles[row - 1 : row + 2, column - 1 : column + 2] = label
    return (128 + 30 * picture).round().clip(0, 255).astype(np.uint8), truth, scribbles, kinds


def discs():
    """Harder layouts, with one stroke for each texture: the picture, true labels and strokes."""
    y, x = np.indices((512, 512))
    one = np.hypot(y - 256, x - 256) < 150, [(40, 60), (250, 220)]
    two = (
        np.minimum(np.hypot(y - 130, x - 130), np.hypot(y - 380, x - 380)) < 95,
        [(330, 60), (130, 100)],
    )
    brick, grass, gravel = (getattr(data, name)().astype(float) for name in KINDS[:3])

    def zoom(source, factor):
        return ndimage.zoom(source, factor, order=1)[:512, :512]

    for (inside, starts), *sources in [
        (one, grass, gravel),
        (one, gravel, grass),
        (one, brick, brick.T),
        (one, grass, brick),
        (two, grass, gravel),
        (two, gravel, grass),
        (two, brick, gravel),
        (two, grass, brick),
        (one, zoom(brick, 2), zoom(gravel, 2)),
        (one, zoom(grass, 3), zoom(gravel, 3)),
        (one, zoom(gravel, 2), gravel),
        (one, zoom(brick, 2), zoom(brick.T, 2)),
    ]:
        truth, (picture, scribbles) = 1 + inside, np.zeros((2, 512, 512), np.uint8)
        for label, (source, (row, column)) in enumerate(zip(sources, starts, strict=True), 1):
            values = source[truth == label]
            picture[truth == label] = (128 + 30 * (values - values.mean()) / values.std()).clip(
                0, 255
            )
            scribbles[row : row + 3, column : column + 60] = label
        yield picture, truth, scribbles


def summarise(name, scores):
    print(
        f"{name}, by texture and by colour: mean {scores.mean(0)}, least {scores.min(0)},", end=" "
    )
    print("at 95% or more", (scores >= 0.95).sum(0))


def main(first=100, count=24):
    import matplotlib.pyplot as plt

    results = []
    for seed in range(first, first + count):
        picture, truth, scribbles, kinds = mosaic(seed)
        start = time.process_time()
        labels = imgsub.segment(picture, scribbles=scribbles, features="texture")
        seconds, right = time.process_time() - start, (labels == truth).mean()
        by_colour = (imgsub.segment(picture, scribbles=scribbles) == truth).mean()
        print(
            f"{seed}: {right:.1%} in {seconds:.2f} s, by colour {by_colour:.1%}", *kinds, sep=", "
        )
        results.append((right, by_colour, picture, scribbles, labels))
    results.sort(key=lambda result: result[0])
    summarise("Mosaics", np.array([result[:2] for result in results]))
    scores = [
        [
            (imgsub.segment(picture, scribbles=strokes, features=features) == truth).mean()
            for features in ("texture", "colour")
        ]
        for picture, truth, strokes in discs()
    ]
    summarise("Discs", np.array(scores))
    figure, panels = plt.subplots(1, 3, figsize=(8.1, 2.95), layout="constrained")
    colours = {"cmap": "tab10", "vmin": 0.5, "vmax": 10.5, "interpolation": "nearest"}
    for axes, (name, rank) in zip(
        panels, {"Worst": 0, "Median": count // 2, "Best": -1}.items(), strict=True
    ):
        right, _, picture, scribbles, labels = results[rank]
        axes.imshow(picture, cmap="gray")
        axes.imshow(labels, alpha=0.25, **colours)
        axes.imshow(np.ma.masked_equal(ndimage.maximum_filter(scribbles, 3), 0), **colours)
        axes.set_title(f"{name}: {right:.1%} right")
        axes.axis("off")
    target = Path(__file__).parents[2] / "docs/texture_mosaics.png"
    figure.savefig(target, dpi=80)
    Image.open(target).convert("RGB").quantize(128).save(target)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
