"""Minimum cuts on grids and graphs: single, repeated, parametric, decomposed and multi-label."""

from imgsub.cuts.decomposition import CertifiedCut, decomposed_cut
from imgsub.cuts.expansion import Labelling, graph_labels, grid_labels
from imgsub.cuts.flow import Cut
from imgsub.cuts.graph import GraphFlow, graph_cut, max_flow
from imgsub.cuts.grid import GridFlow, grid_cut
from imgsub.cuts.parametric import (
    ParametricCut,
    isotonic_graph,
    parametric_graph_cut,
    parametric_grid_cut,
    tv_graph,
)

__all__ = [
    "CertifiedCut",
    "Cut",
    "GraphFlow",
    "GridFlow",
    "Labelling",
    "ParametricCut",
    "decomposed_cut",
    "graph_cut",
    "graph_labels",
    "grid_cut",
    "grid_labels",
    "isotonic_graph",
    "max_flow",
    "parametric_graph_cut",
    "parametric_grid_cut",
    "tv_graph",
]
