"""The choices that pipelines offer, importable without NumPy or Numba."""

from typing import Literal

Method = Literal["nonlocal", "dictionary", "tv"]
Quality = Literal["fast", "balanced"]
Variation = Literal["isotropic", "anisotropic", "tgv"]
