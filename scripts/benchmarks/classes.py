"""Classes without hints against scikit-image's multi-Otsu thresholds, on made-up phantoms."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from benchmarks.harness import Array, Row, Score, Setup
from imgsub.pipelines.segment.classes import split_classes

BLURS = (0.7, 1, 1.5, 2, 3, 4)


def blobs(shape: tuple[int, ...], count: int, size: float, seed: int = 0) -> Array:
    """Smooth regions in which every class borders on every other."""
    rng = np.random.default_rng(seed)
    coarse = [int(length / size) + 2 for length in shape]
    factors = np.divide(shape, coarse)
    return np.argmax([ndimage.zoom(rng.normal(size=coarse), factors) for _ in range(count)], axis=0)


def with_spots(truth: Array, radius: float, seed: int = 0) -> Array:
    """Balls of one more class, on about 1% of the voxels."""
    ball = np.pi * radius**2 if truth.ndim == 2 else 4.2 * radius**3
    far = np.ones(truth.shape, bool)
    count = max(round(0.01 * truth.size / ball), 1)
    far[*(np.random.default_rng(seed).integers(length, size=count) for length in truth.shape)] = 0
    return np.where(ndimage.distance_transform_edt(far) <= radius, truth.max() + 1, truth)


def phantoms() -> Iterator[tuple[str, Array, float]]:
    """A name, true labels that are also the intensities, and the noise's deviation."""
    plane, volume = blobs((512, 512), 4, 48), blobs((128, 128, 128), 3, 32)
    for noise in (0.25, 0.5, 1):
        yield "512², 4 classes", plane, noise
    yield "512², fine, 3 classes", blobs((512, 512), 3, 8), 0.3
    yield "512², one class of 1%", with_spots(blobs((512, 512), 2, 48), 10), 1
    yield "2048², 3 classes", blobs((2048, 2048), 3, 96), 1
    for noise in (0.4, 1):
        yield "128³, 3 classes", volume, noise
    yield "128³, one class of 1%", with_spots(blobs((128, 128, 128), 2, 32), 7), 1


def mean_iou(labels: Array, truth: Array) -> float:
    pairs = [(labels == each, truth == each) for each in range(truth.max() + 1)]
    return float(np.mean([(ours & true).sum() / (ours | true).sum() for ours, true in pairs]))


def against_otsu(setup: Setup) -> Iterator[Row]:
    from skimage.filters import threshold_multiotsu

    def otsu(image: Array, count: int, blur: float) -> Array:
        smooth = ndimage.gaussian_filter(image, blur)
        return np.digitize(smooth, threshold_multiotsu(smooth, count))

    split_classes(np.random.default_rng(0).normal(size=(1, 16, 16, 16)), 3)
    for name, truth, noise in phantoms():
        image = (truth + np.random.default_rng(1).normal(0, noise, truth.shape)).astype("f4")
        count, work = int(truth.max()) + 1, f"{name}, noise {noise} of the contrast"
        labels, seconds = setup.timed(split_classes, image[None], count)
        ours = Score(f"IoU {mean_iou(labels, truth):.3f}", seconds)
        best = max(BLURS, key=lambda blur, i=image, c=count, t=truth: mean_iou(otsu(i, c, blur), t))
        for peer, blur in {
            "multi-Otsu": 0,
            f"multi-Otsu after the best blur, {best}": best,
        }.items():
            theirs, seconds = setup.timed(otsu, image, count, blur)
            yield Row(work, ours, peer, Score(f"IoU {mean_iou(theirs, truth):.3f}", seconds))
