"""Sparse coding, online dictionary learning and structured factorisation on plain matrices.

Rows of ``X`` are signals and rows of ``D`` are atoms, so codes ``A`` give ``X ≈ A @ D``.
"""

from imgsub.sparse.coding import Coder, Codes, Dictionary
from imgsub.sparse.discriminative import ClassDictionaries
from imgsub.sparse.factor import Factor
from imgsub.sparse.factorising import factorise, learn_dictionary
from imgsub.sparse.homotopy import Lasso, lasso
from imgsub.sparse.kmeans import Nearest
from imgsub.sparse.online import OnlineLearner
from imgsub.sparse.penalised import penalised_codes
from imgsub.sparse.pursuit import Pursuit, omp
from imgsub.sparse.supports import Compact, Topographic

__all__ = [
    "ClassDictionaries",
    "Coder",
    "Codes",
    "Compact",
    "Dictionary",
    "Factor",
    "Lasso",
    "Nearest",
    "OnlineLearner",
    "Pursuit",
    "Topographic",
    "factorise",
    "lasso",
    "learn_dictionary",
    "omp",
    "penalised_codes",
]
