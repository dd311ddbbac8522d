"""Proximal operators: total variation, structured penalties, and solvers that take any penalty.

Names load on first use, so that a caller pays only for the kernels that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgsub.prox import groups
    from imgsub.prox.grouped import GroupL2, GroupLinf
    from imgsub.prox.overlapping import OverlappingL2, OverlappingLinf
    from imgsub.prox.penalty import Penalty, Result
    from imgsub.prox.solver import TVResult
    from imgsub.prox.variation import tgv, tv
    from imgsub.prox.window import WindowLinf
    from imgsub.prox.window_solver import WindowSolver

_MODULES = {
    "grouped": ("GroupL2", "GroupLinf"),
    "overlapping": ("OverlappingL2", "OverlappingLinf"),
    "penalty": ("Penalty", "Result"),
    "solver": ("TVResult",),
    "variation": ("tgv", "tv"),
    "window": ("WindowLinf",),
    "window_solver": ("WindowSolver",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "GroupL2",
    "GroupLinf",
    "OverlappingL2",
    "OverlappingLinf",
    "Penalty",
    "Result",
    "TVResult",
    "WindowLinf",
    "WindowSolver",
    "groups",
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
