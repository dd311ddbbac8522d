"""Set functions that are known only by their values."""

import math
from collections.abc import Callable
from typing import SupportsFloat

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import whole_number
from imgsub.submodular.arguments import NOTHING, mask_of
from imgsub.submodular.function import Growth, SetFunction
from imgsub.submodular.network import Indices


class Evaluated(SetFunction):
    """Subclasses define `_value`. Each gain costs one evaluation."""

    def _gains(self, order: Indices, start: int) -> Doubles:
        sizes = range(start, len(order) + 1)
        return np.diff([self._value(order[:size]) if size else self.offset for size in sizes])

    def _growth(self) -> Growth:
        members, value = NOTHING, self.offset

        def gains(candidates: Indices) -> Doubles:
            return np.array([self._value(np.append(members, one)) - value for one in candidates])

        def add(element: int) -> None:
            nonlocal members, value
            members = np.append(members, element)
            value = self._value(members)

        return Growth(gains, add)


class Oracle(Evaluated):
    """Any ``function(mask) -> float`` of a boolean vector of length `n`, which it may change.

    >>> Oracle(lambda mask: 1 + mask.sum() ** 0.5, 5)([0, 1, 2, 4])
    3.0
    """

    def __init__(self, function: Callable[[Mask], SupportsFloat], n: int) -> None:
        self._function, self.n = function, whole_number("n", n, 0)
        self.offset = self._value(NOTHING)

    def _value(self, members: Indices) -> float:
        try:
            value = float(result := self._function(mask_of(members, self.n)))
        except Exception as error:
            message = f"the oracle failed on the set {np.sort(members)}, with {error!r}"
            raise ValueError(f"{message}; it must return a number for every mask") from error
        if not math.isfinite(value):
            message = f"the oracle returned {'NaN' if math.isnan(value) else value}"
            raise ValueError(f"{message} for the set {np.sort(members)}; values must be finite")
        if isinstance(result, np.float32):
            self._precision = 2e-7
        return value
