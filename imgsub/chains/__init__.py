"""Exact solvers on chains: the total-variation prox, isotonic regression and change points."""

from imgsub.chains.changes import change_points
from imgsub.chains.pooling import isotonic
from imgsub.chains.variation import tv_chain

__all__ = ["change_points", "isotonic", "tv_chain"]
