"""Proximal operators: total variation, structured penalties, and solvers that take any penalty.

Names load on first use, so that a caller pays only for the kernels that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgsub.prox import groups
    from imgsub.prox.combined import AcrossTargets, NonNegative, WithL1
    from imgsub.prox.descent import Fit
    from imgsub.prox.fitting import active_set, fista, ista, largest_weight, regularization_path
    from imgsub.prox.grouped import GroupL2, GroupLinf
    from imgsub.prox.low_rank import LowRankFit, SplitFit, complete_matrix, low_rank_plus_sparse
    from imgsub.prox.multitask import multitask_regression
    from imgsub.prox.ordered import FusedLasso, SortedL1, TraceNorm
    from imgsub.prox.overlapping import OverlappingL2, OverlappingLinf
    from imgsub.prox.parcels import SpatialTree, spatial_tree
    from imgsub.prox.penalty import Penalty, Result
    from imgsub.prox.plain import L1, ElasticNet, L1Ball, L2Ball, Simplex
    from imgsub.prox.tree import TreeL2, TreeLinf
    from imgsub.prox.variation.api import tgv, tv
    from imgsub.prox.variation.solver import TVResult
    from imgsub.prox.window import WindowLinf
    from imgsub.prox.window_solver import WindowSolver

_MODULES = {
    "combined": ("AcrossTargets", "NonNegative", "WithL1"),
    "descent": ("Fit",),
    "fitting": ("active_set", "fista", "ista", "largest_weight", "regularization_path"),
    "grouped": ("GroupL2", "GroupLinf"),
    "low_rank": ("LowRankFit", "SplitFit", "complete_matrix", "low_rank_plus_sparse"),
    "multitask": ("multitask_regression",),
    "ordered": ("FusedLasso", "SortedL1", "TraceNorm"),
    "overlapping": ("OverlappingL2", "OverlappingLinf"),
    "parcels": ("SpatialTree", "spatial_tree"),
    "penalty": ("Penalty", "Result"),
    "plain": ("ElasticNet", "L1", "L1Ball", "L2Ball", "Simplex"),
    "tree": ("TreeL2", "TreeLinf"),
    "variation.api": ("tgv", "tv"),
    "variation.solver": ("TVResult",),
    "window": ("WindowLinf",),
    "window_solver": ("WindowSolver",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "L1",
    "AcrossTargets",
    "ElasticNet",
    "Fit",
    "FusedLasso",
    "GroupL2",
    "GroupLinf",
    "L1Ball",
    "L2Ball",
    "LowRankFit",
    "NonNegative",
    "OverlappingL2",
    "OverlappingLinf",
    "Penalty",
    "Result",
    "Simplex",
    "SortedL1",
    "SpatialTree",
    "SplitFit",
    "TVResult",
    "TraceNorm",
    "TreeL2",
    "TreeLinf",
    "WindowLinf",
    "WindowSolver",
    "WithL1",
    "active_set",
    "complete_matrix",
    "fista",
    "groups",
    "ista",
    "largest_weight",
    "low_rank_plus_sparse",
    "multitask_regression",
    "regularization_path",
    "spatial_tree",
    "tgv",
    "tv",
]


def __getattr__(name: str) -> Any:
    if name == "groups":
        return import_module("imgsub.prox.groups")
    if name in _HOMES:
        return getattr(import_module(f"imgsub.prox.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'imgsub.prox' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
