"""The first model, from samples of frames in which objects may never be absent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.foreground import Foreground
from imgsub.pipelines.background.ghosts import ghosts_in
from imgsub.pipelines.background.grids import blurred
from imgsub.pipelines.background.lighting import Lighting, untrained
from imgsub.pipelines.background.model import Knowledge
from imgsub.pipelines.background.plates import blended
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.background.thresholds import Thresholds, two_scales
from imgsub.pipelines.masks import grown, with_holes_filled
from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import in_order

_STRETCHES = 8
# Differences below this many levels never tell an object from the scene.
_TOLERANCE = 12


def first_knowledge(frames: Sequence[NDArray[Any]], most_cells: int) -> Knowledge:
    """From C-ordered, finite (y, x, channel) frames."""
    sensor = Sensor.suiting(frames, most_cells)
    samples = list(in_order(sensor.observe, frames))
    scene, tolerance = _empty_scene(samples)
    plate, seen = frames[0].astype(np.float32), np.zeros_like(tolerance)
    for frame, sample in zip(frames, samples, strict=True):
        likeness = 1 / (1 + (2 * _differences(sample, scene) / tolerance).clip(0, 1e3) ** 2)
        weights = likeness * likeness * likeness
        seen += weights
        plate = blended(plate, frame, weights / seen, sensor.cell)
    scene = sensor.observe(plate)

    lighting, masks = Lighting(scene, untrained(scene.shape)), [seen < 0] * len(samples)
    residuals = [
        two_scales(sample - lighting.fit(sample, mask)[0].on(scene), sensor)
        for sample, mask in zip(samples, masks, strict=True)
    ]
    thresholds = Thresholds.from_differences(residuals)
    foreground = Foreground(seen.shape, sensor, "structured", "fast")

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
    return Knowledge(sensor, plate, lighting.learner, thresholds, np.zeros_like(seen))


def _empty_scene(samples: list[Floats]) -> tuple[Floats, Floats]:
    """The scene without objects, and by how much a sample of it may differ."""
    scene = _quantile(samples, 0.5)
    steps = list(map(_differences, samples, samples[1:] or samples))
    tolerance = np.maximum(_TOLERANCE, 4 * _quantile(steps, 0.3))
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
