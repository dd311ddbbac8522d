"""Submodular set functions: minimise them, maximise them, and turn them into penalties."""

from imgsub.submodular.concave import Concave
from imgsub.submodular.covering import FacilityLocation, SetCover
from imgsub.submodular.function import Modular, SetFunction
from imgsub.submodular.graphs import Cut, Flow, GraphicRank, HiddenCut, NoisyCut
from imgsub.submodular.information import Entropy, LogDet, MutualInformation, Spectral
from imgsub.submodular.maximization import Maximum, maximize
from imgsub.submodular.minimization import Minimum, minimize, minimize_with_size
from imgsub.submodular.oracle import Oracle
from imgsub.submodular.penalties import L2Relaxation, LovaszNorm, ShapingPenalty
from imgsub.submodular.polytope import NotSubmodularError, check_submodular, greedy_base, lovasz
from imgsub.submodular.separable import parametric_minimize

__all__ = [
    "Concave",
    "Cut",
    "Entropy",
    "FacilityLocation",
    "Flow",
    "GraphicRank",
    "HiddenCut",
    "L2Relaxation",
    "LogDet",
    "LovaszNorm",
    "Maximum",
    "Minimum",
    "Modular",
    "MutualInformation",
    "NoisyCut",
    "NotSubmodularError",
    "Oracle",
    "SetCover",
    "SetFunction",
    "ShapingPenalty",
    "Spectral",
    "check_submodular",
    "greedy_base",
    "lovasz",
    "maximize",
    "minimize",
    "minimize_with_size",
    "parametric_minimize",
]
