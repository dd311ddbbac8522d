"""Sparse coding and online dictionary learning on plain matrices.

Rows of ``X`` are signals and rows of ``D`` are atoms, so codes ``A`` give ``X ≈ A @ D``.
"""

from imgsub.sparse.coding import Coder, Codes, Dictionary
from imgsub.sparse.homotopy import Lasso, lasso
from imgsub.sparse.online import OnlineLearner, learn_dictionary
from imgsub.sparse.pursuit import Pursuit, omp

__all__ = [
    "Coder",
    "Codes",
    "Dictionary",
    "Lasso",
    "OnlineLearner",
    "Pursuit",
    "lasso",
    "learn_dictionary",
    "omp",
]
