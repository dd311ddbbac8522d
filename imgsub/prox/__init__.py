"""Proximal operators: total variation of the first and second order."""

from imgsub.prox.solver import TVResult
from imgsub.prox.variation import tgv, tv

__all__ = ["TVResult", "tgv", "tv"]
