"""The first model, from samples of frames in which objects may never be absent."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.blur import blurred
from imgsub.pipelines.background.foreground import Foreground
from imgsub.pipelines.background.ghosts import ghosts_in
from imgsub.pipelines.background.lighting import Lighting, untrained
from imgsub.pipelines.background.model import Knowledge
from imgsub.pipelines.background.plates import blend
from imgsub.pipelines.background.sensor import Sensor, thumbnails
from imgsub.pipelines.background.thresholds import Thresholds, calmest, two_scales
from imgsub.pipelines.masks import grown, with_holes_filled
from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import in_order

_STRETCHES = 8
# Differences below this many levels never tell an object from the scene.
_TOLERANCE = 12
# Frames with less than this share of the usual light show too little of the scene.
_DIMMEST = 0.4


def first_knowledge(frames: Sequence[NDArray[Any]], most_cells: int) -> Knowledge:
    """From C-ordered, finite (y, x, channel) frames."""
    frames = _of_first_view(frames)
    sensor = Sensor.suiting(frames, most_cells)
    samples = list(in_order(sensor.observe, frames))
    plate = _plate(frames, samples, sensor)
    scene = sensor.observe(plate)
    grid = scene.shape[1:]

    lighting, masks = Lighting(scene, untrained(scene.shape)), [np.zeros(grid, bool)] * len(samples)
    residuals = [
        two_scales(sample - lighting.fit(sample, mask)[0].on(scene), sensor)
        for sample, mask in zip(samples, masks, strict=True)
    ]
    thresholds = Thresholds.from_differences(residuals)
    foreground = Foreground(grid, sensor, "structured", "fast")

    def measure(index: int) -> tuple[Floats, Floats]:
        return thresholds.measure(residuals[index], (~masks[index]).astype(np.float32))

    def objects(sample: Floats, scales: Floats) -> Mask:
        scores = thresholds.scores(scales, sensor, 1)
        foreground.update(*scores, sample, scene, thresholds.stillness)
        return grown(foreground.mask, 2)

    for _ in range(2):
        masks = list(map(objects, samples, residuals))
        squares, counts = zip(*in_order(measure, range(len(samples))), strict=True)
        thresholds.squares, thresholds.weights = np.sum(squares, axis=0), np.sum(counts, axis=0)
        thresholds.refresh()
    lighting.learn([news for _, news in map(lighting.fit, samples, masks)])
    return Knowledge(sensor, plate, lighting.learner, thresholds, np.zeros_like(scene[0]))


def _of_first_view(frames: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """Without those on the other side of a switch between infrared and colour."""
    small = thumbnails(frames)[..., :3]
    colour = np.median(np.ptp(small, axis=3), axis=(1, 2))
    detail = np.ptp(np.quantile(small.mean(axis=3), [0.25, 0.75], axis=(1, 2)), axis=0)
    is_grey, is_colourful = colour < 0.02 * detail, colour > 0.2 * detail
    is_grey &= detail > 0.2 * detail.max()  # a black frame has no colour either
    is_kept = ~(is_colourful if is_grey[(is_grey | is_colourful).argmax()] else is_grey)
    return list(itertools.compress(frames, is_kept))


def _plate(frames: Sequence[NDArray[Any]], samples: list[Floats], sensor: Sensor) -> Floats:
    """The mean of the frames where they show the empty scene, all under the same exposure."""
    gains = _exposures(samples)
    even = [s if gain == 1 else s / gain for s, gain in zip(samples, gains, strict=True)]
    scene, tolerance = _empty_scene(list(itertools.compress(even, gains > _DIMMEST)))
    plate, seen = frames[0].astype(np.float32), np.zeros_like(tolerance)
    mean = np.empty_like(plate)
    for frame, sample, gain in zip(frames, even, gains, strict=True):
        if gain > _DIMMEST:
            likeness = 1 / (1 + (2 * _differences(sample, scene) / tolerance).clip(0, 1e3) ** 2)
            weights = likeness * likeness * likeness
            seen += weights
            if gain != 1:
                frame = frame / gain + np.float32(sensor.origin * (1 - 1 / gain))
            blend(plate, frame, weights / seen, sensor.cell, mean)
            plate, mean = mean, plate
    return plate


def _exposures(samples: list[Floats]) -> Floats:
    """The brightness of each sample against a typical well-lit one; 1 if they hardly differ."""
    lumas = np.array([sample[0, ::4, ::4].ravel() for sample in samples]).clip(0) + 2
    levels = np.median(lumas, axis=1)
    lit = np.flatnonzero(levels >= _DIMMEST * np.quantile(levels, 0.9))
    ratios = lumas / lumas[lit[np.argsort(levels[lit])[(len(lit) - 1) // 2]]]
    low, gains, high = np.quantile(ratios, [0.3, 0.5, 0.7], axis=1).astype(np.float32)
    # A large object moves the median too, but then the pixels do not agree on it.
    return np.where(np.abs(gains - 1) > 0.05 + high - low, gains, 1)


def _empty_scene(samples: list[Floats]) -> tuple[Floats, Floats]:
    """The scene without objects, and by how much a sample of it may differ."""
    scene = _quantile(samples, 0.5)
    steps = list(map(_differences, samples, samples[1:] or samples))
    tolerance = np.maximum(_TOLERANCE, 4 * calmest(_quantile(steps, 0.3), len(steps)))
    # What stood still for most of the time is in the median. Some stretch shows what it hid.
    size = -(-len(samples) // _STRETCHES)
    for start in range(0, len(samples), size):
        other = _quantile(samples[start : start + size], 0.5)
        differs = with_holes_filled(_differences(other, scene) > tolerance)
        scene = np.where(grown(ghosts_in(differs, scene, other), 2), other, scene)
    return scene, tolerance


def _quantile(samples: Sequence[Floats], share: float) -> Floats:
    """Pixel by pixel. For so few samples, exchanging whole arrays is quicker than sorting."""
    rest = list(samples)
    for _ in range(int(share * len(samples)) + 1):
        least = rest.pop()
        for index, other in enumerate(rest):
            least, rest[index] = np.minimum(least, other), np.maximum(least, other)
    return least


def _differences(first: Floats, second: Floats) -> Floats:
    largest: Floats = np.abs(blurred(first - second, 1)).max(axis=0)
    return largest
