"""Highlights that the camera clips, and which therefore do not follow the light."""

import numpy as np

from imgsub.pipelines.background.sensor import Sensor
from imgsub.runtime.checks import Floats

# Values above this share of the largest may have been clipped.
_NEARLY = np.float32(0.96)


def clipped(background: Floats, planes: Floats, scene: Floats, sensor: Sensor) -> Floats:
    """The relit `background` as the camera would show it. All are (channel, y, x) on the grid."""
    expected, seen, known = map(sensor.to_values, (background, planes, scene))
    white = max(seen.max(), known.max())
    # What was clipped in the scene may be any brighter than it looked.
    np.maximum(expected, np.minimum(seen, known), out=expected, where=known > _NEARLY * white)
    np.minimum(expected, white, out=expected)
    return np.asarray(np.einsum("ij,jyx->iyx", sensor.mixing, expected))
