"""The choices that pipelines offer, importable without NumPy or Numba."""

from typing import Literal

Method = Literal["nonlocal", "dictionary"]
Quality = Literal["fast", "balanced"]
