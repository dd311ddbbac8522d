"""What is known of a scene, and how it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.background.lighting import untrained
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.background.thresholds import CELL, Thresholds
from imgsub.pipelines.grids import grid_shape
from imgsub.runtime.checks import Floats
from imgsub.sparse.online import OnlineLearner


@dataclass
class Knowledge:
    """The plate is replaced, never changed in place, so earlier results may keep it."""

    sensor: Sensor
    plate: Floats  # the empty scene as (y, x, channel), in the frames' own units
    learner: OnlineLearner
    thresholds: Thresholds
    ages: Floats  # for how many frames each cell has been foreground


class BackgroundModel:
    """Give one to `subtract_background` to keep what it learns, or to go on from there."""

    def __init__(self) -> None:
        self.knowledge: Knowledge | None = None

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The model as plain arrays."""
        if (known := self.knowledge) is None:
            raise ValueError("the background model is empty; it has not seen a frame yet")
        return {
            "cell": np.array(known.sensor.cell),
            "origin": np.array(known.sensor.origin),
            "scale": np.array(known.sensor.scale),
            "is_grey": np.array(int(known.sensor.is_grey)),
            "dimmest": np.array(known.sensor.dimmest),
            "plate": known.plate,
            "atoms": known.learner.atoms,
            "code_gram": known.learner.code_gram,
            "code_signal": known.learner.code_signal,
            "n_steps": np.array(known.learner.n_steps),
            "squares": known.thresholds.squares,
            "weights": known.thresholds.weights,
            "calm": known.thresholds.calm,
            "ages": known.ages,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`."""

        def part(name: str, shape: tuple[int, ...] | None, least: float = -np.inf) -> NDArray[Any]:
            array = np.asarray(arrays.get(name, "missing"))
            fits = array.ndim == 3 and array.size if shape is None else array.shape == shape
            is_real = array.dtype.kind in "iuf" and np.isfinite(array).all()
            if not (fits and is_real and array.min() >= least):
                raise ValueError(f"the background model is damaged: its {name} is missing or wrong")
            return np.array(array, np.float32 if array.ndim else float, order="C")

        plate, cell = part("plate", None), min(int(part("cell", (), 1)), 2**20)
        channels, grid = plate.shape[2], grid_shape(plate.shape[:2], cell)
        blank, cells = untrained((channels, *grid)), grid_shape(grid, CELL)
        model = cls()
        model.knowledge = Knowledge(
            Sensor(
                channels,
                cell,
                float(part("origin", ())),
                float(part("scale", (), 1e-38)),
                bool(part("is_grey", ())),
                float(part("dimmest", (), 0)),
            ),
            plate,
            OnlineLearner(
                part("atoms", blank.atoms.shape),
                part("code_gram", blank.code_gram.shape),
                part("code_signal", blank.atoms.shape),
                int(part("n_steps", (), 0)),
            ),
            Thresholds(
                part("squares", (2, 2, channels, *cells), 0),
                part("weights", cells, 0),
                part("calm", (2, channels, *cells), 0),
                grid,
            ),
            part("ages", grid, 0),
        )
        return model
