"""The choices that pipelines offer, importable without NumPy or Numba."""

from typing import Literal

Method = Literal["nonlocal", "dictionary", "tv"]
Penalty = Literal["structured", "l1"]
Quality = Literal["fast", "balanced", "best"]
VideoQuality = Literal["fast", "balanced"]
Variation = Literal["isotropic", "anisotropic", "tgv"]
