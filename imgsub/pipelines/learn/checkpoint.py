"""The state of a learning run between two steps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.learn.structure import STRUCTURES
from imgsub.sparse import OnlineLearner

_SETTING = "setting_"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """All that `learn` needs, besides the images, to go on as if it had never stopped."""

    learner: OnlineLearner
    #: The steps of the run that lie behind it.
    step: int
    #: The run's options by name, and `images`, their number.
    settings: Mapping[str, int]
    #: Of the patches that the last step drew from, to recognise the images by.
    checksum: int

    @property
    def dictionary(self) -> PatchDictionary:
        """The atoms so far, the most used first unless their places have a meaning."""
        order = np.argsort(-self.learner.code_gram.diagonal(), kind="stable")
        if self.settings.get("structure"):
            order.sort()
        size = self.settings["patch_size"]
        return PatchDictionary(self.learner.atoms[order].reshape(len(order), -1, size, size))

    def check_settings(self, settings: Mapping[str, int]) -> None:
        """Raise ValueError unless these are the run's own settings."""
        for name, value in settings.items():
            # Checkpoints of flat dictionaries may name no structure.
            if (own := {"structure": 0, **self.settings}.get(name)) != value:
                names = dict(enumerate(STRUCTURES)) if name == "structure" else {}
                had, wanted = names.get(own or 0, own), names.get(value, value)
                raise ValueError(
                    f"the run to resume had {name} = {had}, not {wanted}; "
                    "give it the same options and images, or start again"
                )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays for `from_arrays`. Those of a dictionary are among them."""
        learner = self.learner
        return {
            "atoms": self.dictionary.atoms,
            "learner_atoms": learner.atoms,
            "code_gram": learner.code_gram,
            "code_signal": learner.code_signal,
            "counters": np.array([learner.n_steps, self.step, self.checksum], np.int64),
        } | {_SETTING + name: np.array(value, np.int64) for name, value in self.settings.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Raises ValueError unless the arrays are those of `to_arrays`."""
        try:
            count, *patch = PatchDictionary(arrays["atoms"]).atoms.shape
            rows = (count, math.prod(patch))
            shapes = {"learner_atoms": rows, "code_gram": (count, count), "code_signal": rows}
            atoms, gram, signal = (
                np.asarray_chkfinite(arrays[name], np.float32).reshape(shape)
                for name, shape in shapes.items()
            )
            n_steps, step, checksum = map(int, arrays["counters"])
            settings = {
                name.removeprefix(_SETTING): int(value)
                for name, value in arrays.items()
                if name.startswith(_SETTING)
            }
            if not 1 <= n_steps <= step <= settings["n_steps"]:
                raise ValueError(f"step {step}")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"it is not a checkpoint of a learning run ({error})") from error
        return cls(OnlineLearner(atoms, gram, signal, n_steps), step, settings, checksum)
