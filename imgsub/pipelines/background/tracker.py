"""One frame after another: explain it, find what is left over, and learn from the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.clipping import clipped
from imgsub.pipelines.background.foreground import Foreground
from imgsub.pipelines.background.ghosts import ghosts_in, see_through
from imgsub.pipelines.background.lighting import Light, Lighting
from imgsub.pipelines.background.model import Knowledge
from imgsub.pipelines.background.outlines import full_mask
from imgsub.pipelines.background.plates import blend
from imgsub.pipelines.background.shadows import discount_shadows
from imgsub.pipelines.background.thresholds import two_scales
from imgsub.pipelines.background.upsets import Upset
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats

# In frames: how often the scene learns, and how often the thresholds and atoms follow.
_PERIOD, _SLOW_PERIOD = 4, 16
# How many frames an object may stand before it is scene.
_PATIENCE = 900
# From this change of gain on, clipped highlights matter.
_CLIPPING = 0.08
# How far the plate moves in a period, where nothing and where only the light has changed.
_RATE, _LIT_RATE = np.float32(0.02), np.float32(0.3)


class Tracker:
    """Follows a video with what is `known`, and updates that unless it is `frozen`."""

    def __init__(
        self, known: Knowledge, foreground: Foreground, sensitivity: float, *, frozen: bool
    ) -> None:
        self._known, self._foreground = known, foreground
        self._sensitivity, self._frozen = sensitivity, frozen
        self._scene = self._earlier = known.sensor.observe(known.plate)
        self._lighting = Lighting(self._scene, known.learner)
        self.upset, self._count = Upset(self._scene), 0
        self._news: list[Floats] = []

    def step(self, frame: NDArray[Any]) -> tuple[Mask, Light]:
        """The mask of a C-ordered, finite (y, x, channel) frame, and the light on it."""
        known, sensor, foreground = self._known, self._known.sensor, self._foreground
        planes = sensor.observe(frame)
        light, news = self._lighting.fit(planes, foreground.mask)
        background = light.on(self._scene)
        gain = float(light.gain.mean())
        if abs(gain - 1) > _CLIPPING:
            background = clipped(background, planes, self._scene, sensor)
        residual = planes - background
        scales = two_scales(residual, sensor)
        known.thresholds.suit_light(gain * self._lighting.brightness, sensor)
        scores, strength = known.thresholds.scores(scales, sensor, self._sensitivity)
        discount_shadows(scores, strength, planes, background, sensor.is_grey)
        foreground.update(scores, strength, planes, background, known.thresholds.stillness)
        mask = full_mask(foreground.mask, residual, planes, frame, known.plate, self._scene, sensor)
        self._count += 1
        if not self._frozen and self._count % _PERIOD == 0:
            self._learn(frame, planes, light, background, scales, news)
        return mask, light

    def _learn(
        self,
        frame: NDArray[Any],
        planes: Floats,
        light: Light,
        background: Floats,
        scales: Floats,
        news: Floats,
    ) -> None:
        known, mask, lit = self._known, self._foreground.mask, self._foreground.lit
        covered = grown(mask, 2)
        known.ages = np.where(covered, known.ages + _PERIOD, np.maximum(known.ages / 2 - 1, 0))
        self.upset.look(frame, planes, mask)
        has_settled = known.ages > _PATIENCE

        rates = np.where(covered, 0, np.where(lit, _LIT_RATE, _RATE))
        rates[has_settled | self._ghosts(planes, background)] = 1
        # The light enters the plate at one rate everywhere, or it would leave seams.
        rates /= max(float(light.gain.mean()), 1)
        shifts = known.sensor.to_values((background - self._scene) * (_RATE - rates))
        plate = np.empty_like(known.plate)
        blend(known.plate, frame, rates, known.sensor.cell, plate, shifts)
        known.plate = plate
        self._scene, self._earlier = known.sensor.observe(known.plate), planes

        weights = (has_settled | ~(covered | lit)).astype(np.float32)
        known.thresholds.add(*known.thresholds.measure(scales, weights))
        self._news.append(news)
        if self._count % _SLOW_PERIOD == 0:
            known.thresholds.refresh()
            self._lighting.learn(self._news)
            self._news = []
        self._lighting.follow(self._scene)

    def _ghosts(self, planes: Floats, background: Floats) -> Mask:
        """What is at rest, and either has no outline of its own or shows the scene's texture."""
        mask, is_old = self._foreground.mask, self._known.ages > 2 * _PERIOD
        if not (mask & is_old).any():
            return np.zeros(mask.shape, bool)
        motion, contrast = (np.abs(planes - b).sum(axis=0) for b in (self._earlier, background))
        is_still: Mask = motion < 0.3 * contrast
        is_scene = ghosts_in(mask, background, planes)
        if np.count_nonzero(mask & is_old & is_still) > 0.2 * np.count_nonzero(mask):
            is_scene |= see_through(mask, self._scene, planes)
        return np.asarray(grown(is_scene & is_still, 2) & is_old)
